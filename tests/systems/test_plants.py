import control
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import lstdq
import systems
from lstdq import LearningError
from systems.catalogue import published

EVERYTHING = {
    "process_noise": 0.1,
    "sensor_noise": 0.2,
    "state_noise": 0.1,
    "action_noise": 0.2,
    "state_offset": [3, 1],
    "action_offset": 2,
}


@pytest.mark.parametrize("name", published())
def test_the_oracle_gives_the_reference_gain(name):
    plant = getattr(systems, name)()
    digits = 1e-4 if name in ("f16", "diesel_engine") else 1e-6
    np.testing.assert_allclose(systems.optimal(plant).K, published()[name]["K"], atol=digits)
    assert plant.source == published()[name]["source"]


@pytest.mark.parametrize("limits", [None, 1e9], ids=["rollout", "step"])
def test_the_simulated_cost_is_the_computed_one(limits, record):
    plant = systems.double_integrator(**EVERYTHING)
    data = record(plant, 30_000 if limits else 300_000, exploration=0, action_limits=limits)
    assert data.costs.mean() == pytest.approx(
        systems.loop_cost(plant, systems.optimal(plant).K), rel=0.04
    )
    np.testing.assert_allclose(data.states.mean(axis=0), [3, 1], atol=0.05)


def test_the_generalised_riccati_gain_is_a_minimum():
    plant = systems.batch_reactor(state_noise=0.2, action_noise=0.3)
    K, rng = systems.optimal(plant).K, np.random.default_rng(0)
    assert abs(systems.compare(plant, K).cost_gap) < 1e-9
    assert all(
        systems.compare(plant, K + rng.normal(0, 1e-3, K.shape)).cost_gap > 0 for _ in range(20)
    )
    with pytest.raises(LearningError, match="no stabilising Riccati"):
        systems.optimal(systems.LinearPlant(2, 1, action_noise=1))


def test_the_cost_gap_of_a_scalar_plant():
    plant, best = systems.LinearPlant(1, 1), (1 + 5**0.5) / 2
    assert systems.compare(plant, 1).cost_gap == pytest.approx(2 / best - 1)
    assert (systems.compare(plant, 2.5).cost_gap, systems.compare(plant, 2.5).stable) == (
        np.inf,
        False,
    )
    discounted = systems.compare(systems.LinearPlant(1.1, 1, gamma=0.5), 0)
    assert np.isfinite(discounted.cost_gap)
    assert not discounted.stable


@pytest.mark.filterwarnings("ignore::UserWarning")  # unbounded spaces
@pytest.mark.parametrize(
    "plant",
    [
        systems.double_integrator(**EVERYTHING),
        systems.krauth(outputs=[1, 0, 0]),
        systems.CartPole(),
    ],
)
def test_plants_are_gymnasium_environments(plant):
    check_env(plant)
    assert plant.observation_space.contains(plant.reset(seed=0)[0])


def test_the_cart_pole_keeps_its_momentum_and_energy():
    plant, totals = systems.CartPole(dt=0.002, initial=0.1), []
    plant.reset(seed=0)
    for _ in range(300):
        _, v, angle, rate = plant.step(0)[0]
        swing = 0.05 * rate * np.cos(angle)
        totals.append(
            (1.1 * v + swing, 0.55 * v**2 + v * swing + rate**2 / 60 + 0.49 * np.cos(angle))
        )
    assert np.ptp(totals, axis=0).max() < 1e-9


def test_a_state_space_is_sampled_only_as_told():
    system = control.ss([[0, 1], [0, 0]], [[0], [1]], [[1, 0]], 0)
    with pytest.raises(LearningError, match="sampling period"):
        systems.LinearPlant(system)
    np.testing.assert_allclose(
        systems.LinearPlant(system, dt=0.1).F, [[1, 0.1, 0.005], [0, 1, 0.1]]
    )
    with pytest.raises(LearningError, match="Leave dt out"):
        systems.LinearPlant(control.c2d(system, 0.1), dt=0.2)


def test_compare_refuses_another_plant():
    with pytest.raises(LearningError, match="learned on"):
        systems.compare(systems.krauth(), lstdq.learn(systems.double_integrator(), 1, 1, rng=0))
