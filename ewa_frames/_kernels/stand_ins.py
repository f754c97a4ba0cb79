"""What some kernels that only move or flag values do, in NumPy.

Each takes its kernel's arguments and has the same effect. It is a few times slower, and is used
until that has cost more than compiling the kernel would.
"""

import numpy as np

from ewa_frames._jit import Array, Bitmap, Flags, Floats, Indices
from ewa_frames._jit.ops import WORD


def _store(flags: Flags, bitmap: Bitmap, first_word: int) -> None:
    """The last word is filled up with zeros."""
    packed = np.packbits(flags, bitorder="little")
    words = bitmap[first_word : first_word + (len(flags) + WORD - 1) // WORD]
    words[-1:] = 0
    words.view(np.uint8)[: len(packed)] = packed


def _flags(words: Bitmap) -> Flags:
    return np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_)


def count_rows(groups: Indices, counts: Indices) -> None:
    counts += np.bincount(groups, minlength=len(counts))


def number_runs(offsets: Indices, out: Indices) -> None:
    out[offsets[0] : offsets[-1]] = np.arange(len(offsets) - 1).repeat(np.diff(offsets))


def take(values: Indices, rows: Indices, none: int, out: Indices) -> None:
    outside = (rows < 0) | (rows >= len(values))  # before `out`, which may be `rows`, is written
    if len(values):
        out[:] = values.take(rows, mode="clip")
    out[outside] = none


def put(values: Indices, places: Indices, out: Indices) -> None:
    out[places] = values


def fill_nulls(values: Array, valid: Bitmap, start: int, stop: int, out: Floats) -> None:
    first, skipped = divmod(start, WORD)
    present = _flags(valid[first : stop // WORD + 1])[skipped : skipped + stop - start]
    out[start:stop] = np.where(present, values[start:stop], np.float64("nan"))


def mark_valid(values: Array, start: int, stop: int, valid: Bitmap) -> None:
    _store(~np.isnan(values[start:stop]), valid, start // WORD)


def all_shares(values: Floats) -> bool:
    return bool(values.min(initial=0) >= 0 and values.max(initial=0) <= 1)


def mark_changes(keys: Array, start: int, stop: int, changes: Bitmap) -> bool:
    pairs = keys[max(start * WORD - 1, 0) : stop * WORD]
    changed = pairs[1:] != pairs[:-1]
    if not start:
        changed = np.concatenate([[True], changed])
    _store(changed, changes, start)
    return not (pairs[1:] < pairs[:-1]).any()


def list_flags(bitmap: Bitmap, out: Indices) -> None:
    rows = np.flatnonzero(_flags(bitmap))
    out[: len(rows)] = rows
