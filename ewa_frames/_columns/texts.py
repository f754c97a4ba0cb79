"""Compares and numbers long columns of text, in about half the time of Arrow's hashing.

An int64 key is numbered too, as a text of eight bytes.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ewa_frames._engine.machine import arrays
from ewa_frames._jit import Bitmap, Indices, run_kernel
from ewa_frames._kernels import texts


def mark_changes(column: pa.ChunkedArray, start: int, changes: Bitmap) -> None:
    """Flags at least the rows whose text changes, for rows from `start` that have no null."""
    for row, chunk in _chunks(column):
        run_kernel(texts.mark_changes, chunk, start + row, changes)


def number(column: pa.ChunkedArray, out: Indices) -> Indices:
    """Numbers the distinct texts, or int64 values, in `out`. Returns each one's first row."""
    room = 1 << 14
    while True:
        room = min(room, 1 << len(column).bit_length())
        table = np.zeros(4 * room, np.int32)
        seen = np.empty(4 * room, np.int64)
        count = 0
        for row, chunk in _chunks(column):
            if (count := run_kernel(texts.number, chunk, row, table, seen, count, out)) < 0:
                break
        else:
            return seen[3 : 4 * count : 4].copy()
        room *= 16


def _chunks(column: pa.ChunkedArray) -> Iterator[tuple[int, texts.Texts]]:
    """Each with its first row."""
    row = 0
    for chunk in filter(len, column.chunks):
        yield row, _as_texts(chunk)
        row += len(chunk)


def _as_texts(chunk: pa.Array) -> texts.Texts:
    valid, index, *data = chunk.buffers()
    start = chunk.offset
    stop = start + len(chunk)
    if chunk.type == pa.string_view():
        layout = texts.VIEWS
        items = np.frombuffer(index, np.int64, 2 * stop)[2 * start :]
    elif chunk.type == pa.int64():
        layout = texts.WORDS
        items = np.frombuffer(index, np.int64, stop)[start:]
    else:
        layout = texts.OFFSETS
        width = np.int32 if chunk.type == pa.string() else np.int64
        items = arrays.convert(np.frombuffer(index, width, stop + 1)[start:], np.int64)
    addresses = np.array([buffer.address if buffer else 0 for buffer in data], np.int64)
    letters = _bytes(data[0] if data else None)
    flags = _bytes(valid if chunk.null_count else None)
    return texts.Texts(layout, len(chunk), items, letters, addresses, flags, start)


def _bytes(buffer: pa.Buffer | None) -> NDArray[np.uint8]:
    return np.frombuffer(buffer or b"", np.uint8)
