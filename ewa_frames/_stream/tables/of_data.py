"""`last` and `asof` of data in memory."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._call import call, memory
from ewa_frames._call.host import FRAME_MAKERS, Host, host_for
from ewa_frames._columns import Coded, Column, keys, widened
from ewa_frames._engine import execute
from ewa_frames._engine.history import History, Kind, last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.reading import latest
from ewa_frames._engine.rows import Clock, Outputs, Rows, width
from ewa_frames._jit import Flags, Floats, Indices
from ewa_frames._options.request import Request
from ewa_frames._stream.keys import KeyTable
from ewa_frames._stream.schema import Schema
from ewa_frames._stream.tables import asof, frames, lookup
from ewa_frames._stream.tables.naming import Naming

LAST = ...  # in place of `where`: each group at its own last row


class EachGroup(NamedTuple):
    """In place of `where`: what makes named columns, with a value for each group's code."""

    columns: Callable[[call.Prepared], dict[str, Floats]]


@functools.singledispatch
def tabulate(data: object, request: Request, where: object, naming: Naming | None = None) -> Any:
    """Lazy and grouped kinds of data register their own way."""
    data, request = call.in_memory(data, request)
    host = host_for(data)
    prepared = call.read(host, request, each_row=False)
    naming = naming or Naming.of(request.per_row, data)
    schema = Schema.of(host, prepared, call.table_labels(host, request, prepared))
    firsts = latest.first_rows(prepared.rows)
    codes = np.flatnonzero(firsts >= 0)
    codes = codes[argsort(firsts[codes])]  # of the groups, as they first appear
    key_values = [_values_at(key, firsts[codes]) for key in prepared.keys]
    if isinstance(where, EachGroup):
        made = where.columns(prepared)
        labels = [*naming.labelled("group_by", len(key_values)), *made]
        values = [pa.array(column[codes], from_pandas=True) for column in made.values()]
        return frames.frame(host.library, labels, [*key_values, *values])
    if where is LAST:
        history = _latest(request.plan, prepared, codes)
        return frames.current(request, schema, naming, key_values, history)
    groups = KeyTable(tuple(key.type for key in key_values))
    groups, _ = groups.added(groups.match(key_values), np.arange(len(codes)))
    read = functools.partial(_read, request.plan, prepared, codes)
    source = asof.Readable(request, schema, naming, groups, read)
    return asof.table(source, _like(host, asof.as_where(where)), request.read_at)


def _latest(plan: Plan, prepared: call.Prepared, codes: Indices) -> History:
    """The results and last times of these groups."""
    memory.require_room(plan, len(codes), "groups", width(*prepared.blocks))
    history = execute.history_after(plan, prepared.rows, prepared.blocks)
    clocks = enumerate(prepared.rows.clocks)
    fields = {last_time(number): clock.values[:0] for number, clock in clocks}  # if there is no row
    for name in list(history.fields):
        if name.kind in (Kind.VALUE, Kind.LAST):
            fields[name] = history.fields.pop(name)[codes]
    return History("ties", codes >= 0, fields)


def _read(
    plan: Plan,
    prepared: call.Prepared,
    codes: Indices,
    slots: Indices,
    clock: Clock,
    absent: Flags | None,
) -> Outputs:
    unseen = prepared.rows.groups.count  # the code of a group that the data lacks
    asked = Grouping(len(slots), unseen + 1, arrays.take(np.append(unseen, codes), slots))
    moments = Rows(asked, (clock,), absent, foreign=True)
    rows, moments = call.on_one_clock(prepared.rows, moments, "where")
    return execute.results_at(plan, rows, prepared.blocks, moments)


def _like(host: Host, where: Any) -> object:
    """A frame of times becomes one of the data's own library."""
    frame = lookup.as_frame(where)
    if frame is None:
        return where
    are_records = isinstance(where, np.ndarray) and not isinstance(host.data, np.ndarray)
    if frame.library == host.library and not are_records:
        return where
    table = pa.table(pd.DataFrame(where) if frame.library == "pandas" else where)
    return FRAME_MAKERS[host.library](table.replace_schema_metadata(), table.column_names)


def _values_at(key: Column, rows: Indices) -> pa.Array:
    """With no rows, still of the type that there would be, for the schemas of lazy code."""
    if len(rows):
        return keys.values_at(key, rows)
    if isinstance(key, Coded):
        return _values_at(key.decode(slice(0)), rows)
    kind = key.type if isinstance(key, pa.ChunkedArray) else pa.array(key[:0]).type
    if pa.types.is_floating(kind):
        return pa.nulls(0, pa.float64())
    return pa.nulls(0, pa.large_string() if pa.types.is_nested(kind) else widened(kind))
