"""Refuses data that runs newest first, where each result would use later rows."""

import contextlib
import datetime as dt
import functools
import re
from collections.abc import Sequence
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ewa_frames._call.host import Dates, Host, spread, to_column
from ewa_frames._columns import Coded, clocks
from ewa_frames._columns.written import MONTH
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.times import only_falls
from ewa_frames._jit import Indices
from ewa_frames._kernels.timing import NAT

FEWEST = 5  # distinct dates that only fall, which is unlikely to be chance
ISO = "ISO8601"

_ISO = re.compile(r"\s*\d{4}-\d\d(?!\d)")
_OTHER_DATE = re.compile(
    rf"""(?x)\s*(?:
    \d{{1,4}}[-/. ]\w{{1,9}}[-/. ]\d{{1,4}}\b
    | {MONTH}[- ]\d
    | (?:\d\d?/\d{{4}}|\d{{4}}/\d\d?)\s*$
    )"""
)
_DAYS = [
    *(mark.join(order) for mark in "/-." for order in ("mdY", "dmY", "mdy", "dmy", "Ymd")),
    *("d-b-Y", "d-b-y", "d b Y", "d B Y", "b d, Y", "B d, Y", "b d Y"),
]
_HOURS = ["", " H:M", " H:M:S", " I:M p", " I:M:S p"]
_MONTHS = ["b Y", "B Y", "b-Y", "b-y", "m/Y", "Y/m"]
_LAYOUTS = [day + hour for day, hour in product(_DAYS, _HOURS)] + _MONTHS
_FORMATS = [re.sub(r"(\w)", r"%\1", layout) for layout in _LAYOUTS]


class _Reading(NamedTuple):
    ticks: Indices  # NAT where there is no date
    pattern: str | None = None  # of text that `order_by` would not take as it is


def refuse_newest_first(host: Host, groups: Grouping | None, columns: bool) -> None:
    """Looks at a pandas index and, with `columns`, at the columns and index levels too.

    Without `groups` the rows are one group.
    """
    candidates = host.dates(columns) if host.size > 1 else ()
    if not candidates:
        return
    rows = groups.early_rows_of_first() if groups else range(host.size)
    for dates in candidates:
        first = dates.cells.item(rows[0])
        last = dates.cells.item(rows[-1])
        if _ends_rise(first, last):
            continue
        is_constant = len(rows) == host.size and _are_one_date(first, last)  # if it never rises
        if not is_constant and _sample_may_fall(dates, rows):
            _refuse_if_falling(dates, candidates, groups or Grouping(host.size))


def _ends_rise(first: object, last: object) -> bool:
    """Whether the ends of a group show that it rises, or that it holds text and no dates."""
    if not isinstance(first, str):
        return _is_later(last, first)
    return _texts_rise(first, last) if isinstance(last, str) else not _formats_of(first)


@functools.lru_cache(maxsize=256)
def _texts_rise(first: str, last: str) -> bool:
    formats = _formats_of(first) or _formats_of(last)
    return not formats or _rise_however_read([first, last], formats)


def _are_one_date(first: object, last: object) -> bool:
    if isinstance(first, str):
        return isinstance(last, str) and first == last and bool(_formats_of(first))
    return isinstance(first, (dt.date, int)) and type(first) is type(last) and first == last


def _sample_may_fall(dates: Dates, rows: Sequence[int]) -> bool:
    """False if a few rows of one group show that it rises, or that it holds no dates."""
    sample: list[object] = []
    for number in spread(len(rows)):
        sample.append(dates.cells.item(rows[number]))
        if dates.typed and len(sample) > 1 and _is_later(sample[-1], sample[-2]):
            return False
    if formats := _formats_among(sample):
        return not _rise_however_read(sample, formats)
    is_dated = any(isinstance(value, dt.date | np.datetime64 | pd.Period) for value in sample)
    return dates.typed or (is_dated and not _rises(sample))


def _rise_however_read(values: Sequence[object], formats: tuple[str, ...]) -> bool:
    """In each of the formats that read the most of them."""
    if formats == (ISO,):
        return _rises(values)
    texts = [value for value in values if isinstance(value, str)]
    readings = [[date for text in texts if (date := _parsed(text, f))] for f in formats]
    most = max(map(len, readings))
    return all(_rises(reading) for reading in readings if len(reading) == most)


@functools.lru_cache(maxsize=256)
def _parsed(text: str, pattern: str) -> dt.datetime | None:
    try:
        return dt.datetime.strptime(text, pattern)
    except ValueError:
        return None


def _rises(values: Sequence[object]) -> bool:
    """Whether some value is later than the one before."""
    return any(map(_is_later, values[1:], values))


def _is_later(value: Any, before: object) -> bool:
    """ISO 8601 text sorts as its dates do."""
    try:
        return bool(value > before and (not isinstance(value, str) or _ISO.match(value)))
    except (TypeError, ValueError):  # one is missing, or no date
        return False


def _formats_among(values: list[object]) -> tuple[str, ...]:
    texts = (value for value in values if isinstance(value, str))
    return next(filter(None, map(_formats_of, texts)), ())


@functools.lru_cache(maxsize=256)
def _formats_of(text: str) -> tuple[str, ...]:
    if _ISO.match(text):
        return (ISO,)
    if _OTHER_DATE.match(text):
        return _formats_of_shape(re.sub(r"\d", "1", text))
    return ()


@functools.lru_cache(maxsize=256)
def _formats_of_shape(text: str) -> tuple[str, ...]:
    before = " " if text[0].isspace() else ""
    after = " " if text[-1].isspace() else ""
    formats = []
    for bare in _FORMATS:
        pattern = f"{before}{bare}{after}"
        with contextlib.suppress(ValueError):
            dt.datetime.strptime(text, pattern)
            formats.append(pattern)
    return tuple(formats)


def _readings(dates: Dates) -> list[_Reading]:
    """The dates of all the rows, in each way that reads the most of them."""
    column = to_column(dates.cells, "")
    formats = _formats_among([dates.cells.item(row) for row in spread(len(dates.cells))])
    if formats in ((), (ISO,)) and not isinstance(column, Coded):
        with contextlib.suppress(TypeError, ValueError):  # as for a footnote below the dates
            clock, absent = clocks.to_clock(column, "")
            ticks = arrays.ticks(clock.values)
            ticks = ticks if absent is None else np.where(absent, NAT, ticks)
            return [_Reading(ticks)] if clock.values.dtype.kind == "M" else []
    readings = []
    for pattern in formats:
        times = pd.to_datetime(
            np.asarray(column, object), format=pattern, errors="coerce", utc=True
        )
        readings.append(_Reading(times.asi8, pattern))
    counts = [np.count_nonzero(reading.ticks != NAT) for reading in readings]
    return [reading for reading, n in zip(readings, counts, strict=True) if n == max(counts)]


def _runs(reading: _Reading, groups: Grouping, way: Literal["up", "down"]) -> bool:
    """Whether the dates go this way in some group, and the other way in none."""
    ticks = reading.ticks
    if ticks.min(initial=0) == NAT:
        rows = np.flatnonzero(ticks != NAT)
        ticks = ticks[rows]
        groups = groups.take(rows)
    return only_falls(ticks if way == "down" else ~ticks, groups)


def _refuse_if_falling(dates: Dates, candidates: Sequence[Dates], groups: Grouping) -> None:
    readings = _readings(dates)
    if not (readings and all(_runs(reading, groups, "down") for reading in readings)):
        return
    ticks, pattern = readings[0]
    if dates.place == "index" and pattern is None:  # the rows' own times, so nothing outweighs it
        raise ValueError(_message(dates, readings))
    is_long = len(np.unique(ticks[ticks != NAT])) >= FEWEST
    if is_long and not any(
        _only_rises(other, groups) for other in candidates if other is not dates
    ):
        raise ValueError(_message(dates, readings))


def _only_rises(dates: Dates, groups: Grouping) -> bool:
    return any(_runs(reading, groups, "up") for reading in _readings(dates))


def _message(dates: Dates, readings: list[_Reading]) -> str:
    name = "the index" if dates.place == "index" else f"{dates.place} {dates.label!r}"
    backwards = "drop that column" if dates.place == "column" else "call .reset_index(drop=True)"
    return (
        f"{name} runs newest first, so each result would use later rows. "
        f"{_advice(dates, readings)}. To run backwards on purpose, {backwards} first"
    )


def _advice(dates: Dates, readings: list[_Reading]) -> str:
    order = repr(dates.label)
    if dates.label is None:
        order = "data.index" if dates.place == "index" else "that level"
    if readings[0].pattern is None:
        sort = "sort by it" if dates.place == "column" else "call .sort_index()"
        return f"Give order_by={order}, or {sort} first"
    parser = "pd.to_datetime"
    formats = " or ".join(f'format="{reading.pattern}"' for reading in readings)
    if readings[0].pattern == ISO:
        formats += ', errors="coerce"'
    elif dates.place == "column":
        parser += " (Polars: .str.to_datetime)"
    return f"Parse it first with {parser} and {formats}, then give order_by={order}"
