"""Loops that find groups and move rows."""

from math import nan

import numpy as np

from ewa_frames._jit import Array, Bitmap, Floats, Indices, costs
from ewa_frames._jit.ops import AHEAD, WORD, bit, bits, differ, gather, prefetch, scatter
from ewa_frames._kernels import stand_ins


def foresee(array: Array, groups: Indices, i: int) -> None:
    """For a loop that goes through both in order, and elsewhere at random."""
    if not i & 7:
        prefetch(array, i, AHEAD)
        prefetch(groups, i, AHEAD)


@costs(row=2e-9, stand_in=stand_ins.count_rows)
def count_rows(groups: Indices, counts: Indices) -> None:
    for i in range(len(groups)):
        foresee(groups, groups, i)
        scatter(counts, 0, groups[i], gather(counts, 0, groups[i]) + 1)


def deal(values: Array, groups: Indices, places: Indices, out: Array) -> None:
    """Puts each value in its group's next place: one pass of a counting sort."""
    for i in range(len(groups)):
        place = gather(places, 0, groups[i])
        scatter(places, 0, groups[i], place + 1)
        foresee(values, groups, i)
        prefetch(out, place, 8)
        scatter(out, 0, place, values[i])


def collect(dealt: Floats, groups: Indices, places: Indices, out: Floats) -> bool:
    """The reverse of `deal`. Returns whether no value is missing."""
    complete = True
    for i in range(len(groups)):
        place = gather(places, 0, groups[i])
        scatter(places, 0, groups[i], place + 1)
        foresee(out, groups, i)
        prefetch(dealt, place, 8)
        out[i] = value = gather(dealt, 0, place)
        complete &= value == value
    return complete


def copy_runs(
    values: Array, starts: Indices, lengths: Indices, places: Indices, out: Array
) -> bool:
    """Returns whether no value is missing."""
    complete = True
    for run in range(len(lengths)):
        start, place = starts[run], places[run]
        for i in range(lengths[run]):
            value = gather(values, start, i)
            scatter(out, place, i, value)
            complete &= value == value
    return complete


def fill_runs(starts: Indices, stops: Indices, out: Floats) -> None:
    for run in range(len(starts)):
        for i in range(starts[run], stops[run]):
            scatter(out, 0, i, nan)


@costs(row=2e-9, stand_in=stand_ins.number_runs)
def number_runs(offsets: Indices, out: Indices) -> None:
    for run in range(len(offsets) - 1):
        for i in range(offsets[run], offsets[run + 1]):
            scatter(out, 0, i, run)


def find_end_rows(groups: Indices, backwards: bool, out: Indices) -> None:
    """Each group's first row, or its last. `out` starts at -1, and stays so for a group of none."""
    if 16 * len(out) > len(groups):  # so it would hardly stop early, and a test would cost more
        for step in range(len(groups)):
            i = step if backwards else len(groups) - 1 - step
            scatter(out, 0, gather(groups, 0, i), i)
        return
    left = len(out)
    for step in range(len(groups)):
        i = len(groups) - 1 - step if backwards else step
        if gather(out, 0, groups[i]) < 0:
            scatter(out, 0, groups[i], i)
            left -= 1
            if not left:
                return


@costs(row=4e-9, stand_in=stand_ins.take)
def take(values: Indices, rows: Indices, none: int, out: Indices) -> None:
    for i in range(len(rows)):
        foresee(out, rows, i)
        out[i] = gather(values, 0, rows[i]) if 0 <= rows[i] < len(values) else none


@costs(row=4e-9, stand_in=stand_ins.put)
def put(values: Indices, places: Indices, out: Indices) -> None:
    for i in range(len(places)):
        foresee(values, places, i)
        if i + 32 < len(places):  # stores that miss the cache would otherwise wait in turn
            prefetch(out, places[i + 32], 0)
        scatter(out, 0, places[i], values[i])


@costs(row=2e-9, stand_in=stand_ins.fill_nulls)
def fill_nulls(values: Array, valid: Bitmap, start: int, stop: int, out: Floats) -> None:
    for first in range(start, stop, WORD):
        word = bits(valid, 0, first)
        for j in range(min(WORD, stop - first)):
            value = float(gather(values, first, j))
            scatter(out, first, j, value if bit(word, j) else nan)


@costs(row=1e-9, stand_in=stand_ins.mark_valid)
def mark_valid(values: Array, start: int, stop: int, valid: Bitmap) -> None:
    """The reverse of `fill_nulls`, for at least a word of values."""
    for first in range(start, stop, WORD):
        at = min(first, len(values) - WORD)  # the last word overlaps the one before
        valid[first // WORD] = ~differ(values, at, at) >> np.uint64(first - at)


@costs(row=1e-9, stand_in=stand_ins.all_shares)
def all_shares(values: Floats) -> bool:
    """Whether every value lies from 0 to 1, which a missing one does not."""
    inside = 0
    for i in range(len(values)):
        inside += (values[i] >= 0.0) & (values[i] <= 1.0)
    return inside == len(values)
