"""Compares and numbers long columns of text, in about half the time of Arrow's hashing.

An int64 key is numbered too, as a text of eight bytes.
"""

from collections.abc import Iterator
from typing import Any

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
        table, seen, count = np.zeros(4 * room, np.int32), np.empty(4 * room, np.int64), 0
        for row, chunk in _chunks(column):
            if (count := run_kernel(texts.number, chunk, row, table, seen, count, out)) < 0:
                break
        else:
            return seen[3 : 4 * count : 4].copy()
        room *= 16


def _chunks(column: pa.ChunkedArray) -> Iterator[tuple[int, texts.Texts]]:
    kind, row = column.type, 0
    layout = {pa.string_view(): texts.VIEWS, pa.int64(): texts.WORDS}.get(kind, texts.OFFSETS)
    width = 2 if layout == texts.VIEWS else 1
    for chunk in filter(len, column.chunks):
        (valid, index, *data), size, skipped = chunk.buffers(), len(chunk), chunk.offset
        count = (skipped + size) * width + (layout == texts.OFFSETS)
        items: Any = np.frombuffer(index, np.int32 if kind == pa.string() else np.int64, count)
        items = arrays.convert(items[skipped * width :], np.int64)
        buffers = np.array([buffer.address if buffer else 0 for buffer in data], np.int64)
        letters, flags = _bytes(data and data[0]), _bytes(chunk.null_count and valid)
        yield row, texts.Texts(layout, size, items, letters, buffers, flags, skipped)
        row += size


def _bytes(buffer: Any) -> NDArray[np.uint8]:
    return np.frombuffer(buffer or b"", np.uint8)
