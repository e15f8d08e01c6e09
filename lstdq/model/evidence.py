"""Everything that the data say about the plant, found once for every method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from lstdq.base.chance import SUSPECT
from lstdq.base.checks import Array
from lstdq.data.moments import LAGS, Moments
from lstdq.data.scatter import Scatter, rows_and_pairs, window_rows, window_scatter
from lstdq.data.transitions import Transitions
from lstdq.model import history
from lstdq.model.bias import debiased
from lstdq.model.excitation import effects, excitation, require_independent, require_samples
from lstdq.model.growth import fit_growth
from lstdq.model.instruments import SensorNoise, sensor_noise
from lstdq.model.linear import Linear, regress
from lstdq.model.psi_regression import PsiRegression
from lstdq.model.variance import Sifted, action_bend, sift

Source = Transitions | Moments


@dataclass(frozen=True, eq=False)
class Evidence:
    """The best linear model, the noise found, and what the model leaves unexplained."""

    model: Linear
    plain: Linear  # least squares on every row
    excitation: Array
    sample: Array | None  # some columns [z; s'], for the Bellman residuals
    outliers: int = 0
    growth: PsiRegression | None = None
    alpha: float = 0.0
    sensor: SensorNoise | None = None
    past: history.Past | None = None  # only if it is significant
    richer: Linear | None = None  # a model with that past in it
    later: history.Later | None = None
    bend: Array | None = None  # what curves in the actions explain, if beyond chance
    steady: bool = True  # whether the residuals keep one size; a nonlinearity's do not
    unbiased: Array | None = None  # F for judging stability; it varies too much to design on
    skipped: tuple[str, ...] = ()

    @property
    def noisy_sensors(self) -> bool:
        """Whether sensor noise was found that is more than rounding."""
        if self.sensor is None:
            return False
        n = len(self.model.F)
        return bool(((self.model.whiten[:n, :n] @ self.sensor.sensor) ** 2).sum() > 1e-4)

    @property
    def noise(self) -> str:
        """The kind of noise."""
        if self.model.exact:
            return "none"
        return "sensor" if self.sensor else "multiplicative" if self.alpha else "additive"


def gather(data: Source) -> Evidence:
    """Regress s' on z, and follow up whatever the residuals show."""
    n, k = data.nstates, data.nstates + data.nactions
    sums, plain_pairs = _first_pass(data)
    require_samples(sums.count, k + 2, n)
    require_independent(sums, data.state_names, data.action_names)
    plain = regress(sums, n)
    sample = sampled(data.signals) if isinstance(data, Transitions) else None
    if plain.exact:
        return Evidence(plain, plain, excitation(plain, n, data.action_names), sample)

    skipped = []
    if isinstance(data, Moments):
        sifted = Sifted(plain)
        skipped.append("outliers and noise that grows with z: Moments keep no rows")
    else:
        sifted = sift(plain, data.signals, data.starts)
    model, kept, variance, grows, uneven = sifted
    explored = excitation(model, n, data.action_names)
    outliers = 0 if kept is None else int((~kept).sum())
    if model.exact:
        return Evidence(model, plain, explored, sample, outliers)

    windows = _windows(data, kept, None if variance is None else 1 / variance)
    pairs = plain_pairs() if kept is None and variance is None else windows(1)
    past = later = richer = sensor = None
    if pairs.count < 2 * k + n + 5:
        skipped.append("sensor noise, delays and hidden states: too few consecutive rows")
    else:
        past, later = history.past(pairs, model, k, k), history.later(pairs, model, k)
        # An action that does little may act later; feedback with memory may know a hidden state.
        suspect = later.score > SUSPECT or effects(model, k).min() < 1
        if past is None and suspect:
            glance = _glance(data, kept, variance)
            past = (
                history.past(glance, model, k, k) if glance.count > 3 * len(glance.mean) else None
            )
    if past is not None:
        long = _longest(windows, data)
        if long is None:
            skipped.append("sensor noise: the runs are too short for instruments")
        elif variance is None:
            sensor = sensor_noise(long, model)
        else:  # weights that depend on a noisy z would bias the instruments
            even = _windows(data, kept, None)
            sensor = sensor_noise(even((len(long.mean) - n) // k - 1), regress(even(0), n))
            sensor = sensor if sensor and sensor.whole else None
        if sensor:
            model, variance = sensor.model, None
        if sensor and sensor.whole:
            past = None
        else:
            richer = _richer(data, kept, variance, long or pairs)

    growth, alpha, bend = None, 0.0, None
    if uneven and isinstance(data, Transitions):
        bend = action_bend(data.signals if kept is None else data.signals[:, kept], n)
    if variance is not None and isinstance(data, Transitions):
        rows = slice(None) if kept is None else kept
        model, growth, alpha = fit_growth(data.signals[:, rows], model, variance[rows])
    elif grows:
        why = "it cannot be told from sensor noise" if sensor else "Ψ is too large for these data"
        skipped.append(f"noise that grows with z is suspected, but {why}")
    unbiased = None
    if sensor is None and variance is None:
        unbiased = debiased(model, sums.count / max(sums.count - pairs.count, 1))
    return Evidence(
        model=model,
        plain=plain,
        excitation=explored,
        sample=sample,
        outliers=outliers,
        growth=growth if alpha else None,
        alpha=alpha,
        sensor=sensor,
        past=past,
        richer=richer,
        later=later,
        bend=bend,
        unbiased=unbiased,
        steady=not grows,
        skipped=tuple(skipped),
    )


def sampled(signals: Array) -> Array:
    """Return up to 1,000 evenly spaced columns."""
    return signals[:, :: -(-signals.shape[1] // 1000)]


def _first_pass(data: Source) -> tuple[Scatter, Callable[[], Scatter]]:
    if isinstance(data, Moments):
        return data.scatters[0], lambda: data.scatters[1]
    return rows_and_pairs(data)


def _windows(data: Source, kept: Array | None, weights: Array | None) -> Callable[[int], Scatter]:
    if isinstance(data, Moments):
        return data.scatters.__getitem__
    return lambda lags: window_scatter(data, lags, window_rows(data, lags, kept), weights)


def _glance(data: Source, kept: Array | None, variance: Array | None) -> Scatter:
    """Return a long window of the first rows: enough to see a large effect, at little cost."""
    if isinstance(data, Moments):
        return data.scatters[LAGS[-1]]
    rows = window_rows(data, LAGS[-1], kept)[: 4000 + 30 * len(data.signals)]
    return window_scatter(data, LAGS[-1], rows, None if variance is None else 1 / variance)


def _richer(data: Source, kept: Array | None, variance: Array | None, window: Scatter) -> Linear:
    """Fit as much of the past as the data support."""
    n, k = data.nstates, data.nstates + data.nactions
    if isinstance(data, Transitions):
        for lags in (24, 10):
            rows, width = window_rows(data, lags, kept), (lags + 1) * k
            if width <= 400 and len(rows) >= max(5 * width, len(data) / 3):
                weights = None if variance is None else 1 / variance
                window = window_scatter(data, lags, rows[:: 1 + len(rows) // 50_000], weights)
                break
    return history.window_model(window, n, k, max(history.best_length(window, n, k), 2) - 1)


def _longest(windows: Callable[[int], Scatter], data: Source) -> Scatter | None:
    for lags in LAGS[-1:] if isinstance(data, Moments) else (LAGS[-1], 2):
        window = windows(lags)
        if window.count >= 3 * len(window.mean):
            return window
    return None
