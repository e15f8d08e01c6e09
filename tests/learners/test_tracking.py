import control
import numpy as np
import pytest
from scipy.linalg import block_diag

import lstdq
import systems
from lstdq import LearningError

C = np.array([[1.0, 0, 0]])


@pytest.mark.parametrize("method", ["textbook", "lstd", "pairwise", "denoised"])
def test_integral_action_is_that_of_dlqr(method, error):
    plant = systems.krauth(action_offset=0.7)  # a constant load
    data = lstdq.collect(plant, 100, rng=0, episode_length=30)
    K, S, _ = lstdq.dlqr(data, [1, 1, 1, 2], 1, integral_action=C, method=method)
    true = control.dlqr(plant.A, plant.B, np.diag([1, 1, 1, 2]), np.eye(2), integral_action=C)
    assert max(error(K, true[0]), error(S, true[1])) < 1e-8


@pytest.mark.parametrize("noise", [{}, {"sensor_noise": 0.3}, {"action_noise": 0.3}])
def test_no_steady_error_under_a_load_even_from_noisy_data(noise, record):
    plant = systems.krauth(process_noise=0.1, **noise)
    result = lstdq.fit(record(plant, 5000), 1, 1, integral_action=C)
    np.testing.assert_allclose(
        C @ control.feedback(plant.system, result.controller()).dcgain(), 0, atol=1e-9
    )
    assert systems.compare(plant, result).cost_gap < 0.02
    with pytest.raises(LearningError, match="needs no feedforward"):
        result.feedforward(C)


@pytest.mark.parametrize("outputs", [None, [[1, 0, 0], [0, 1, 1]]])
def test_the_feedforward_reaches_the_setpoint(outputs):
    plant = systems.krauth(outputs=outputs)
    fit = lstdq.fit if outputs is None else lstdq.fit_output_feedback
    result, pick = fit(lstdq.collect(plant, 200, rng=0), Q=1, R=1), np.eye(1, len(plant.C))
    loop = control.feedback(plant.system, result.controller())
    np.testing.assert_allclose(pick @ loop.dcgain() @ result.feedforward(pick), 1, atol=1e-9)


def test_the_equilibrium_of_a_plant_with_offsets(record):
    plant = systems.krauth(state_offset=[5, 6, 7], action_offset=[1, 2])
    result = lstdq.fit(record(plant, 100), 1, 1)
    s, a = result.equilibrium(9, C)
    assert s[0] == pytest.approx(9)
    np.testing.assert_allclose(plant.A @ (s - [5, 6, 7]) + plant.B @ (a - [1, 2]), s - [5, 6, 7])
    with pytest.raises(LearningError, match="No steady state"):
        result.equilibrium([1, 2, 3], np.eye(3))
    with pytest.raises(LearningError, match="No steady state"):
        lstdq.fit(record(systems.double_integrator(), 50), 1, 1).feedforward([0, 1])


@pytest.mark.parametrize("method", ["lstd", "denoised"])
@pytest.mark.parametrize(
    "generator",
    [[[1]], [[1, 1], [0, 1]], [[np.cos(0.2), np.sin(0.2)], [-np.sin(0.2), np.cos(0.2)]]],
)
def test_tracking_is_the_augmented_riccati_solution(generator, method, record, error):
    plant, h, root = systems.double_integrator(), len(generator), 0.95**0.5
    options = {"outputs": [1, 0], "generator": generator, "gamma": 0.95, "method": method}
    result = lstdq.fit_tracking(record(plant, 50), 100, 0.01, **options)
    e, B = np.hstack(([[1, 0]], -np.eye(1, h))), np.vstack((plant.B, np.zeros((h, 1))))
    K = control.dlqr(root * block_diag(plant.A, generator), root * B, 100 * e.T @ e, 0.01)[0]
    assert error(result.K, K) < 1e-8
    assert error(result.controller().D, K) < 1e-8
    found = systems.compare(plant, result)
    assert found.stable
    assert found.gain_error < 1e-8


def test_a_lasting_reference_needs_a_discount(record):
    with pytest.raises(LearningError, match="gamma below 1"):
        lstdq.fit_tracking(record(systems.krauth(), 50), 1, 1, outputs=C, generator=1, gamma=1)


@pytest.mark.parametrize("generator", [1, [[1, 0.1], [0, 1]]])
def test_a_reference_is_in_the_units_of_the_measurement(generator):
    plant = systems.LinearPlant(0.9, 0.5, state_offset=333, action_offset=40)
    data = lstdq.collect(plant, 200, rng=0, operating_point=(333, 40))
    result = lstdq.fit_tracking(data, 1e4, 1, outputs=1, generator=generator, gamma=0.999)
    s, r = plant.reset(seed=0)[0], [340, 0][: result.references]
    for _ in range(50):
        s = plant.step(result.policy([*s, *r]))[0]
    assert s == pytest.approx(340, abs=0.01)
