"""From a backup and a cost to G, in units where every signal has size 1."""

from contextlib import suppress

from lstdq.backup.operator import Backup
from lstdq.backup.units import Units
from lstdq.base.checks import Array
from lstdq.iteration.policy import NoSolutionError, evaluate_policy, policy_iteration
from lstdq.iteration.start import first_gain


def solve(
    backup: Backup,
    W: Array,
    gamma: float,
    units: Units,
    K0: Array | None,
    limit: int,
    opponents: int,
) -> list[Array]:
    """Return every iterate of G. A K0 whose cost is infinite is passed over."""
    backup, W = units.backup(backup), units.form(W)

    def iterate(judge: Backup) -> list[Array]:
        """Start from a gain that is stable on `judge`."""
        G = None
        if K0 is not None:
            G = evaluate_policy(judge, W, gamma, K := units.gain(K0), check=True)
        if G is None:
            # In a game, policy iteration converges only from near the saddle.
            K, G = first_gain(judge, W, gamma, settled=1e-5 if opponents else 0.2)
        if judge is not backup:
            G = evaluate_policy(backup, W, gamma, K)
        return [
            units.plain_form(G) for G in policy_iteration(backup, W, gamma, K, G, limit, opponents)
        ]

    if backup.raw:  # its own test of stability fails on noise that the iteration shrugs off
        with suppress(NoSolutionError):
            return iterate(Backup(backup.F))
    return iterate(backup)


def evaluate_gain(
    backup: Backup, W: Array, gamma: float, units: Units, K: Array, *, check: bool = True
) -> Array | None:
    """Return the G of the policy a = −Ks, or None if its cost is infinite."""
    G = evaluate_policy(units.backup(backup), units.form(W), gamma, units.gain(K), check=check)
    return None if G is None else units.plain_form(G)
