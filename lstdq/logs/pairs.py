"""Pair each row of one table with the next, unless something lies between them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from lstdq.base.checks import Array
from lstdq.base.errors import LearningError
from lstdq.logs import breaks, stamps
from lstdq.logs.numbers import as_text, numbers
from lstdq.logs.period import Rate
from lstdq.logs.table import Column, Lookup, Table


@dataclass(frozen=True)
class Request:
    """What `read_log` was asked, checked. For `time` and `episode`, '' is no column."""

    states: list[str]
    actions: list[str]
    cost: str | None
    time: str | None
    episode: str | None
    skip: int
    decimal: str | None
    dayfirst: bool | None

    @property
    def names(self) -> list[str]:
        """Every column that was named, the states first."""
        return [*self.states, *self.actions, *filter(None, (self.cost, self.time, self.episode))]


@dataclass(frozen=True)
class Pairs:
    """The signals of one table, and the rows that form a transition with the next."""

    states: dict[str, Array]
    actions: dict[str, Array]
    costs: Array | None
    formed: Array
    left_out: Counter[str]
    rate: Rate | None


def pair_rows(table: Table, request: Request) -> Pairs:
    """Return the pairs in `table`, and count those left out under the first cause that applies."""
    lookup = Lookup(table.names)
    states, actions = (
        [item for name in names for item in lookup.find(name).items()]
        for names in (request.states, request.actions)
    )
    cost, time, episode = (
        _single(lookup, name) for name in (request.cost, request.time, request.episode)
    )
    named = [index for _, index in states + actions] + cost + time + episode
    for index, times in Counter(named).items():
        if times > 1:
            raise LearningError(
                f"Column {table.names[index]!r} is named twice. Give each column one role."
            )
    others = sorted(set(range(len(table.names))) - set(named))
    table, after_blank, after_header = _data_rows(table, request.skip)

    def read(index: int) -> Array:
        values = numbers(table.column(index), request.decimal, table.decimal)
        if np.isnan(values[0]) and np.isnan(values).all():
            raise LearningError(f"Column {table.names[index]!r} is empty. Choose another.")
        return values

    def read_time(column: Column) -> Array:
        if stamps.holds_times(column):
            return stamps.seconds(column, request.dayfirst)
        return numbers(column, request.decimal, table.decimal)

    s, a = ({name: read(index) for name, index in role} for role in (states, actions))
    costs = read(cost[0]) if cost else None
    if request.episode is None:
        episode = [index for index in others if breaks.marks_episodes(table.names[index])]
    causes = [cause for index in episode for cause in breaks.episode_breaks(table.column(index))]
    causes.append(("repeated header", after_header))
    boundaries = np.zeros(len(after_blank), bool)
    for _, mask in causes:
        boundaries |= mask
    timing = None
    if time:
        column = table.column(time[0])
        timing = breaks.time_breaks(column, read_time(column), boundaries)
    elif request.time is None:
        columns = [table.column(index) for index in others if index not in episode]
        timing = breaks.unnamed_time_breaks(columns, read_time, boundaries)
    # Only a clock can tell a row of bare separators from a lost sample.
    causes += timing.causes if timing else [(breaks.EMPTY_CELL, after_blank)]
    for values in [*s.values(), *a.values(), *([] if costs is None else [costs])]:
        if not np.isfinite(values).all():
            is_state = any(values is state for state in s.values())
            for cause, bad in (
                (breaks.EMPTY_CELL, np.isnan(values)),
                ("infinite value", np.isinf(values)),
            ):
                causes.append((cause, bad[:-1] | bad[1:] if is_state else bad[:-1]))
    formed, left_out = np.ones(len(after_blank), bool), Counter[str]()
    for cause, mask in causes:
        left_out[cause] += int(np.count_nonzero(formed & mask))
        formed &= ~mask
    return Pairs(s, a, costs, formed, left_out, timing.rate if timing else None)


def _single(lookup: Lookup, name: str | None) -> list[int]:
    found = list(lookup.find(name).values()) if name else []
    if len(found) > 1:
        raise LearningError(f"{name!r} has {len(found)} columns. Name one, such as '{name}[0]'.")
    return found


def _data_rows(table: Table, skip: int) -> tuple[Table, Array, Array]:
    """Drop blank rows and repeats of the header, then the first `skip`.

    Also return which pairs had any such row between them, and which a header.
    """
    count = len(table.frame)
    blank = None
    # Numbers first, as they soon show that no row is blank.
    for _, cells in sorted(table.frame.items(), key=lambda item: item[1].dtype.kind not in "biuf"):
        if blank is None:
            blank = np.flatnonzero(cells.isna()) if cells.dtype.kind in "biuf" else np.arange(count)
        if not len(blank):
            break
        blank = blank[[not text for text in as_text(cells.iloc[blank])]]
    headers = _headers(table)
    dropped = headers if blank is None else np.union1d(blank, headers)
    kept = np.delete(np.arange(count), dropped)[skip:] if len(dropped) else None
    rows = range(min(skip, count), count) if kept is None else kept
    if len(rows) < 2:
        remedy = f"Lower skip, which is {skip}." if skip else "Record a longer run."
        raise LearningError(f"A transition needs 2 rows, but there are {len(rows)}. {remedy}")
    frame = table.frame.iloc[slice(skip, None) if kept is None else kept]
    after_blank = np.zeros(len(rows) - 1, bool) if kept is None else np.diff(kept) > 1
    after_header = after_blank if kept is None else np.diff(headers.searchsorted(kept)) > 0
    rest = Table(table.names, frame, lambda i: table.row(int(rows[i])), table.decimal)
    return rest, after_blank, after_header


def _headers(table: Table) -> Array:
    """Return the rows that repeat the header, as where a logger restarted or files were joined."""
    named = [(name, table.frame.iloc[:, i]) for i, name in enumerate(table.names) if name.strip()]
    if any(cells.dtype.kind not in "OS" for _, cells in named):
        return np.zeros(0, int)
    rows = np.arange(len(table.frame))
    for name, cells in named:
        rows = rows[[text.lstrip("\ufeff") == name for text in as_text(cells.iloc[rows])]]
    return rows
