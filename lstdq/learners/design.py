"""The path that every learner shares: backup, policy iteration, checks, result."""

from dataclasses import replace
from functools import partial

import numpy as np

from lstdq.backup.law import Law, control_law
from lstdq.backup.memory import Memory
from lstdq.backup.methods import Estimate
from lstdq.backup.operator import Backup
from lstdq.base import checks
from lstdq.base.checks import Array
from lstdq.base.errors import UncertainGainError
from lstdq.base.quadratic import QuadraticQ, closing, form
from lstdq.iteration.kalman import filtered
from lstdq.iteration.policy import NoSolutionError
from lstdq.iteration.solve import in_units, solve
from lstdq.learners.problem import Options, Problem
from lstdq.learners.wording import notes, shortfall, unstabilisable
from lstdq.model.equilibrium import drift, slope
from lstdq.model.evidence import Evidence, Source
from lstdq.result.diagnostics import Diagnostics
from lstdq.result.result import Result
from lstdq.trust.confidence import Unreached, confidence, growth_error, unreached_mode
from lstdq.trust.misfit import HIDDEN, misfit
from lstdq.trust.standard_errors import standard_errors


def design(
    data: Source,
    evidence: Evidence,
    method: str,
    estimate: Estimate,
    problem: Problem,
    options: Options,
) -> Result:
    """Solve the problem on the estimated backup, and refuse a gain that the data do not back."""
    model, memory, n = evidence.model, problem.memory, problem.memory.n
    continuous = estimate.backup.continuous
    if problem.generator is not None:
        r = len(problem.generator)
        names = tuple(f"reference[{i}]" for i in range(r))
        memory = memory.extended(np.zeros((r, memory.rows.shape[1])), problem.generator, names)
    N, scale = memory.size, memory.scale(problem.scale)
    growth = None if evidence.growth is None else evidence.growth.table
    judged = model.F if evidence.unbiased is None else evidence.unbiased
    best = Backup(judged, model.spread, growth, continuous)

    def unreached() -> Unreached | None:
        return unreached_mode(problem.memory.lift(best), problem.memory.scale(problem.scale))

    if model.exact and (mode := unreached()) and mode.unstable and problem.gamma == 1:
        raise NoSolutionError(unstabilisable(mode.pole))
    K0 = None if options.K0 is None else checks.gain(options.K0, len(scale) - N, N, "K0")
    try:
        estimate, iterates = _iterate(estimate, memory, problem, scale, K0, options.max_iterations)
    except NoSolutionError as failure:
        why = unstabilisable(mode.pole) if (mode := unreached()) and mode.unstable else str(failure)
        if evidence.past is not None:
            why = f"No gain was found, and {HIDDEN}"
        raise NoSolutionError(why) from None

    iterations = tuple(QuadraticQ(G, N) for G in iterates)
    q = iterations[-1]
    K = q.K
    if problem.opponents:  # the loop must be stable when the disturbance rests
        K = K * (np.arange(len(K)) < len(K) - problem.opponents)[:, None]
    share, law, filters = _loop(evidence, best, problem, K)
    own = np.concatenate((np.arange(n), np.arange(N, len(scale))))
    doubt = misfit(evidence, law, problem.W, q.P[:n, :n], own)
    origin = memory.copies(problem.point)
    mode = unreached() if share < 1 and not doubt else None
    result = Result(
        task=problem.task,
        method=method,
        iterations=iterations,
        confidence=0.0 if doubt else min(share, mode.chance if mode else 1),
        diagnostics=Diagnostics(
            samples=len(data),
            noise=evidence.noise,
            residual_noise=_lengths(model.noise),
            sensor_noise=None if evidence.sensor is None else _lengths(evidence.sensor.sensor),
            alpha=evidence.alpha,
            outliers=evidence.outliers,
            excitation=evidence.excitation,
            bellman=_bellman(evidence, memory, problem, q, origin),
            loop=memory.lift(Backup(model.F)).F @ closing(K),
            left_out=data.left_out,
            notes=notes(evidence, method, problem, filters, doubt),
            skipped=evidence.skipped,
            errors=partial(standard_errors, estimate, memory, q, problem.gamma, scale),
        ),
        W=problem.W,
        gamma=problem.gamma,
        dt=data.dt,
        state_names=data.state_names + memory.names,
        action_names=data.action_names,
        measured=n,
        references=N - problem.memory.size,
        disturbances=problem.opponents,
        origin=origin,
        known=memory.rows,
        statics=np.concatenate(
            (slope(model, len(own), continuous), drift(model, problem.point, continuous)[:, None]),
            axis=1,
        ),
        law=law,
    )
    if result.confidence < options.confidence:
        pole = mode.pole if mode and mode.unstable else None
        raise UncertainGainError(shortfall(result, options.confidence, doubt, pole), result)
    return result


def _iterate(
    estimate: Estimate, memory: Memory, problem: Problem, scale: Array, K0: Array | None, limit: int
) -> tuple[Estimate, list[Array]]:
    backup = memory.lift(estimate.backup)
    try:
        return estimate, solve(
            backup, problem.W, problem.gamma, scale, K0, limit, problem.opponents
        )
    except NoSolutionError:
        if backup.spread is None:
            raise
    # F is so uncertain that no gain has a finite expected cost. The confidence will say so.
    certain = estimate._replace(backup=replace(estimate.backup, spread=None))
    return _iterate(certain, memory, problem, scale, K0, limit)


def _loop(evidence: Evidence, best: Backup, problem: Problem, K: Array) -> tuple[float, Law, bool]:
    """Return the confidence in K, the controller, and whether that filters its measurements."""

    def share(memory: Memory, K: Array) -> float:
        backup, K = memory.lift(best), K[:, : memory.size]
        if evidence.growth is None:
            return confidence(backup, K, evidence.model.dof)
        scale = memory.scale(problem.scale)
        error = growth_error(backup.F, K, evidence.growth, memory, scale)
        return confidence(backup.scaled(scale), in_units(K, scale), evidence.model.dof, error)

    plain = share(problem.memory, K)
    if evidence.noisy_sensors and problem.task in ("state", "tracking") and evidence.sensor:
        memory, gain = filtered(problem.memory, K, evidence.sensor)
        if share(memory, gain) >= min(plain, 0.99):
            return plain, control_law(memory, gain), True
    return plain, control_law(problem.memory, K), False


def _lengths(root: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", root, root))
    return lengths


def _bellman(
    evidence: Evidence, memory: Memory, problem: Problem, q: QuadraticQ, origin: Array
) -> Array | None:
    """Return Q and its residual at the sample's rows, with integrators and references at 0."""
    if evidence.sample is None:
        return None
    n, z = memory.n, np.zeros((evidence.sample.shape[1], len(origin)))
    z[:, memory.places] = evidence.sample[:-n].T - origin[memory.places]
    value, y = form(q.G, z), evidence.sample[-n:].T
    if problem.task == "continuous":
        x, rate = z[:, : q.nstates], np.hstack((y, z @ memory.rows.T))
        following = ((x @ q.P) * (x + 2 * rate)).sum(axis=1)
    else:
        following = form(q.P, np.concatenate((y - origin[:n], z @ memory.rows.T), axis=1))
    return np.array((value, form(problem.W, z) + problem.gamma * following - value))
