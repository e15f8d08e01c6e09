"""The sampling period, and which steps in time keep to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError

_JITTER = 0.49  # of a period; a missed sample is off by 1
_SAME_RATE = 0.05
_SERIAL_DATES = (36526, 73051)  # the years 2000 to 2100
_UNITS = (1, 1e-3, 1e-6, 1e-9, 60, 3600, 86400)  # in seconds


@dataclass(frozen=True)
class Rate:
    """The mean, standard deviation and number of some regular steps."""

    period: float
    jitter: float
    count: int

    @property
    def margin(self) -> float:
        """How far jitter alone could move the mean."""
        return float(3 * self.jitter / np.sqrt(self.count))


def classify(steps: Array) -> tuple[Array, Array]:
    """Return which steps are too short, and which too long. A NaN is neither."""
    # A prime stride thins a long log without keeping time with a pattern in it.
    thinned = steps[::37]
    sample = thinned if np.count_nonzero(thinned > 0) > 1000 else steps
    rising = sample[sample > 0]
    if not len(rising):
        return steps <= 0, steps > 0
    # The lower quartile is a single step even where most steps are gaps.
    guess = np.quantile(rising, 0.25, method="lower" if len(rising) > 4 else "higher")
    period = rising[(rising > 0.5 * guess) & (rising < 1.75 * guess)].mean()
    return steps < (1 - _JITTER) * period, steps > (1 + _JITTER) * period


def measure(steps: Array) -> Rate:
    """Return the rate of one or more regular steps."""
    period = float(steps.mean())
    relative = steps / period - 1  # whose squares cannot overflow
    return Rate(
        period, period * float(np.einsum("i,i", relative, relative) / len(steps)) ** 0.5, len(steps)
    )


def is_even(rate: Rate, short: int) -> bool:
    """Tell jitter, and the odd repeated row, from a log that has no one period."""
    return short <= 1 + rate.count / 10 and rate.jitter <= 0.25 * rate.period


def differing(rates: Sequence[Rate]) -> tuple[int, int] | None:
    """Return the positions of two rates that differ by more than jitter explains, if any do."""
    if not rates:
        return None
    fast = int(np.argmin([rate.period + rate.margin for rate in rates]))
    slow = int(np.argmax([rate.period - rate.margin for rate in rates]))
    least, most = rates[fast].period + rates[fast].margin, rates[slow].period - rates[slow].margin
    return (min(fast, slow), max(fast, slow)) if most > (1 + _SAME_RATE) * least else None


def sampling_period(rates: Sequence[Rate], dt: float | None) -> float | None:
    """Return `dt` if the rates bear it out, or else the roundest period that they allow."""
    if not rates:
        return dt
    count = sum(rate.count for rate in rates)
    period = sum(rate.period * (rate.count / count) for rate in rates)
    pooled = Rate(period, max(rate.jitter for rate in rates), count)
    if dt is None:
        return _roundest(pooled)[1]
    if all(abs(dt / unit - period) > _SAME_RATE * period + pooled.margin for unit in _UNITS):
        raise LearningError(
            f"dt is {dt:g}, but time advances by {period:g} per row. Leave dt out, or set the "
            "option time to '' to ignore the time column."
        )
    return dt


def in_seconds(rate: Rate, origin: float) -> Rate:
    """Convert a spreadsheet's dates: days since 1900, in steps that are round only as seconds."""
    if not (_SERIAL_DATES[0] < origin < _SERIAL_DATES[1] and rate.period < 1e-3):
        return rate
    converted = Rate(rate.period * 86400, rate.jitter * 86400, rate.count)
    return converted if _roundest(converted)[0] < _roundest(rate)[0] else rate


def _roundest(rate: Rate) -> tuple[int, float]:
    """Return the fewest digits that state the period or the frequency, and it: 0.02, or 1/60."""
    period = rate.period
    tolerance = min(max(rate.margin, 1e-9 * period), 0.01 * period)
    for digits in range(1, 10):
        for candidate in (float(f"{period:.{digits}g}"), 1 / float(f"{1 / period:.{digits}g}")):
            if abs(candidate - period) <= tolerance:
                return digits, candidate
    return 10, period
