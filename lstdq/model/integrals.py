"""The evidence for a continuous-time plant, from s(t₂) − s(t₁) = F ∫z dt over short intervals."""

from dataclasses import replace

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.linalg import triangular
from lstdq.data.scatter import scatter
from lstdq.data.transitions import Transitions
from lstdq.model import history
from lstdq.model.evidence import Evidence, sampled
from lstdq.model.excitation import excitation, require_independent, require_samples
from lstdq.model.instruments import two_stage
from lstdq.model.linear import Linear, Spread, regress
from lstdq.model.outliers import sift

_INTERVALS = 2000  # enough for the regression; longer intervals average out sensor noise


def gather_integrals(data: Transitions, steps: Array, hold: str | None) -> tuple[Evidence, str]:
    """Regress each interval's mean rate on its mean z, and return how actions were held.

    `steps` is the duration of each transition.
    """
    n, k = data.nstates, data.nstates + data.nactions
    require_samples(len(data), k + 4, n)
    size = int(np.clip(len(data) // max(_INTERVALS, 20 * k), 1, 100))
    fits = {
        each: _fit(data, steps, size, each) for each in ([hold] if hold else ["linear", "zero"])
    }
    hold = min(fits, key=lambda each: np.log(np.abs(fits[each][0].noise.diagonal())).sum())
    plain, signals, chained = fits[hold]
    model, kept, skipped, past = plain, np.ones(len(chained), bool), [], None
    if not plain.exact:
        sifted = sift(plain, signals, np.flatnonzero(~chained), weigh=False)
        model, kept = sifted.model, kept if sifted.kept is None else sifted.kept
    # Neighbours share an end point and its sensor noise, so the past starts two intervals back.
    rows = np.arange(3, len(kept))
    rows = rows[np.all([(chained & kept)[rows - lag] for lag in range(3)], axis=0) & kept[rows - 3]]
    if len(rows) < 6 * k + 10:
        skipped.append("noise inside the intervals, and hidden states: too few samples")
    elif not model.exact:
        z = signals[:k]
        sums = scatter(np.vstack((z[:, rows], z[:, rows - 2], z[:, rows - 3], signals[k:, rows])))
        past = history.past(sums, model, k, k)
        if past is not None:
            # Process noise moves the state within its own interval, which biases least squares.
            fit = two_stage(sums, model, 2)
            if fit.whole(model.unmix):
                right = triangular(sums.root[:, fit.columns] @ fit.influence)
                model = replace(model, F=fit.F, spread=Spread(model.noise[None], right[None]))
                past = None
    evidence = Evidence(
        model=model,
        plain=model,
        excitation=excitation(model, n, data.action_names),
        sample=sampled(signals),
        outliers=int((~kept).sum()) * size,
        past=past,
        skipped=tuple(skipped),
    )
    return evidence, hold


def _fit(data: Transitions, steps: Array, size: int, hold: str) -> tuple[Linear, Array, Array]:
    """Return the regression, its columns [z; ds/dt], and which follow the column before."""
    n, k, T = data.nstates, data.nstates + data.nactions, len(data)
    z, ends = data.signals[:k], np.append(data.starts[1:], T)
    change = np.vstack((data.signals[k:] - z[:n], np.zeros((k - n, T))))
    if hold == "linear":
        change[n:, :-1] = np.diff(z[n:])
    # A run's last step has no action at its end, so it is left out.
    first = np.concatenate(
        [np.arange(a, b - size, size) for a, b in zip(data.starts, ends, strict=True)]
    )
    require_samples(len(first), k + 2, n)
    edges = np.column_stack((first, first + size)).ravel()

    def total(values: Array) -> Array:
        return np.add.reduceat(values, edges, axis=-1)[..., ::2]

    length = total(steps)
    signals = np.vstack((total((z + change / 2) * steps), total(change[:n]))) / length
    sums = scatter(signals)
    require_independent(sums, data.state_names, data.action_names)
    # The trapezoid's leading error is h²/12 times the change of ds/dt = Fz, which is now known.
    curvature, states = total(change * steps**2) / (12 * length), signals[:n].copy()
    model = regress(sums, n)
    for _ in range(3):
        signals[:n] = states - model.F @ curvature
        model = regress(scatter(signals), n)
    return model, signals, np.append(False, np.diff(first) == size)
