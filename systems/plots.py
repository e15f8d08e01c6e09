"""Pictures of a `Comparison`. Each takes `ax=`, returns the axes and never calls show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lstdq import plots
from lstdq.base import checks
from lstdq.base.canvas import axes, literal
from lstdq.base.errors import LearningError
from systems.comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIGNALS = 6  # more lines than this cannot be read


def poles(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw the true closed-loop poles under the learned gain and under the optimal one.

    Examples
    --------
    >>> import systems
    >>> poles(systems.compare(systems.double_integrator(), [0.5, 1.5])).get_title()
    'Closed-loop poles'
    """
    ax = plots.pole_plane(comparison.plant.dt == 0, ax)
    best, learned = comparison.optimal_poles, comparison.poles
    ax.plot(best.real, best.imag, "o", markersize=11, fillstyle="none", color="C1", label="optimal")
    ax.plot(learned.real, learned.imag, "x", markersize=7, color="C0", label="learned")
    ax.legend()
    return ax


def response(
    comparison: Comparison,
    start: ArrayLike = 1.0,
    steps: int | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the first outputs of both closed loops, without noise, from the (n,) state `start`.

    By default it runs until the optimal loop has settled.

    Examples
    --------
    >>> import systems
    >>> response(systems.compare(systems.double_integrator(), [0.5, 1.5]), [1, 0]).get_xlabel()
    'time'
    """
    from scipy.linalg import expm

    plant, ax = comparison.plant, axes(ax)
    start, period = checks.per_signal(start, plant.nstates, "start"), plant.dt or 1.0
    loops = [comparison.loop, comparison.optimal_loop]
    if plant.dt == 0:
        period = 0.02 / -comparison.optimal_poles.real.max()
        loops = [expm(period * loop) for loop in loops]
    radius = np.clip(np.abs(np.linalg.eigvals(loops[1])).max(), 0.7, 0.998)
    steps = int(-5 / np.log(radius)) if steps is None else checks.count(steps, "steps")
    for loop, style, kind in zip(loops, ("-", "--"), ("learned", "optimal"), strict=True):
        states = [np.pad(start, (0, len(loop) - len(start)))]
        while len(states) <= steps and np.abs(states[-1]).max() < 1e50:
            states.append(loop @ states[-1])
        outputs = plant.C @ np.array(states).T[: plant.nstates]
        for i, name in enumerate(plant.state_names[:_SIGNALS]):
            ax.plot(
                period * np.arange(len(states)),
                outputs[i],
                style,
                color=f"C{i}",
                linewidth=4 if kind == "learned" else 1.2,
                alpha=0.4 if kind == "learned" else 1,
                label=f"{literal(name)}, {kind}",
            )
    ax.set(xlabel="step" if plant.dt is None else "time", title="Closed-loop response")
    ax.grid(alpha=0.3)
    ax.legend(ncols=2, fontsize="small")
    return ax


def matrices(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw the learned G beside G*, on one colour scale.

    Examples
    --------
    >>> import lstdq, systems
    >>> plant = systems.double_integrator()
    >>> matrices(systems.compare(plant, lstdq.learn(plant, Q=1, R=1, rng=0))).get_title("left")
    'learned G'
    """
    result, best = comparison.result, comparison.optimum.G
    if result is None or comparison.gain_error is None:
        raise LearningError("There is no G on the plant's own state. Use systems.plots.response.")
    ax, k = axes(ax), len(best)
    both = np.hstack((result.G, np.full((k, 1), np.nan), best))
    limit = np.nanmax(np.abs(both))
    image = ax.imshow(both, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.set_title("learned G", loc="left")
    ax.set_title("Riccati G*", loc="right")
    if k > _SIGNALS:
        ax.figure.colorbar(image, ax=ax, orientation="horizontal")
        return ax
    names = [literal(name) for name in result.state_names + result.action_names]
    ax.set_yticks(range(k), names)
    ax.set_xticks([*range(k), *range(k + 1, 2 * k + 1)], 2 * names, rotation=45, ha="right")
    for i, j in np.argwhere(np.isfinite(both)):
        colour = "white" if abs(both[i, j]) > 0.6 * limit else "black"
        ax.text(j, i, f"{both[i, j]:.3g}", ha="center", va="center", color=colour, fontsize=11 - k)
    return ax
