from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from lstdq import LearningError
from lstdq.discrete import RewardMatrix, greedy_returns, learn_network
from lstdq.discrete.history import History

torch = pytest.importorskip("torch")
nn = torch.nn
learn = partial(learn_network, gamma=0.5, updates=8, batch_size=32, progress=False, rng=0)


class Fork:
    """Action 0 pays 1 and terminates; action 1 pays 2 and is truncated. So Q = [1, 4] at γ = ½."""

    action_space = SimpleNamespace(n=2)

    def __init__(self, state=(1.0,)):
        self.state = state

    def reset(self, *, seed=None, options=None):
        return self.state, {}

    def step(self, action):
        return self.state, action + 1, action == 0, action == 1, {}


@pytest.mark.parametrize(("history", "steps"), [("replay", 1500), ("episode", 200)])
def test_only_terminated_steps_do_not_bootstrap(history, steps):
    network = nn.Linear(1, 2).double()
    nn.init.zeros_(network.weight), nn.init.zeros_(network.bias)
    result = learn(
        Fork(), steps, network=network, history=history, exploration=1, learning_rate=0.05
    )
    np.testing.assert_allclose(result.values([1.0]), [1, 4], atol=0.05)
    assert (result.solved, result.steps) == (None, steps)
    np.testing.assert_array_equal(result.episodes.ends, np.arange(1, steps + 1))


def test_a_known_q_with_masks():
    # The values are negative, so a maximum that took in a forbidden move would be too high.
    plant = RewardMatrix([[-2, -0.5, -1], [-0.5, -1, -2], [-1, -3, -2]], goal=2)
    Q = np.array([[-2.5, -1, 0], [-1, 0, -3.75], [0, -3.5, -3.75]])
    result = learn(plant, 2500, exploration=1)
    learned = np.array([result.values(s) for s in range(3)])
    np.testing.assert_allclose(learned[plant.allowed], Q[plant.allowed], atol=0.05)
    assert [result.policy(s, plant.allowed[s]) for s in range(3)] == [1, 0, 1]


def test_the_default_network_does_not_depend_on_units():
    gym = pytest.importorskip("gymnasium")
    env = gym.make("CartPole-v1")
    scaled = gym.wrappers.TransformObservation(env, lambda s: 1024 * s, None)
    plain, large = (learn(plant, 600, exploration=1, stop_at=None) for plant in (env, scaled))
    np.testing.assert_allclose(large.losses, plain.losses, rtol=1e-4)


def test_it_stops_at_the_mark_and_says_if_it_did():
    plant = Fork()
    plant.spec = SimpleNamespace(reward_threshold=2)
    result = learn(plant, 5000)
    assert result.solved is True
    assert result.steps < 5000
    assert greedy_returns(plant, result.policy, 2).tolist() == [2, 2]
    missed = learn(plant, 800, stop_at=2.5)
    assert (missed.solved, missed.steps) == (False, 800)


def test_a_seed_fixes_the_result_and_the_callers_state_is_kept():
    network = nn.Sequential(nn.Linear(1, 8), nn.Dropout(), nn.BatchNorm1d(8), nn.Linear(8, 2))
    weights = {name: value.clone() for name, value in network.state_dict().items()}
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    for given in (network, None):
        with torch.no_grad():
            first, again, other = (learn(Fork(), 50, network=given, rng=k) for k in (0, 0, 1))
        assert first.values(1.0).tolist() == again.values(1.0).tolist()
        assert first.values(1.0).tolist() != other.values(1.0).tolist()
    assert network.training
    assert all(torch.equal(value, weights[name]) for name, value in network.state_dict().items())
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_the_history_keeps_the_latest_steps():
    history, rng = History(3, (1,), 1), np.random.default_rng(0)
    for t in range(5):
        history.add(t, 0, t, t + 1, False, True)
    steps = history.sample(100, rng)
    assert set(steps.rewards) == {2, 3, 4}
    np.testing.assert_array_equal(steps.next_states[:, 0], steps.rewards + 1)
    history.clear()
    history.add(0, 0, 9, 0, False, True)
    assert set(history.sample(100, rng).rewards) == {9}


def test_the_progress_bar(capsys):
    learn(Fork(), 20)
    assert not capsys.readouterr().err
    learn(Fork(), 20, progress=True)
    assert "20/20" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("plant", "options", "message"),
    [
        (Fork(), {"learning_rate": 100}, "loss diverged"),
        (Fork(), {"learning_rate": 1e30}, "loss diverged"),
        (Fork(), {"network": nn.Linear(1, 3)}, r"wrong shape, \(1, 3\)"),
        (Fork(), {"network": nn.Linear(5, 2)}, "failed on a state"),
        (Fork(), {"network": nn.ReLU()}, "no weights"),
        (Fork(), {"network": nn.Linear}, "instance of torch.nn.Module"),
        (Fork(), {"history": "all"}, "history is 'all'"),
        (Fork(), {"stop_at": np.nan}, "stop_at"),
        (Fork([np.nan]), {}, "state has a NaN"),
        (Fork(np.zeros(10**6)), {}, "Lower memory="),
    ],
)
def test_refusals(plant, options, message):
    with pytest.raises(LearningError, match=message):
        learn(plant, 600, **options)


def test_continuous_actions_are_refused():
    with pytest.raises(LearningError, match="For continuous actions use lstdq.learn"):
        learn(pytest.importorskip("gymnasium").make("Pendulum-v1"))
