import numpy as np
import pytest

from lstdq import LearningError
from lstdq.discrete import EpsilonGreedy
from lstdq.discrete.exploration import draws

DRAWS = 3000
# Four standard deviations of a share, at its widest.
TOLERANCE = 4 * 0.5 / DRAWS**0.5


@pytest.mark.parametrize(
    ("epsilon", "values", "mask", "expected"),
    [
        (0.0, [1, 3, 2], None, [0, 1, 0]),
        (0.6, [1, 3, 2], None, [0.2, 0.6, 0.2]),
        (0.0, [3, 1, 3], None, [0.5, 0, 0.5]),
        (0.0, [3, 3, 3], [0, 1, 1], [0, 0.5, 0.5]),
        (0.5, [-2, 9, -1], [True, False, True], [0.25, 0, 0.75]),
    ],
)
def test_each_action_has_its_probability(epsilon, values, mask, expected):
    rule, rng = EpsilonGreedy(epsilon), np.random.default_rng(0)
    chosen = [rule.choose(values, mask, rng=rng) for _ in range(DRAWS)]
    shares = np.bincount(chosen, minlength=3) / DRAWS
    np.testing.assert_allclose(shares, expected, atol=TOLERANCE)
    np.testing.assert_array_equal(shares == 0, np.equal(expected, 0))


def test_the_learners_draws_follow_the_decay():
    rule = EpsilonGreedy(1.0, final=0.2, decay=0.5)
    t, explore, _ = np.array(list(draws(rule, 4 * DRAWS, np.random.default_rng(0)))).T
    np.testing.assert_array_equal(t, np.arange(1, 4 * DRAWS + 1))
    quarters = explore.reshape(4, -1).mean(axis=1)
    np.testing.assert_allclose(quarters, [0.8, 0.4, 0.2, 0.2], atol=TOLERANCE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: EpsilonGreedy(1.5), "epsilon is 1.5"),
        (lambda: EpsilonGreedy(final=-1), "final is -1"),
        (lambda: EpsilonGreedy(decay=1000), "decay is 1000"),
        (lambda: EpsilonGreedy().choose([1, np.nan]), "NaN"),
        (lambda: EpsilonGreedy().choose([1, 2], [0, 0]), "allows no action"),
        (lambda: EpsilonGreedy().choose([1, 2], [1]), "Give 2 entries"),
        (lambda: EpsilonGreedy().choose([1, 2], [0, 2]), "Give 2 entries"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(LearningError, match=message):
        call()
