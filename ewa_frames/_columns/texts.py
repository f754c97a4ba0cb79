"""Compares and numbers long columns of text, in about half the time that Arrow takes.

Arrow does it, with the same result, until that has cost more than compiling the kernels would.
An int64 key is numbered too, as a text of eight bytes.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ewa_frames._columns import is_text, widened
from ewa_frames._engine.machine import arrays
from ewa_frames._jit import Bitmap, Flags, Indices, run_kernel, worth_compiling
from ewa_frames._kernels import texts
from ewa_frames._tuning import thresholds


def mark_changes(column: pa.ChunkedArray, start: int, changes: Bitmap) -> None:
    """Flags at least the rows whose text changes, for rows from `start` that have no null."""
    if worth_compiling(texts.mark_changes, len(column) * thresholds.ARROW_COMPARES):
        for row, chunk in _chunks(column):
            run_kernel(texts.mark_changes, chunk, start + row, changes, rows=chunk.size)
    else:
        first, skipped = divmod(start, 8)
        flags = np.concatenate([np.zeros(skipped, bool), *map(_changes, column.chunks)])
        packed = np.packbits(flags, bitorder="little")
        changes.view(np.uint8)[first : first + len(packed)] |= packed


def _changes(chunk: pa.Array) -> Flags:
    """As in the kernel, a chunk's first row counts as a change."""
    changed = np.ones(len(chunk), bool)
    if chunk.type == pa.string_view():  # which older Arrow cannot compare
        chunk = chunk.cast(widened(chunk.type))
    changed[1:] = pc.not_equal(chunk[1:], chunk[:-1]).to_numpy(zero_copy_only=False)
    return changed


def should_number(column: pa.ChunkedArray) -> bool:
    """Whether `number` can take this column, and is the quicker way."""
    if len(column) < thresholds.LONG_KEY or not (is_text(column.type) or column.type == pa.int64()):
        return False
    return worth_compiling(texts.number, len(column) * thresholds.ARROW_HASHES)


def number(column: pa.ChunkedArray, out: Indices) -> Indices:
    """Numbers the distinct texts, or int64 values, in `out`. Returns each one's first row."""
    room = 1 << 14
    while True:
        room = min(room, 1 << len(column).bit_length())
        table = np.zeros(4 * room, np.int32)
        seen = np.empty(4 * room, np.int64)
        count = 0
        for row, chunk in _chunks(column):
            count = run_kernel(texts.number, chunk, row, table, seen, count, out, rows=chunk.size)
            if count < 0:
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
