import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

from lstdq import LearningError
from lstdq.discrete import Episodes, greedy_returns, learn_table, update
from systems.discrete import policy_value, value_iteration

gym = pytest.importorskip("gymnasium")
TAXI = max(name for name in gym.registry if name.startswith("Taxi-"))
CLIFF = max(name for name in gym.registry if name.startswith("CliffWalking-"))


class Loop:
    """One state, one action, and no spaces."""

    def __init__(self, state=0, reward=1.0, terminated=False, truncated=False):
        self.outcome = state, reward, terminated, truncated, {}

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return self.outcome


def learn_loop(steps=200, **outcome):
    return learn_table(Loop(**outcome), steps, gamma=0.5, alpha=1, nstates=1, nactions=1)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, 6), ({"alpha": 0.25}, 3), ({"terminated": True}, 1), ({"mask": [1, 0]}, 3)],
)
def test_one_update(options, expected):
    Q = update([[2, 0], [4, 10]], 0, 0, 1, 1, gamma=0.5, **options)
    np.testing.assert_array_equal(Q, [[expected, 0], [4, 10]])


def test_only_terminated_steps_do_not_bootstrap():
    assert learn_loop(terminated=True).Q[0, 0] == 1
    assert learn_loop(terminated=True, truncated=True).Q[0, 0] == 1
    assert learn_loop(truncated=True).Q[0, 0] == pytest.approx(2)


@pytest.mark.parametrize("name", ["FrozenLake-v1", CLIFF, TAXI])
def test_within_two_percent_of_value_iteration(name):
    env = gym.make(name)
    best = value_iteration(env).max(axis=1) @ env.unwrapped.initial_state_distrib
    table = learn_table(env, 50_000 if name == CLIFF else 300_000, rng=0)
    assert policy_value(env, table.policy) == pytest.approx(best, rel=0.02)


def test_the_oracle_against_closed_forms():
    cliff = gym.make(CLIFF)
    Q = value_iteration(cliff, 0.9)
    thirteen_steps = -(1 - 0.9**13) / (1 - 0.9)
    assert Q[36].max() == pytest.approx(thirteen_steps)
    assert policy_value(cliff, lambda s: Q[s].argmax(), 0.9) == pytest.approx(thirteen_steps)
    # Always right: off the cliff and back to the start, for ever.
    assert policy_value(cliff, lambda s: 1, 0.9) == pytest.approx(-100 / (1 - 0.9))
    with pytest.raises(LearningError, match="gamma is 1"):
        value_iteration(cliff, 1)
    with pytest.raises(LearningError, match="no transition table"):
        value_iteration(gym.make("CartPole-v1"))


def test_spaces_that_do_not_start_at_zero():
    lake = gym.make("FrozenLake-v1", is_slippery=False)
    states, actions = gym.spaces.Discrete(16, start=-3), gym.spaces.Discrete(4, start=7)
    shifted = gym.wrappers.TransformObservation(lake, lambda s: np.array(s - 3), states)
    shifted = gym.wrappers.TransformAction(shifted, lambda a: a - 7, actions)
    plain, table = (learn_table(env, 5000, rng=0) for env in (lake, shifted))
    np.testing.assert_array_equal(table.Q, plain.Q)
    assert greedy_returns(shifted, table.policy, 2).tolist() == [1, 1]


def test_a_seed_fixes_the_result_which_is_read_only():
    lake = gym.make("FrozenLake-v1")
    first, again, other = (learn_table(lake, 3000, rng=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.visits, again.visits)
    assert (first.visits != other.visits).any()
    assert first.visits.sum() == 3000
    with pytest.raises(ValueError, match="read-only"):
        first.Q[0, 0] = 1


def test_episodes_are_recorded_and_endless_ones_cut():
    episodes = learn_loop(3, reward=2, truncated=True).episodes
    assert (episodes.ends.tolist(), episodes.returns.tolist()) == ([1, 2, 3], [2, 2, 2])
    assert greedy_returns(Loop(), lambda s, mask: 0, 2, max_steps=7).tolist() == [7, 7]


def test_the_plot_shows_returns_and_their_mean():
    ax = Figure().subplots()
    assert Episodes(np.arange(40) * 10, np.arange(40.0)).plot(ax) is ax
    each, mean = ax.lines
    np.testing.assert_array_equal(each.get_xydata()[-1], [390, 39])
    np.testing.assert_array_equal(mean.get_xydata()[[0, -1]], [[10, 0.5], [390, 38.5]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn_table(gym.make("Pendulum-v1")), "not Discrete. For continuous actions"),
        (lambda: learn_table(gym.make("CartPole-v1")), "not Discrete. Use learn_network"),
        (lambda: learn_table([[0, 1], [0, 1]]), "RewardMatrix"),
        (lambda: learn_table(Loop()), "Pass nactions="),
        (lambda: learn_table(gym.make(TAXI), nactions=3), "the plant has 6"),
        (lambda: learn_table(Loop(), nstates=10**9, nactions=2), "limit is 10,000,000"),
        (lambda: learn_table(gym.make(TAXI), alpha=0), "alpha is 0"),
        (lambda: learn_table(gym.make(TAXI), gamma=1.1), "gamma is 1.1"),
        (lambda: learn_loop(state=-1), "outside its space"),
        (lambda: learn_loop(state=0.5), "outside its space"),
        (lambda: learn_loop(reward=np.nan), "reward is nan"),
        (lambda: learn_loop(reward=None), "reward is None"),
        (lambda: learn_loop().plot(), "No episode ended"),
        (lambda: update(np.zeros((2, 2)), 0, 2, 1, 1), "action is 2"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(LearningError, match=message):
        call()


def test_the_import_is_light_and_the_network_says_what_to_install():
    script = """
import sys
import lstdq.discrete
print([name for name in ("torch", "matplotlib", "gymnasium", "tqdm") if name in sys.modules])
sys.modules["torch"] = None
try:
    lstdq.discrete.learn_network(lstdq.discrete.RewardMatrix([[0]], goal=0))
except lstdq.LearningError as error:
    print(error)
"""
    loaded, advice = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert loaded == "[]"
    assert 'pip install ".[neural]"' in advice
