"""A stable sort of times. NumPy's takes several times as long on 64-bit values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames import arrays, threads
from ewa_frames.kernels import NO_INDICES, Indices, call, indexing

DIGIT = 11  # bits for each pass: more would scatter to more places than the cache can follow


def argsort(values: NDArray[Any]) -> Indices:
    """The stable order of int64 or float64 values, by a radix sort of their leading bits."""
    size, row_bits = len(values), len(values).bit_length()
    if size < 2048:
        return np.argsort(values, kind="stable")
    enough = (row_bits + 4 + DIGIT - 1) // DIGIT * DIGIT  # to tell most rows apart
    if values.dtype.kind == "f":
        bits = (values + 0.0).view(np.int64)
        values, enough = bits ^ ((bits >> 63) & np.iinfo(np.int64).max), 64
    low = values.min()
    value_bits = (int(values.max()) - int(low)).bit_length()
    kept = min(value_bits, 64 - row_bits, enough)
    keys, spare = arrays.allocate(size, np.uint64), arrays.allocate(size, np.uint64)

    def pack(part: slice) -> None:
        """The leading bits go above the row number, so that one word moves both."""
        some = np.subtract(values[part], low, out=keys[part].view(np.int64)).view(np.uint64)
        some >>= np.uint64(value_bits - kept)
        some <<= np.uint64(row_bits)
        some |= np.arange(part.start, part.stop, dtype=np.uint32 if row_bits <= 32 else np.uint64)

    threads.in_blocks(pack, size)
    for shift in range(row_bits, row_bits + kept, DIGIT):
        _sort_by_digit(keys, shift, spare)
        keys, spare = spare, keys
    order = spare.view(np.int64)
    if call(
        indexing.finish_sort, keys, row_bits, values if kept < value_bits else NO_INDICES, order
    ):
        return order
    return arrays.take(order, np.argsort(arrays.take(values, order), kind="stable"))


def _sort_by_digit(keys: NDArray[np.uint64], shift: int, out: NDArray[np.uint64]) -> None:
    parts = np.array_split(keys, threads.count(len(keys)))
    counts = np.zeros((len(parts), 1 << DIGIT), np.int64)
    numbers = range(len(parts))
    threads.each(
        lambda n: call(indexing.count_digits, parts[n], shift, counts[n]), numbers, len(keys)
    )
    starts = counts.T.cumsum().reshape(-1, len(parts)).T - counts
    starts = np.ascontiguousarray(starts)
    threads.each(
        lambda n: call(indexing.place_by_digit, parts[n], shift, starts[n], out), numbers, len(keys)
    )
