"""Polars LazyFrames: whole columns at once or, with `streaming=True`, batch by batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from ewa_frames._call import doubts
from ewa_frames._call.call import Used, apply, in_memory, rehearse, resolve, select
from ewa_frames._call.host import HIDDEN, Host, host_for
from ewa_frames._engine import thresholds
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._hosts.numpy import as_array
from ewa_frames._hosts.polars.frame import NUMPY_TYPES
from ewa_frames._options.declared import PARTNERS, SEVERAL
from ewa_frames._options.request import Request
from ewa_frames._stream.state import StreamState, require_names
from ewa_frames._stream.tables import LAST, Naming, as_where, of_state, tabulate


@in_memory.register
def _(frame: pl.LazyFrame, request: Request) -> tuple[Any, Request]:
    return frame.collect(), request._replace(streaming=False)


class Query(NamedTuple):
    """A call with its columns chosen, and its expressions as hidden columns."""

    frame: pl.LazyFrame
    empty: pl.DataFrame
    request: Request
    inputs: list[pl.Expr]  # the columns that it reads
    schema: pl.Schema  # of its result


def _query(frame: pl.LazyFrame, request: Request) -> Query:
    request.refuse_every_pair("a LazyFrame")
    empty = pl.DataFrame(schema=frame.collect_schema())
    host = host_for(empty)
    # Expressions become columns first, so that Polars evaluates them on the whole frame.
    hidden: list[pl.Expr] = []

    def named(option: str, spec: Any) -> list[Any]:
        if isinstance(spec, pl.Expr):
            hidden.append(spec.name.prefix(f"{HIDDEN}{len(hidden)}_"))
            return empty.select(hidden[-1]).columns
        return host.unpack(spec) if option in SEVERAL else [spec]

    known = request.converted(partial(_known_from_schema, host, request)).per_row
    _, used = resolve(host, {option: specs for option, specs in known.items() if specs})
    request = request.converted(named)
    per_row = request.per_row
    needed = {spec for specs in per_row.values() for spec in specs if isinstance(spec, str)}
    positions = select(host, request, used)
    columns = [host.labels[position] for position in positions]
    if request.doubts and positions:
        doubts.refuse_guesses(host, request, positions, used, Grouping(0))
    needed.update(columns, host.labels_at(_to_look_at(host, request, positions, used)))
    if hidden:
        frame, empty = frame.with_columns(hidden), empty.with_columns(hidden)
    chosen = request.pinned(columns)._replace(streaming=False, keys=(*host.labels_at([*used]),))
    schema = rehearse(empty, chosen.converted(_without_rows))[0].schema
    if request.streaming:
        require_names(per_row, "streaming=True takes names or expressions")
    inputs = [pl.nth(position) for position, name in enumerate(empty.columns) if name in needed]
    return Query(frame, empty, chosen, inputs or [pl.first()], schema)


def _to_look_at(host: Host, request: Request, smoothed: list[int], used: Used) -> list[int]:
    """The columns whose values, once the query runs, may show that a default would be wrong."""
    contents = {"text"} if request.doubts and smoothed else set()
    if not (request.streaming or {"times", "order_by"} & request.per_row.keys()):
        contents |= {"text", "dates"}
    return [p for p, content in enumerate(host.contents()) if content in contents and p not in used]


@apply.register
def _(data: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    frame, empty, chosen, inputs, schema = _query(data, request)
    if request.streaming:
        frame = _streamed(frame, chosen, schema)
    else:
        new = schema.names()[empty.width :] or chosen.columns
        function = OnColumns(chosen, new)
        if len(new) == 1:
            result = pl.map_batches(inputs, function, schema[new[0]])
            frame = frame.with_columns(result.alias(new[0]))
        else:
            fields = pl.Struct({name: schema[name] for name in new})
            # Unnested in the same step, the function would run once for each field.
            results = f"{HIDDEN}results"
            frame = frame.with_columns(pl.map_batches(inputs, function, fields).alias(results))
            frame = frame.with_columns(pl.col(results).struct.unnest()).drop(results)
    hidden = empty.columns[data.collect_schema().len() :]
    return frame.drop(hidden) if hidden else frame


@tabulate.register
def _(data: pl.LazyFrame, request: Request, where: Any) -> pl.LazyFrame:
    frame, empty, chosen, inputs, _ = _query(data, request)
    naming = Naming.of(request.per_row, data.clear().collect())
    is_lazy = isinstance(where, pl.LazyFrame)
    asked = where.clear().collect() if is_lazy else where
    schema = tabulate(empty, chosen.converted(_without_rows), asked, naming).schema
    for option in ("times", "order_by") if where is LAST else ():
        # No rows cannot show how fine these are.
        for label in map(str, naming.labels.get(option, ())):
            if label in schema and label in empty and not empty[label].dtype.is_temporal():
                finer = pl.Float64() if empty[label].dtype.is_decimal() else schema[label]
                schema[label] = pl.Datetime("us") if finer.is_temporal() else finer

    def run(_: pl.Expr | None) -> Iterator[pl.DataFrame]:
        if request.streaming:
            state = StreamState(chosen, "ties")
            for batch in frame.select(inputs).collect_batches(
                chunk_size=thresholds.BATCH_ROWS, lazy=True
            ):
                state.advance(batch, results=False)
            result = of_state(state, LAST, naming) if state.schema else pl.DataFrame(schema=schema)
        else:
            whole = frame.select(inputs).collect()
            result = tabulate(whole, chosen, where, naming)
        yield pl.DataFrame(result).cast(schema)

    return _deferred(run, schema)


as_where.register(pl.LazyFrame, lambda frame: frame.collect())


def _known_from_schema(host: Host, request: Request, option: str, spec: Any) -> list[Any]:
    """Names and expressions, but not values, show which columns they use."""
    if isinstance(spec, str | pl.Expr) or (isinstance(spec, tuple) and option in SEVERAL):
        return [spec]
    may_spare = isinstance(spec, pl.Series) and option not in PARTNERS and request.columns is None
    if may_spare and {*host.find(spec.name)} & {*host.numeric()}:
        raise ValueError(
            f"{option} is a Series named like the column {spec.name!r}, and a lazy frame cannot "
            f"tell whether it is that column. If it is, give {spec.name!r} in its place; if not, "
            "say what to smooth with columns="
        )
    return []


def _without_rows(option: str, spec: Any) -> list[Any]:
    """An option given as values, cut down to match an empty frame."""
    values: Any = as_array(spec) if isinstance(spec, list | tuple | range) else spec
    return [values[:0] if hasattr(values, "__array__") else spec]


@dataclass
class OnColumns:
    """A class rather than a closure, so that a query can be serialised."""

    request: Request
    new: list[str]

    def __call__(self, inputs: Any, return_dtype: Any = None) -> pl.Series:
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


def _streamed(frame: pl.LazyFrame, request: Request, schema: pl.Schema) -> pl.LazyFrame:
    def batches(predicate: pl.Expr | None) -> Iterator[pl.DataFrame]:
        state, wanted = StreamState(request, "ties"), frame  # each collect starts afresh
        if predicate is not None and _picks_groups(predicate, request, schema):
            wanted = frame.filter(predicate)
        for batch in wanted.collect_batches(chunk_size=thresholds.BATCH_ROWS, lazy=True):
            yield state.advance(batch)

    return _deferred(batches, schema)


def _deferred(
    batches: Callable[[pl.Expr | None], Iterator[pl.DataFrame]], schema: pl.Schema
) -> pl.LazyFrame:
    """`batches` is told of a filter that it may apply early. The rest waits for its results."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for result in batches(predicate if rows is None else None):
            if rows is not None:
                result, rows = result.head(rows), max(rows - len(result), 0)
            if predicate is not None:
                result = result.filter(predicate)
            # Asked for no column, it needs one all the same to carry the number of rows.
            yield result if columns is None else result[columns or result.columns[:1]]
            if rows == 0:
                return

    return register_io_source(source, schema=schema)
