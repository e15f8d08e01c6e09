"""An error in F is not drawn afresh at each step: it lasts, and its effects add up.

E[ΔFᵀPΔF] prices one step of it. Over a loop that remembers for τ steps it costs about τ times
as much, which is what keeps the gain of a slow plant from hugging the edge of stability.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lstdq.backup.operator import Backup
from lstdq.base.checks import Array
from lstdq.model.linear import Spread


def noise_cost(spread: Spread, G: Array) -> float:
    """Return tr(PΣ), where P is the upper left of G and Σ the noise behind the spread."""
    n = spread.left.shape[1]
    return float(np.vdot(spread.left, G[:n, :n] @ spread.left))


def persistence(costs: Sequence[float]) -> float:
    """Return τ, the mean step at which a cost falls due, from its sums over 1, 2, 4, … steps."""
    if not costs[-1] > 0:
        return 1.0
    later = sum((costs[j] - costs[j - 1]) * (0.75 * 2**j - 0.5) for j in range(1, len(costs)))
    return max(1 + float(later) / costs[-1], 1.0)


def lasting(backup: Backup, spread: Spread, tau: float) -> Backup:
    """Return the backup with the spread's term counted τ times."""
    return replace(backup, spread=Spread(spread.left * tau**0.5, spread.right))
