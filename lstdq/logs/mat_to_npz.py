"""A script that turns the .mat file on standard input into a .npz file on standard output.

SciPy's reader can crash the interpreter on a damaged file, so it gets a process of its own.
"""

import io
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def _arrays(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and not (value.dtype.hasobject or name.startswith("__")):
            yield prefix + name, value


if __name__ == "__main__":
    from scipy.io import loadmat

    variables = loadmat(io.BytesIO(sys.stdin.buffer.read()), simplify_cells=True)
    archive = io.BytesIO()
    # The dot, dropped on reading, keeps a variable named `file` from savez's own argument.
    np.savez(archive, **{f"{name}.": value for name, value in _arrays(variables)})
    sys.stdout.buffer.write(archive.getbuffer())
