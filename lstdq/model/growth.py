"""Noise that grows with the state or the action: its variance, and H(P), its share of 𝒯."""

import itertools
from dataclasses import replace

import numpy as np

from lstdq.base.chance import surprise
from lstdq.base.checks import Array
from lstdq.base.linalg import clip_spectrum
from lstdq.base.quadratic import squares, triangle, unvecs, vecs
from lstdq.data.psi_sums import homogeneous, psi_sums, ridged
from lstdq.data.scatter import scatter
from lstdq.model.linear import Linear, Spread, regress
from lstdq.model.psi_regression import PsiRegression, few, tabulate

_SEPARATED = 8  # the most states for which each direction of the noise gets its own weights


def fit_variance(x: Array, u: Array, weights: Array) -> Array:
    """Fit u by a non-negative quadratic in x = [z; 1]; `weights` are 1/variance so far."""
    gram, cross = psi_sums(x * np.sqrt(weights), targets=(u * weights)[None])
    theta = np.linalg.solve(ridged(gram), cross)
    variance: Array = ((clip_spectrum(unvecs(theta[:, 0]), 0).T @ x) ** 2).sum(axis=0)
    return variance.clip(0.03 * np.median(variance[:: 1 + len(u) // 4096]) + 1e-30)


def fit_growth(
    signals: Array, model: Linear, variance: Array
) -> tuple[Linear, PsiRegression, float]:
    """Return F refitted, H, and the James–Stein factor α of H as a whole.

    H is the regression of wᵀPw on Ψ(z). Its features also hold z and 1, so that it does not
    depend on the operating point.
    """
    x, scale = homogeneous(model.whitened(signals)), variance**-0.5
    w = np.linalg.solve(model.noise, model.residuals(signals))
    gram, cross = psi_sums(x * scale, w * scale)
    gram = ridged(gram)
    theta = np.linalg.solve(gram, cross)
    n, p, T = len(w), len(gram), len(variance)
    i, j, twice, _ = triangle(n)

    # What Ψ explains beyond a constant, as one symmetric matrix per orthonormal feature.
    order = np.roll(np.arange(p), 1)
    slices = unvecs(
        np.linalg.solve(np.linalg.cholesky(gram[np.ix_(order, order)]), cross[order]) / twice
    )
    turn = _diagonalising(slices[1:]) if n <= _SEPARATED else np.eye(n)
    slices, e = turn.T @ slices @ turn, turn.T @ w
    squared = (e * scale) ** 2
    chance = np.maximum(squared @ squared.T - (slices**2).sum(axis=0), 0) / (T - p) + 1e-300
    chi2 = ((slices[1:] ** 2).sum(axis=0) / chance)[i, j]
    # Each pair of directions is shrunk by itself, so that those without growth add no error.
    alphas = np.array([1 - (p - 3) / c if surprise(c, p - 1) > 2.5 else 0 for c in chi2.tolist()])
    alpha = float(np.average(alphas, weights=chi2 * (alphas > 0))) if alphas.any() else 0.0

    directions = model.noise @ turn
    theta = theta @ vecs(squares(turn.T)).T
    colour = vecs(squares(directions)).T
    table = tabulate((theta * alphas) @ colour, model.whiten, len(x))
    sample = few(x * scale, x[:0], directions @ (e * scale))
    growth = PsiRegression(table, model.whiten, gram, theta @ colour, sample)
    if 1 < n <= _SEPARATED and alpha:
        model = _by_direction(signals, model, x, e, directions, variance, alphas[i == j] > 0)
    return model, growth, alpha


def _by_direction(
    signals: Array, model: Linear, x: Array, e: Array, directions: Array, start: Array, grows: Array
) -> Linear:
    """Refit each direction of the noise with its own weights, 1/variance."""
    n, k = model.F.shape
    F, level = model.F.copy(), model.level.copy()
    left, right = np.zeros((n, n, n)), np.zeros((n, k, k))
    for d in range(n):
        weights = None
        if grows[d]:
            weights = 1 / start
            for _ in range(3):
                weights = 1 / fit_variance(x, e[d] ** 2, weights)
        fit = regress(scatter(np.vstack((signals[:k], e[d])), weights), 1)
        F += directions[:, [d]] * fit.F
        level += directions[:, d] * (fit.level + fit.F @ (model.centre - fit.centre))
        left[d, :, d], right[d] = directions[:, d] * fit.noise[0, 0], fit.spread.right[0]
    sums = replace(model.scatter, mean=np.concatenate((model.centre, level)))
    return replace(model, F=F, scatter=sums, spread=Spread(left, right))


def _diagonalising(slices: Array) -> Array:
    """Return the rotation that brings symmetric matrices jointly nearest to diagonal (Jacobi)."""
    n = slices.shape[1]
    turn = np.eye(n)
    for _, (i, j) in itertools.product(range(4), itertools.combinations(range(n), 2)):
        on, off = slices[:, i, i] - slices[:, j, j], 2 * slices[:, i, j]
        angle = np.arctan2(2 * on @ off, on @ on - off @ off) / 4
        step = np.eye(n)
        step[[i, j, i, j], [i, j, j, i]] = *2 * [np.cos(angle)], -np.sin(angle), np.sin(angle)
        slices, turn = step.T @ slices @ step, turn @ step
    return turn
