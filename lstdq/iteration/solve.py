"""From a backup and a cost to G, in units where every signal has size 1."""

from contextlib import suppress

from lstdq.backup.operator import Backup
from lstdq.base.checks import Array
from lstdq.iteration.policy import NoSolutionError, evaluate_policy, policy_iteration
from lstdq.iteration.start import first_gain


def solve(
    backup: Backup,
    W: Array,
    gamma: float,
    scale: Array,
    K0: Array | None,
    limit: int,
    opponents: int,
) -> list[Array]:
    """Return every iterate of G. A K0 whose cost is infinite is passed over."""
    units = scale * scale[:, None]
    backup, W = backup.scaled(scale), W * units

    def iterate(judge: Backup) -> list[Array]:
        """Start from a gain that is stable on `judge`."""
        G = None
        if K0 is not None:
            G = evaluate_policy(judge, W, gamma, K := in_units(K0, scale), check=True)
        if G is None:
            # In a game, policy iteration converges only from near the saddle.
            K, G = first_gain(judge, W, gamma, settled=1e-5 if opponents else 0.2)
        if judge is not backup:
            G = evaluate_policy(backup, W, gamma, K)
        return [G / units for G in policy_iteration(backup, W, gamma, K, G, limit, opponents)]

    if backup.raw:  # its own test of stability fails on noise that the iteration shrugs off
        with suppress(NoSolutionError):
            return iterate(Backup(backup.F))
    return iterate(backup)


def evaluate_gain(
    backup: Backup, W: Array, gamma: float, scale: Array, K: Array, *, check: bool = True
) -> Array | None:
    """Return the G of the policy a = −Ks, or None if its cost is infinite."""
    units = scale * scale[:, None]
    G = evaluate_policy(backup.scaled(scale), W * units, gamma, in_units(K, scale), check=check)
    return None if G is None else G / units


def in_units(K: Array, scale: Array) -> Array:
    """Return the gain for z / scale."""
    scaled: Array = K * scale[: K.shape[1]] / scale[K.shape[1] :, None]
    return scaled
