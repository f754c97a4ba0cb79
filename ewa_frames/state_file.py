"""A stream's state as one Parquet file. docs/state-format.md describes the format."""

import datetime as dt
import json
import os
import uuid
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ewa_frames.columns import single_array
from ewa_frames.decay import Decay
from ewa_frames.durations import DURATIONS, as_text
from ewa_frames.engine.job import track_fields
from ewa_frames.engine.rows import Clock, Past, Rows, Tail
from ewa_frames.engine.run import Run
from ewa_frames.kernels import NO_FLOATS
from ewa_frames.state import Layout, State

VERSION = 1
_HEADER, _CHECKSUM = b"ewa_frames", b"ewa_frames.crc32"


def save(path: Path, options: dict[str, Any], state: State) -> None:
    import pyarrow.parquet as pq

    past = state.ledger.read(state.slots(), state.overlap)
    columns = {f"key.{number}": key for number, key in enumerate(state.groups.keys())}
    times = {}
    for name, values, lengths in _entries(past):
        if values.dtype.kind in "mM":  # Parquet lacks some of NumPy's units
            times[name] = str(values.dtype)
        flat = pa.array(values.ravel().view(np.int64) if name in times else values.ravel())
        offsets = None if lengths is None else np.concatenate([[0], np.cumsum(lengths)])
        columns[name] = flat if offsets is None else pa.LargeListArray.from_arrays(offsets, flat)
    layout = state.layout and state.layout._asdict()
    header = json.dumps(
        {"version": VERSION, "options": _plain(options), "layout": _plain(layout), "times": times}
    ).encode()
    table = pa.table(columns, metadata={_HEADER: header, _CHECKSUM: _checksum(header, past)})
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            pq.write_table(table, file, write_page_checksum=True)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _entries(past: Past) -> list[tuple[str, NDArray[Any], Any]]:
    """Each column's name and values, and each group's share of them where that is a list."""
    count = len(past.known)
    return [
        *(
            (name, values, np.full(count, values.shape[1]) if values.ndim == 2 else None)
            for name, values in past.fields.items()
        ),
        *(
            (f"{kind}/{name}", values, np.bincount(tail.groups, minlength=count))
            for kind, tail in past.tails.items()
            for name, values in tail.fields.items()
        ),
    ]


def _checksum(header: bytes, past: Past) -> bytes:
    crc = zlib.crc32(header)
    for name, values, _ in sorted(_entries(past), key=lambda entry: entry[0]):
        crc = zlib.crc32(name.encode() + values.tobytes(), crc)
    return str(crc).encode()


def _plain(value: Any) -> Any:
    """An option or a label in JSON's terms."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return {"tuple": _plain(list(value))}
    if isinstance(value, list | range | np.ndarray | pd.Index):
        return [_plain(item) for item in value]
    if isinstance(value, DURATIONS):
        return as_text(value)
    if isinstance(value, dt.date):
        return {"timestamp" if isinstance(value, dt.datetime) else "date": value.isoformat()}
    value = (
        value.beta
        if isinstance(value, Decay)
        else value.item()
        if isinstance(value, np.generic)
        else value
    )
    if not isinstance(value, str | int | float | None):
        raise TypeError(
            f"cannot save {value!r}: give options as numbers or text, and columns by name"
        )
    return value


def _restore(item: dict[str, Any]) -> Any:
    readers: dict[str, Any] = {
        "tuple": tuple,
        "timestamp": pd.Timestamp,
        "date": dt.date.fromisoformat,
    }
    return next((readers[tag](value) for tag, value in item.items() if tag in readers), item)


def load(path: Path, start: Any) -> Any:
    """`start` makes a new stream from the saved options, and gives it with its state."""
    import pyarrow.parquet as pq

    content = path.read_bytes()
    damaged = f"{path} is truncated or damaged, or was not written by Stream.save"
    try:
        table = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()
        table.validate(full=True)
        header = json.loads(table.schema.metadata[_HEADER], object_hook=_restore)
        if header["version"] <= VERSION:
            stream, state = start(header["options"])
            _fill(state, table, header)
            return stream
    except (
        pa.ArrowException,
        OSError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
    ) as error:
        raise ValueError(damaged) from error
    raise ValueError(
        f"{path} has state format {header['version']}, from a newer ewa_frames; this one reads up "
        f"to {VERSION}. Upgrade ewa_frames"
    )


def _fill(state: State, table: pa.Table, header: dict[str, Any]) -> None:
    """Checks every shape and dtype, because the kernels do not."""
    count = table.num_rows
    past, key_values = Past(state.overlap, np.ones(count, bool)), []
    for name, column in zip(table.column_names, map(single_array, table.columns), strict=True):
        if name.startswith("key."):
            key_values.append(column)
            continue
        listed = pa.types.is_large_list(column.type)
        values = (column.flatten() if listed else column).to_numpy()
        is_clock = name.startswith("last.") or name == "window/time"
        _require(values.dtype == np.float64 or (is_clock and values.dtype == np.int64))
        if is_clock and name in header["times"]:
            values = values.view(header["times"][name])
            _require(values.dtype.kind in "mM")
        kind, _, field = name.partition("/")
        if field:
            groups = np.repeat(np.arange(count), column.value_lengths().to_numpy())
            tail = past.tails.setdefault(kind, Tail(groups, {}))
            _require(np.array_equal(tail.groups, groups))
            tail.fields[field] = values
        else:
            width = (track_fields(state.request.plan.blank),) if name.startswith("track.") else ()
            past.fields[name] = values.reshape(count, *width)
    metadata = table.schema.metadata
    _require(_checksum(metadata[_HEADER], past) == metadata[_CHECKSUM])
    if header["layout"]:
        keyed = "group_by" in state.request.per_row
        _require(keyed == bool(key_values) and (keyed or count == 1))
        layout = Layout(**header["layout"])
        _require(_names(past) == _expected_names(state, layout))
        state.commit(layout, state.groups.match(key_values), past)
        _require(len(state.groups) == count)


def _names(past: Past) -> set[str]:
    return {name for name, _, _ in _entries(past)}


def _expected_names(state: State, layout: Layout) -> set[str]:
    """The columns that these options write, found by running them on a made-up row."""
    plan, given, one = state.request.plan, state.request.per_row, np.ones(1)
    clock = Clock(np.zeros(1, "M8[s]" if any(span.is_duration for span in plan.spans()) else float))
    weights, other = (one if name in given else NO_FLOATS for name in ("weights", "other"))
    rows = Rows(1, clocks=(clock,) * len(layout.zones), weights=weights, other=other)
    past = Past(state.overlap, np.zeros(1, bool))
    Run(plan, rows, past, np.zeros(1, np.int64)).outputs(
        [one] * (len(layout.names) // len(plan.paces))
    )
    return _names(past)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("the columns do not match the format, or their checksum")
