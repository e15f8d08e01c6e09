"""The pass over the data that LSTD needs: Σ ΨΨᵀ, and Σ Ψ times its targets."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError
from lstdq.base.quadratic import triangle
from lstdq.data.blocks import padded, spans

MEMORY_LIMIT = 4e9  # bytes


def psi_size(k: int) -> int:
    """Return the number of entries of Ψ(z) for k signals."""
    return k * (k + 1) // 2


def require_memory(k: int, n: int, remedy: str) -> None:
    """Refuse at once a regression of Ψ(s') on Ψ(z) that could not be held."""
    p, q = psi_size(k), psi_size(n)
    needed = 8 * (3 * p * p + 3 * p * q + 3 * q * k * k)
    try:
        if needed > MEMORY_LIMIT:
            raise MemoryError
        np.empty(needed, np.uint8)  # never touched, so free, yet it meets any cap on the process
    except MemoryError:
        raise LearningError(
            f"Ψ has {p:,} entries, and its moments would need {needed / 1e9:,.1f} GB of memory; "
            f"the limit is {MEMORY_LIMIT / 1e9:g} GB or what the process may use. {remedy}"
        ) from None


def psi_sums(
    z: Array,
    y: Array | None = None,
    *,
    whiten: Array | None = None,
    features: Array | None = None,
    targets: Array | None = None,
) -> tuple[Array, Array]:
    """Return Σ φφᵀ and Σ φτᵀ, with φ = [Ψ(whiten z); features] and τ = [Ψ(y); targets].

    The arrays hold one sample per column. Σ ΨΨᵀ holds each fourth moment up to six times, so
    only the blocks that `_layout` names are computed.
    """
    y, features, targets = (z[:0] if each is None else each for each in (y, features, targets))
    (k, T), groups = z.shape, _layout(len(z))
    px = psi_size(k)
    p = px + len(features)
    py = p + psi_size(len(y))
    width = py + len(targets)
    sums, blocks = np.zeros((p, width)), list(spans(T, width, least=4096 if width < 128 else 2048))
    buffer = padded(width, blocks[0].stop)
    for span in blocks:
        block = buffer[:, : span.stop - span.start]
        x = z[:, span] if whiten is None else whiten @ z[:, span]
        for first, second, rows, _ in groups.blocks:
            if first == second:
                _products(x[first], block[rows])
            else:
                out = block[rows].reshape(first.stop - first.start, -1, block.shape[1])
                np.multiply(x[first, None], x[second], out=out)
        _products(y[:, span], block[p:py])
        block[px:p], block[py:] = features[:, span], targets[:, span]
        for _, _, rows, start in groups.blocks:
            sums[rows, start:px] += block[rows] @ block[start:px].T
        sums[:, px:] += block[:p] @ block[px:].T

    order = np.concatenate((groups.place[triangle(k)[:2]], np.arange(px, p)))
    twice = np.ones(width)
    twice[:px], twice[p:py] = triangle(k).twice, triangle(len(y)).twice
    sums[:, px:] = sums[order, px:]
    sums[:px, :px] = _fourth_moments(sums, groups.place)
    sums[px:, :px] = sums[:px, px:p].T
    sums *= twice
    sums *= twice[:p, None]
    return sums[:, :p], sums[:, p:]


class _Layout(NamedTuple):
    """The products xᵢxⱼ in blocks, one for each pair of groups of signals.

    The moment of i ≤ j ≤ k ≤ l is that of (i, j) with (k, l), so a block meets only those
    from `start` on, whose first group is its second or later.
    """

    blocks: list[tuple[slice, slice, slice, int]]  # the two groups, their rows, and `start`
    place: Array  # the row of xᵢxⱼ, for i ≤ j


@lru_cache(maxsize=16)
def _layout(k: int) -> _Layout:
    edges = np.linspace(0, k, min(k, max(2, int(k**0.5))) + 1).astype(int).tolist()
    groups = [slice(*pair) for pair in itertools.pairwise(edges)]
    place, row, blocks = np.zeros((k, k), np.intp), 0, []
    for first, second in itertools.combinations_with_replacement(groups, 2):
        held = np.triu(np.ones((k, k), bool))[first, second]
        place[first, second][held] = row + np.arange(held.sum())
        blocks.append((first, second, slice(row, row := row + int(held.sum()))))
    return _Layout([(a, b, rows, place[b.start, b.start]) for a, b, rows in blocks], place)


def _products(x: Array, out: Array) -> None:
    row = 0
    for i in range(len(x)):
        np.multiply(x[i], x[i:], out=out[row : (row := row + len(x) - i)])


def _fourth_moments(sums: Array, place: Array) -> Array:
    """Look up each entry of Σ ΨΨᵀ under its four indices, sorted."""
    size = len(place)
    k, l = (each.astype(np.int32) for each in triangle(size)[:2])
    moments = np.empty((len(k), len(k)))
    for rows in spans(len(k), 8 * len(k), least=1):
        i, j = k[rows, None], l[rows, None]
        inner = np.maximum(i, k), np.minimum(j, l)
        first = place.take(np.minimum(i, k) * size + np.minimum(*inner))
        second = place.take(np.maximum(*inner) * size + np.maximum(j, l))
        moments[rows] = sums.take(first * sums.shape[1] + second)
    return moments


def full_rank(gram: Array) -> bool:
    """Tell whether the features are independent."""
    try:
        return bool((np.linalg.cholesky(gram).diagonal() ** 2 > 1e-12 * gram.diagonal()).all())
    except np.linalg.LinAlgError:
        return False


def ridged(gram: Array) -> Array:
    """Make the sums invertible where features coincide, as a² and 1 do for a two-level action."""
    ridge: Array = gram + np.diag(1e-10 * gram.diagonal() + 1e-300)
    return ridge


def homogeneous(x: Array) -> Array:
    """Append a row of ones, so that Ψ also holds the linear terms and a constant."""
    return np.concatenate((x, np.ones((1, x.shape[1]))))
