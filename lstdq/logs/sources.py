"""Open any source as a table."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lstdq.base.errors import LearningError
from lstdq.logs.arrays import read_arrays
from lstdq.logs.table import Table
from lstdq.logs.text import read_text

_OTHER_FORMATS = ".bz2 .feather .h5 .json .npy .ods .parquet .pickle .pkl .xls .xlsx .xz .zip"


def open_table(
    source: object, wanted: Sequence[str], decimal: str | None, encoding: str | None
) -> Table:
    """Return the table in a DataFrame or a local file."""
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise LearningError(
            f"A {type(source).__name__} is not a log. Pass a path, a DataFrame, or a list of them."
        )
    if "://" in str(source):
        raise LearningError("Only local files are read. Download the log, and pass its path.")
    path = Path(os.path.expanduser(os.fsdecode(source)))
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS.split():
        raise LearningError(
            f"{suffix} files are not read. Export the log as CSV, or pass it as a DataFrame."
        )
    try:
        if suffix in (".mat", ".npz"):
            return read_arrays(path, wanted)
        return read_text(path, wanted, decimal, encoding)
    except LearningError:
        raise
    except (OSError, EOFError, zlib.error, ValueError, LookupError, OverflowError) as error:
        raise LearningError(
            f"The file cannot be read ({getattr(error, 'strerror', None) or error}). "
            "Check its path and its encoding, and that it is complete."
        ) from None


def _from_frame(frame: Any) -> Table:
    """Make the index the last columns: it may hold the time, or show where rows were dropped."""
    import pandas as pd

    index = frame.index
    names = [str(name) for name in frame.columns]
    table = frame.copy(deep=False)
    table.index, table.columns = pd.RangeIndex(len(frame)), pd.RangeIndex(len(names))
    for level, name in enumerate(index.names):
        label = "" if name is None else str(name)
        if label not in names if label else not isinstance(index, pd.RangeIndex):
            table[len(names)] = index.get_level_values(level)
            names.append(label)
    return Table(names, table, lambda position: index[position])
