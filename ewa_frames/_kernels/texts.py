"""Loops over keys that are text, in either of Arrow's layouts, or else any eight bytes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_frames._jit import Bitmap, Indices, costs
from ewa_frames._jit.ops import WORD, differ, gather, peek, scatter

OFFSETS, VIEWS, WORDS = range(3)
_INLINE = 12  # the longest text that lies inside its view


class Texts(NamedTuple):
    """One Arrow array, which must outlive this."""

    layout: int
    size: int
    items: Indices  # its offsets, its views or its values
    data: NDArray[np.uint8]  # the bytes that offsets lead to
    buffers: Indices  # the addresses of those, or of the bytes that views lead to
    valid: NDArray[np.uint8]  # a flag for each row that is not null; empty if none is
    skipped: int  # flags before the first row's


class Text(NamedTuple):
    """Two texts are equal if their heads, their tails and their bodies are."""

    head: int  # its length, and in a view its first bytes; -1 for a null
    tail: int  # its last bytes
    address: int
    body: int  # how many bytes from there the head and the tail leave out, if above 0


def read(texts: Texts, i: int) -> Text:
    flag = texts.skipped + i
    if len(texts.valid) and not gather(texts.valid, 0, flag >> 3) >> (flag & 7) & 1:
        return Text(-1, 0, 0, 0)
    if texts.layout == WORDS:
        return Text(0, gather(texts.items, 0, i), 0, 0)
    if texts.layout == VIEWS:
        head, tail = gather(texts.items, 2 * i, 0), gather(texts.items, 2 * i, 1)
        size = head & 0xFFFFFFFF
        if size <= _INLINE:
            return Text(head, tail, 0, 0)
        address = gather(texts.buffers, 0, tail & 0xFFFFFFFF) + (tail >> 32)
        return Text(head, peek(address + size - 8), address, size - 8)
    start, end = gather(texts.items, i, 0), gather(texts.items, i, 1)
    size, address, tail = end - start, texts.buffers[0] + start, 0
    if end < 8:  # no whole word ends here
        for at in range(end - 1, start - 1, -1):
            tail = tail << 8 | int(texts.data[at])
    elif size:
        tail = peek(address + size - 8)
        tail = tail >> 64 - 8 * size & (1 << 8 * size) - 1 if size < 8 else tail
    return Text(size, tail, address, size - 8)


def _is(text: Text, head: int, tail: int, address: int) -> bool:
    same, at = (text.head == head) & (text.tail == tail), 0
    while same and at < text.body:
        same, at = peek(text.address + at) == peek(address + at), at + 8
    return same


@costs(row=4e-6, compilation=0.5)
def mark_changes(texts: Texts, row: int, changes: Bitmap) -> None:
    """Flags each text that differs from the one before, and the first, which is at `row`."""
    before, i = Text(-2, 0, 0, 0), 0
    while i < texts.size:
        if i and not i % WORD and i + WORD <= texts.size and _repeats(texts, i):
            i += WORD
            continue
        text = read(texts, i)
        if not _is(text, before.head, before.tail, before.address):
            changes[(row + i) // WORD] |= np.uint64(1) << np.uint64((row + i) % WORD)
        before, i = text, i + 1


def _repeats(texts: Texts, i: int) -> bool:
    """Whether a word of rows from this one, with no nulls, are stored just as the row before."""
    items = texts.items
    if texts.layout == VIEWS:
        return not (differ(items, 2 * i, 2 * i - 2) | differ(items, 2 * i + WORD, 2 * i + WORD - 2))
    start, size, odd = items[i], items[i] - items[i - 1], 0
    for j in range(WORD):
        odd |= gather(items, i + 1, j) - gather(items, i, j) ^ size
    for at in range(start, start + size * WORD, WORD):
        if odd or differ(texts.data, at, at - size):
            return False
    return not odd


@costs(row=1e-5, compilation=0.6)
def number(
    texts: Texts, row: int, table: NDArray[np.int32], seen: Indices, count: int, out: Indices
) -> int:
    """Numbers the texts as they first appear, into `out` from `row`. Returns how many there are.

    `seen` has the head, tail, address and first row of the `count` so far, and if it runs out of
    room the result is -1. The hash table holds their numbers plus 1, and has 2ⁿ places.
    """
    mask = len(table) - 1
    for i in range(texts.size):
        text = read(texts, i)
        place = _hash(text) & mask
        found = gather(table, 0, place) - 1
        while found >= 0 and not _is(
            text, gather(seen, 4 * found, 0), gather(seen, 4 * found, 1), gather(seen, 4 * found, 2)
        ):
            place = place + 1 & mask
            found = gather(table, 0, place) - 1
        if found < 0:
            if 4 * count == len(seen):
                return -1
            found, count = count, count + 1
            for field, value in enumerate((text.head, text.tail, text.address, row + i)):
                seen[4 * found + field] = value
            table[place] = count
        scatter(out, row, i, found)
    return count


def _hash(text: Text) -> int:
    mixed = _mix(np.uint64(text.head & 2**63 - 1), text.tail)
    for at in range(0, text.body, 8):
        mixed = _mix(mixed, peek(text.address + at))
    return int(np.int64(_mix(mixed, 0) >> np.uint64(1)))


def _mix(mixed: np.uint64, word: int) -> np.uint64:
    product = (mixed ^ np.int64(word).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ product >> np.uint64(32)
