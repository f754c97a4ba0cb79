"""Large arrays, made and moved quickly."""

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from ewa_frames._engine.machine import threads
from ewa_frames._jit import Array, Floats, Indices, run_kernel
from ewa_frames._jit.ops import WORD
from ewa_frames._kernels import indexing
from ewa_frames._tuning import thresholds

NAN_BITS = 0x7FF8 << 48


def allocate(size: int, dtype: DTypeLike = np.float64) -> Array:
    if size < thresholds.POOL_FROM:
        return np.empty(size, dtype)
    # Arrow's pool reuses pages, where NumPy would take a page fault for each.
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def convert(array: Array, dtype: DTypeLike) -> Array:
    """The array with this dtype, contiguous in either order; itself if it is so already."""
    if array.dtype == dtype and array.flags.forc:
        return array
    if array.size < thresholds.POOL_FROM and array.ndim == 1 and dtype is not np.float32:
        return array.astype(dtype)
    out = allocate(array.size, dtype).reshape(array.shape, order="F" if array.flags.fnc else "C")
    source, target = (array.T, out.T) if out.flags.fnc else (array, out)

    @np.errstate(over="ignore")
    def copy(part: slice) -> None:
        target[part] = source[part]

    threads.split(copy, len(source), array.size)
    return out


def take(array: Array, rows: Indices, out: Array | None = None) -> Array:
    """For items of eight bytes. Row -1 gives NaN among floats, and otherwise -1."""
    out, rows = allocate(len(rows), array.dtype) if out is None else out, convert(rows, np.int64)
    source, target = convert(array, array.dtype).view(np.int64), out.view(np.int64)
    none = NAN_BITS if array.dtype.kind == "f" else -1
    threads.split(
        lambda part: run_kernel(indexing.take, source, rows[part], none, target[part]),
        len(rows),
        thresholds.MOVE_COST * len(rows),
    )
    return out


def put(array: Array, places: Indices, size: int = 0) -> Array:
    """The reverse of `take`. Places that get no value, up to `size`, are missing."""
    out = allocate(max(size, len(places)), array.dtype)
    if size > len(places):
        out[:] = np.nan
    source, target = convert(array, array.dtype).view(np.int64), out.view(np.int64)
    threads.split(
        lambda part: run_kernel(indexing.put, source[part], places[part], target),
        len(places),
        thresholds.MOVE_COST * len(places),
    )
    return out


def as_items(array: Array) -> Array:
    """Each row as one item, which NumPy moves several times faster."""
    return array if array.ndim == 1 else array.view(f"V{array.itemsize * array.shape[1]}")[:, 0]


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """Many ranges, end to end."""
    ends = np.cumsum(lengths)
    origins = starts - (ends - lengths)  # what each range adds to the places that it gets
    if not len(ends) or ends[-1] < thresholds.POOL_FROM:
        repeated: Indices = np.repeat(origins, lengths)
        return repeated + np.arange(len(repeated))
    steps = allocate(int(ends[-1]), np.int64)
    steps[:] = 1
    [filled] = lengths.nonzero()
    steps[(ends - lengths)[filled]] += np.diff(origins[filled], prepend=1)
    return np.cumsum(steps, out=steps)


def owners(lengths: Indices) -> Indices:
    """For ranges of these lengths end to end, each place's range."""
    if lengths.sum() < thresholds.POOL_FROM:
        return np.repeat(np.arange(len(lengths)), lengths)
    return run_numbers(np.concatenate([[0], np.cumsum(lengths)]))


def rows_at(array: Array, rows: Indices) -> Array:
    """As `array[rows]`, for a column or a table."""
    return (
        take(array, rows) if array.ndim == 1 and len(rows) >= thresholds.POOL_FROM else array[rows]
    )


def ticks(times: Array) -> Array:
    """Times as plain numbers."""
    return times.view(np.int64) if times.dtype.kind in "mM" else times


def stacked(columns: list[Floats]) -> Floats:
    """One row for each, with no copy if they lie so already."""
    shape, base = (len(columns), len(columns[0])), columns[0].base
    shared = all(column.base is base for column in columns)
    if shared and isinstance(base, np.ndarray) and base.size == shape[0] * shape[1]:
        return base.reshape(shape)
    return np.stack(columns, out=allocate(shape[0] * shape[1]).reshape(shape))


def words(size: int) -> int:
    """The length of a bitmap for this many rows."""
    return size // WORD + 2


def run_numbers(offsets: Indices) -> Indices:
    """For runs of rows between these offsets, each row's run."""
    out = allocate(int(offsets[-1]), np.int64)
    run_kernel(indexing.number_runs, offsets, out)
    return out
