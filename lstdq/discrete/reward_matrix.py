"""The classroom problem, a matrix of rewards, as a plant."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lstdq.base.checks import Array, frozen, generator, matrix
from lstdq.base.errors import LearningError
from lstdq.discrete.spaces import Discrete


class RewardMatrix:
    """A plant whose action is the next state.

    Episodes start in any state, a goal included. A move to a goal ends the episode as
    *truncated*, so that the goal's own value still counts.

    Parameters
    ----------
    R : (n, n) array_like
        ``R[s, a]`` is the reward for the move from s to a; −1 marks a move that is not allowed.
    goal : int or sequence of int

    Attributes
    ----------
    R, allowed : (n, n) array
    goals : frozenset of int

    Examples
    --------
    >>> corridor = RewardMatrix([[-1, 0, -1], [0, -1, 10], [-1, 0, 10]], goal=2)
    >>> state, info = corridor.reset(options={"state": 1})
    >>> info["action_mask"].tolist()
    [True, False, True]
    >>> corridor.step(2)[:4]
    (2, 10.0, False, True)
    >>> corridor.route(lambda s: s + 1, 0)
    [0, 1, 2]
    """

    def __init__(self, R: ArrayLike, goal: int | Sequence[int]) -> None:
        self.R = frozen(matrix(R, None, None, "R"))
        if self.R.shape != (len(self.R),) * 2:
            raise LearningError(
                f"R has shape {self.R.shape}. The action is the next state, so make it square."
            )
        self.observation_space = self.action_space = space = Discrete(len(self.R))
        self.allowed = frozen(self.R != -1)
        self.goals = frozenset(space.position(g, "goal") for g in np.ravel(goal).tolist())
        if not self.goals:
            raise LearningError("goal is empty. Name the state that ends an episode.")
        _refuse_dead_ends(self.allowed, self.goals)
        self._rng = generator(None)
        self._state = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Start at random, or in ``options["state"]``; return the state and its mask."""
        if seed is not None:
            self._rng = generator(seed)
        start = (options or {}).get("state", self._rng.integers(len(self.R)))
        self._state = self.observation_space.position(start, "The state")
        return self._state, {"action_mask": self.allowed[self._state]}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Move to the state `action`, and return what Gymnasium's `step` does."""
        s, a = self._state, self._move(self._state, action)
        self._state = a
        return a, float(self.R[s, a]), False, a in self.goals, {"action_mask": self.allowed[a]}

    def route(self, policy: Callable[[int], int], start: int) -> list[int]:
        """Return the states that `policy` passes from `start` to a goal, both included."""
        route = [self.observation_space.position(start, "start")]
        while route[-1] not in self.goals:
            route.append(self._move(route[-1], policy(route[-1])))
            if route[-1] in route[:-1]:
                raise LearningError(
                    f"The policy goes in a circle: {route}. "
                    "Learn for more steps, or reward the goal more than the circle."
                )
        return route

    def _move(self, s: int, action: int) -> int:
        a = self.action_space.position(action, "The action")
        if not self.allowed[s, a]:
            options = np.flatnonzero(self.allowed[s]).tolist()
            raise LearningError(f"The move {s} → {a} is not allowed. Choose one of {options}.")
        return a


def _refuse_dead_ends(allowed: Array, goals: frozenset[int]) -> None:
    """Refuse a state from which no moves lead to a goal: its episode would never end."""
    leads = np.zeros(len(allowed), dtype=bool)
    frontier = np.array(list(goals))
    while len(frontier):
        frontier = np.flatnonzero(allowed[:, frontier].any(axis=1) & ~leads)
        leads[frontier] = True
    # A state with no move at all is the likeliest cause, so name it first.
    stuck = np.r_[np.flatnonzero(~allowed.any(axis=1)), np.flatnonzero(~leads)]
    if len(stuck):
        raise LearningError(
            f"State {stuck[0]} is a dead end: no allowed moves lead from it to a goal. "
            f"Replace a −1 in row {stuck[0]} of R with a reward; a goal may move to itself."
        )
