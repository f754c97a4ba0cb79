"""`value` and `asof` of a stream."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa

from ewa_frames._columns import clocks
from ewa_frames._engine import execute
from ewa_frames._engine.history import Field, Kind, last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order import rates
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.reading.asof import can_read_ahead, read_ahead
from ewa_frames._engine.rows import Clock, Outputs, Rows
from ewa_frames._jit import NO_FLOATS, Flags, Indices
from ewa_frames._stream import blind
from ewa_frames._stream.schema import Schema
from ewa_frames._stream.state import StreamState
from ewa_frames._stream.tables import asof, frames
from ewa_frames._stream.tables.naming import Naming
from ewa_frames._stream.tables.of_data import LAST


def of_state(state: StreamState, where: object, naming: Naming, at: object = None) -> Any:
    if where is not LAST:
        schema = state.schema or Schema.in_advance(state.request)
        read = functools.partial(_read, state, schema.width(state.request))
        source = asof.Readable(state.request, schema, naming, state.groups, read)
        return asof.table(source, asof.as_where(where), at)
    if state.schema is None:
        return pa.table({}).to_pandas()
    history = state.store.read_fields(state.slots())
    return frames.current(state.request, state.schema, naming, state.groups.keys(), history)


def _read(
    state: StreamState, columns: int, slots: Indices, clock: Clock, absent: Flags | None
) -> Outputs:
    plan = state.request.plan
    any_time = len(slots) and (absent is None or not absent.all())
    if not (state.schema and any_time):
        return _as_rows(state, columns, slots, clock, absent)
    state.store.settle()
    last = Clock(arrays.take(state.store.fields[last_time(0)], slots), state.schema.zones[0])
    clock, last = clocks.alike(clock, last, "where has {}, but times has {}")
    known = slots > 0 if absent is None else (slots > 0) & ~absent
    if (early := known & (clock.values < last.values)).any():
        row = int(early.argmax())
        raise ValueError(
            f"where asks for {clock.show(row)}, but that group has reached {last.show(row)}, "
            "and a stream keeps no earlier results. For those, call asof on the data"
        )
    if absent is None and _tracks_suffice(plan, known & (clock.values == last.values)):
        sources = np.where(slots > 0, slots, -1)
        return read_ahead(plan, state.store.fields, sources, last.values, clock.values, columns)
    return _as_rows(state, columns, slots, clock, absent)


def _tracks_suffice(plan: Plan, at_last_time: Flags) -> bool:
    """Whether each result can be read from its group's track as that stands."""
    hides_last_rows = bool(plan.shifts()) and at_last_time.any()
    return can_read_ahead(plan) and not hides_last_rows


def _as_rows(
    state: StreamState, columns: int, slots: Indices, clock: Clock, absent: Flags | None
) -> Outputs:
    """Each time goes through the stream as a row with no value, on a copy of its group."""
    plan = state.request.plan._replace(keep_missing=False)
    blank = np.full(len(slots), np.nan)
    slots, codes = np.unique(slots, return_inverse=True)
    rows = Rows(
        Grouping(len(codes), len(slots), codes),
        (clock,),
        absent,
        weights=blank if "weights" in state.request.per_row else NO_FLOATS,
        other=blank if "other" in state.request.per_row else NO_FLOATS,
        on=(blank,) * plan.regressors,
    )
    if not rows.any_take_part():
        return execute.results(plan, rows, [blank] * columns)
    history = state.store.read_fields(slots)
    if state.schema:
        history.fields[last_time(0)] = history.fields[last_time(0)].astype(clock.values.dtype)
    if plan.walks[0].own_rates:
        latest = history.fields.get(Field(Kind.DECAYS), np.ones(len(slots)))
        rows = rows._replace(decays=rates.continued(np.where(history.known, latest, 1.0))[codes])
    history.tails = state.store.read_tails(slots, plan, rows)
    return blind.results(plan, rows, [blank] * columns, history)
