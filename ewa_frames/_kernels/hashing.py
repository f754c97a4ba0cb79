"""A hash table of keys, which are compared byte for byte."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_frames._jit import Indices
from ewa_frames._jit.ops import prefetch

# An entry of the table is 0, or a slot in these bits under the top bits of its key's hash.
SLOT = (1 << 40) - 1
_CACHED_KEYS = 4096  # of which the cache holds all that a search reads
_STRIDE = 8  # keys that are searched for while one read from memory arrives


class Cells(NamedTuple):
    """Keys end to end, as bytes. Each has `width` cells, one for each column."""

    width: int
    offsets: Indices  # where each cell starts, and the last one ends
    data: NDArray[np.uint8]
    valid: NDArray[np.bool_]  # the bytes of a missing cell mean nothing


def hash_keys(cells: Cells, out: Indices) -> None:
    for key in range(len(out)):
        mixed = np.uint64(0)
        for cell in range(key * cells.width, (key + 1) * cells.width):
            if cells.valid[cell]:
                for byte in cells.data[cells.offsets[cell] : cells.offsets[cell + 1]]:
                    mixed = (mixed + np.uint64(byte) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            for _ in range(2):
                mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
        out[key] = np.int64(mixed ^ mixed >> np.uint64(32))


def find_one(
    table: Indices, marks: NDArray[np.uint8], stored: Cells, count: int, cells: Cells, room: Indices
) -> int:
    """As `probe` for a single key, in one call. `room` holds one number."""
    hash_keys(cells, room)
    probe(table, marks, stored, count, cells, room, False, room)
    slot: int = room[0]
    return slot


def probe(
    table: Indices,
    marks: NDArray[np.uint8],
    stored: Cells,
    count: int,
    cells: Cells,
    hashes: Indices,
    enter: bool,
    out: Indices,
) -> None:
    """Each key's slot among the first `count` stored, or 0. `enter` gives the keys the next slots.

    The table's length is a power of two, and it must never fill up. Each key sets one bit of
    `marks` at its first place, which rules out most absent keys several times faster.
    """
    mask, width = len(table) - 1, cells.width
    for key in range(len(hashes)):
        if count > _CACHED_KEYS and key + 3 * _STRIDE < len(hashes):
            _foresee(table, marks, stored, count, hashes, key)
        place, tag, found = hashes[key] & mask, hashes[key] & ~SLOT, 0
        mark = 1 << (tag >> 61 & 7)
        if enter:
            marks[place] |= mark
        elif not marks[place] & mark:
            out[key] = 0
            continue
        while table[place] and not found:
            slot = table[place] ^ tag
            if 0 < slot <= count:
                found = slot
                for column in range(width):
                    old, new = (slot - 1) * width + column, key * width + column
                    if stored.valid[old] and cells.valid[new]:
                        left = stored.data[stored.offsets[old] : stored.offsets[old + 1]]
                        right = cells.data[cells.offsets[new] : cells.offsets[new + 1]]
                        same = len(left) == len(right)
                        for i in range(min(len(left), len(right))):
                            same &= left[i] == right[i]
                    else:
                        same = stored.valid[old] == cells.valid[new]
                    found *= same
            place = (place + 1) & mask
        out[key] = found
        if enter and not found:
            count += 1
            table[place] = tag | count


def _foresee(
    table: Indices, marks: NDArray[np.uint8], stored: Cells, count: int, hashes: Indices, key: int
) -> None:
    """A search takes three reads, each of which needs the one before. Starts one of each early."""
    mask = len(table) - 1
    prefetch(table, hashes[key + 3 * _STRIDE] & mask, 0)
    prefetch(marks, hashes[key + 3 * _STRIDE] & mask, 0)
    cell = _likely_cell(table, stored, count, hashes[key + 2 * _STRIDE])
    prefetch(stored.offsets, cell, 0)
    prefetch(stored.valid, cell, 0)
    prefetch(
        stored.data, stored.offsets[_likely_cell(table, stored, count, hashes[key + _STRIDE])], 0
    )


def _likely_cell(table: Indices, stored: Cells, count: int, hashed: int) -> int:
    """The first cell of the key at one of this hash's first two places, or else 0."""
    mask, tag = len(table) - 1, hashed & ~SLOT
    for place in (hashed, hashed + 1):
        slot: int = table[place & mask] ^ tag
        if 0 < slot <= count:
            return (slot - 1) * stored.width
    return 0
