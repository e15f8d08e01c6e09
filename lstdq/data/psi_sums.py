"""The pass over the data that LSTD needs: Σ ΨΨᵀ, and Σ Ψ times its targets."""

import itertools

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError
from lstdq.base.quadratic import triangle
from lstdq.data.blocks import padded, spans, unbuffered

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


@unbuffered()
def psi_sums(
    z: Array,
    y: Array | None = None,
    *,
    whiten: Array | None = None,
    features: Array | None = None,
    targets: Array | None = None,
) -> tuple[Array, Array]:
    """Return Σ φφᵀ and Σ φτᵀ, with φ = [Ψ(whiten z); features] and τ = [Ψ(y); targets].

    The arrays hold one sample per column. Σ ΨΨᵀ holds each fourth moment up to six times. That
    of i ≤ j ≤ k ≤ l is xᵢxⱼ times xₖxₗ, so each group of j meets only the entries from its own on.
    """
    y, features, targets = (z[:0] if each is None else each for each in (y, features, targets))
    k, T = z.shape
    px = psi_size(k)
    p = px + len(features)
    py = p + psi_size(len(y))
    width = py + len(targets)
    count = min(max(2, k // 8), 8)
    groups = list(itertools.pairwise(k * g // count for g in range(count + 1)))
    tallest = max(psi_size(high) - psi_size(low) for low, high in groups)
    sums, blocks = np.zeros((p, width)), list(spans(T, width, least=3000 if width < 256 else 2048))
    buffer = padded(width + tallest, blocks[0].stop)
    for span in blocks:
        length = span.stop - span.start
        block, pairs = buffer[:width, :length], buffer[width:, :length]
        x = z[:, span] if whiten is None else whiten @ z[:, span]
        _products(x, block[:px])
        _products(y[:, span], block[p:py])
        block[px:p], block[py:] = features[:, span], targets[:, span]
        for low, high in groups:
            first, start, row = psi_size(low), px - psi_size(k - low), 0
            for j in range(low, high):
                np.multiply(x[j], x[: j + 1], out=pairs[row : (row := row + j + 1)])
            sums[first : first + row, start:] += pairs[:row] @ block[start:].T
        sums[px:, px:] += block[px:p] @ block[px:].T

    left, right, _, _ = triangle(k)
    twice = np.ones(width)
    twice[:px], twice[p:py] = triangle(k).twice, triangle(len(y)).twice
    sums[:px, px:] = sums[right * (right + 1) // 2 + left, px:]
    sums[:px, :px] = _fourth_moments(sums, k)
    sums[px:, :px] = sums[:px, px:p].T
    sums *= twice
    sums *= twice[:p, None]
    return sums[:, :p], sums[:, p:]


def _products(x: Array, out: Array) -> None:
    row = 0
    for i in range(len(x)):
        np.multiply(x[i], x[i:], out=out[row : (row := row + len(x) - i)])


def _fourth_moments(sums: Array, size: int) -> Array:
    """Look up each entry of Σ ΨΨᵀ under its four indices, sorted."""
    k, l, place = (triangle(size)[each].astype(np.int32) for each in (0, 1, 3))
    moments = np.empty((len(k), len(k)))
    for rows in spans(len(k), 8 * len(k), least=1):
        i, j = k[rows, None], l[rows, None]
        inner = np.maximum(i, k), np.minimum(j, l)
        second = np.minimum(*inner)
        row = (second * (second + 1) >> 1) + np.minimum(i, k)
        column = place.take(np.maximum(*inner) * size + np.maximum(j, l))
        moments[rows] = sums.take(row * sums.shape[1] + column)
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
