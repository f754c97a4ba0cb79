"""The short way for one record. It takes only plain values, and gives None for anything else,
which then goes the way of every chunk: so every error, and every rare case, is handled there."""

import datetime as dt
import math
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ewa_frames._columns.numbers import HEAVIEST
from ewa_frames._engine.history import last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.plan import nanoseconds
from ewa_frames._engine.running import single
from ewa_frames._options.request import Request
from ewa_frames._stream.records import Record
from ewa_frames._stream.state import StreamState

_LAST = last_time(0)
_OPTIONS = {"group_by", "times", "weights", "other"}
_INTEGERS = frozenset({int, np.int64, np.int32})
_NUMBERS = _INTEGERS | {float, np.float64, np.float32}
_NO_CLOCK = np.dtype(np.float64)
_EPOCH = dt.datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
# The part of ISO 8601 that Python reads as pandas does.
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?")


class _NotPlain(Exception):
    pass


_OTHER_WAY = _NotPlain, KeyError, OverflowError, ValueError


class OneRecord:
    def __init__(self, request: Request) -> None:
        per_row = request.per_row
        self._request = request
        self._suits = _OPTIONS.issuperset(per_row) and single.can_take(request.plan)
        self._keys = per_row.get("group_by", [])
        self._used = {name for names in per_row.values() for name in names}
        self._times, self._weights, self._other = (
            per_row[option][0] if option in per_row else None
            for option in ("times", "weights", "other")
        )
        self._routes: dict[np.dtype[np.generic], single.OneRow] = {}

    def update(self, state: StreamState, record: Record) -> Record | None:
        schema = state.schema
        if not self._suits or schema is None or schema.columns is None:
            return None
        if not self._has_only_known_fields(record, schema.columns, schema.names):
            return None
        try:
            keys = [record[name] for name in self._keys]
            slot, ticks, elapsed = self._place(state, keys, record, self._times)
            row = self._row(record, schema.columns, elapsed)
        except _OTHER_WAY:
            return None
        if elapsed < 0 and state.overlap == "merge":
            result = _with(record, schema.names, [math.nan] * len(schema.names))
            state.take_late_row(slot, row)
            return result
        if elapsed < 0 or (elapsed == 0 and not state.takes_ties):
            return None
        taken = self._route(state).take(state.store.fields, slot, row)
        if taken is None:
            return None
        results, changes = taken
        if self._times is not None:
            changes[_LAST] = ticks
        result = _with(record, schema.names, results)
        state.commit_one(keys, slot, changes)
        return result

    def asof(self, state: StreamState, record: Record, at: object) -> Record | None:
        schema = state.schema
        if not self._suits or schema is None or not record.keys().isdisjoint(schema.names):
            return None
        try:
            keys = [record[name] for name in self._keys]
            slot, _, elapsed = self._place(state, keys, record, self._times if at is None else at)
        except _OTHER_WAY:
            return None
        if elapsed < 0:
            return None
        results = self._route(state).read(state.store.fields, slot, elapsed)
        return _with(record, schema.names, results)

    def _has_only_known_fields(
        self, record: Record, columns: list[Hashable], names: list[Hashable]
    ) -> bool:
        """Any other field must be looked at, unless `columns` was given. None may be in the way."""
        if self._request.columns is None and len(record) > len(self._used.union(columns)):
            return False
        replaces = columns and not self._request.appends
        return bool(replaces) or record.keys().isdisjoint(names)

    def _place(
        self, state: StreamState, keys: list[object], record: Record, times: object
    ) -> tuple[int, float, float]:
        """The group's slot, the record's time, and the time since the group's last."""
        slot = state.groups.slot_of(keys)
        if slot is None:
            raise _NotPlain
        state.store.settle()
        if times is None:
            return slot, math.nan, math.nan
        assert state.schema
        last = state.store.fields[_LAST]
        ticks = _ticks(record[times], last.dtype, bool(state.schema.zones[0]))
        elapsed = float(ticks - arrays.ticks(last).item(slot)) if slot else math.inf
        return slot, ticks, elapsed

    def _row(self, record: Record, columns: list[Hashable], elapsed: float) -> single.Given:
        values = [_number(record[name]) for name in columns] or [1.0]  # or it counts the rows
        other = 0.0 if self._other is None else _number(record[self._other])
        weight = 1.0 if self._weights is None else _number(record[self._weights])
        if weight < 0 or weight > HEAVIEST:
            raise _NotPlain
        return single.Given(values, other, weight, elapsed)

    def _route(self, state: StreamState) -> single.OneRow:
        clock = _NO_CLOCK if self._times is None else state.store.fields[_LAST].dtype
        if clock not in self._routes:
            assert state.schema
            columns = state.schema.width(self._request)
            self._routes[clock] = single.OneRow(self._request.plan, columns, clock)
        return self._routes[clock]


def _with(record: Record, names: list[Hashable], results: list[float]) -> Record:
    new = dict(record)
    for name, result in zip(names, results, strict=True):
        new[name] = None if math.isnan(result) else result
    return new


def _number(value: Any) -> float:
    if type(value) in _NUMBERS:
        return float(value)
    if value is None:
        return math.nan
    raise _NotPlain


def _ticks(time: Any, clock: np.dtype[np.generic], zoned: bool) -> float:
    """A time in the stream's own unit, if that holds it exactly."""
    if clock.kind == "f" and type(time) in _NUMBERS and abs(time) < 2**53:
        return float(time)
    if clock.kind == "i" and type(time) in _INTEGERS:
        ticks, rest = int(time), 0
    elif clock.kind == "M":
        ticks, rest = divmod(_since_1970(time, zoned), nanoseconds(clock))
    else:
        raise _NotPlain
    if rest or abs(ticks) >= 2**63:
        raise _NotPlain
    return ticks


def _since_1970(time: object, zoned: bool) -> int:
    """In nanoseconds."""
    if type(time) is dt.date or (type(time) is str and _ISO.fullmatch(time)):
        time = dt.datetime.fromisoformat(str(time))
    if type(time) is dt.datetime and (time.tzinfo is not None) == zoned:
        return (time - (_ZONED_EPOCH if zoned else _EPOCH)) // _MICROSECOND * 1000
    if type(time) is pd.Timestamp and (time.tzinfo is not None) == zoned:
        return time.value
    raise _NotPlain
