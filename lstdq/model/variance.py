"""Residuals of unequal size: wild outliers, and noise that grows with the state or action."""

from typing import NamedTuple

import numpy as np

from lstdq.base.chance import SUSPECT, surprise
from lstdq.base.checks import Array
from lstdq.data.blocks import spans
from lstdq.data.psi_sums import homogeneous, psi_size
from lstdq.data.scatter import scatter
from lstdq.model.growth import fit_variance
from lstdq.model.linear import Linear, regress

LARGEST = 40  # states and actions; the variance is a regression on Ψ
_WILD = 6.0  # standard deviations
_MOST_DROPPED = 0.15  # more than this are not outliers, but how the plant behaves


class Screen(NamedTuple):
    """What one cheap pass over the residuals suspects."""

    wild: bool
    grows: bool
    bent: bool


class Sifted(NamedTuple):
    """The regression without its outliers, weighted by 1/variance if that grows."""

    model: Linear
    kept: Array | None = None
    variance: Array | None = None
    grows: bool = False
    uneven: bool = False  # whether the screen suspected anything


def screen(model: Linear, signals: Array) -> Screen:
    """Look for wild rows, residuals whose size depends on zzᵀ, and actions that flatten off."""
    k, live, T = len(model.columns), len(model.unmix), signals.shape[1]
    unmix = np.concatenate((-model.unmix @ model.F, model.unmix), axis=1)
    halves = np.zeros((2, k + live), np.float32)
    halves[0, :k] = halves[1, k:] = 1
    peak, usual, sums = 0.0, None, np.zeros((2, 3))
    score, fourth = np.zeros((k, k)), np.zeros(k + live)
    acts = slice(len(model.F), k)
    steep = (2 * T**0.5 / model.scatter.spread[acts, None]).astype(np.float32)
    bend, bend_size = np.zeros((len(steep), k + live)), np.zeros(len(steep))
    for span in spans(T, len(signals), len(signals) ** 2):
        centred = signals[:, span] - model.scatter.mean[:, None]
        # Once whitened, single precision serves a test.
        x = np.concatenate((model.whiten @ centred[:k], unmix @ centred), dtype=np.float32)
        squared, sizes = x * x, np.ones((3, x.shape[1]), np.float32)
        np.matmul(halves, squared, out=sizes[:2])
        leverage, u = sizes[:2]
        peak = max(peak, float(u.max()))
        fourth += np.einsum("it,it->i", squared, squared)
        # Both sides are bounded, so that heavy tails do not upset the test's level.
        damping = 1 / (k + leverage)
        leverage *= damping
        u /= 3 * live + u
        usual = u.sum() / len(u) if usual is None else usual
        u -= usual
        score += x[:k] * (damping * u) @ x[:k].T
        sums += sizes[:2] @ sizes.T
        flat = np.tanh(centred[acts].astype(np.float32) * steep)
        bend += flat @ x.T
        bend_size += np.einsum("it,it->i", flat, flat)
    (rr, ru, r), (_, uu, u_sum) = sums.tolist()
    score.flat[:: k + 1] -= u_sum / T * r / k
    variance = max(uu / T - (u_sum / T) ** 2, 1e-30)
    overall = (ru - r * u_sum / T) / (variance * max(rr - r * r / T, 1e-30)) ** 0.5
    dof = psi_size(k) * 0.8  # the entries of zzᵀ do not vary quite equally
    chance = variance * max(rr - r * r / (k * T), 1e-30) / dof
    directed = surprise(float(np.vdot(score, score)) / chance, dof)
    curved = np.maximum(bend_size - (bend[:, :k] ** 2).sum(axis=1) / T, 1e-3 * T)
    bent = surprise(float((bend[:, k:] ** 2).sum(axis=1).dot(1 / curved)), bend[:, k:].size)
    # A row inflates the covariance that it is measured with.
    wild = peak > _limit(live) * max(1 - peak / model.dof, 0) and model.dof > 5 * live + 15
    # Several wild rows hide each other from that test, but not from the kurtosis.
    return Screen(
        bool(wild or fourth.max() > 10 * T), max(overall, directed) > SUSPECT, bent > SUSPECT
    )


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
    kept = _core(signals) if found.wild else np.ones(T, bool)
    variance, grows, chained = None, False, np.ones(T, bool)
    chained[starts], fitted = False, None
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
        u = (np.linalg.solve(fit.noise, fit.residuals(signals)) ** 2).sum(axis=0)
        peeling = found.wild and first  # outliers may still be in the fit, and pass for growth
        grows = grows or (not fit.exact and not peeling and screen(fit, core).grows)
        if grows and weigh and not fit.exact:
            x = homogeneous(z)
            weights = kept / ((x * x).mean(axis=0) if variance is None else variance)
            variance = fit_variance(x, u / len(fit.unmix), weights)
        expected = (z * z).sum(axis=0) / sums.count + (1 if variance is None else variance)
        # Weights share one scale among all directions of the noise, so they fit less closely.
        limit = _limit(max(len(fit.unmix), 1)) * (1 if variance is None else 3)
        wild = u > (1e4 * n if fit.exact else limit) * expected
        if peeling:
            wild |= u / expected > np.quantile(u / expected, 0.95)
        wild[1:] |= wild[:-1] & chained[1:]  # a bad measurement spoils two transitions
        if (wild != kept).all() and not peeling and (variance is None or round_ >= 4):
            break
        kept = ~wild
    if fitted is None or (fitted.kept is not None and fitted.kept.mean() < 1 - _MOST_DROPPED):
        return Sifted(model, grows=grows, uneven=True)
    return fitted._replace(grows=grows, uneven=True)


def action_bend(signals: Array, n: int) -> Array | None:
    """Return what flattened copies of the actions add to the regression, if beyond chance.

    A saturation that the log does not show would otherwise pass for noise that grows.
    """
    k, T = len(signals) - n, signals.shape[1]
    a = signals[n:k]
    a = (a - a.mean(axis=1, keepdims=True)) / a.std(axis=1, keepdims=True)
    bent = np.concatenate((np.tanh(2 * a), np.abs(a)))
    fit = regress(scatter(signals), n)
    if T < 5 * (len(signals) + len(bent)):
        return None
    bent = regress(scatter(np.vstack((signals[:k], bent))), len(bent)).residuals(
        np.vstack((signals[:k], bent))
    )
    w = fit.residuals(signals)
    # Each sum is judged by its own terms, as the residuals' size is not constant here.
    white = fit.unmix @ w
    scores = (bent @ white.T) ** 2 / (bent**2 @ (white**2).T + 1e-300)
    if not scores.size or scores.max() < (SUSPECT + 0.5) ** 2:
        return None
    explained: Array = np.linalg.qr(bent.T)[0].T @ w.T / T**0.5
    return explained


def _limit(size: int) -> float:
    return float((size**0.5 + _WILD) ** 2)


def _core(signals: Array) -> Array:
    """Leave out far-off rows at first: a regression bends to them, and so hides them."""
    sample = signals[:, :: 1 + signals.shape[1] // 4096]
    low, high = np.quantile(sample, [0.1, 0.9], axis=1, keepdims=True)
    reach = np.where(high > low, 2 * (high - low), np.inf)
    inside: Array = ((signals >= low - reach) & (signals <= high + reach)).all(axis=0)
    return inside
