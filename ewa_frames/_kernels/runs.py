"""Loops that find where a key differs from the one before."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames._jit import Bitmap, Indices
from ewa_frames._jit.ops import WORD, below, differ, gather, peek, prefetch, scatter

_AHEAD = 8192  # bytes to fetch early, as the processor does not foresee wide loads well
_INLINE = 12  # the longest text that lies inside its view, in Arrow's layout


def mark_changes(keys: NDArray[Any], start: int, stop: int, changes: Bitmap) -> bool:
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


def mark_text_changes(
    index: Indices,
    data: NDArray[np.uint8],
    buffers: Indices,
    views: bool,
    row: int,
    changes: Bitmap,
) -> None:
    """The same for an Arrow array of text that begins at `row`, and whose first row is flagged.

    `index` holds its views or its offsets, `buffers` the addresses of its data, and `data` the
    bytes that offsets lead to.
    """
    head, tail, address, first = -1, 0, 0, buffers[0]
    i, count = 0, len(index) // 2 if views else len(index) - 1
    while i < count:
        if i and not i % WORD and i + WORD <= count and _repeats(index, data, views, i):
            i += WORD
            continue
        # A text is its head (its size, and in a view its first bytes), its tail, and the rest.
        before, earlier = (head, tail), address
        if views:
            head, tail = gather(index, 2 * i, 0), gather(index, 2 * i, 1)
            size = head & 0xFFFFFFFF if head & 0xFFFFFFFF > _INLINE else 0
            if size:
                address = gather(buffers, 0, tail & 0xFFFFFFFF) + (tail >> 32)
                tail = peek(address + size - 8)
        else:
            address, end = first + gather(index, i, 0), gather(index, i, 1)
            head = size = first + end - address
            if end < 8:  # no whole word ends here, so let it count as a change
                head = -2 - i
            else:
                tail = peek(first + end - 8) >> 64 - 8 * min(size, 8) if size else 0
        differs = head != before[0] or tail != before[1]
        at = 0
        while at < size - 8 and not differs:
            differs, at = peek(address + at) != peek(earlier + at), at + 8
        if differs:
            changes[(row + i) // WORD] |= np.uint64(1) << np.uint64((row + i) % WORD)
        i += 1


def _repeats(index: Indices, data: NDArray[np.uint8], views: bool, i: int) -> bool:
    """Whether a word of rows from this one are all stored just as the row before is."""
    if views:
        return not (differ(index, 2 * i, 2 * i - 2) | differ(index, 2 * i + WORD, 2 * i + WORD - 2))
    start, size = index[i], index[i] - index[i - 1]
    odd = 0
    for j in range(WORD):
        odd |= gather(index, i + 1, j) - gather(index, i, j) ^ size
    for at in range(start, start + size * WORD, WORD):
        if odd or differ(data, at, at - size):
            return False
    return not odd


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
