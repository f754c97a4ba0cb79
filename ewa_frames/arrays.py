"""Large arrays, made and moved quickly."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from ewa_frames import threads
from ewa_frames.kernels import Floats, Indices, call, indexing

SMALL = 1 << 14


def allocate(size: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    if size < SMALL:
        return np.empty(size, dtype)
    # Arrow's pool reuses pages, where NumPy would take a page fault for each.
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def convert(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """The array with this dtype, contiguous in either order; itself if it is so already."""
    if array.dtype == dtype and array.flags.forc:
        return array
    if array.size < SMALL and array.ndim == 1 and dtype is not np.float32:
        return array.astype(dtype)
    out = allocate(array.size, dtype).reshape(array.shape, order="F" if array.flags.fnc else "C")
    source, target = (array.T, out.T) if out.flags.fnc else (array, out)

    @np.errstate(over="ignore")
    def copy(part: slice) -> None:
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
    """A stable order of int64 or float64 values: a radix sort, which NumPy keeps for small types."""
    if len(values) < 256:
        return np.argsort(values, kind="stable")
    if values.dtype.kind == "f":
        bits = (values + 0.0).view(np.int64)
        values = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    low, size = values.min(), len(values)
    keys, spare = (
        np.subtract(values, low, out=allocate(size, np.int64)).view(np.uint64),
        allocate(size, np.uint64),
    )
    # Each key's leading bits go above its row number, so that one word moves both.
    row_bits, value_bits = size.bit_length(), int(keys.max()).bit_length()
    kept = min(value_bits, 64 - row_bits)
    keys >>= np.uint64(value_bits - kept)
    keys <<= np.uint64(row_bits)
    keys |= np.arange(size, dtype=np.min_scalar_type(size))
    digit = min(row_bits, 11)
    for shift in range(row_bits, row_bits + kept, digit):
        call(indexing.sort_by_digit, keys, shift, np.zeros(1 << digit, np.int64), spare)
        keys, spare = spare, keys
    keys &= np.uint64((1 << row_bits) - 1)
    order = keys.view(np.int64)
    if kept < value_bits and not call(indexing.is_sorted, nearly := take(values, order)):
        order = take(order, np.argsort(nearly, kind="stable"))  # quick on what is nearly sorted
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


def run_numbers(offsets: Indices) -> Indices:
    """For runs of rows between these offsets, each row's run."""
    out = allocate(int(offsets[-1]), np.int64)
    call(indexing.number_runs, offsets, out)
    return out
