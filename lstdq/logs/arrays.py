""".mat and .npz files: variables of one length become the columns of a table."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError
from lstdq.logs.table import Lookup, Table


def read_arrays(path: Path, wanted: Sequence[str]) -> Table:
    """Return the variables that are as long as the first of `wanted`, or one row shorter."""
    import pandas as pd

    named = list(_columns(_load(path), ""))
    lookup = Lookup([name for name, _ in named])
    used = [named[index] for name in wanted for index in lookup.find(name).values()]
    rows = len(used[0][1])
    for name, values in used:
        if rows - len(values) not in (0, 1):
            raise LearningError(
                f"{used[0][0]!r} has {rows} rows, but {name!r} has {len(values)}. Save one row "
                "per time step; only the states need the last one."
            )
    named = [(name, values) for name, values in named if rows - len(values) in (0, 1)]
    frame = pd.DataFrame({i: pd.Series(values) for i, (_, values) in enumerate(named)})
    first = 1 if path.suffix.lower() == ".mat" else 0  # as MATLAB and NumPy count
    return Table([name for name, _ in named], frame, lambda position: position + first)


def _load(path: Path) -> Mapping[str, Any]:
    with path.open("rb") as stream:
        try:
            if path.suffix.lower() == ".npz":
                with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                    return dict(archive)
            from scipy.io import loadmat

            return dict(loadmat(stream, simplify_cells=True))
        except Exception as error:  # on a damaged file, both readers raise nearly every kind
            raise LearningError(
                f"The variables cannot be read ({str(error)[:100]}). Save plain numeric arrays "
                "again, with numpy.savez or MATLAB's save -v7."
            ) from None


def _columns(variables: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Array]]:
    """Yield vectors as `t`, the columns of a matrix as `x[0]`, and a struct's fields as `log.t`."""
    for name, value in variables.items():
        if isinstance(value, np.ndarray) and value.dtype.names:
            value = {field: value[field] for field in value.dtype.names}
        if isinstance(value, dict):
            yield from _columns(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biufcmMU" and value.size:
            array = value.squeeze().astype(value.dtype.newbyteorder("="), copy=False)
            if name.startswith("__"):  # MATLAB's own
                continue
            if array.ndim == 1:
                yield prefix + name, array
            elif array.ndim == 2:  # time runs along the longer side
                signals = array.T if len(array) >= array.shape[1] else array
                yield from ((f"{prefix}{name}[{i}]", each) for i, each in enumerate(signals))
