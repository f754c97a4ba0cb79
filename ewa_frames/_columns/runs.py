"""Finds runs of equal keys, which need no hashing row by row."""

import functools
import operator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames._columns import Array, Coded, Column, is_text, single_array, texts
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._jit import Bitmap, run_kernel
from ewa_frames._jit.ops import WORD
from ewa_frames._kernels import runs
from ewa_frames._tuning import thresholds


class Runs(NamedTuple):
    stretches: Grouping  # of equal keys
    distinct: bool  # whether no two of them have the same key, for certain


def find(keys: list[Column], size: int) -> Runs | None:
    """None if the runs are too short to be of use, or the keys cannot be compared as they are."""
    flat = [_comparable(key) for key in keys]
    if any(key is None or _starts_mixed(key) for key in flat):
        return None
    for rows in (min(thresholds.RUN_SAMPLE, size), size):
        marks = np.zeros((len(flat), arrays.words(rows)), np.uint64)
        rising = [_mark(key, rows, own) for key, own in zip(flat, marks, strict=True)] == [True]
        found = Grouping.from_starts(rows, functools.reduce(np.bitwise_or, marks))
        if not rising and found.count * thresholds.SHORTEST_RUN > rows:
            return None
    return Runs(found, rising)


def _comparable(key: Column) -> Array | pa.ChunkedArray | None:
    """Integers, or text with no nulls."""
    if isinstance(key, Coded):
        return _comparable(key.codes)
    if isinstance(key, np.ndarray):
        return arrays.ticks(arrays.convert(key, key.dtype)) if key.dtype.kind in "iumM" else None
    if key.null_count or not (is_text(key.type) or pa.types.is_integer(key.type)):
        return None
    return key if is_text(key.type) else single_array(key).to_numpy()


def _starts_mixed(key: Array | pa.ChunkedArray) -> bool:
    """Whether most of the first few keys differ from the one before, and some are below it."""
    head = key[: thresholds.RUN_GLANCE]
    values = head.tolist() if isinstance(head, np.ndarray) else head.to_pylist()
    changes = sum(map(operator.ne, values, values[1:]))
    return 2 * changes > len(values) and values != sorted(values)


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
