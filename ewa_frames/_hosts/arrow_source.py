"""Any other object that offers Arrow data, such as a DuckDB relation or a `RecordBatchReader`."""

import abc
import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeAlias

import pyarrow as pa

from ewa_frames._call.call import apply, in_memory
from ewa_frames._call.host import Host, host_for, to_column
from ewa_frames._columns import Column
from ewa_frames._engine.machine import threads
from ewa_frames._options.request import Request
from ewa_frames._stream.state import StreamState, require_names
from ewa_frames._stream.tables import LAST, Naming, as_where, of_state, tabulate
from ewa_frames._tuning import thresholds

InMemory: TypeAlias = pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray


class Source(abc.ABC):  # noqa: B024  (its members are found, and not declared)
    """Every class that has one of Arrow's PyCapsule methods, and no host of its own."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        claimed = tuple(kind for kind in host_for.registry if kind not in (object, cls))
        offers = hasattr(other, "__arrow_c_stream__") or hasattr(other, "__arrow_c_array__")
        return offers and not issubclass(other, claimed)


@as_where.register(Source)
def _whole(source: Source) -> InMemory:
    """A source of structs is a table. It may be good for only one reading."""
    if not hasattr(source, "__arrow_c_stream__"):
        array = pa.array(source)
        return pa.record_batch(source) if pa.types.is_struct(array.type) else array
    reader = _reader_of_rows(source)
    return pa.chunked_array(source) if reader is None else reader.read_all()


def _reader_of_rows(source: Source) -> pa.RecordBatchReader | None:
    """None for a stream of one column's values."""
    if hasattr(source, "__arrow_c_schema__") and not pa.types.is_struct(pa.field(source).type):
        return None
    with contextlib.suppress(pa.ArrowInvalid):
        return pa.RecordBatchReader.from_stream(source)
    return None


@host_for.register(Source)
def _(source: Source) -> Host:
    return host_for(_whole(source))


@to_column.register(Source)
def _(source: Source, option: str) -> Column:
    return to_column(_whole(source), option)


@in_memory.register(Source)
def _(source: Source, request: Request) -> tuple[InMemory, Request]:
    return _whole(source), request._replace(streaming=False)


@apply.register(Source)
def _(source: Source, request: Request) -> InMemory | pa.RecordBatchReader:
    if not request.streaming:
        return apply(_whole(source), request)
    results = _results(_blank_state(request), _batches(source))
    first = next(results)  # which has the schema, and raises most errors at the call
    return pa.RecordBatchReader.from_batches(first.schema, chain([first], results))


@tabulate.register(Source)
def _(source: Source, request: Request, where: object) -> InMemory | pa.RecordBatchReader:
    if not request.streaming:
        return tabulate(_whole(source), request, where)
    state = _blank_state(request)
    for batch in _batches(source):
        state.advance(batch, results=False)
    if state.schema is None:  # no row took part
        return tabulate(batch[:0], state.request, LAST).to_reader()
    return of_state(state, LAST, Naming.of(request.per_row)).to_reader()


def _blank_state(request: Request) -> StreamState:
    require_names(request.per_row, "streaming=True takes names")
    return StreamState(request._replace(streaming=False), "ties")


def _results(state: StreamState, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each batch is smoothed while the next is read. The reading stays on the caller's thread,
    which some database drivers insist on."""
    if threads.count(thresholds.BATCH_ROWS * thresholds.ONE_LANE_COST) == 1:
        yield from map(state.advance, batches)
        return
    with ThreadPoolExecutor(1, thread_name_prefix="ewa_frames") as worker:
        smoothing = worker.submit(state.advance, next(batches))
        for batch in batches:
            result = smoothing.result()
            smoothing = worker.submit(state.advance, batch)
            yield result
        yield smoothing.result()


def _batches(source: Source) -> Iterator[pa.RecordBatch]:
    """At least one. Short ones are joined, since each costs the same time in Python."""
    reader = _reader_of_rows(source) if hasattr(source, "__arrow_c_stream__") else None
    if reader is None:
        raise TypeError(
            f"streaming=True needs a stream of named columns, and this {type(source).__name__} is "
            "not one: leave out streaming"
        )
    waiting = [pa.RecordBatch.from_pylist([], reader.schema)]
    rows = 0
    for batch in reader:
        if rows + len(batch) > thresholds.BATCH_ROWS and rows:
            yield _joined(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    yield _joined(waiting)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    filled = [batch for batch in batches if len(batch)] or batches[:1]
    return filled[0] if len(filled) == 1 else pa.concat_batches(filled)
