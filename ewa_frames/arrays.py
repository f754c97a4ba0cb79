"""Large arrays, made and moved quickly."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from ewa_frames import threads
from ewa_frames.kernels import Floats, Indices, call, indexing


def allocate(size: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    if size < 1 << 14:
        return np.empty(size, dtype)
    # Arrow's pool reuses pages, where NumPy would take a page fault for each.
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def convert(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """The array with this dtype, contiguous in either order; itself if it is so already."""
    if array.dtype == dtype and array.flags.forc:
        return array
    out = allocate(array.size, dtype).reshape(array.shape, order="F" if array.flags.fnc else "C")
    source, target = (array.T, out.T) if out.flags.fnc else (array, out)

    def copy(part: slice) -> None:
        with np.errstate(over="ignore"):
            target[part] = source[part]

    threads.split(copy, len(source), array.size)
    return out


def take(array: NDArray[Any], rows: Indices) -> NDArray[Any]:
    out = allocate(len(rows), array.dtype)
    threads.split(lambda part: array.take(rows[part], out=out[part], mode="clip"), len(rows))
    return out


def put(array: NDArray[Any], places: Indices) -> NDArray[Any]:
    """The reverse of `take`, for a permutation."""
    out = allocate(len(places), array.dtype)
    threads.split(lambda part: out.__setitem__(places[part], array[part]), len(places))
    return out


def pick(values: Floats, rows: Indices) -> Floats:
    """As `take`, with a missing value for row -1."""
    out = allocate(len(rows))
    threads.split(lambda part: call(indexing.pick, values, rows[part], out[part]), len(rows))
    return out


def argsort(values: NDArray[Any]) -> Indices:
    """A stable order of int64 or finite float64 values, several times faster than NumPy's."""
    if len(values) < 256:
        return np.argsort(values, kind="stable")
    if values.dtype.kind == "f":
        bits = (values + 0.0).view(np.int64)
        values = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    # NumPy sorts plain integers fastest, so pack each value's leading bits above its row number.
    row_bits = len(values).bit_length()
    keys = (values - values.min()).view(np.uint64)
    dropped = max(0, int(keys.max()).bit_length() + row_bits - 64)
    keys >>= np.uint64(dropped)
    keys <<= np.uint64(row_bits)
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    keys &= np.uint64((1 << row_bits) - 1)
    order = keys.view(np.int64)
    if dropped:  # nearly sorted now, which the stable sort is quick to finish
        order = take(order, np.argsort(take(values, order), kind="stable"))
    return order


def last_rows(groups: Indices, count: int, size: int) -> Indices:
    """Each group's last row, or -1. Without groups, all `size` rows are one."""
    if not len(groups):
        return np.full(count, size - 1)
    rows = np.full(count, -1)
    call(indexing.find_last_rows, groups, rows)
    return rows


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """Many ranges, end to end."""
    offsets: Indices = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return offsets + np.arange(len(offsets))


def invert(order: Indices, size: int) -> Indices:
    """Where each of `size` rows stands in `order`, or -1."""
    places = allocate(size, np.int64)
    if len(order) < size:
        places[:] = -1
    threads.split(
        lambda part: places.__setitem__(order[part], np.arange(part.start, part.stop)), len(order)
    )
    return places


def columns(block: Floats) -> list[Floats]:
    return [block] if block.ndim == 1 else [convert(column, np.float64) for column in block.T]
