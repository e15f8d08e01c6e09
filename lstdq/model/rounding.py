"""Residuals that are only the rounding of the recorded values."""

import numpy as np

from lstdq.base.checks import Array
from lstdq.model.linear import Linear


def rounding_share(model: Linear, signals: Array) -> float | None:
    """Return the coarsest step as a share of its signal's spread, if steps explain the residuals.

    A slow signal's rounding is neither white nor of even size. Taken for outliers, noise that
    grows or a hidden state, it would cost the very rows in which the signal moves.
    """
    k = len(model.columns)
    gaps = np.diff(np.sort(signals[:, :: 1 + signals.shape[1] // 20_000]))
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)[k:]
    rounding = steps**2 + model.F[:, : len(steps)] ** 2 @ steps**2
    if not np.isfinite(rounding).all() or ((model.noise**2).sum(axis=1) > rounding / 6).any():
        return None
    return float((steps / model.scatter.spread[k:]).max() * model.scatter.count**0.5)
