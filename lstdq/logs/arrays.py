""".mat and .npz files: variables of one length become the columns of a table."""

import io
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError
from lstdq.logs.table import Lookup, Table


def read_arrays(path: Path, wanted: Sequence[str]) -> Table:
    """Return the variables that are as long as the first of `wanted`, or one row shorter."""
    import pandas as pd

    named = list(_columns(_load(path)))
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


def _load(path: Path) -> dict[str, Array]:
    with path.open("rb") as stream:
        try:
            archive = stream if path.suffix.lower() == ".npz" else _convert(stream)
            with np.lib.npyio.NpzFile(archive, allow_pickle=False) as variables:
                return {name.removesuffix("."): np.asarray(variables[name]) for name in variables}
        except Exception as error:  # a damaged archive raises nearly every kind
            raise LearningError(
                f"The variables cannot be read ({str(error)[:150]}). Save plain numeric arrays "
                "again, with numpy.savez or MATLAB's save -v7."
            ) from None


def _convert(mat: BinaryIO) -> BinaryIO:
    # -P: the script's neighbours must not shadow the standard library.
    command = [sys.executable, "-P", str(Path(__file__).with_name("mat_to_npz.py"))]
    done = subprocess.run(command, stdin=mat, capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(said if done.returncode == 1 else "the file is damaged")
    return io.BytesIO(done.stdout)


def _columns(variables: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
    """Yield vectors as `t`, the columns of a matrix as `x[0]`, and a record's fields as `log.t`."""
    for name, value in variables.items():
        if value.dtype.names:
            yield from _columns({f"{name}.{field}": value[field] for field in value.dtype.names})
        elif value.dtype.kind in "biufcmMU" and value.size:
            array = value.squeeze().astype(value.dtype.newbyteorder("="), copy=False)
            if array.ndim == 1:
                yield name, array
            elif array.ndim == 2:  # time runs along the longer side
                signals = array.T if len(array) >= array.shape[1] else array
                yield from ((f"{name}[{i}]", each) for i, each in enumerate(signals))
