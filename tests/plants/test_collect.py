import tracemalloc

import control
import gymnasium as gym
import numpy as np
import pytest

import lstdq
import systems
from lstdq import LearningError


class Integrator:
    """A minimal plant that reuses its buffer, ends episodes both ways, and may break."""

    nactions = 1

    def __init__(self, breaks=None):
        self.state, self.steps, self.breaks = np.zeros(1), 0, breaks

    def reset(self, *, seed=None, options=None):
        self.state[:] = 100
        return self.state, {}

    def step(self, action):
        self.state += action
        self.steps += 1
        if self.steps == 9 and self.breaks:
            self.breaks(self)
        return self.state, 0.0, self.steps == 3, self.steps == 5, {}


def test_no_transition_spans_a_reset():
    data = lstdq.collect(Integrator(), 10, rng=0, episode_length=4)
    np.testing.assert_allclose(data.next_states, data.states + data.actions)
    assert np.flatnonzero(data.terminated).tolist() == [2]
    assert np.flatnonzero(data.truncated).tolist() == [4, 8]
    assert np.flatnonzero(data.states == 100).tolist() == [0, 3, 5, 9]


def interrupt(plant):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("breaks", "kind"),
    [(interrupt, KeyboardInterrupt), (lambda p: p.state.fill(np.nan), LearningError)],
)
def test_a_failure_carries_the_data(breaks, kind):
    with pytest.raises(kind) as failure:
        lstdq.collect(Integrator(breaks), 20, rng=0)
    assert len(failure.value.data) == 8


@pytest.mark.parametrize("limits", [None, 1e300])
def test_the_policy_is_applied_and_a_runaway_is_cut(limits):
    plant, K = systems.batch_reactor(), np.full((2, 4), 0.01)
    data = lstdq.collect(plant, 4000, K, exploration=[1, 3], rng=0, action_limits=limits)
    np.testing.assert_allclose((data.actions + data.states @ K.T).std(axis=0), [1, 3], rtol=0.05)
    np.testing.assert_allclose(data.next_states, data.signals[:6].T @ plant.F.T, atol=1e-8)
    assert abs(data.next_states).max() < 1e6
    assert np.flatnonzero(data.truncated[:-1]).tolist() == (data.starts[1:] - 1).tolist()


def test_a_subclass_is_not_bypassed_by_the_rollout():
    class Weak(systems.LinearPlant):
        def step(self, action):
            return super().step(action / 2)

    data = lstdq.collect(Weak(0, 1), 5, rng=0)
    np.testing.assert_allclose(data.next_states, data.actions / 2)


def test_a_state_space_needs_its_period(error):
    system = control.ss([[0, 1], [2, 0]], [[0], [1]], [[1, 0]], 0, states=["p", "v"])
    with pytest.raises(LearningError, match="sampling period"):
        lstdq.collect(system, 10)
    result = lstdq.learn(system, 1, 1, dt=0.1, rng=0)
    assert error(result.K, control.dlqr(control.c2d(system, 0.1), np.eye(2), 1)[0]) < 1e-8
    assert (result.dt, result.state_names) == (0.1, ("p", "v"))
    assert systems.compare(system, result).gain_error < 1e-8


def test_a_nonlinear_system_round_an_operating_point(error):
    pendulum = control.nlsys(lambda t, x, u, _: [x[1], u[0] - np.sin(x[0])], states=2, inputs=1)
    point = [2.5, 0], [np.sin(2.5)]
    result = lstdq.learn(
        pendulum, 1, 1, dt=0.1, operating_point=point, exploration=0.02, steps=400, rng=0
    )
    linear = control.c2d(pendulum.linearize(*point), 0.1)
    assert error(result.K, control.dlqr(linear, np.eye(2), 1)[0]) < 0.01


def test_actions_are_recorded_as_the_box_clips_them():
    data = lstdq.collect(gym.make("Pendulum-v1"), 250, exploration=5, rng=0)
    assert (data.actions.min(), data.actions.max()) == (-2, 2)
    assert (np.flatnonzero(data.truncated).tolist(), data.terminated.any()) == ([199], False)


@pytest.mark.parametrize("seed", range(5))
def test_mujoco_pendulum_stays_up(seed):
    env = gym.make("InvertedPendulum-v5")
    result = lstdq.fit(lstdq.collect(env, 300, exploration=0.5, rng=seed), 1, 1)
    state, _ = env.reset(seed=seed)
    for _ in range(1000):
        state, _, fallen, _, _ = env.step(result.policy(state).clip(-3, 3))
        assert not fallen


@pytest.mark.parametrize(
    ("plant", "options", "words"),
    [
        (gym.make("CartPole-v1"), {}, "lstdq.discrete"),
        ("plant", {}, "not a plant"),
        (control.tf(1, [1, 1]), {}, "not a plant"),
        (systems.diesel_engine(), {}, "sampling period"),
        (systems.krauth(), {"steps": 0}, "whole number"),
        (systems.krauth(), {"steps": 1e12}, "Collect in pieces"),
        (systems.krauth(), {"exploration": -1}, "negative"),
        (systems.krauth(), {"action_limits": (1, 2)}, "two magnitudes"),
        (systems.krauth(), {"action_limits": (1, -1)}, "no room"),
        (systems.krauth(), {"state_limits": (50, 60)}, "outside state_limits"),
        (systems.krauth(), {"rng": "seed"}, "rng"),
    ],
)
def test_refusals(plant, options, words):
    with pytest.raises(LearningError, match=words):
        lstdq.collect(plant, **{"steps": 10} | options)


def test_a_long_record_is_held_once_and_read_only():
    plant = systems.random_plant(12, 4, radius=0.9, rng=0)
    tracemalloc.start()
    try:
        data = lstdq.collect(plant, 200_000, rng=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * data.signals.nbytes
    with pytest.raises(ValueError, match="read-only"):
        data.states[0] = 0
