"""Pictures of a result. Each takes `ax=`, returns the axes and never calls show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lstdq.base import checks
from lstdq.base.canvas import axes
from lstdq.base.errors import LearningError
from lstdq.result.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def convergence(result: Record, K: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each iterate's relative distance from the (m, n) gain K, by default the last one.

    Examples
    --------
    >>> import lstdq, systems
    >>> result = lstdq.learn(systems.double_integrator(process_noise=0.1), Q=1, R=1, rng=0)
    >>> convergence(result).get_xlabel()
    'iteration'
    """
    ax = axes(ax)
    target = result.K if K is None else checks.gain(K, len(result.K), result.q.nstates, "K")
    shown = result.iterations[:-1] or result.iterations if K is None else result.iterations
    distance = np.array([np.linalg.norm(q.K[: len(target)] - target) for q in shown])
    distance /= np.linalg.norm(target) or 1
    ax.semilogy(np.arange(1, len(shown) + 1), np.maximum(distance, 1e-16), "o-")
    ax.set(xlabel="iteration", ylabel="relative error of K")
    ax.set_title(f"Convergence to the {'final' if K is None else 'Riccati'} gain")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.grid(alpha=0.3)
    return ax


def poles(result: Record, *, ax: Axes | None = None) -> Axes:
    """Draw the estimated closed-loop poles, and the boundary of stability.

    Examples
    --------
    >>> import lstdq, systems
    >>> poles(lstdq.learn(systems.krauth(), Q=1, R=1, rng=0)).get_title()
    'Closed-loop poles'
    """
    ax, found = pole_plane(result.task == "continuous", ax), result.diagnostics.poles
    ax.plot(found.real, found.imag, "x", markersize=8, label="estimated")
    return ax


def bellman_residuals(result: Record, *, ax: Axes | None = None) -> Axes:
    """Draw c + γV(s') − Q(s, a) against Q(s, a). Noise makes a fan; a misfit makes a curve.

    Examples
    --------
    >>> import lstdq, systems
    >>> result = lstdq.learn(systems.krauth(process_noise=0.1), Q=1, R=1, rng=0)
    >>> bellman_residuals(result).get_title()
    'Bellman residuals'
    """
    if result.diagnostics.bellman is None:
        raise LearningError("Moments keep no rows, so there are no residuals. Fit the Transitions.")
    ax = axes(ax)
    ax.axhline(0, color="0.6", linewidth=1)
    ax.plot(*result.diagnostics.bellman, ".", alpha=0.4)
    ax.set(xlabel="Q(s, a)", ylabel="c + γV(s′) − Q(s, a)", title="Bellman residuals")
    return ax


def pole_plane(continuous: bool, ax: Axes | None) -> Axes:
    """Draw the complex plane with the unit circle, or with the imaginary axis."""
    ax = axes(ax)
    if continuous:
        ax.axvline(0, color="0.6", linewidth=1)
    else:
        circle = np.exp(2j * np.pi * np.linspace(0, 1, 361))
        ax.plot(circle.real, circle.imag, color="0.6", linewidth=1)
        ax.set_aspect("equal")
    ax.set(xlabel="real", ylabel="imaginary", title="Closed-loop poles")
    ax.grid(alpha=0.3)
    return ax
