"""Text tables: find the header and the separator, then let pandas read the rows."""

import csv
import gzip
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from lstdq.base.errors import LearningError
from lstdq.logs.numbers import EMPTY, NUMBER, decimal_mark
from lstdq.logs.stamps import STAMP
from lstdq.logs.table import Lookup, Table, fold

_HEAD = 1000  # lines within which the header and the first data row lie
_SAMPLE = 100  # data rows that decide the decimal mark
_LONGEST_LINE = 100_000  # characters
_SEPARATORS = (",", ";", "\t", "|", " ")
_STRAY_BYTES = "backslashreplace"  # harmless in a title or a unit, and shown in a used cell
_COMMENT = re.compile(r"\s*(#|%|//)[#%\s]*")


@dataclass(frozen=True)
class _File:
    path: Path
    encoding: str

    @property
    def gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def open(self) -> TextIO:
        opener = gzip.open if self.gzipped else open
        return opener(self.path, "rt", encoding=self.encoding, errors=_STRAY_BYTES)

    def rows(self, start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and cells of each row that pandas reads. For messages only."""
        blank = " \t\n" if separator == " " else " \t\n".replace(separator, "")
        with self.open() as stream:
            lines = enumerate(islice(stream, start, None), start + 1)
            for number, line in lines:
                if line.strip(blank):  # a quoted cell takes in the lines that it spans
                    yield number, _split(chain([line], (more for _, more in lines)), separator)


def read_text(
    path: Path, wanted: Sequence[str], decimal: str | None, encoding: str | None
) -> Table:
    """Return the table whose header holds the `wanted` names."""
    import pandas as pd

    file = _File(path.absolute(), encoding or "utf-8-sig")
    with file.open() as stream, warnings.catch_warnings():
        head = list(islice(_short_lines(stream), _HEAD + _SAMPLE))
        header, separator, names = _find_header(head[:_HEAD], wanted)
        start = _first_data_line(head, header + 1, separator, names, wanted)
        lines = filter(str.strip, head[start : start + _SAMPLE])
        sample = [_split([line], separator) for line in lines]
        if separator == " " and len(sample[0]) < len(names):
            raise _ragged(start + 1, len(sample[0]), len(names))
        width = max(len(names), *map(len, sample))  # rows may end in a separator
        mark = decimal or decimal_mark(
            _cells(sample, names, wanted), "," if separator == ";" else "."
        )
        # As bytes, stamps cost no Python object each. The spare room is for longer fractions.
        stamps = {i: f"S{len(cell) + 12}" for i, cell in enumerate(sample[0]) if _is_stamp(cell)}
        # Given a path, pandas reads on several cores. But it miscounts the lines to skip if
        # they leave a quotation open or end in a lone CR.
        by_path = stream.newlines in ("\n", "\r\n") and not any(
            line.count('"') % 2 for line in head[:start]
        )
        stream.seek(0)
        for _ in range(start):
            stream.readline()
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop cells
        try:
            frame = pd.read_csv(
                file.path if by_path else stream,
                skiprows=start if by_path else 0,
                compression="gzip" if by_path and file.gzipped else None,
                encoding=file.encoding if by_path else None,
                encoding_errors=_STRAY_BYTES,
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                index_col=False,
                skipinitialspace=True,
                decimal=mark,
                dtype=stamps or None,
            )
            intact = not any(frame[i].notna().any() for i in range(len(names), width))
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            intact = False
    if not intact:
        raise _misfit(file.rows(start, separator), len(names))

    def row(position: int) -> int:
        return next(islice(file.rows(start, separator), position, None), (start + 1 + position,))[0]

    return Table(names, frame, row, mark)


def _short_lines(stream: TextIO) -> Iterator[str]:
    while line := stream.readline(_LONGEST_LINE + 1):
        if len(line) > _LONGEST_LINE:
            raise LearningError(
                f"A line has over {_LONGEST_LINE:,} characters. Save one row per time step, "
                "or use a .npz or .mat file."
            )
        yield line


def _split(lines: Iterable[str], separator: str) -> list[str]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    try:
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # an endless quoted cell
        return []
    return [cell.strip() for cell in cells]


def _is_stamp(cell: str) -> bool:
    return len(cell) < 50 and bool(STAMP.search(cell))


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or _is_stamp(cell)


def _cells(rows: list[list[str]], names: list[str], wanted: Sequence[str]) -> list[str]:
    lookup = Lookup(names)
    used = [index for name in wanted for _, index in lookup.matches(name)]
    return [row[index] for row in rows for index in used if index < len(row)]


def _find_header(head: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the line, separator and names that match the most of `wanted`."""
    best, top = (0, ",", list[str]()), (0, 0, 0)
    keys = [fold(name) for name in wanted]
    values = 0  # lines of nothing but numbers so far
    for number, line in enumerate(head):
        if not re.search(r"[^\s\d.,;|:+eE\"-]", line) and re.search(r"\d", line):
            values += 1
            if top[0] == len(wanted):
                break
            if not all(key in line.casefold() for key in keys):
                continue
        comment = _COMMENT.match(line)  # numpy.savetxt writes the header as a comment
        folded = fold(line)
        if any(top) and not any(key in folded for key in keys) and (top[0] or values):
            continue
        for separator in _SEPARATORS:
            names = _split([line[comment.end() :] if comment else line], separator)
            lookup = Lookup(names)
            found = sum(bool(lookup.matches(name)) for name in wanted)
            # A title may mention the names too, and a comment may list them. The header has
            # as many cells as the rows below it, and of two such lines it is the later.
            below = max(
                (len(_split([each], separator)) for each in head[number + 1 : number + 4]),
                default=0,
            )
            words = sum(not _is_value(name) for name in names if name)
            score = (found, int(below == len(names) > 1), words if not found else 0)
            if score > top or (found and score == top and number > best[0]):
                best, top = (number, separator, names), score
    if any("\0" in line for line in head[:2]) and not top[0]:
        raise LearningError(
            "The file is not UTF-8 text. Export it as CSV, or set the option encoding, "
            "such as utf-16 for Excel's Unicode text."
        )
    if not best[2] or not (top[0] or top[2]):
        raise LearningError(
            f"There is no header in the first {_HEAD:,} lines. Put a row of names above the data."
        )
    lookup = Lookup(best[2])
    for name in wanted:
        try:
            lookup.find(name)
        except LearningError as error:
            garbled = any("\\x" in each for each in best[2])
            hint = " If names look garbled, set the option encoding, such as cp1252." * garbled
            raise LearningError(f"{error}{hint}") from None
    return best


def _first_data_line(
    head: list[str], start: int, separator: str, names: list[str], wanted: Sequence[str]
) -> int:
    """Pass over blank lines, comments and units, which hold no number but perhaps a 1."""
    for number in range(start, len(head)):
        cells = _split([head[number]], separator)
        # A full row that starts with #DIV/0! or the label #1 is no comment.
        if not any(cells) or (_COMMENT.match(head[number]) and len(cells) != len(names)):
            continue
        used = _cells([cells], names, wanted)
        words = any(
            cell.lower() not in EMPTY and not re.match(r"[-+−(]?[.,]?\d", cell) for cell in used
        )
        if not words or any(_is_value(cell) and cell != "1" for cell in cells):
            return number
    raise LearningError(
        "There are no rows of numbers below the header. Check that the export finished."
    )


def _misfit(rows: Iterable[tuple[int, list[str]]], width: int) -> LearningError:
    """Explain why pandas could not read the rows."""
    number = 0
    for number, cells in rows:
        if any(cells[width:]):
            return _ragged(number, len(cells), width)
        if not cells:
            break
    return LearningError(
        f"The table breaks off at or before row {number}. Close the quotation mark that is open "
        "there, or remove stray separators from the ends of rows."
    )


def _ragged(number: int, cells: int, names: int) -> LearningError:
    return LearningError(
        f"Row {number} has {cells} cells, but the header has {names}. Give each column one name, "
        "and quote any cell that holds the separator."
    )
