"""Bounds on actions and states."""

from typing import NamedTuple

import numpy as np

from lstdq.base import checks
from lstdq.base.checks import Array
from lstdq.base.errors import LearningError


class Limits(NamedTuple):
    """low ≤ signal ≤ high."""

    low: Array
    high: Array

    def hold(self, signal: Array) -> bool:
        """Tell whether the signal is within the limits."""
        return bool(((self.low <= signal) & (signal <= self.high)).all())


def limits(value: object, size: int, name: str, space: object = None) -> Limits | None:
    """Read (low, high), or magnitudes, and narrow them to a Gymnasium Box. None is no limit."""
    low, high = (
        np.ravel(getattr(space, side, np.full(size, sign * np.inf))).astype(float)
        for side, sign in (("low", -1), ("high", 1))
    )
    if value is not None:
        given = _pair(value, size, name)
        low, high = np.maximum(low, given[0]), np.minimum(high, given[1])
    if not (low < high).all():
        raise LearningError(f"{name} leave no room. Pass (low, high), with low below high.")
    return Limits(low, high) if np.isfinite(low).any() or np.isfinite(high).any() else None


def _pair(value: object, size: int, name: str) -> list[Array]:
    if isinstance(value, list | tuple | np.ndarray) and np.iterable(value) and len(value) == 2:
        sides = [checks.floats(side, name) for side in value]
        if size == 2 and all(not side.ndim and side > 0 for side in sides):
            raise LearningError(
                f"{name} could be (low, high) or two magnitudes. Pass ([low, low], [high, high])."
            )
    else:
        sides = [-checks.floats(value, name), checks.floats(value, name)]
    if any(side.size not in (1, size) for side in sides):
        raise LearningError(f"{name} do not fit. Pass (low, high), each of 1 or {size} numbers.")
    return [side.ravel() for side in sides]
