"""A stream's state as one Parquet file. docs/state-format.md describes the format."""

import base64
import datetime as dt
import io
import json
import math
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._call.call import to_rows
from ewa_frames._columns import single_array
from ewa_frames._engine.history import Field, History, Kind, Tail
from ewa_frames._engine.matrices.every_pair import pipeline_for
from ewa_frames._engine.rows import Clock
from ewa_frames._options.durations import DURATIONS, as_text
from ewa_frames._stream import durable, format_1
from ewa_frames._stream.columns import Columns, arrow_schema, field_named, name_of, require
from ewa_frames._stream.state import Schema, StreamState
from ewa_frames.decay import Decay, exactly

VERSION = 2
_HEADER, _CHECKSUM = b"ewa_frames", b"ewa_frames.crc32"
_DAMAGE = pa.ArrowException, OSError, ValueError, TypeError, LookupError, AttributeError
# Makes a new stream from saved options, and gives it with its state.
Start = Callable[[dict[str, Any]], tuple[Any, StreamState]]


def save(path: Path, options: dict[str, Any], state: StreamState, start: Start) -> None:
    content = _encode(options, state)
    try:
        _decode(content, start, path)
    except ValueError as error:
        raise ValueError(
            f"this stream's state would not load again, so {path} is left as it was: "
            f"{error.__cause__}"
        ) from error.__cause__
    durable.replace(path, content)


def load(path: Path, start: Start) -> Any:
    return _decode(path.read_bytes(), start, path)


def _encode(options: dict[str, Any], state: StreamState) -> bytes:
    import pyarrow.parquet as pq

    history = state.store.read(state.slots(), state.overlap)
    keys = {f"key.{number}": key for number, key in enumerate(state.groups.keys())}
    columns = {name: key.view(_storable(key.type)) for name, key in keys.items()}
    times = {}
    for name, (values, lengths) in _columns(history).items():
        if values.dtype.kind in "mM":  # Parquet lacks some of NumPy's units
            times[name] = str(values.dtype)
        flat = pa.array(values.ravel().view(np.int64) if name in times else values.ravel())
        offsets = None if lengths is None else np.concatenate([[0], np.cumsum(lengths)])
        columns[name] = flat if offsets is None else pa.LargeListArray.from_arrays(offsets, flat)
    schema = state.schema and state.schema._asdict()
    key_types = pa.schema({name: key.type for name, key in keys.items()}).serialize()
    fields = {"version": VERSION, "options": _to_json(options), "layout": _to_json(schema)}
    fields |= {"times": times, "keys": base64.b64encode(key_types).decode()}
    fields["skipped"] = state.skipped
    header = json.dumps(fields).encode()
    table, file = pa.table(columns), io.BytesIO()
    table = table.replace_schema_metadata({_HEADER: header, _CHECKSUM: _checksum(header, table)})
    pq.write_table(table, file, write_page_checksum=True)
    return file.getvalue()


def _storable(kind: pa.DataType) -> pa.DataType:
    """A type with the same bytes that Parquet gives back unchanged, as it does not all times."""
    if isinstance(kind, pa.BaseExtensionType):
        return _storable(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_storable(field.type)) for field in kind])
    if pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        return {4: pa.int32(), 8: pa.int64()}.get(kind.byte_width, pa.binary(kind.byte_width))
    return kind


def _columns(history: History) -> Columns:
    count = len(history.known)
    return {
        name_of(name): (values, np.full(count, values.shape[1]) if values.ndim == 2 else None)
        for name, values in history.fields.items()
    } | {
        f"{name_of(kind)}/{name_of(name)}": (
            values,
            np.bincount(tail.groups, minlength=count) * math.prod(values.shape[1:]),
        )
        for kind, tail in history.tails.items()
        for name, values in tail.fields.items()
    }


def _checksum(header: bytes, table: pa.Table) -> bytes:
    crc = zlib.crc32(header)
    for name in sorted(table.column_names):
        for part in (name.encode(), *_contents(single_array(table[name]))):
            crc = zlib.crc32(part, crc)
    return str(crc).encode()


def _contents(array: pa.Array) -> Iterator[Any]:
    """Buffers that settle an array's values, however it happens to lie in memory."""
    yield array.is_null().to_numpy(zero_copy_only=False)
    array = array.drop_null()
    if not len(array):
        return
    if pa.types.is_large_list(array.type):
        yield array.value_lengths().to_numpy()
        yield from _contents(array.flatten())
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _contents(field)
    elif pa.types.is_primitive(array.type):
        yield array.to_numpy(zero_copy_only=False)
    else:
        _, offsets, data = (array := array.cast(pa.large_binary())).buffers()
        ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        yield np.diff(ends)
        yield data[ends[0] : ends[-1]]


def _to_json(value: Any) -> Any:
    """An option or a label in JSON's terms."""
    if isinstance(value, dict):
        return {name: _to_json(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return {"tuple": _to_json(list(value))}
    if isinstance(value, list | range | np.ndarray | pd.Index):
        return [_to_json(item) for item in value]
    if isinstance(value, DURATIONS):
        return as_text(value)
    if isinstance(value, dt.date):
        return {"timestamp" if isinstance(value, dt.datetime) else "date": value.isoformat()}
    if isinstance(value, Decay):
        return {"decay": [value.beta, value.alpha]}
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise TypeError(
            f"cannot save {value!r}: give options as numbers or text, and columns by name"
        )
    return value


def _from_json(item: dict[str, Any]) -> Any:
    readers: dict[str, Any] = {
        "tuple": tuple,
        "timestamp": pd.Timestamp,
        "date": dt.date.fromisoformat,
        "decay": lambda pair: exactly(*pair),
    }
    return next((readers[tag](value) for tag, value in item.items() if tag in readers), item)


def _decode(content: bytes, start: Start, path: Path) -> Any:
    import pyarrow.parquet as pq

    damaged = f"{path} is truncated or damaged, or was not written by Stream.save"
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        table = file.read()
        table.validate(full=True)
        metadata = table.schema.metadata
        header = json.loads(metadata[_HEADER], object_hook=_from_json)
        if header["version"] <= VERSION:
            old, columns = header["version"] == 1, _read_columns(table, header["times"])
            stream, state = start(format_1.options(header["options"]) if old else header["options"])
            if old:
                require(format_1.checksum(metadata[_HEADER], columns) == metadata[_CHECKSUM])
                key_values = format_1.keys(table, file.metadata)
                columns = format_1.columns(columns, state.request)
            else:
                require(_checksum(metadata[_HEADER], table) == metadata[_CHECKSUM])
                key_values = [_key(table[k.name], k.type) for k in arrow_schema(header["keys"])]
            if header["layout"]:
                schema = Schema(**header["layout"])
                history = _history(_example(state, schema), table.num_rows, columns)
                _fill(state, schema, key_values, history)
            state.adopt(state, int(header.get("skipped", 0)))
            return stream
    except _DAMAGE as error:
        raise ValueError(damaged) from error
    raise ValueError(
        f"{path} has state format {header['version']}, from a newer ewa_frames; this one reads up "
        f"to {VERSION}. Upgrade ewa_frames"
    )


def _key(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    require(column.type == _storable(kind))
    return single_array(column).view(kind)


def _read_columns(table: pa.Table, times: dict[str, str]) -> Columns:
    """Checks every dtype, because the kernels do not."""
    columns = {}
    for name, column in zip(table.column_names, map(single_array, table.columns), strict=True):
        if name.startswith("key."):
            continue
        listed = pa.types.is_large_list(column.type)
        values = (column.flatten() if listed else column).to_numpy()
        is_clock = name.startswith("last.") or name.endswith("/time")
        require(values.dtype == np.float64 or (is_clock and values.dtype == np.int64))
        if is_clock and name in times:
            values = values.view(times[name])
            require(values.dtype.kind in "mM")
        columns[name] = values, column.value_lengths().to_numpy() if listed else None
    return columns


def _history(like: History, count: int, columns: Columns) -> History:
    """Checks every shape, for the same reason."""
    history = History(like.overlap, np.ones(count, bool))
    for name, (values, lengths) in columns.items():
        *kind, field = map(field_named, name.split("/"))
        if kind:
            shape = like.tails[kind[0]].fields[field].shape[1:]
            groups = np.repeat(np.arange(count), lengths // math.prod(shape))
            tail = history.tails.setdefault(kind[0], Tail(groups, {}))
            require(np.array_equal(tail.groups, groups))
            tail.fields[field] = values.reshape(len(groups), *shape)
        else:
            shape = like.fields.get(field, like.known).shape[1:]
            history.fields[field] = values.reshape(count, *shape)
    require(set(_columns(history)) - {name_of(Field(Kind.BLIND))} == set(_columns(like)))
    return history


def _fill(state: StreamState, schema: Schema, key_values: list[pa.Array], history: History) -> None:
    keyed, count = "group_by" in state.request.per_row, len(history.known)
    require(keyed == bool(key_values) and (keyed or count <= 1))
    match = state.groups.match(key_values)
    state.commit(schema, match._replace(slots=match.slots[:count]), history)
    require(len(state.groups) == count)


def _example(state: StreamState, schema: Schema) -> History:
    """The fields that these options keep, found by running them on a made-up row."""
    plan, given, one = state.request.plan, state.request.per_row, np.ones(1)
    clock = Clock(np.zeros(1, float if all(d.is_number for d in plan.durations()) else "M8[s]"))
    rows = to_rows(1, {option: [one] for option in given}, absent=None, chunked=True)
    rows = rows._replace(clocks=(clock,) * len(schema.zones), on=(one,) * plan.regressors)
    history = History(state.overlap, np.zeros(1, bool))
    columns = len(schema.names) // len(state.request.suffixes)
    pipeline_for(plan, rows, history).outputs([one] * columns)
    return history
