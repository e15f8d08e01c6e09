"""Plants from the literature, and random ones. Keywords are those of `LinearPlant`."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from lstdq.base import checks
from lstdq.base.checks import Seed
from systems.linear import LinearPlant


@cache
def published() -> dict[str, dict[str, Any]]:
    """Return each plant's matrices, cost, source and reference gain."""
    return dict(json.loads(files("systems").joinpath("plants.json").read_bytes()))


def _plant(name: str, options: dict[str, Any], **defaults: Any) -> LinearPlant:
    entry = published()[name]
    given: dict[str, Any] = {
        key: entry[key] for key in ("A", "B", "dt", "Q", "R", "gamma", "source") if key in entry
    }
    given |= defaults
    if options.get("outputs") is not None:  # the published Q and the names are the state's
        given |= {"Q": 1.0, "state_names": None}
    return LinearPlant(**given | options)


def double_integrator(**options: Any) -> LinearPlant:
    """Position and velocity under a force.

    Examples
    --------
    >>> double_integrator(process_noise=0.1).B.shape
    (2, 1)
    """
    return _plant(
        "double_integrator", options, state_names=["position", "velocity"], action_names="force"
    )


def laplacian(**options: Any) -> LinearPlant:
    """Dean et al.'s three coupled states: barely unstable, and cheap to ignore.

    Examples
    --------
    >>> laplacian(process_noise=0.1).B.shape
    (3, 3)
    """
    return _plant("laplacian", options)


def krauth(**options: Any) -> LinearPlant:
    """Krauth, Tu and Recht's stable plant, with one weak action.

    Examples
    --------
    >>> krauth(process_noise=0.1).B.shape
    (3, 2)
    """
    return _plant("krauth", options)


def batch_reactor(**options: Any) -> LinearPlant:
    """De Persis and Tesi's batch reactor, which is unstable in open loop.

    Examples
    --------
    >>> batch_reactor(process_noise=0.1).B.shape
    (4, 2)
    """
    return _plant("batch_reactor", options)


def f16(*, disturbance: bool = False, **options: Any) -> LinearPlant:
    """An F-16's short-period motion. With `disturbance`, a gust is a second action.

    Examples
    --------
    >>> f16(disturbance=True).action_names
    ('elevator', 'gust')
    """
    if not disturbance:
        return _plant("f16", options, action_names=["elevator"])
    entry = published()["f16"]
    B = np.hstack((entry["B"], entry["E"]))
    return _plant("f16", options, B=B, R=entry["R"][0][0], action_names=["elevator", "gust"])


def aircraft(**options: Any) -> LinearPlant:
    """An aircraft's longitudinal motion; its states are badly scaled.

    Examples
    --------
    >>> aircraft(process_noise=0.1).B.shape
    (4, 2)
    """
    return _plant("aircraft", options)


def discounted(**options: Any) -> LinearPlant:
    """Three integrators, whose published gain is for γ = 0.9.

    Examples
    --------
    >>> discounted(process_noise=0.1).B.shape
    (3, 3)
    """
    return _plant("discounted", options)


def diesel_engine(dt: float | None = None, **options: Any) -> LinearPlant:
    """Jiang and Jiang's turbocharged diesel engine: in continuous time, or sampled every `dt`.

    Examples
    --------
    >>> diesel_engine().dt, diesel_engine(dt=0.01).dt
    (0, 0.01)
    """
    plant = _plant("diesel_engine", options)
    return plant.sampled(dt) if dt else plant


def random_plant(
    n: int, m: int, *, radius: float = 0.95, rng: Seed = None, **options: Any
) -> LinearPlant:
    """A plant with Gaussian (n, n) A and (n, m) B, whose largest pole has size `radius`.

    Examples
    --------
    >>> random_plant(5, 2, rng=0)
    LinearPlant(5 states, 2 actions, dt=None)
    """
    n, m, random = checks.count(n, "n"), checks.count(m, "m"), checks.generator(rng)
    A = random.standard_normal((n, n))
    A *= checks.positive(radius, "radius") / np.abs(np.linalg.eigvals(A)).max()
    return LinearPlant(A, random.standard_normal((n, m)) / m**0.5, **options)
