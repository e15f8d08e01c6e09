"""Cells to numbers, with either decimal mark."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError
from lstdq.logs.table import Column

EMPTY = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "nat", "null", "none", "<na>"})
NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def decimal_mark(cells: Iterable[str], usual: str) -> str:
    """Return the `usual` mark, unless the cells use only the other, and not as in 1,234."""
    other, proven = "," if usual == "." else ".", False
    for cell in cells:
        if usual in cell and NUMBER.fullmatch(cell):
            return usual
        if not proven and other in cell:
            proven = bool(NUMBER.fullmatch(cell) and not _THOUSANDS.fullmatch(cell))
    return other if proven else usual


def as_text(cells: Any) -> list[str]:
    """Return the cells of a Series as stripped text, and an empty cell as ''."""
    texts = (
        (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip()
        for cell in cells.tolist()
    )
    return ["" if text.lower() in EMPTY else text for text in texts]


def numbers(column: Column, given: str | None, usual: str | None) -> Array:
    """Return floats, NaN for an empty cell. The decimal mark is `given`, or else likely `usual`."""
    import pandas as pd

    cells = column.cells
    if cells.dtype.kind in "biuf":
        plain = isinstance(cells.dtype, np.dtype)
        return np.asarray(cells if plain else cells.to_numpy(float, na_value=np.nan), float)
    if cells.dtype.kind in "cmM":
        raise LearningError(
            f"Column {column.name!r} holds {cells.dtype} values, not real numbers. "
            "Convert it, or choose another column."
        )
    # pandas parses a long file in chunks, so one odd cell leaves text among numbers.
    objects = cells.to_numpy(object)
    parsed = np.fromiter((isinstance(cell, float) for cell in objects), bool, len(objects))
    values = np.full(len(objects), np.nan)
    values[parsed] = objects[parsed]
    rest = np.flatnonzero(~parsed)
    texts = as_text(pd.Series(objects[rest], dtype=object))
    mark = given or decimal_mark(texts, usual or ".")
    # The wrong mark becomes '?', which float() refuses, as it must the _ of 1_2.
    spelling = str.maketrans({".": "?", ",": "?", "_": "?", "−": "-"} | {mark: "."})
    words = {"": "nan", "true": "1", "false": "0"}
    for position, text in zip(rest.tolist(), texts, strict=True):
        try:
            values[position] = float(words.get(text.lower()) or text.translate(spelling))
        except ValueError:
            raise column.error(position, _problem(text, mark)) from None
    return values


def _problem(text: str, mark: str) -> str:
    if NUMBER.fullmatch(text):
        return (
            f"is not a number with the decimal mark {mark!r}. Set the option decimal to the "
            "log's one decimal mark, or save it without thousands separators."
        )
    return (
        "is not a number. Write it plainly, with no unit or thousands separator, "
        "or empty the cell, or delete the row."
    )
