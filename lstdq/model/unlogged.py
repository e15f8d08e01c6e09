"""A state that is not in the log, however faint its trace.

Its size says nothing of the danger: a state that the logged feedback held steady barely shows,
and a gain that cannot see it lets it go. Slow filters add up what single lags would miss.
"""

from typing import NamedTuple

import numpy as np

from lstdq.base.chance import SUSPECT, surprise
from lstdq.base.checks import Array
from lstdq.base.linalg import recur
from lstdq.data.scatter import scatter
from lstdq.data.transitions import Transitions
from lstdq.model.excitation import effects
from lstdq.model.linear import Linear

_POLES = (0.2, 0.75, 0.95, 0.99)
_SETTLED = 30  # time constants of a filter of the states; over fewer it fits noise too well
_ECHO = 2  # a hidden state has noise of its own, so the residuals' past must do this much better
_BLOCK = 16
_ROWS = 40_000
_NUMBERS = 1 << 23
_FEEBLE = 0.01  # of the variance that the strongest action causes
_LONG = 2000  # samples, after which feedback on a slow hidden state would show


class _Past(NamedTuple):
    """Columns of one scatter's root. Beyond row k they are free of z."""

    actions: Array
    action: Array  # the previous one, in which a slight delay shows best
    filters: Array  # of z
    echoes: Array  # filters of the residuals, in which a disturbance does; no gain moves that
    white: Array  # s', in units of the residuals


def remembers(data: Transitions, model: Linear) -> bool:
    """Tell whether an action's own part depends on its values of some tens of samples before."""
    (n, k), blocks = model.F.shape, min(len(data), _ROWS) // _BLOCK
    if blocks < 50:
        return False
    sums = data.signals[:k, : blocks * _BLOCK].reshape(k, blocks, _BLOCK) @ np.ones(_BLOCK)
    own = model.whiten[n:] @ (sums - _BLOCK * model.centre[:, None])
    products = own[:, 2:] * (own[:, 1:-1] + own[:, :-2])
    return bool((products.sum(axis=1) ** 2 > SUSPECT**2 * (products**2).sum(axis=1)).any())


def idle_action(model: Linear, memory: bool) -> int | None:
    """Return an action that plainly does nothing to the states, and so may move another.

    A long log whose feedback has no `memory` shows that no such state was being held.
    """
    n = len(model.F)
    if model.dof > _LONG and not memory:
        return None
    seen, errors = np.linalg.solve(model.noise, model.F[:, n:]), model.whiten[:, n:]
    chi2 = (seen**2).sum(axis=0) / (errors**2).sum(axis=0) * model.dof
    for j, each in enumerate(chi2.tolist()):
        if surprise(each, n) < SUSPECT and (each**0.5 + 2) ** 2 < _FEEBLE * chi2.max():
            return j
    return None


def held(data: Transitions, model: Linear, kept: Array | None) -> bool:
    """Tell whether what the logged feedback knew beyond the state also moves the state."""
    n, k = model.F.shape
    poles = [pole for pole in _POLES if len(data) * (1 - pole) > _SETTLED]
    if (past := _past(data, model, kept, np.arange(k), poles)) is None:
        return False
    basis = _basis(np.hstack((past.action, past.filters))[n:])
    known = (basis @ (basis.T @ past.actions[n:]))[k - n :]
    return (
        _explains(past.white[k:], known, (past.action[k:], 1), (past.echoes[k:], _ECHO)) > SUSPECT
    )


def moved(
    data: Transitions, model: Linear, kept: Array | None, weights: Array | None, weak: Array
) -> bool:
    """Tell whether one of the `weak` actions does more over time than it does at once."""
    n, k = model.F.shape
    if (past := _past(data, model, kept, n + weak, list(_POLES), weights)) is None:
        return False
    filters, at_once = past.filters[k:], effects(model, k)[weak] * min(model.dof, _ROWS)
    slow = ((filters.T @ past.white[k:]) ** 2).sum(axis=1) / (filters**2).sum(axis=0)
    slow *= slow > np.tile(at_once, len(_POLES))
    score = _explains(past.white[k:], filters[:, [slow.argmax()]], (past.echoes[k:], _ECHO))
    return bool(slow.any() and score > SUSPECT + 0.2 * np.log(len(slow)))  # it is the best of many


def _explains(white: Array, signals: Array, *rivals: tuple[Array, float]) -> float:
    """Return how surely signals explain the residuals, given each rival that beats its factor."""

    def added(columns: Array, *given: Array) -> tuple[float, int]:
        rows = _basis(np.hstack((*given, columns)))[:, -columns.shape[1] :].T @ white
        return float(np.vdot(rows, rows)), rows.size

    excess = np.subtract(*added(signals))
    better = [rival for rival, factor in rivals if np.subtract(*added(rival)) > factor * excess]
    return surprise(*added(signals, *better))


def _basis(columns: Array) -> Array:
    return np.asarray(np.linalg.qr(columns)[0])


def _past(
    data: Transitions,
    model: Linear,
    kept: Array | None,
    which: Array,
    poles: list[float],
    weights: Array | None = None,
) -> _Past | None:
    """Filter the residuals and the whitened z[which], if there are rows enough."""
    n, k = model.F.shape
    edges = np.cumsum([k, k - n, len(poles) * len(which), len(poles) * len(model.unmix), n])
    T = min(len(data), _ROWS, _NUMBERS // edges[-1])
    if not poles or T < 3 * edges[-1]:
        return None
    signals, use = data.signals[:, :T], np.ones(T, bool) if kept is None else kept[:T]
    # The filters run on across the breaks between runs, which costs only a little power.
    drives = model.whitened(signals)[which], model.unmix @ model.residuals(signals)
    filters = [
        recur(pole * np.eye(len(drive)), (drive * use).T[:-1].copy()).T
        for drive in drives
        for pole in poles
    ]
    columns = np.vstack((signals[:k, 1:], signals[n:k, :-1], *filters, signals[k:, 1:]))
    rows = use[1:] & use[:-1]
    root = scatter(columns[:, rows], None if weights is None else weights[1:T][rows]).root
    z, action, slow, echoes, following = np.split(root, edges[:-1], axis=1)
    return _Past(z[:, n:], action, slow, echoes, following @ model.unmix.T)
