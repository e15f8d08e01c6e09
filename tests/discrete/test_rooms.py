import numpy as np
import pytest

from lstdq import LearningError
from lstdq.discrete import RewardMatrix, learn_table, update
from systems.discrete import six_rooms

SCALED = [
    [0, 0, 0, 0, 80, 0],
    [0, 0, 0, 64, 0, 100],
    [0, 0, 0, 64, 0, 0],
    [0, 80, 51, 0, 80, 0],
    [64, 0, 0, 64, 0, 100],
    [0, 80, 0, 0, 80, 100],
]


@pytest.mark.parametrize("options", [{"alpha": 1, "steps": 5000}, {"steps": 30_000}])
def test_the_classroom_table_and_routes(options):
    rooms = six_rooms()
    table = learn_table(rooms, gamma=0.8, rng=0, **options)
    np.testing.assert_array_equal(table.scaled().round(), SCALED)
    assert table.Q.max() == pytest.approx(500)
    np.testing.assert_array_equal(table.allowed, rooms.R != -1)
    np.testing.assert_array_equal(table.visits > 0, rooms.R != -1)
    assert [len(rooms.route(table.policy, s)) - 1 for s in range(6)] == [2, 1, 3, 2, 1, 0]


def test_the_first_two_updates():
    R, zero = six_rooms().R, np.zeros((6, 6))
    Q = update(zero, 1, 5, R[1, 5], 5, gamma=0.8)
    Q = update(Q, 3, 1, R[3, 1], 1, gamma=0.8)
    assert (Q[1, 5], Q[3, 1], np.count_nonzero(Q)) == (100, 80, 2)
    assert not zero.any()


def test_episodes_start_everywhere():
    rooms = six_rooms()
    assert {rooms.reset(seed=seed)[0] for seed in range(100)} == set(range(6))


def test_a_forbidden_move_never_beats_a_negative_value():
    plant = RewardMatrix([[-1, -2], [-1, -3]], goal=1)
    table = learn_table(plant, 500, gamma=0.5, alpha=1, rng=0)
    np.testing.assert_allclose(table.Q, [[0, -5], [0, -6]])
    assert table.policy(0) == 1


@pytest.mark.parametrize(
    ("R", "goal", "message"),
    [
        ([[-1, 0, -1], [-1, -1, -1], [0, -1, 0]], 2, "State 1 is a dead end"),
        ([[-1, 0, -1], [0, -1, -1], [0, -1, 0]], 2, "State 0 is a dead end"),
        ([[-1, 0], [-1, -1]], 1, "State 1 is a dead end"),
        ([[0, 0, 0], [0, 0, 0]], 1, "make it square"),
        ([[0, np.nan], [0, 0]], 1, "NaN"),
        ([[0, 0], [0, 0]], -1, "goal is -1"),
        ([[0, 0], [0, 0]], [], "goal is empty"),
    ],
)
def test_bad_matrices(R, goal, message):
    with pytest.raises(LearningError, match=message):
        RewardMatrix(R, goal)


def test_bad_routes():
    with pytest.raises(LearningError, match="0 → 5 is not allowed"):
        six_rooms().route(lambda s: 5, 0)
    with pytest.raises(LearningError, match="circle"):
        six_rooms().route({0: 4, 4: 0}.get, 0)
