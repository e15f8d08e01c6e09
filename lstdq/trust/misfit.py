"""Whether what the model leaves unexplained matters to the loop.

The confidence trusts the fitted model. No real plant is exactly linear in its state, so a
misfit refuses a gain only if it is both beyond chance and large.
"""

import numpy as np

from lstdq.backup.law import Law
from lstdq.backup.memory import Memory
from lstdq.backup.operator import Backup
from lstdq.base.chance import SUSPECT
from lstdq.base.checks import Array
from lstdq.base.linalg import lyapunov
from lstdq.model.evidence import Evidence
from lstdq.model.linear import Linear

_NEGLIGIBLE = 1e-4  # of the variance that the exploration causes
_LARGE = 0.03  # of the same
_MISMATCH = 0.25  # of the closed loop's response

LATER = (
    "the state seems to respond to an action that is logged later. Either the action column is "
    "shifted by a row, or the input was interpolated between samples, as "
    "control.forced_response does on a continuous system. Align the columns, or simulate "
    "control.c2d(sys, dt)."
)
DELAY = (
    "the state responds to earlier actions too, as with an actuator delay or lag, or an action "
    "column that is shifted by a row. Align the columns, or use output feedback: "
    "fit_output_feedback."
)
HIDDEN = (
    "the next state depends on more of the past than the state holds, as when a state is left "
    "out, a disturbance is correlated in time or the plant is far from linear. Use output "
    "feedback (fit_output_feedback, with lags='auto'), or explore closer to the operating point."
)
SATURATION = (
    "the effect of an action is far from proportional to it, as when the log holds the command "
    "before saturation. Log the action as applied, or pass action_limits when collecting."
)


def misfit(evidence: Evidence, law: Law, W: Array, P: Array, own: Array) -> str | None:
    """Return why the model cannot be trusted, if it cannot. 

    P weighs s, and `own` are the places of [s; a] in W.
    """
    model, later, past = evidence.model, evidence.later, evidence.past
    late = later is not None and later.score > SUSPECT
    if not late and past is None and evidence.bend is None:
        return None
    n, k, W = len(P), len(own), W[np.ix_(own, own)]

    def size(rows: Array) -> float:
        return float(np.vdot(rows @ P, rows))

    acts = model.columns % k >= n
    fresh = 1 / np.linalg.norm(model.whiten[:, acts], axis=0)
    effect = size((model.F[:, acts] * fresh).T)
    if late and later is not None and size(later.explained) > _LARGE * effect:
        # Feedback also ties the next action to the residual, but against the action's effect.
        B = model.F[:, np.searchsorted(model.columns, np.arange(n, k))]
        along = np.vdot(P @ B, later.effect) > 0 and size(B.T) > 0.01 * size(model.F[:, acts].T)
        clear = ((model.unmix @ model.F[:, acts] * fresh) ** 2).sum() * model.scatter.count
        if along or clear < 4 * acts.sum() * len(model.unmix) + 16:
            return LATER
    if evidence.bend is not None and size(evidence.bend) > 3 * _LARGE * effect:
        return SATURATION
    if past is None or size(past.explained) < _NEGLIGIBLE * effect:
        return None
    if evidence.richer is None:
        return HIDDEN if size(past.explained) > _LARGE * effect else None
    if _mismatch(model, evidence.richer, law, W, k) < _MISMATCH:
        return None
    return DELAY if size(past.by_actions) > 0.5 * size(past.explained) else HIDDEN


def _mismatch(model: Linear, richer: Linear, law: Law, W: Array, k: int) -> float:
    """Compare the two models' closed loops by their response to a kick at the actuators."""
    (A1, B1, C1), (A2, B2, C2) = (_closed(each, law, k) for each in (model, richer))
    A = np.block([[A1, np.zeros((len(A1), len(A2)))], [np.zeros((len(A2), len(A1))), A2]])
    both, first = np.hstack((C1, -C2)), np.hstack((C1, 0 * C2))
    X = lyapunov(A, np.array([both.T @ W @ both, first.T @ W @ first]))
    if X is None:
        return np.inf
    kick = np.vstack((B1, B2)) / np.sqrt(np.abs(W.diagonal()[len(model.F) :]))
    difference, whole = np.einsum("ia,bij,ja->b", kick, X, kick)
    return float(abs(difference / whole) ** 0.5)


def _closed(model: Linear, law: Law, k: int) -> tuple[Array, Array, Array]:
    n = len(model.F)
    F = Memory.of(model.columns, ("",) * n, ("",) * (k - n)).lift(Backup(model.F)).F
    N, h = len(F), len(law.A)
    measure = np.eye(n, N + h)
    act = -law.D[:, :n] @ measure - law.C @ np.eye(h, N + h, N)
    B = np.vstack((F[:, N:], np.zeros((h, k - n))))
    A = np.block([[F[:, :N], np.zeros((N, h))], [law.B[:, :n] @ np.eye(n, N), law.A]]) + B @ act
    return A, B, np.vstack((measure, act))
