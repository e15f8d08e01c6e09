"""What every kind of source becomes, and how a name finds its columns."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lstdq.base.errors import LearningError

_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])\s*$")
_ELEMENT = re.compile(r"(.*)\[(\d{1,9})\]")
_MOST_LISTED = 30


@dataclass(frozen=True)
class Column:
    """One column's cells, as a pandas Series."""

    name: str
    cells: Any
    row: Callable[[int], object]  # from a position in `cells` to the row that the user sees

    def error(self, position: int, problem: str) -> LearningError:
        """Return the refusal of one cell."""
        cell = self.cells.iloc[position]
        text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
        return LearningError(
            f"Row {self.row(position)}, column {self.name!r}: {text[:60]!r} {problem}"
        )


@dataclass(frozen=True)
class Table:
    """Named columns of one length."""

    names: list[str]
    frame: Any  # a DataFrame; its columns go by position, since names may repeat
    row: Callable[[int], object]
    decimal: str | None = None  # the mark that the frame's numbers were parsed with

    def column(self, index: int) -> Column:
        """Return the column at `index`."""
        return Column(self.names[index], self.frame.iloc[:, index], self.row)


def fold(name: str) -> str:
    """Drop what does not tell names apart: letter case, spaces and underscores."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def stem(name: str) -> str:
    """Fold a name, and drop a unit in brackets from its end."""
    return fold(_UNIT.sub("", name))


class Lookup:
    """Finds a name as written, else folded, else as a matrix `x[0]`, `x[1]`, else less its unit."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.exact, self.folded, self.elements, self.stems = tiers = [
            dict[str, list[int]]() for _ in range(4)
        ]
        for index, name in enumerate(names):
            element = _ELEMENT.fullmatch(fold(name))
            keys = name.strip(), fold(name), element[1] if element else "", stem(name)
            for tier, key in zip(tiers, keys, strict=True):
                if key:
                    tier.setdefault(key, []).append(index)

    def matches(self, name: str) -> list[tuple[str, int]]:
        """Return the signal name and the index of each column that `name` could mean."""
        found = self.exact.get(name) or self.folded.get(fold(name))
        if not found and fold(name) in self.elements:
            return [
                (name + "[" + fold(self.names[i]).rpartition("[")[2], i)
                for i in self.elements[fold(name)]
            ]
        return [(name, i) for i in found or self.stems.get(fold(name), [])]

    def find(self, name: str) -> dict[str, int]:
        """Return the column of each signal that `name` stands for, or refuse it."""
        found = self.matches(name)
        if not found:
            raise LearningError(
                f"There is no column {name!r}. Choose from: {listing(self.names) or '(none)'}."
            )
        if len(dict(found)) < len(found):
            raise LearningError(
                f"Several columns match {name!r}: {listing([self.names[i] for _, i in found])}. "
                "Spell the name exactly, or rename a column."
            )
        return dict(found)


def listing(names: Sequence[str]) -> str:
    """Return names for a message, short and printable."""
    shown = [repr(name.strip()[:40]) for name in names[:_MOST_LISTED] if name.strip()]
    return ", ".join(shown + ["…"] * (len(names) > _MOST_LISTED))
