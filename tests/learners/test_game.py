import control
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

import lstdq
import systems
from systems.catalogue import published


def worst_gain(plant, K):
    """The H∞ norm from the last input to [s; a], on a grid."""
    loop = control.ss(
        plant.A - plant.B[:, :-1] @ K, plant.B[:, -1:], np.vstack((np.eye(len(K.T)), K)), 0, True
    )
    return np.linalg.norm(loop(np.exp(1j * np.linspace(0, np.pi, 2000))), axis=0).max()


@pytest.mark.parametrize("method", ["textbook", "lstd", "pairwise", "denoised"])
def test_the_f16(method, error):
    plant = systems.f16(disturbance=True)
    result = lstdq.fit_game(
        lstdq.collect(plant, 100, rng=0), 1, 1, disturbances=1, attenuation=1, method=method
    )
    np.testing.assert_allclose(result.K, published()["f16"]["game_K"], atol=1e-6)
    P = solve_discrete_are(plant.A, plant.B, np.eye(3), np.diag([1, -1]))
    both = np.linalg.solve(np.diag([1, -1]) + plant.B.T @ P @ plant.B, plant.B.T @ P @ plant.A)
    assert error(result.K_disturbance, both[1:]) < 1e-8
    assert result.controller().output_labels == ["elevator"]
    assert abs(systems.compare(plant, result).cost_gap) < 1e-8


@pytest.mark.parametrize("seed", range(6))
def test_the_smallest_attenuation_is_the_least_worst_gain(seed):
    plant = (
        systems.random_plant(3, 3, radius=1.1, rng=seed) if seed else systems.f16(disturbance=True)
    )
    data = lstdq.collect(plant, 100, rng=0, episode_length=10)
    with pytest.raises(lstdq.AttenuationError, match="smallest that can") as refusal:
        lstdq.fit_game(data, 1, 1, disturbances=1, attenuation=0.01)
    smallest = refusal.value.smallest
    result = lstdq.fit_game(data, 1, 1, disturbances=1, attenuation=smallest)
    assert 0.99 * smallest < worst_gain(plant, result.K) <= smallest
    for share in np.linspace(0.05, 0.99, 12):
        with pytest.raises(lstdq.AttenuationError):
            lstdq.fit_game(data, 1, 1, disturbances=1, attenuation=share * smallest)


def test_noisy_data_and_refusals():
    plant = systems.f16(disturbance=True, process_noise=0.005)
    data = lstdq.collect(plant, 5000, rng=0)
    assert worst_gain(plant, lstdq.fit_game(data, 1, 1, disturbances=1, attenuation=1).K) < 1
    with pytest.raises(lstdq.LearningError, match="leaves none"):
        lstdq.fit_game(data, 1, 1, disturbances=2, attenuation=1)
    stuck = lstdq.collect(systems.LinearPlant(np.diag([0.5, 1.1]), np.eye(2)), 30, rng=0)
    with pytest.raises(lstdq.LearningError, match="cannot be stabilised"):
        lstdq.fit_game(stuck, 1, 1, disturbances=1, attenuation=1)
