"""Output feedback on a log of the QUBE-Servo pendulum. Run: python benchmarks/hardware.py LOG

LOG is a run from github.com/decargroup/closed_loop_koopman (MIT; arXiv:2303.15318). A
controller learned on one half is judged on a 40-lag least-squares model of the other half,
against the best controller for that model, with Q = 10 I and R = 1.
"""

import sys
import time
from os import PathLike

import control
import numpy as np
from scipy.linalg import solve_discrete_lyapunov

import lstdq

LAGS = 40


def read(path: str | PathLike[str]) -> lstdq.Transitions:
    return lstdq.read_log(path, states="theta,alpha", actions="plant_input", skip=500)


def model(data: lstdq.Transitions) -> tuple[np.ndarray, ...]:
    """Return A, B, C and the noise covariance, for the state [y_t, a_{t−1}, y_{t−1}, …]."""
    y, a, T = data.states, data.actions, len(data)
    past = [x[LAGS - i - d : T - i - d] for i in range(LAGS) for x, d in ((y, 0), (a, 1))]
    z, target = np.hstack([*past, a[LAGS:], np.ones((T - LAGS, 1))]), data.next_states[LAGS:]
    F = np.linalg.lstsq(z, target, rcond=None)[0].T
    A, B, C = np.eye(3 * LAGS, k=-3), np.eye(3 * LAGS, 1, k=-2), np.eye(2, 3 * LAGS)
    A[:2], B[:2] = F[:, :-2], F[:, -2:-1]
    return A, B, C, C.T @ np.cov((target - z @ F.T).T) @ C


def gap(controller: control.StateSpace, data: lstdq.Transitions) -> float:
    A, B, C, noise = model(data)
    best = np.trace(control.dlqr(A, B, 10 * C.T @ C, 1)[1] @ noise)
    K, h = np.hstack((controller.D @ C, controller.C)), controller.nstates
    loop = np.block([[A, np.zeros((len(A), h))], [controller.B @ C, controller.A]])
    loop[: len(A)] -= B @ K
    if abs(np.linalg.eigvals(loop)).max() >= 1:
        return np.inf
    P = solve_discrete_lyapunov(loop.T, np.pad(10 * C.T @ C, (0, h)) + K.T @ K)
    return float(np.trace(P[: len(A), : len(A)] @ noise) / best - 1)


def held_out_gaps(path: str | PathLike[str]) -> list[float]:
    data = read(path)
    halves = data[: len(data) // 2], data[len(data) // 2 :]
    return [
        gap(lstdq.fit_output_feedback(seen, Q=10, R=1).controller(), unseen)
        for seen, unseen in (halves, halves[::-1])
    ]


if __name__ == "__main__":
    log, start = read(sys.argv[1]), time.perf_counter()
    notes = lstdq.fit_output_feedback(log, Q=10, R=1).diagnostics.notes
    print(f"whole log: {time.perf_counter() - start:.2f} s; {notes[0]}")
    print("cost gap on the other half:", np.round(held_out_gaps(sys.argv[1]), 3))
