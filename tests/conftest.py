import importlib
from pathlib import Path

import numpy as np
import pytest

import lstdq
import systems


@pytest.fixture(scope="session")
def record():
    """Collect under the plant's optimal gain, about its own operating point."""

    def record(plant, steps, seed=0, **options):
        point = plant.state_offset, plant.action_offset
        K = systems.optimal(plant).K
        return lstdq.collect(plant, steps, K, rng=seed, operating_point=point, **options)

    return record


@pytest.fixture(scope="session")
def error():
    return lambda found, true: np.linalg.norm(found - np.asarray(true)) / np.linalg.norm(true)


@pytest.fixture(scope="session")
def real_logs():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the hardware logs are not part of the project, and ../shared/data is absent")
    return folder


@pytest.fixture
def benchmark_module(monkeypatch):
    """Import a benchmark, to reuse its experiment at a small size."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module
