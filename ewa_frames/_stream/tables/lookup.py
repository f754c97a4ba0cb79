"""Finds the groups and the times that a caller asks about."""

from typing import Any

import numpy as np
import pandas as pd

from ewa_frames._call.host import Host, host_for, is_label, to_column
from ewa_frames._columns import Column, clocks, keys
from ewa_frames._engine.history import last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.rows import Clock
from ewa_frames._jit import NO_INDICES, Flags, Indices
from ewa_frames._stream.keys import KeyTable
from ewa_frames._stream.state import StreamState
from ewa_frames._stream.tables.naming import Naming


def as_frame(data: object) -> Host | None:
    unknown = host_for.dispatch(type(data)) is host_for.dispatch(object)
    if unknown or isinstance(data, list | tuple):
        return None
    host = host_for(data)
    return host if host.is_frame else None


def to_clock(times: object, option: str) -> tuple[Clock, Flags | None]:
    """Of one time, or several."""
    if pd.api.types.is_scalar(times):
        times = [times]
    if to_column.dispatch(type(times)) is to_column.dispatch(object):
        raise TypeError(
            f"{option} must be a frame, or one or several times; got {type(times).__name__}"
        )
    return clocks.to_clock(to_column(times, option), option)


def look_up(groups: KeyTable, columns: list[Column], size: int, what: str) -> Indices:
    """Each row's slot, which is 0 for a key that is not there."""
    if not columns:
        return np.full(size, len(groups))
    if not (size and len(groups)):
        return np.zeros(size, np.int64)
    if size == 1:
        return _slots_at(groups, columns, np.zeros(1, np.int64), what)
    asked = keys.to_groups(columns, size)
    slots = _slots_at(groups, columns, np.maximum(asked.end_rows(), 0), what)
    return arrays.take(slots, asked.codes) if len(slots) > 1 else slots.repeat(size)


def _slots_at(groups: KeyTable, columns: list[Column], rows: Indices, what: str) -> Indices:
    values = [keys.values_at(column, rows) for column in columns]
    try:
        return groups.find(values)
    except (TypeError, ValueError):
        given = ", ".join(str(key.type) for key in values)
        known = ", ".join(map(str, groups.types))
        raise TypeError(
            f"{what} has keys of type {given}, but the groups' are {known}; convert them alike"
        ) from None


def slots_of(groups: KeyTable, given: Any, naming: Naming) -> Indices:
    """Of a key, a list of keys or a frame of them."""
    if "group_by" not in naming.labels:
        raise ValueError("this stream has no group_by, so it has no keys to drop")
    if host := as_frame(given):
        columns = naming.find(host, ["group_by"], "drop")["group_by"]
        return look_up(groups, columns, host.size, "drop")
    width = len(groups.types)
    if is_label(given) and (width > 1 or not isinstance(given, tuple)):
        given = [given]
    if width == 1 and hasattr(given, "__array__"):
        return look_up(groups, [to_column(given, "keys")], len(given), "drop")
    listed = list(given)
    return look_up(groups, _columns_of(listed, width), len(listed), "drop")


def _columns_of(listed: list[object], width: int) -> list[Column]:
    """Of keys that have so many values each."""
    if width <= 1:
        return [np.fromiter(listed, object)]
    tuples = [key for key in listed if isinstance(key, tuple) and len(key) == width]
    if len(tuples) < len(listed):
        raise ValueError(f"each key to drop must be a tuple of {width} values, as in group_by")
    return [np.fromiter(part, object) for part in zip(*tuples, strict=True)]


def slots_before(state: StreamState, time: object) -> Indices:
    """Of the groups whose last time is earlier."""
    per_row = state.request.per_row
    if len(per_row.get("times", []) + per_row.get("order_by", [])) != 1:
        raise ValueError("drop(before=) needs a stream with times, or with one key in order_by")
    clock, absent = to_clock([time], "before")
    if absent is not None:
        raise ValueError(f"before must be a time; got {time!r}")
    if not state.schema:
        return NO_INDICES
    state.store.settle()
    last = Clock(state.store.fields[last_time(0)][state.slots()], state.schema.zones[0])
    clock, last = clocks.alike(clock, last, "before is among {}, but the stream has {}")
    return np.flatnonzero(last.values < clock.values) + 1
