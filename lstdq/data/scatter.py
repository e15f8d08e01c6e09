"""Second moments of a window of transitions, as a triangular root.

The window of row t with L lags is [s_t, a_t, s_{t−1}, a_{t−1}, …, s_{t−L}, a_{t−L}, s'_t].
Row j of the root holds what column j adds to those before it, so regressions and tests can be
read off its blocks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError
from lstdq.data.transitions import Transitions

RESOLUTION = 1e-11  # a smaller share of a signal's size is rounding
_RIDGE = 1e-13  # outweighs rounding, so that a dependent column cannot absorb a later one
_BLOCK = 1 << 16  # numbers per block: half a megabyte
_WELL_CONDITIONED = 1e-5  # the least share of a column that the normal equations may resolve


@dataclass(frozen=True, eq=False)
class Scatter:
    """Σ (x − mean)(x − mean)ᵀ = rootᵀ root, over `count` samples."""

    count: float
    mean: Array
    root: Array

    @cached_property
    def spread(self) -> Array:
        """The length of each centred column."""
        length: Array = np.sqrt(np.einsum("ij,ij->j", self.root, self.root))
        return length

    @cached_property
    def floor(self) -> Array:
        """The length below which a part of each column is rounding."""
        floor: Array = RESOLUTION * np.hypot(self.spread, self.count**0.5 * self.mean) + 1e-140
        return floor

    @cached_property
    def independent(self) -> Array:
        """Which columns are no linear function of those before them."""
        independent: Array = np.abs(self.root.diagonal()) > self.floor
        return independent

    def take(self, columns: Array) -> Scatter:
        """Return the scatter of these columns, in this order."""
        return Scatter(self.count, self.mean[columns], _triangular(self.root[:, columns]))

    def faded(self, factor: float) -> Scatter:
        """Return the scatter with every sample's weight multiplied by `factor`."""
        return Scatter(self.count * factor, self.mean, self.root * factor**0.5)

    def __add__(self, other: Scatter) -> Scatter:
        if not self.count or not other.count:
            return self if self.count else other
        count = self.count + other.count
        shift = other.mean - self.mean
        between = shift * (self.count * other.count / count) ** 0.5
        root = _triangular(np.concatenate((self.root, other.root, between[None])))
        return Scatter(count, self.mean + shift * (other.count / count), root)


def spans(T: int, width: int) -> Iterator[slice]:
    """Cut T samples of `width` numbers into blocks that fit the cache, yet keep BLAS busy."""
    step = max(_BLOCK // width, 1024)
    return (slice(start, min(start + step, T)) for start in range(0, T, step))


def window_rows(data: Transitions, lags: int, kept: Array | None = None) -> Array | range:
    """Return the rows that follow `lags` consecutive ones, all of them `kept`."""
    T = len(data)
    if kept is None and (not lags or len(data.starts) == 1):
        return range(lags, T)
    begin = np.zeros(T + 1, np.intp)
    begin[data.starts] = data.starts
    if kept is not None:
        after = np.flatnonzero(~kept) + 1
        begin[after] = after
    whole = np.arange(T) - np.maximum.accumulate(begin[:T]) >= lags
    return np.flatnonzero(whole if kept is None else whole & kept)


def window(data: Transitions, lags: int, rows: Array | range, out: Array | None = None) -> Array:
    """Return the windows of these rows, one per column."""
    k = data.nstates + data.nactions

    def shifted(signals: Array, lag: int) -> Array:
        if isinstance(rows, range):
            return signals[:, rows.start - lag : rows.stop - lag : rows.step]
        return signals.take(rows - lag, axis=1)

    parts = [shifted(data.signals[:k], lag) for lag in range(lags + 1)]
    return np.concatenate([*parts, shifted(data.signals[k:], 0)], out=out)


def window_scatter(
    data: Transitions, lags: int, rows: Array | range, weights: Array | None = None
) -> Scatter:
    """Return the scatter of the windows of these rows. `weights` has an entry per transition."""
    width = (lags + 1) * (data.nstates + data.nactions) + data.nstates
    return _scatter(
        lambda span, out: window(data, lags, rows[span], out),
        width,
        len(rows),
        None if weights is None else weights[rows],
    )


def scatter(signals: Array, weights: Array | None = None) -> Scatter:
    """Return the scatter of the columns of `signals`."""
    return _scatter(lambda span, out: np.copyto(out, signals[:, span]), *signals.shape, weights)


def _scatter(
    fill: Callable[[slice, Array], object], width: int, T: int, weights: Array | None
) -> Scatter:
    if not T:
        return Scatter(0, np.zeros(width), np.zeros((width, width)))
    shift = np.empty((width, 1))
    fill(slice(T // 2, T // 2 + 1), shift)
    scale = None if weights is None else np.sqrt(weights / weights.mean())

    def blocks() -> Iterator[Array]:
        buffer = np.empty((width + 1, next(spans(T, width)).stop))
        for span in spans(T, width):
            block = buffer[:, : span.stop - span.start]
            block[0] = 1
            fill(span, block[1:])
            block[1:] -= shift
            if scale is not None:
                block *= scale[span]
            yield block

    gram = np.zeros((width + 1, width + 1))
    for block in blocks():
        gram += block @ block.T
    if not gram.trace() < 1e140:
        raise LearningError(
            "The data hold values beyond 1e70: the plant ran away. Record short runs, or "
            "record under a stabilising gain."
        )
    size = np.sqrt(gram.diagonal()[1:] + T * shift[:, 0] ** 2)
    root = _cholesky(gram, size)
    if root is None:
        # The normal equations would square a condition number that is already large.
        root = np.diag(np.concatenate(([0], _RIDGE * size + 1e-150)))
        for block in blocks():
            root = _triangular(np.concatenate((root.T, block), axis=1).T)
    return Scatter(T, shift[:, 0] + root[0, 1:] / root[0, 0], root[1:, 1:])


def _cholesky(gram: Array, size: Array) -> Array | None:
    try:
        root = np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return None
    least = _WELL_CONDITIONED * gram.diagonal()[1:] + (RESOLUTION * size) ** 2
    return root if (root.diagonal()[1:] ** 2 > least).all() else None


def _triangular(rows: Array) -> Array:
    root: Array = np.linalg.qr(rows, mode="r")
    return root
