"""The pass over the data that LSTD needs: Σ ΨΨᵀ, and Σ Ψ times its targets."""

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError
from lstdq.base.quadratic import triangle
from lstdq.data.scatter import spans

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
    x: Array, y: Array | None = None, *, features: Array | None = None, targets: Array | None = None
) -> tuple[Array, Array]:
    """Return Σ φφᵀ and Σ φτᵀ, with φ = [Ψ(x); features] and τ = [Ψ(y); targets].

    All arguments hold one sample per column.
    """
    y, features, targets = (x[:0] if each is None else each for each in (y, features, targets))
    twice = np.concatenate(
        (triangle(len(x)).twice, np.ones(len(features)), triangle(len(y)).twice, [1] * len(targets))
    )
    px, T = psi_size(len(x)), x.shape[1]
    p = px + len(features)
    py = p + psi_size(len(y))
    gram, cross = np.zeros((p, p)), np.zeros((p, len(twice) - p))
    buffer = np.empty((len(twice), next(spans(T, len(twice))).stop))
    for span in spans(T, len(twice)):
        block = buffer[:, : span.stop - span.start]
        _products(x[:, span], block[:px])
        _products(y[:, span], block[p:py])
        block[px:p], block[py:] = features[:, span], targets[:, span]
        gram += block[:p] @ block[:p].T
        cross += block[:p] @ block[p:].T
    return gram * twice[:p] * twice[:p, None], cross * twice[p:] * twice[:p, None]


def _products(x: Array, out: Array) -> None:
    row = 0
    for i in range(len(x)):
        np.multiply(x[i], x[i:], out=out[row : (row := row + len(x) - i)])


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
