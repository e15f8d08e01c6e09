import numpy as np
import pytest

import lstdq
import systems
from lstdq import LearningError, UncertainGainError


@pytest.mark.parametrize("on_policy", [False, True])
@pytest.mark.parametrize("method", [None, "lstd"])
@pytest.mark.parametrize(
    "make", [systems.double_integrator, systems.laplacian, systems.batch_reactor]
)
def test_from_no_gain_on_unstable_plants(make, method, on_policy):
    plant = make(process_noise=0.1)
    result = lstdq.learn(plant, plant.Q, plant.R, rng=0, method=method, on_policy=on_policy)
    assert systems.compare(plant, result).cost_gap < (0.05 if method else 0.005)
    assert abs(result.data.states).max() < 1e3
    assert (result.diagnostics.samples < len(result.data)) == on_policy


def test_a_violently_unstable_plant(error):
    plant = systems.LinearPlant([[8, 1], [0, 5]], [0, 1])
    result = lstdq.learn(plant, 1, 1, rng=0)
    assert error(result.K, systems.optimal(plant).K) < 1e-8
    assert abs(result.data.next_states).max() < 1e8


def test_rewards_serve_as_the_cost_and_seeds_repeat(error):
    plant = systems.krauth(Q=[1, 2, 3])
    first, second = (lstdq.learn(plant, rng=np.random.default_rng(4)) for _ in range(2))
    assert error(first.K, systems.optimal(plant).K) < 1e-9
    np.testing.assert_array_equal(first.data.signals, second.data.signals)
    assert len(first.data) < 500


def test_limits_and_budget_on_a_rig():
    plant = systems.double_integrator(process_noise=0.05, initial=0.1)
    result = lstdq.learn(plant, 1, 1, rng=0, steps=700, action_limits=(-0.5, 1), state_limits=4)
    data = result.data
    assert (len(data), data.actions.min(), data.actions.max()) == (700, -0.5, 1)
    assert abs(data.states).max() <= 4
    assert data.truncated[abs(data.next_states).max(axis=1) > 4].all()
    assert systems.compare(plant, result).cost_gap < 0.01


def test_an_uncertain_gain_is_never_applied():
    plant = systems.laplacian(process_noise=30)
    with pytest.raises(UncertainGainError, match="Gave up after 600 steps") as refusal:
        lstdq.learn(plant, 1e-3, 1, rng=0, steps=600)
    data = refusal.value.data
    assert len(data) == len(refusal.value.result.data) == 600
    assert data.actions.std() == pytest.approx(1, abs=0.1)  # exploration alone
    assert len(data.starts) > 10


def test_an_unknown_operating_point_is_found():
    plant = systems.krauth(process_noise=0.1, state_offset=50, action_offset=1)
    assert systems.compare(plant, lstdq.learn(plant, 1, 1, rng=0)).cost_gap < 0.01


@pytest.mark.parametrize(
    "options",
    [{"Q": -1}, {"R": None}, {"gamma": 2}, {"method": "x"}, {"exploration": 0}, {"K0": [1]}],
)
def test_bad_arguments_are_refused_before_the_plant_moves(options):
    plant = systems.double_integrator()
    plant.step = pytest.fail
    with pytest.raises(LearningError):
        lstdq.learn(plant, **{"Q": 1, "R": 1} | options)


def test_the_cart_pole_matches_its_linearisation():
    plant = systems.CartPole()
    result = lstdq.learn(plant, 1, 1, rng=0)
    assert systems.compare(plant, result).gain_error < 0.01


def test_a_fault_in_the_signals_does_not_spend_the_budget():
    plant = systems.LinearPlant(np.diag([0.9, 0.5]), [1, 0], initial=0)
    with pytest.raises(LearningError, match="is constant") as refusal:
        lstdq.learn(plant, 1, 1, rng=0)
    assert len(refusal.value.data) <= 200
