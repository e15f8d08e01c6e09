"""The recorded steps that a network is fitted to."""

from typing import NamedTuple

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError

MAX_NUMBERS = 250_000_000


class Steps(NamedTuple):
    """One row per step. `allowed` is the mask of the next state."""

    states: Array
    actions: Array
    rewards: Array
    next_states: Array
    terminated: Array
    allowed: Array


class History:
    """A ring that holds the latest `capacity` steps."""

    def __init__(self, capacity: int, shape: tuple[int, ...], nactions: int) -> None:
        numbers = capacity * (2 * int(np.prod(shape)) + nactions + 3)
        if numbers > MAX_NUMBERS:
            raise LearningError(
                f"The history would hold {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}. "
                "Lower memory=, or make the states smaller."
            )
        self._rows = Steps(
            states=np.empty((capacity, *shape), np.float32),
            actions=np.empty(capacity, np.int64),
            rewards=np.empty(capacity),
            next_states=np.empty((capacity, *shape), np.float32),
            terminated=np.empty(capacity, bool),
            allowed=np.empty((capacity, nactions), bool),
        )
        self._capacity = capacity
        self._added = 0

    def add(self, *step: object) -> None:
        """Record a step, given in the order of `Steps`, over the oldest if the ring is full."""
        for column, value in zip(self._rows, step, strict=True):
            column[self._added % self._capacity] = value
        self._added += 1

    def clear(self) -> None:
        """Forget every step."""
        self._added = 0

    def sample(self, size: int, rng: np.random.Generator) -> Steps:
        """Draw `size` steps, with replacement."""
        i = rng.integers(min(self._added, self._capacity), size=size)
        return Steps(*(column.take(i, axis=0) for column in self._rows))
