import numpy as np
import pytest

import lstdq
import systems
from lstdq import LearningError, Transitions


@pytest.fixture(scope="module")
def plant():
    return systems.double_integrator(Q=[[2, 0.5], [0.5, 1]], R=3, N=[0.2, 0.1])


def costed(data, **costs):
    return Transitions(data.states, data.actions, data.next_states, **costs)


@pytest.mark.parametrize("method", ["textbook", "lstd", "pairwise", "denoised"])
def test_costs_and_rewards_stand_for_the_weights(plant, method, record, error):
    data = record(plant, 60)
    for given in (data, costed(data, rewards=-data.costs)):
        assert error(lstdq.fit(given, method=method).K, systems.optimal(plant).K) < 1e-9
    assert error(lstdq.fit(data, 1, 1, method=method).K, systems.optimal(plant, 1, 1).K) < 1e-9


def test_noisy_costs_with_a_bonus(plant, record, error):
    data = record(plant, 5000)
    costs = data.costs * np.random.default_rng(1).normal(1, 0.2, 5000) - 10
    result = lstdq.fit(costed(data, costs=costs))
    assert error(result.K, systems.optimal(plant).K) < 0.02
    assert not result.origin.any()


def test_a_cost_centred_elsewhere_moves_the_operating_point(plant, record):
    data = record(plant, 100)
    costs = ((data.states - [3, 0]) ** 2).sum(axis=1) + data.actions[:, 0] ** 2
    result = lstdq.fit(costed(data, costs=costs))
    np.testing.assert_allclose(result.origin, [3, 0, 0], atol=1e-8)


@pytest.mark.parametrize(
    ("cost", "words"),
    [
        (lambda z: np.abs(z).sum(axis=1), "not quadratic"),
        (lambda z: (z**4).sum(axis=1), "not quadratic"),
        (lambda z: 1.0 * (np.abs(z[:, 0]) > 1), "not quadratic"),
        (lambda z: np.ones(len(z)), "not quadratic"),
        (lambda z: -(z**2).sum(axis=1), "pass them as rewards"),
        (lambda z: z[:, 0] ** 2, "grow with every action"),
    ],
)
def test_other_costs_are_refused(plant, cost, words, record):
    data = record(plant, 1000)
    with pytest.raises(LearningError, match=words):
        lstdq.fit(costed(data, costs=cost(data.signals[:3].T)))


def test_sensor_noise_is_not_mistaken_for_weights(record):
    with pytest.raises(LearningError, match="Sensor noise would bias"):
        lstdq.fit(record(systems.double_integrator(sensor_noise=0.4), 3000))
