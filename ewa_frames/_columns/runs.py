"""Finds runs of equal keys, which need no hashing row by row."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ewa_frames._columns import Coded, Column, is_text, single_array, texts
from ewa_frames._engine import arrays, threads
from ewa_frames._engine.grouping import Grouping
from ewa_frames._engine.job import FOLD_FROM
from ewa_frames._jit import Bitmap, run_kernel
from ewa_frames._jit.ops import WORD
from ewa_frames._kernels import runs

SAMPLE = 512  # rows that show whether to look at the rest
SHORTEST = 4  # runs that are shorter on average are worth having only if their keys rise


def find(keys: list[Column], size: int) -> tuple[Grouping, bool] | None:
    """Stretches of equal keys, and whether no two of them have the same key for certain."""
    flat = [_comparable(key) for key in keys]
    if any(key is None for key in flat):
        return None
    for rows in (min(SAMPLE, size), size):
        marks = np.zeros((len(flat), arrays.words(rows)), np.uint64)
        rising = [_mark(key, rows, own) for key, own in zip(flat, marks, strict=True)] == [True]
        found = Grouping.from_starts(rows, functools.reduce(np.bitwise_or, marks))
        if not rising and found.count * SHORTEST > rows:
            return None
    return found, rising


def likely_sorted(keys: list[Column], size: int) -> NDArray[Any] | None:
    """A long key that the scan can compare for itself, if a sample of it never falls."""
    key = _comparable(keys[0]) if len(keys) == 1 and size >= FOLD_FROM else None
    if not isinstance(key, np.ndarray):
        return None
    sample = np.concatenate([key[:WORD], key[WORD :: size // WORD | 1], key[-1:]])
    return None if np.count_nonzero(sample[1:] < sample[:-1]) else key


def _comparable(key: Column) -> Column | None:
    """Integers, or text with no nulls."""
    if isinstance(key, Coded):
        return _comparable(key.codes)
    if isinstance(key, np.ndarray):
        return arrays.ticks(arrays.convert(key, key.dtype)) if key.dtype.kind in "iumM" else None
    if key.null_count or not (is_text(key.type) or pa.types.is_integer(key.type)):
        return None
    return key if is_text(key.type) else single_array(key).to_numpy()


def _mark(key: Column, size: int, changes: Bitmap) -> bool:
    """Flags at least the rows whose key changes. Returns whether the keys are known to rise."""

    def mark(words: slice) -> bool:
        if isinstance(key, np.ndarray):
            return run_kernel(runs.mark_changes, key[:size], words.start, words.stop, changes)
        assert isinstance(key, pa.ChunkedArray)
        row = words.start * WORD
        texts.mark_changes(key[row : min(words.stop * WORD, size)], row, changes)
        return False

    return all(
        threads.split(mark, -(-size // WORD), size if isinstance(key, np.ndarray) else 4 * size)
    )
