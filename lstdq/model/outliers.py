"""The regression without its wild rows, and weighted where the noise grows."""

from typing import NamedTuple

import numpy as np

from lstdq.base.checks import Array
from lstdq.data.psi_sums import homogeneous, psi_size
from lstdq.data.scatter import scatter
from lstdq.model.growth import fit_variance
from lstdq.model.linear import Linear, regress
from lstdq.model.screen import screen, wild_limit

_SHORT = 500
LARGEST = 40  # states and actions; the variance is a regression on Ψ
_MOST_DROPPED = 0.15  # more than this are not outliers, but how the plant behaves
_FEW = 20  # rows that may go from a short log all the same, up to half of it


class Sifted(NamedTuple):
    """The regression without its outliers, weighted by 1/variance if that grows."""

    model: Linear
    kept: Array | None = None
    variance: Array | None = None
    grows: bool = False
    uneven: bool = False  # whether the screen suspected anything


def sift(model: Linear, signals: Array, starts: Array, *, weigh: bool = True) -> Sifted:
    """Refit without outliers, and with weights if the noise grows.

    All columns but `starts` begin with the measurement that ends the column before.
    """
    found = screen(model, signals)
    if not (found.wild or found.grows):
        return Sifted(model, uneven=found.bent)
    n, (width, T) = len(model.F), signals.shape
    k = width - n
    weigh = weigh and k <= LARGEST and T >= 5 * psi_size(k + 1)
    chained = np.ones(T, bool)
    chained[starts] = False
    kept = _core(signals, n, chained) if found.wild else np.ones(T, bool)
    variance, grows, fitted = None, False, None
    for round_ in range(8):
        core = signals if kept.all() else signals.compress(kept, axis=1)
        sums = scatter(core, None if variance is None else 1 / variance[kept])
        if not sums.independent[:k].all() or sums.count < 2 * width:
            if round_:
                return Sifted(model, grows=grows, uneven=True)
            kept = np.ones(T, bool)  # the large rows are the excitation
            continue
        fit = regress(sums, n)
        first = fitted is None
        fitted = Sifted(fit, None if kept.all() else kept, variance, grows)
        z = fit.whitened(signals)
        u = ((np.linalg.inv(fit.noise) @ fit.residuals(signals)) ** 2).sum(axis=0)
        peeling = found.wild and first  # outliers may still be in the fit, and pass for growth
        grows = grows or (not fit.exact and not peeling and screen(fit, core).grows)
        if grows and weigh and not fit.exact:
            x = homogeneous(z)
            weights = kept / ((x * x).mean(axis=0) if variance is None else variance)
            variance = fit_variance(x, u / len(fit.unmix), weights)
        expected = (z * z).sum(axis=0) / sums.count + (1 if variance is None else variance)
        # Weights share one scale among all directions of the noise, so they fit less closely.
        limit = wild_limit(max(len(fit.unmix), 1)) * (1 if variance is None else 3)
        wild = u > (1e4 * n if fit.exact else limit) * expected
        if peeling and T > _SHORT:
            wild |= u / expected > np.quantile(u / expected, 0.95)
        wild[1:] |= wild[:-1] & chained[1:]  # a bad measurement spoils two transitions
        if (wild != kept).all() and not peeling and (variance is None or round_ >= 4):
            break
        kept = ~wild
    most = max(_MOST_DROPPED * T, min(_FEW, T / 2))
    if fitted is None or (fitted.kept is not None and T - fitted.kept.sum() > most):
        return Sifted(model, grows=grows, uneven=True)
    return fitted._replace(grows=grows, uneven=True)


def _core(signals: Array, n: int, chained: Array) -> Array:
    """Leave out far-off rows at first: a regression bends to them, and so hides them."""
    sample = signals[:, :: 1 + signals.shape[1] // 4096]
    low, high = np.quantile(sample, [0.1, 0.9], axis=1, keepdims=True)
    reach = np.where(high > low, 2 * (high - low), np.inf)
    inside: Array = ((signals >= low - reach) & (signals <= high + reach)).all(axis=0)
    if signals.shape[1] > _SHORT:
        return inside
    # In a short log even a spike within the signals' range does, so keep what fits best.
    kept = inside
    for share in (0.9, 0.8, 0.75, 0.75):
        sums = scatter(signals[:, kept])
        if sums.count < 2 * len(signals) or not sums.independent.all():
            break
        fit = regress(sums, n)
        u = ((fit.unmix @ fit.residuals(signals)) ** 2).sum(axis=0)
        wild = u > np.quantile(u, share)
        wild[1:] |= wild[:-1] & chained[1:]
        if (inside & ~wild).sum() < 2 * len(signals):
            break
        kept = inside & ~wild
    return kept
