"""Loops that find where a key differs from the one before."""

import numpy as np

from ewa_frames._jit import Array, Bitmap, Indices, costs
from ewa_frames._jit.ops import WORD, below, differ, prefetch, scatter
from ewa_frames._kernels import stand_ins

_AHEAD = 8192  # bytes to fetch early, as the processor does not foresee wide loads well


@costs(row=1e-9, stand_in=stand_ins.mark_changes)
def mark_changes(keys: Array, start: int, stop: int, changes: Bitmap) -> bool:
    """Fills these words with flags for those rows, and returns whether the keys never fall.

    There must be more keys than a word holds. The very first row is flagged too.
    """
    falls = np.uint64(0)
    for number in range(start, min(stop, -(-len(keys) // WORD))):
        first = number * WORD
        at = min(max(first, 1), len(keys) - WORD)  # at either end, overlap with the next word
        for ahead in range(_AHEAD, _AHEAD + WORD * keys.itemsize, 64):
            prefetch(keys, at, ahead // keys.itemsize)
        falls |= below(keys, at, at - 1)
        word = differ(keys, at, at - 1)
        word = word >> np.uint64(first - at) if first else word << np.uint64(1) | np.uint64(1)
        scatter(changes, 0, number, word)
    return not falls


@costs(row=2e-8, stand_in=stand_ins.list_flags)
def list_flags(bitmap: Bitmap, out: Indices) -> None:
    """The rows whose flag is set."""
    found = 0
    for number in range(len(bitmap)):
        word = bitmap[number]
        while word:
            lowest = word & (~word + np.uint64(1))
            exponent = (np.float64(lowest).view(np.int64) >> 52) - 1023
            scatter(out, 0, found, number * WORD + exponent)
            word, found = word ^ lowest, found + 1
