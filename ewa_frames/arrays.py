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


def put(array: NDArray[Any], places: Indices, size: int = 0) -> NDArray[Any]:
    """The reverse of `take`. Places that get no value, up to `size`, are missing."""
    out = allocate(max(size, len(places)), array.dtype)
    if size > len(places):
        out[:] = np.nan
    threads.split(lambda part: out.__setitem__(places[part], array[part]), len(places))
    return out


def pick(values: Floats, rows: Indices) -> Floats:
    """As `take`, with a missing value for row -1."""
    out = allocate(len(rows))
    threads.split(lambda part: call(indexing.pick, values, rows[part], out[part]), len(rows))
    return out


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


def columns(*blocks: Floats) -> list[Floats]:
    """Each column of these blocks, contiguous."""
    return [convert(c, np.float64) for b in blocks for c in ([b] if b.ndim == 1 else b.T)]


def width(block: Floats) -> int:
    return 1 if block.ndim == 1 else int(block.shape[1])


def ticks(times: NDArray[Any]) -> NDArray[Any]:
    """Times as plain numbers."""
    return times.view(np.int64) if times.dtype.kind in "mM" else times


def run_numbers(offsets: Indices) -> Indices:
    """For runs of rows between these offsets, each row's run."""
    out = allocate(int(offsets[-1]), np.int64)
    call(indexing.number_runs, offsets, out)
    return out
