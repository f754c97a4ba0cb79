"""Polars LazyFrames: whole columns at once or, with `streaming=True`, batch by batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from ewa_frames._call import doubts
from ewa_frames._call.call import Used, apply, in_memory, rehearse, resolve, select
from ewa_frames._call.host import HIDDEN, Host, host_for
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._hosts.numpy import as_array
from ewa_frames._hosts.polars import private
from ewa_frames._hosts.polars.frame import NUMPY_TYPES
from ewa_frames._options.index_clock import IndexAsClock
from ewa_frames._options.request import Request
from ewa_frames._options.table import PARTNERS, SEVERAL
from ewa_frames._stream.state import StreamState, require_names
from ewa_frames._stream.tables import LAST, Naming, as_where, of_state, tabulate


@in_memory.register
def _collected(frame: pl.LazyFrame, request: Request) -> tuple[pl.DataFrame, Request]:
    return frame.collect(), request._replace(streaming=False)


class Query(NamedTuple):
    """A call with its columns chosen, and its expressions as hidden columns."""

    frame: pl.LazyFrame
    empty: pl.DataFrame
    request: Request
    inputs: list[pl.Expr]  # the columns that it reads
    schema: pl.Schema  # of its result


def _query(frame: pl.LazyFrame, request: Request) -> Query:
    request.refuse_for("a LazyFrame")
    empty = pl.DataFrame(schema=frame.collect_schema())
    host = host_for(empty)
    known = request.converted(partial(_known_from_schema, host, request)).per_row
    _, used = resolve(host, {option: specs for option, specs in known.items() if specs})
    request, hidden = _by_name(host, request)
    positions = select(host, request, used)
    if request.doubts and positions:
        doubts.refuse_guesses(host, request, positions, used, Grouping(0))
    needed = {s for specs in request.per_row.values() for s in specs if isinstance(s, str)}
    needed.update(host.labels_at(positions + _to_look_at(host, request, positions, used)))
    if hidden:
        frame = frame.with_columns(hidden)
        empty = empty.with_columns(hidden)
    chosen = request.pinned(host.labels_at(positions))
    chosen = chosen._replace(streaming=False, keys=tuple(host.labels_at([*used])))
    result, _ = rehearse(empty, chosen.converted(_without_rows))
    if request.streaming:
        require_names(request.per_row, "streaming=True takes names or expressions")
    return Query(frame, empty, chosen, _by_position(empty, needed), result.schema)


def _by_name(host: Host, request: Request) -> tuple[Request, list[pl.Expr]]:
    """Expressions become hidden columns first, so that Polars evaluates them on the whole frame."""
    hidden: list[pl.Expr] = []

    def named(option: str, spec: object) -> list[object]:
        if isinstance(spec, pl.Expr):
            hidden.append(spec.name.prefix(f"{HIDDEN}{len(hidden)}_"))
            return list(host.data.select(hidden[-1]).columns)
        return host.unpack(spec) if option in SEVERAL else [spec]

    return request.converted(named), hidden


def _by_position(empty: pl.DataFrame, names: set[str]) -> list[pl.Expr]:
    """A name could be taken for a pattern. With none, some column must count the rows."""
    return [pl.nth(p) for p, name in enumerate(empty.columns) if name in names] or [pl.first()]


def _to_look_at(host: Host, request: Request, smoothed: list[int], used: Used) -> list[int]:
    """The columns whose values, once the query runs, may show that a default would be wrong."""
    contents = {"text"} if request.doubts and smoothed else set()
    if not (request.streaming or {"times", "order_by"} & request.per_row.keys()):
        contents |= {"text", "dates"}
    return [p for p, content in enumerate(host.contents()) if content in contents and p not in used]


@apply.register
def _each_row(data: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    query = _query(data, request)
    frame = _streamed(query) if request.streaming else _on_whole_columns(query)
    hidden = query.empty.columns[data.collect_schema().len() :]
    return frame.drop(hidden) if hidden else frame


def _on_whole_columns(query: Query) -> pl.LazyFrame:
    frame, empty, request, inputs, schema = query
    new = schema.names()[empty.width :] or request.columns
    function = OnColumns(request, new)
    if len(new) == 1:
        return frame.with_columns(pl.map_batches(inputs, function, schema[new[0]]).alias(new[0]))
    fields = pl.Struct({name: schema[name] for name in new})
    # Unnested in the same step, the function would run once for each field.
    results = f"{HIDDEN}results"
    frame = frame.with_columns(pl.map_batches(inputs, function, fields).alias(results))
    return frame.with_columns(pl.col(results).struct.unnest()).drop(results)


@tabulate.register
def _table(data: pl.LazyFrame, request: Request, where: object) -> pl.LazyFrame:
    query = _query(data, request)
    naming = Naming.of(request.per_row, data.clear().collect())
    schema = _table_schema(query, where, naming)
    inputs = query.frame.select(query.inputs)
    read = private.batches_of(inputs) if request.streaming else None

    def run(_: pl.Expr | None) -> Iterator[pl.DataFrame]:
        if read:
            state = StreamState(query.request, "ties")
            for batch in read(None):
                state.advance(batch, results=False)
            result = of_state(state, LAST, naming) if state.schema else pl.DataFrame(schema=schema)
        else:
            result = tabulate(inputs.collect(), query.request, where, naming)
        yield pl.DataFrame(result).cast(schema)

    return private.deferred(run, schema, in_pieces=False)


def _table_schema(query: Query, where: object, naming: Naming) -> pl.Schema:
    empty = query.empty
    asked = where.clear().collect() if isinstance(where, pl.LazyFrame) else where
    schema: pl.Schema = tabulate(
        empty, query.request.converted(_without_rows), asked, naming
    ).schema
    if where is not LAST:
        return schema
    for label in (*naming.labels.get("times", ()), *naming.labels.get("order_by", ())):
        if label in schema and label in empty:
            schema[label] = _clock_type(empty[label].dtype, schema[label])
    return schema


def _clock_type(given: pl.DataType, found: pl.DataType) -> pl.DataType:
    """No rows cannot show how fine decimals are, or times as text."""
    if given.is_decimal():
        return pl.Float64()
    return pl.Datetime("us") if found.is_temporal() and not given.is_temporal() else found


as_where.register(pl.LazyFrame, lambda frame: frame.collect())


def _known_from_schema(host: Host, request: Request, option: str, spec: object) -> list[object]:
    """Names and expressions, but not values, show which columns they use."""
    if isinstance(spec, str | pl.Expr | IndexAsClock) or (
        isinstance(spec, tuple) and option in SEVERAL
    ):
        return [spec]
    may_spare = option not in PARTNERS and request.columns is None
    if may_spare and isinstance(spec, pl.Series) and {*host.find(spec.name)} & {*host.numeric()}:
        raise ValueError(
            f"{option} is a Series named like the column {spec.name!r}, and a lazy frame cannot "
            f"tell whether it is that column. If it is, give {spec.name!r} in its place; if not, "
            "say what to smooth with columns="
        )
    return []


def _without_rows(option: str, spec: object) -> list[object]:
    """An option given as values, cut down to match an empty frame."""
    values: Any = as_array(spec) if isinstance(spec, list | tuple | range) else spec
    return [values[:0] if hasattr(values, "__array__") else spec]


@dataclass
class OnColumns:
    """A class rather than a closure, so that a query can be serialised."""

    request: Request
    new: list[str]

    def __call__(self, inputs: Sequence[pl.Series], return_dtype: object = None) -> pl.Series:
        frame = pl.DataFrame({column.name: _rejoined(column) for column in inputs})
        result: pl.DataFrame = apply(frame, self.request)
        return result[self.new[0]] if len(self.new) == 1 else result[self.new].to_struct()


def _rejoined(column: pl.Series) -> pl.Series:
    """The streaming engine slices columns. Slices that still lie end to end join with no copy."""
    if column.n_chunks() == 1 or column.null_count() or type(column.dtype) not in NUMPY_TYPES:
        return column
    parts = [chunk.to_numpy() for chunk in column.get_chunks()]
    if any(a.ctypes.data + a.nbytes != b.ctypes.data for a, b in pairwise(parts)):
        return column
    dtype = parts[0].dtype
    data = pa.foreign_buffer(parts[0].ctypes.data, len(column) * dtype.itemsize, base=parts)
    array = pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(column), [None, data])
    return pl.Series(column.name, array)


def _picks_groups(predicate: pl.Expr, request: Request, schema: pl.Schema) -> bool:
    """Whether a filter keeps or drops whole groups. Within one, floats may be NaN or null."""
    keys = {key for key in request.per_row.get("group_by", ()) if key in schema}
    keys = {key for key in keys if not (schema[key].is_float() or schema[key].is_nested())}
    return keys.issuperset(predicate.meta.root_names())


def _streamed(query: Query) -> pl.LazyFrame:
    read = private.batches_of(query.frame)

    def batches(predicate: pl.Expr | None) -> Iterator[pl.DataFrame]:
        state = StreamState(query.request, "ties")  # each collect starts afresh
        early = predicate is not None and _picks_groups(predicate, query.request, query.schema)
        for batch in read(predicate if early else None):
            yield state.advance(batch)

    return private.deferred(batches, query.schema, in_pieces=True)
