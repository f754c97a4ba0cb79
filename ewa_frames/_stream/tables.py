"""Results by group rather than by row: `last` and `asof`, of data in memory or of a stream."""

import functools
from collections.abc import Callable, Sized
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._call import call, memory
from ewa_frames._call.host import (
    FRAME_MAKERS,
    Host,
    Matrices,
    as_cubes,
    host_for,
    is_label,
    names_of,
    to_column,
)
from ewa_frames._columns import Coded, Column, clocks, keys, widened
from ewa_frames._engine.history import History, Kind, last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.matrices.every_pair import pipeline_for
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.reading import latest
from ewa_frames._engine.reading.asof import read_ahead
from ewa_frames._engine.rows import Clock, Outputs, Rows, width
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Flags, Indices
from ewa_frames._options.request import Request
from ewa_frames._stream.keys import KeyTable
from ewa_frames._stream.state import Schema, StreamState

LAST = ...  # in place of `where`: each group at its own last row
# Reads the groups in some slots, each at a time. The flags mark times that are missing.
Read = Callable[[Indices, Clock, Flags | None], Outputs]


class Naming(NamedTuple):
    """For `group_by`, `times` and `order_by`."""

    labels: dict[str, list[Any]]  # in a table of results
    specs: dict[str, list[Any]]  # how to find them in another frame

    @classmethod
    def of(cls, per_row: dict[str, list[Any]], data: Any = None) -> "Naming":
        naming = cls({}, {})
        for option in [o for o in ("group_by", "times", "order_by") if o in per_row]:
            labels, specs = (
                naming.labels.setdefault(option, []),
                naming.specs.setdefault(option, []),
            )
            for spec in per_row[option]:
                names = names_of(spec, data)
                blank = option if len(names) == len(per_row[option]) == 1 else None
                for name in names:
                    labels.append(
                        blank or f"{option}_{len(labels)}" if name in (None, "") else name
                    )
                specs += labels[-len(names) :] if isinstance(spec, Sized) else [spec]
        return naming

    def labelled(self, option: str, count: int) -> list[Any]:
        labels = self.labels.get(option, [])
        if not labels or len(labels) == count:
            return labels
        is_struct = not isinstance(labels[0], tuple)  # or else a tuple of names
        return [f"{option}_{n}" for n in range(count)] if is_struct else list(labels[0])

    def find(self, host: Host, options: list[str], what: str) -> dict[str, list[Column]]:
        try:
            return call.resolve(host, {o: self.specs[o] for o in options if o in self.specs})[0]
        except ValueError as error:
            message = f"{what} needs the columns of {' and '.join(options)}: {error}"
            if str(error).startswith("times names"):
                message += ". If its times have another name, give that as at="
            raise ValueError(message) from None


@functools.singledispatch
def tabulate(data: Any, request: Request, where: Any, naming: Naming | None = None) -> Any:
    """Lazy and grouped kinds of data register their own way."""
    data, request = call.in_memory(data, request)
    host, plan = host_for(data), request.plan
    prepared, naming = (
        call.read(host, request, each_row=False),
        naming or Naming.of(request.per_row, data),
    )
    rows, names = prepared.rows, call.table_labels(host, request, prepared)
    columns = host.labels_at(prepared.positions) if host.is_frame else None
    schema = Schema(host.library, columns, names, [clock.zone for clock in rows.clocks])
    firsts = latest.first_rows(rows)
    codes = np.flatnonzero(firsts >= 0)
    codes = codes[argsort(firsts[codes])]
    key_values = [_values_at(key, firsts[codes]) for key in prepared.keys]
    if where is LAST:
        memory.require_room(plan, len(codes), "groups", width(*prepared.blocks))
        history = latest.history_after(plan, rows, prepared.blocks)
        fields = {last_time(n): clock.values[:0] for n, clock in enumerate(rows.clocks)}
        for name in [name for name in history.fields if name.kind in (Kind.VALUE, Kind.LAST)]:
            fields[name] = history.fields.pop(name)[codes]
        return _current(request, schema, naming, key_values, History("ties", codes >= 0, fields))
    groups = KeyTable(tuple(key.type for key in key_values))
    groups, _ = groups.added(groups.match(key_values), np.arange(len(codes)))

    def read(slots: Indices, clock: Clock, absent: Flags | None) -> Outputs:
        count = rows.groups.count  # which is also the code of a group that the data lacks
        asked = Grouping(len(slots), count + 1, arrays.take(np.append(count, codes), slots))
        known, moments = call.on_one_clock(
            rows, Rows(asked, (clock,), absent, foreign=True), "where"
        )
        return latest.at_times(plan, known, prepared.blocks, moments)

    where = as_where(where)
    frame, records = _as_frame(where), isinstance(where, np.ndarray)
    if frame and (frame.library != host.library or (records and not isinstance(data, np.ndarray))):
        table = pa.table(pd.DataFrame(where) if frame.library == "pandas" else where)
        where = FRAME_MAKERS[host.library](table.replace_schema_metadata(), table.column_names)
    return _asof(request, where, schema, naming, groups, read)


def of_state(state: StreamState, where: Any, naming: Naming, at: Any = None) -> Any:
    request, schema = state.request._replace(read_at=at), state.schema
    if where is not LAST:
        schema = schema or Schema(
            "pandas", _columns_in_advance(request), _names_in_advance(request), [None]
        )
        return _asof(
            request, as_where(where), schema, naming, state.groups, functools.partial(_serve, state)
        )
    if schema is None:
        return pa.table({}).to_pandas()
    history = state.store.read_fields(state.slots(), state.overlap)
    return _current(request, schema, naming, state.groups.keys(), history)


@functools.singledispatch
def as_where(where: Any) -> Any:
    """A lazy frame registers its collection."""
    return where


def _as_frame(where: Any) -> Host | None:
    unknown = host_for.dispatch(type(where)) is host_for.dispatch(object)
    host = None if unknown or isinstance(where, list | tuple) else host_for(where)
    return host if host and host.is_frame else None


def _values_at(key: Column, rows: Indices) -> pa.Array:
    """With no rows, still of the type that there would be, for the schemas of lazy code."""
    if len(rows):
        return keys.values_at(key, rows)
    if isinstance(key, Coded):
        return _values_at(key.decode(slice(0)), rows)
    kind = key.type if isinstance(key, pa.ChunkedArray) else pa.array(key[:0]).type
    kind = pa.float64() if pa.types.is_floating(kind) else widened(kind)
    return pa.nulls(0, pa.large_string() if pa.types.is_nested(kind) else kind)


def _times(clock: Clock, absent: Flags | None = None) -> pa.Array:
    times = pa.array(clock.values, mask=absent)
    return times.cast(pa.timestamp(times.type.unit, clock.zone)) if clock.zone else times


def _floats(outputs: Outputs) -> list[pa.Array]:
    return [pa.array(out.values, from_pandas=True) for columns in outputs for out in columns]


def _frame(library: str, labels: list[Any], columns: list[pa.Array]) -> Any:
    taken = set()
    for position in range(len(labels)):  # a key may be smoothed too
        while labels[position] in taken:
            labels[position] = f"{labels[position]}_"
        taken.add(labels[position])
    return FRAME_MAKERS[library](pa.table(columns, [*map(str, labels)]), labels)


def _current(
    request: Request, schema: Schema, naming: Naming, key_values: list[pa.Array], history: History
) -> Any:
    library, _, names, zones = schema
    outputs = latest.current(request.plan, history, len(names) // len(request.suffixes))
    lasts = [_times(Clock(history.fields[last_time(n)], zone)) for n, zone in enumerate(zones)]
    labels = naming.labelled("group_by", len(key_values))
    ends = naming.labelled("times", len(zones)) + naming.labelled("order_by", len(zones))
    if not request.plan.every_pair:
        return _frame(library, [*labels, *names, *ends], [*key_values, *_floats(outputs), *lasts])
    table = _matrices([*labels, *ends], [*key_values, *lasts], schema, outputs, bool(labels))
    if labels or not len(table):
        return table
    # One matrix needs no row to tell it from others.
    return (
        table[0] if schema.columns is None else table.droplevel(0) if library == "pandas" else table
    )


def _matrices(
    labels: list[Any], columns: list[pa.Array], schema: Schema, outputs: Outputs, keyed: bool
) -> Any:
    """After these columns. Those of a plain array come as an array, unless they need keys."""
    if schema.columns is None and not keyed:
        return as_cubes([output.values for (output,) in outputs])
    size = len(outputs[0][0].values) * len(outputs) // len(schema.names)
    frame = _frame(
        schema.kind, [*labels] or ["row"], columns or [pa.array(range(size), pa.int64())]
    )
    return _beside(host_for(frame), len(labels), schema, outputs)


def _beside(host: Host, kept: int, schema: Schema, outputs: Outputs) -> Any:
    names = schema.columns or schema.names[: len(schema.names) // len(outputs)]
    new = Matrices(names, schema.names, [output.values for (output,) in outputs])
    return host.matrices(new, [*range(kept)])


def _without_residuals(request: Request, schema: Schema, read: Read) -> tuple[Schema, Read]:
    """A time that is no row has no value of its own."""
    assert request.plan.pairing
    terms, count = sum(request.plan.pairing) + 1, len(schema.names) // len(request.suffixes)
    names = [name for n, name in enumerate(schema.names) if (n // count + 1) % terms]
    return schema._replace(names=names), lambda *asked: [
        output for n, output in enumerate(read(*asked)) if (n + 1) % terms
    ]


def _asof(
    request: Request, where: Any, schema: Schema, naming: Naming, groups: KeyTable, read: Read
) -> Any:
    count = len(schema.names) // len(request.suffixes)
    if request.plan.regressors:
        schema, read = _without_residuals(request, schema, read)
    if host := _as_frame(where):
        memory.require_room(request.plan, host.size, "times", count)
        if request.read_at is None:
            columns = naming.find(host, ["group_by", "times"], "where")
        else:
            columns = naming.find(host, ["group_by"], "where")
            columns["times"] = call.resolve(host, {"at": [request.read_at]})[0]["at"]
        slots = _look_up(groups, columns.get("group_by", []), host.size, "where")
        outputs = read(slots, *clocks.to_clock(columns["times"][0], "where"))
        if request.plan.every_pair:
            if taken := [name for name in schema.names if host.find(name)]:
                raise ValueError(
                    f"where has a column {taken[0]!r} already: drop it, or give a suffix"
                )
            return _beside(host, len(host.labels), schema, outputs)
        return call.appended(host, schema.names, outputs)
    if request.read_at is not None:
        raise TypeError("at names a column of where, which here holds only times: leave out at")
    clock, absent = _to_clock(where, "where")
    keyed, size = "group_by" in naming.labels, len(clock.values)
    listed = np.arange(1, len(groups) + 1) if keyed else groups.find([])
    memory.require_room(request.plan, len(listed) * size, "times", count)
    slots, rows = np.repeat(listed, size), np.tile(np.arange(size), len(listed))
    absent = None if absent is None else absent[rows]
    clock = Clock(clock.values[rows], clock.zone and (schema.zones[0] or clock.zone))
    labels = naming.labelled(
        "group_by", len(groups.types) or len(naming.labels.get("group_by", ()))
    )
    key_values = groups.keys(slots) or [pa.nulls(0)] * len(labels)
    labels, table = [*labels, *naming.labels["times"]], [*key_values, _times(clock, absent)]
    outputs = read(slots, clock, absent)
    if request.plan.every_pair:
        return _matrices(labels, table, schema, outputs, keyed)
    return _frame(schema.kind, [*labels, *schema.names], [*table, *_floats(outputs)])


def _to_clock(times: Any, option: str) -> tuple[Clock, Flags | None]:
    """Of one time, or several."""
    times = [times] if pd.api.types.is_scalar(times) else times
    if to_column.dispatch(type(times)) is to_column.dispatch(object):
        raise TypeError(
            f"{option} must be a frame, or one or several times; got {type(times).__name__}"
        )
    return clocks.to_clock(to_column(times, option), option)


def _look_up(groups: KeyTable, columns: list[Column], size: int, what: str) -> Indices:
    """Each row's slot."""
    if not (columns and size and len(groups)):
        return np.full(size, 0 if columns else len(groups))
    asked = keys.to_groups(columns, size) if size > 1 else None
    rows = np.maximum(asked.end_rows(), 0) if asked else np.zeros(1, np.int64)
    values = [keys.values_at(column, rows) for column in columns]
    try:
        slots = groups.find(values)
    except (TypeError, ValueError):
        given, known = (", ".join(map(str, t)) for t in ([v.type for v in values], groups.types))
        raise TypeError(
            f"{what} has keys of type {given}, but the groups' are {known}; convert them alike"
        ) from None
    return arrays.take(slots, asked.codes) if len(slots) > 1 and asked else slots.repeat(size)


def _columns_in_advance(request: Request) -> list[Any]:
    """Of a stream that has seen no row."""
    columns = ["count"] if request.counts_rows else request.columns
    columns = [columns] if isinstance(columns, str) else columns
    if not isinstance(columns, list | tuple):
        raise ValueError("the stream has seen no rows yet, so name its results with columns=")
    return list(columns)


def _names_in_advance(request: Request) -> list[Any]:
    columns = _columns_in_advance(request)
    return [
        f"{name}{suffix}" if suffix else name for suffix in request.suffixes for name in columns
    ]


def _serve(state: StreamState, slots: Indices, clock: Clock, absent: Flags | None) -> Outputs:
    request, plan, size = state.request, state.request.plan, len(slots)
    names = state.schema.names if state.schema else _names_in_advance(request)
    count, history = len(names) // len(request.suffixes), History("ties", slots > 0)
    if state.schema and size and (absent is None or not absent.all()):
        state.store.settle()
        lasts = arrays.take(state.store.fields[last_time(0)], slots)
        last = Clock(lasts, state.schema.zones[0])
        clock, last = clocks.alike(clock, last, "where has {}, but times has {}")
        known = history.known if absent is None else history.known & ~absent
        if (early := known & (clock.values < last.values)).any():
            row = int(early.argmax())
            raise ValueError(
                f"where asks for {clock.show(row)}, but that group has reached {last.show(row)}, "
                "and a stream keeps no earlier results. For those, call asof on the data"
            )
        hides_last = plan.shifts() and (known & (clock.values == last.values)).any()
        if not (plan.window or plan.pairing or hides_last or absent is not None):
            sources = np.where(slots > 0, slots, -1)
            return read_ahead(plan, state.store.fields, sources, last.values, clock.values, count)
    # Otherwise each time goes through the stream as a row with no value, on a copy of its group.
    slots, codes = np.unique(slots, return_inverse=True)
    history, blank = state.store.read_fields(slots, "ties"), np.full(size, np.nan)
    if last_time(0) in history.fields and size and (absent is None or not absent.all()):
        history.fields[last_time(0)] = history.fields[last_time(0)].astype(clock.values.dtype)
    weights, other = (blank if o in request.per_row else NO_FLOATS for o in ("weights", "other"))
    rows = Rows(
        Grouping(size, len(slots), codes),
        (clock,),
        absent,
        weights,
        other,
        on=(blank,) * plan.regressors,
    )
    if rows.any_take_part():
        history.tails = state.store.read_tails(slots, plan, rows)
    pipeline = pipeline_for(
        plan._replace(keep_missing=False), rows, history if rows.any_take_part() else None
    )
    return pipeline.outputs([blank] * count)


def slots_of(state: StreamState, given: Any, naming: Naming) -> Indices:
    """Of a key, a list of keys or a frame of them. A key that is not there has slot 0."""
    if "group_by" not in naming.labels:
        raise ValueError("this stream has no group_by, so it has no keys to drop")
    if host := _as_frame(given):
        columns = naming.find(host, ["group_by"], "drop")["group_by"]
        return _look_up(state.groups, columns, host.size, "drop")
    width = len(state.groups.types)
    one = is_label(given) and (width > 1 or not isinstance(given, tuple))
    given = [given] if one else given
    if width == 1 and hasattr(given, "__array__"):
        return _look_up(state.groups, [to_column(given, "keys")], len(given), "drop")
    given = list(given)
    if width > 1 and not all(isinstance(key, tuple) and len(key) == width for key in given):
        raise ValueError(f"each key to drop must be a tuple of {width} values, as in group_by")
    parts = zip(*given, strict=True) if width > 1 else [given]
    objects: list[Column] = [np.fromiter(part, object) for part in parts]
    return _look_up(state.groups, objects, len(given), "drop")


def slots_before(state: StreamState, time: Any) -> Indices:
    """Of the groups whose last time is earlier."""
    per_row = state.request.per_row
    if len(per_row.get("times", []) + per_row.get("order_by", [])) != 1:
        raise ValueError("drop(before=) needs a stream with times, or with one key in order_by")
    clock, absent = _to_clock([time], "before")
    if absent is not None:
        raise ValueError(f"before must be a time; got {time!r}")
    if not state.schema:
        return NO_INDICES
    state.store.settle()
    last = Clock(state.store.fields[last_time(0)][state.slots()], state.schema.zones[0])
    clock, last = clocks.alike(clock, last, "before is among {}, but the stream has {}")
    return np.flatnonzero(last.values < clock.values) + 1
