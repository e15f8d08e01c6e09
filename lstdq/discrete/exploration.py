"""ε-greedy, which the table and the network share."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from lstdq.base.checks import Array, Seed, floats, fraction, generator, matrix
from lstdq.discrete.spaces import allowed_actions

_BLOCK = 4096


@dataclass(frozen=True)
class EpsilonGreedy:
    """With probability ε take any allowed action, and otherwise a best one; ties are drawn.

    Parameters
    ----------
    epsilon : float
        ε at the first step.
    final : float, optional
        ε falls linearly to this, and stays. By default ε is constant.
    decay : float
        The share of the run that the fall takes.

    Examples
    --------
    >>> rule = EpsilonGreedy(1.0, final=0.0, decay=0.5)
    >>> rule.at([0, 0.25, 0.5, 1]).tolist()
    [1.0, 0.5, 0.0, 0.0]
    >>> rule.choose([3.0, 9.0, 5.0], mask=[1, 0, 1], elapsed=1, rng=0)
    2
    """

    epsilon: float = 0.1
    final: float | None = None
    decay: float = 0.5

    def __post_init__(self) -> None:
        fraction(self.epsilon, "epsilon", zero=True)
        fraction(self.decay, "decay")
        if self.final is not None:
            fraction(self.final, "final", zero=True)

    def at(self, elapsed: ArrayLike) -> Array:
        """Return ε when the share `elapsed` of the run has passed, in the shape of `elapsed`."""
        final = self.epsilon if self.final is None else self.final
        shares = floats(elapsed, "elapsed")
        return np.asarray(np.interp(shares, [0, self.decay], [self.epsilon, final]))

    def choose(
        self,
        values: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        elapsed: float = 0.0,
        rng: Seed = None,
    ) -> int:
        """Return an action's index. `values` and `mask` have shape (nactions,); 1 is allowed."""
        row = matrix(values, 1, None, "values")[0]
        coin, u = generator(rng).random(2)
        explore = bool(coin < self.at(fraction(elapsed, "elapsed", zero=True)))
        return pick(masked(row, mask).tolist(), explore, u)


def masked(values: Array, mask: object) -> Array:
    """Give the actions that are not allowed the value −∞, which no maximum picks."""
    if mask is None:
        return values
    return np.where(allowed_actions(mask, len(values)), values, -inf)


def pick(values: list[float], explore: bool, u: float) -> int:
    """Return an index into masked `values`; `u` in [0, 1) selects among the candidates.

    On a few entries, lists are several times faster than arrays.
    """
    if explore:
        if -inf not in values:
            return int(u * len(values))
        candidates = [a for a, value in enumerate(values) if value > -inf]
    else:
        best = max(values)
        if values.count(best) == 1:
            return values.index(best)
        candidates = [a for a, value in enumerate(values) if value == best]
    return candidates[int(u * len(candidates))]


def draws(
    exploration: EpsilonGreedy | float, steps: int, rng: np.random.Generator
) -> Iterator[tuple[int, bool, float]]:
    """Return each step's number, from 1, with its `explore` and `u` for `pick`."""
    rule = exploration if isinstance(exploration, EpsilonGreedy) else EpsilonGreedy(exploration)

    # One call to the generator costs as much as the rest of a table's step, so draw in blocks.
    def block(first: int) -> Iterator[tuple[int, bool, float]]:
        t = np.arange(first, min(first + _BLOCK, steps))
        coin, u = rng.random((2, len(t)))
        return zip((t + 1).tolist(), (coin < rule.at(t / steps)).tolist(), u.tolist(), strict=True)

    return chain.from_iterable(map(block, range(0, steps, _BLOCK)))
