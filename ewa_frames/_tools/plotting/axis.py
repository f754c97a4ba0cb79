"""What runs along the bottom of a plot."""

import contextlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ewa_frames._call import call
from ewa_frames._call.host import Dates, Host, spread, to_column
from ewa_frames._columns import Column, clocks
from ewa_frames._engine.rows import Clock, Rows
from ewa_frames._jit import Flags


class Axis(NamedTuple):
    clock: Clock
    label: str
    blank: Flags | None = None  # rows that have no place on it
    counts_rows: bool = False  # whether it only says where in the frame a row lies


def from_column(column: Column, name: Hashable, option: str = "x") -> Axis:
    clock, blank = clocks.to_clock(column, option)
    return _from_clock(clock, name, blank)


def _from_clock(clock: Clock, name: Hashable, blank: Flags | None = None) -> Axis:
    label = "" if name is None else str(name)
    if clock.values.dtype.kind == "m":  # Matplotlib has no axis for durations
        return _durations(clock, label, blank)
    return Axis(clock, label, blank)


def _durations(clock: Clock, label: str, blank: Flags | None) -> Axis:
    """In the largest unit of which the longest has several."""
    seconds = clock.values / np.timedelta64(1, "s")
    longest = np.nanmax(np.abs(seconds), initial=0)
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    unit = next((unit for unit, size in units.items() if longest >= 5 * size), "seconds")
    return Axis(Clock(seconds / units.get(unit, 1)), f"{label} ({unit})" if label else unit, blank)


def choose(host: Host, rows: Rows, x: Sequence[object], names: Sequence[Hashable]) -> Axis:
    """`x` holds the option of that name, if it was given. `names` are its own, or the clocks'."""
    if x:
        [column] = call.resolve(host, {"x": list(x)})[0]["x"]
        return from_column(column, names[0])
    if len(rows.clocks) == 1:
        return _from_clock(rows.clocks[0], names[0] if names else None)
    if rows.clocks:
        order = np.lexsort([clock.values for clock in reversed(rows.clocks)])
        label = f"row, in order of {', '.join(map(str, filter(None, names))) or 'the keys'}"
        return Axis(Clock(np.argsort(order)), label, counts_rows=True)
    return _own_axis(host, rows)


def _own_axis(host: Host, rows: Rows) -> Axis:
    """An index of times, or else the only dates, or else an index of numbers, or else the row."""
    scale = host.scale()
    if scale and _is_times(scale[0]):
        return from_column(*scale, "the index")
    if found := only_dates(host):
        axis = found[1]
        if _moves_within_groups(axis.clock, rows):
            return axis
    if scale is None:
        return Axis(Clock(np.arange(host.size)), "row", counts_rows=True)
    axis = from_column(*scale, "the index")
    # An index that repeats holds the steps of runs that are stacked in the frame.
    is_unnamed_count = not axis.label and axis.clock.values.dtype.kind == "i"
    if is_unnamed_count and pd.Index(axis.clock.values).is_unique:
        return Axis(axis.clock, "row", counts_rows=True)
    return axis


def _is_times(column: Column) -> bool:
    return clocks.to_clock(column, "the index")[0].values.dtype.kind in "mM"


def only_dates(host: Host) -> tuple[Dates, Axis] | None:
    """The dates in the index or, if it has none, in the columns, unless there are several."""
    candidates = host.dates(columns=True)
    in_index = [dates for dates in candidates if dates.place != "column"]
    in_columns = [dates for dates in candidates if dates.place == "column"]
    for some in (in_index, in_columns):
        found = [(dates, axis) for dates in some if (axis := _dated(dates))]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def _dated(dates: Dates) -> Axis | None:
    """None for text that is not ISO 8601. A sample spares a long column of words the parsing."""
    if not dates.typed:
        sample = (dates.cells.item(row) for row in spread(len(dates.cells)))
        if not any(isinstance(text, str) and text[4:5] == "-" for text in sample):
            return None
    with contextlib.suppress(TypeError, ValueError):
        axis = from_column(to_column(dates.cells, "x"), dates.label)
        if axis.clock.values.dtype.kind == "M":
            return axis
    return None


def _moves_within_groups(clock: Clock, rows: Rows) -> bool:
    """False for dates that are a key, or that say when the whole table was made."""
    first, last = rows.groups.end_rows(last=False), rows.groups.end_rows()
    has_rows = first >= 0
    return bool((clock.values[first[has_rows]] != clock.values[last[has_rows]]).any())
