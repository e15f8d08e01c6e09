"""Recorded values that come in steps, from a coarse sensor or from rounding."""

import numpy as np

from lstdq.base.checks import Array
from lstdq.model.linear import Linear


def rounding_share(model: Linear, signals: Array) -> float | None:
    """Return the coarsest step as a share of its signal's spread, if steps explain the residuals.

    A slow signal's rounding is neither white nor of even size. Taken for outliers, noise that
    grows or a hidden state, it would cost the very rows in which the signal moves.
    """
    k = len(model.columns)
    steps = _least(_gaps(signals[k:], 20_000))
    rounding = steps**2 + model.F[:, : len(steps)] ** 2 @ steps**2
    if not np.isfinite(rounding).all() or ((model.noise**2).sum(axis=1) > rounding / 6).any():
        return None
    return float((steps / model.scatter.spread[k:]).max() * model.scatter.count**0.5)


def quanta(states: Array) -> Array | None:
    """Return each state's step, or 0 where its values do not repeat; None if none do."""
    gaps = _gaps(states, 500)
    if gaps.all():
        return None
    steps = _least(gaps)
    return np.where(np.isfinite(steps) & ~gaps.all(axis=1), steps, 0)


def _gaps(signals: Array, most: int) -> Array:
    ordered = np.sort(signals[:, :: 1 + signals.shape[1] // most])
    gaps: Array = ordered[:, 1:] - ordered[:, :-1]
    return gaps


def _least(gaps: Array) -> Array:
    least: Array = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    return least
