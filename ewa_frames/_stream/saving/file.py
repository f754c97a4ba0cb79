"""Turns a stream's options and state into the bytes of a file, and back."""

import base64
import io
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames._call.call import to_rows
from ewa_frames._engine import execute
from ewa_frames._engine.history import History
from ewa_frames._engine.rows import Clock
from ewa_frames._stream.saving import columns, durable, format_1, format_2
from ewa_frames._stream.saving.checksum import checksum
from ewa_frames._stream.saving.columns import require
from ewa_frames._stream.saving.labels import from_json, to_json
from ewa_frames._stream.schema import Schema
from ewa_frames._stream.state import Counts, StreamState

VERSION = 3
_HEADER, _CHECKSUM = b"ewa_frames", b"ewa_frames.crc32"
_DAMAGE = pa.ArrowException, OSError, ValueError, TypeError, LookupError, AttributeError

Place = str | os.PathLike[str] | IO[bytes]
Options = Mapping[str, object]
Start = Callable[[Options], StreamState]  # checks the options, and gives a state with no rows


class Content(NamedTuple):
    options: Options
    state: StreamState
    metadata: str = "{}"  # the caller's own, as JSON


class _NewerFormat(Exception):
    """Its argument is the file's version."""


def save(place: Place, content: Content, start: Start) -> None:
    _require_binary(place, "save", "write")
    data = _encode(content)
    try:
        _decode(data, start)
    except _DAMAGE as error:
        raise ValueError(
            f"this stream's state would not load again, so {_name(place)} is left as it was: "
            f"{error}"
        ) from error
    if isinstance(place, str | os.PathLike):
        durable.replace(Path(place), data)
    elif isinstance(place, io.RawIOBase):  # whose `write` may take only some of the bytes
        buffered = io.BufferedWriter(place)
        buffered.write(data)
        buffered.detach()
    else:
        place.write(data)
        place.flush()


def load(place: Place, start: Start) -> Content:
    _require_binary(place, "load", "read")
    data = Path(place).read_bytes() if isinstance(place, str | os.PathLike) else place.read()
    if not data and hasattr(place, "seek"):
        raise ValueError("the file is empty, or at its end: after save, call .seek(0) on it first")
    try:
        return _decode(data, start)
    except _NewerFormat as version:
        raise ValueError(
            f"{_name(place)} has state format {version}, from a newer ewa_frames; this one reads "
            f"up to {VERSION}. Upgrade ewa_frames"
        ) from None
    except _DAMAGE as error:
        raise ValueError(
            f"{_name(place)} is truncated or damaged, or was not written by Stream.save"
        ) from error


def _require_binary(place: object, call: str, method: str) -> None:
    if isinstance(place, io.TextIOBase):
        raise TypeError(f'{call} needs a binary file: open it with mode="{method[0]}b"')
    if not (isinstance(place, str | os.PathLike) or hasattr(place, method)):
        raise TypeError(
            f"{call} takes a path or a binary file object; got {type(place).__name__}. For bytes, "
            "use io.BytesIO"
        )


def _name(place: Place) -> str:
    return str(place) if isinstance(place, str | os.PathLike) else "the file"


def _encode(content: Content) -> bytes:
    import pyarrow.parquet as pq

    state = content.state
    keys = {f"key.{number}": key for number, key in enumerate(state.groups.keys())}
    key_types = pa.schema({name: key.type for name, key in keys.items()})
    saved = columns.of_history(state.store.read(state.slots()))
    fields = {
        "version": VERSION,
        "options": to_json(dict(content.options)),
        "layout": to_json(state.schema._asdict()) if state.schema else None,
        "times": columns.time_dtypes(saved),
        "keys": base64.b64encode(key_types.serialize()).decode(),
        "skipped": state.counts.skipped,
        "late": state.counts.late,
        "metadata": content.metadata,
    }
    header = json.dumps(fields).encode()
    table = pa.table(
        {name: key.view(columns.storable(key.type)) for name, key in keys.items()}
        | {name: columns.to_arrow(column) for name, column in saved.items()}
    )
    table = table.replace_schema_metadata({_HEADER: header, _CHECKSUM: checksum(header, table)})
    file = io.BytesIO()
    pq.write_table(table, file, write_page_checksum=True)
    return file.getvalue()


def _decode(data: bytes, start: Start) -> Content:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
    table = file.read()
    table.validate(full=True)
    text = table.schema.metadata[_HEADER]
    header = json.loads(text, object_hook=from_json)
    if header["version"] > VERSION:
        raise _NewerFormat(header["version"])
    crc = table.schema.metadata[_CHECKSUM]
    saved = columns.from_table(table, header["times"])
    if header["version"] == 1:
        require(format_1.checksum(text, saved) == crc)
        options = format_1.options(header["options"])
        state = start(options)
        keys = format_1.keys(table, file.metadata)
        saved = format_1.columns(saved, state.request)
    else:
        require(checksum(text, table) == crc)
        options = header["options"]
        state = start(options)
        keys = columns.keys(table, header["keys"])
    if header["layout"]:
        schema = Schema(**header["layout"])
        if header["version"] < 3:
            saved = format_2.columns(saved, state.request.plan, header["version"])
        history = columns.to_history(saved, table.num_rows, _example(state, schema))
        _fill(state, schema, keys, history)
    state.adopt(state, Counts(int(header.get("skipped", 0)), int(header.get("late", 0))))
    return Content(options, state, header.get("metadata", "{}"))


def _fill(state: StreamState, schema: Schema, keys: list[pa.Array], history: History) -> None:
    count = len(history.known)
    require(bool(keys) if "group_by" in state.request.per_row else not keys and count <= 1)
    match = state.groups.match(keys)
    state.commit(schema, match._replace(slots=match.slots[:count]), history)
    require(len(state.groups) == count)


def _example(state: StreamState, schema: Schema) -> History:
    """The fields that these options keep, found by running them on a made-up row."""
    plan = state.request.plan
    one = np.ones(1)
    rows = to_rows(1, {option: [one] for option in state.request.per_row}, None, chunked=True)
    in_numbers = all(duration.is_number for duration in plan.durations())
    clock = Clock(np.zeros(1, float if in_numbers else "M8[s]"))
    rows = rows._replace(clocks=(clock,) * len(schema.zones), on=(one,) * plan.regressors)
    history = History("ties", np.zeros(1, bool))
    execute.results(plan, rows, [one] * schema.width(state.request), history)
    return history
