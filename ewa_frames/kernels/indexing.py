"""Loops that find and move rows. None of them knows the recurrence."""

from math import inf, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames.kernels import Floats, Indices
from ewa_frames.kernels.ops import gather, scatter

# What a group's last time allows of its next row.
ANY_TIME, SAME_OR_LATER, LATER = range(3)
BACKWARDS, TIED, RISING = range(3)  # how times run, from worst to best


def since(before: Any, now: Any) -> float:
    # Two integers can be further apart than a signed one holds.
    return now - before if isinstance(now, float) else float(np.uint64(now) - np.uint64(before))


def elapse(clock: NDArray[Any], out: Floats) -> int:
    """The time from each row to the next."""
    backwards = tied = False
    for i in range(len(out)):
        before, now = gather(clock, 0, i), gather(clock, 1, i)
        out[i] = since(before, now)
        backwards |= now < before
        tied |= now == before
    return BACKWARDS if backwards else TIED if tied else RISING


def elapse_in_groups(
    clock: NDArray[Any], groups: Indices, last: NDArray[Any], allowed: Indices, out: Floats
) -> int:
    """The time since each row's predecessor in its group, which is infinite if it has none."""
    course = RISING
    for i in range(len(clock)):
        group = groups[i]
        now, before, rule = clock[i], gather(last, 0, group), gather(allowed, 0, group)
        scatter(last, 0, group, now)
        scatter(allowed, 0, group, SAME_OR_LATER)
        out[i] = inf if rule == ANY_TIME else since(before, now)
        if now <= before and rule != ANY_TIME:
            if now < before or rule == LATER:
                return BACKWARDS
            course = TIED
    return course


def count_digits(keys: NDArray[np.uint64], shift: int, counts: Indices) -> None:
    bits, mask = np.uint64(shift), np.uint64(len(counts) - 1)
    for key in keys:
        counts[key >> bits & mask] += 1


def place_by_digit(
    keys: NDArray[np.uint64], shift: int, starts: Indices, out: NDArray[np.uint64]
) -> None:
    """One stable pass of a radix sort."""
    bits, mask = np.uint64(shift), np.uint64(len(starts) - 1)
    for key in keys:
        place = starts[key >> bits & mask]
        scatter(out, 0, place, key)
        starts[key >> bits & mask] = place + 1


def finish_sort(keys: NDArray[np.uint64], row_bits: int, values: Indices, order: Indices) -> bool:
    """Unpacks the rows, and sorts those with equal leading bits. False if that took too long."""
    bits, mask, moves = np.uint64(row_bits), np.uint64((1 << row_bits) - 1), 2 * len(keys)
    for i in range(len(keys)):
        row, place = np.int64(keys[i] & mask), i
        while len(values) and place and moves and keys[place - 1] >> bits == keys[i] >> bits:
            if values[order[place - 1]] <= values[row]:
                break
            order[place] = order[place - 1]
            place, moves = place - 1, moves - 1
        order[place] = row
    return moves > 0


def is_sorted(values: NDArray[Any]) -> bool:
    for start in range(1, len(values), 1024):  # whole blocks, which LLVM can vectorise
        falls = False
        for i in range(start, min(start + 1024, len(values))):
            falls |= gather(values, 0, i) < gather(values, -1, i)
        if falls:
            return False
    return True


def find_last_rows(groups: Indices, out: Indices) -> None:
    """`out` starts at -1, where it stays for a group with no rows."""
    left = len(out)
    for i in range(len(groups) - 1, -1, -1):
        if gather(out, 0, groups[i]) < 0:
            scatter(out, 0, groups[i], i)
            left -= 1
            if not left:
                return


def place_by_group(groups: Indices, starts: Indices, places: Indices) -> None:
    """A counting sort: each row's place when groups are laid end to end from `starts`."""
    for i in range(len(groups)):
        places[i] = place = gather(starts, 0, groups[i])
        scatter(starts, 0, groups[i], place + 1)


def find_depths(
    clock: NDArray[Any], window: Any, ends: Indices, depths: Indices, cuts: Indices, leads: Indices
) -> int:
    """The rows in each row's window, for groups laid end to end. Returns the most.

    Each of `cuts` moves up to where `sliding.slide` would begin a block, and gets the length of the
    block before as its lead, so that starting there changes no bit.
    """
    start = block = cut = deepest = 0
    for end in ends:
        first = start
        for i in range(start, end):
            if len(clock):
                while first < i and gather(clock, 0, i) - gather(clock, 0, first) >= window:
                    first += 1
            else:
                first = max(start, i - int(window) + 1)
            scatter(depths, 0, i, i - first + 1)
            deepest = max(deepest, i - first + 1)
            if first > block:
                while cut < len(cuts) and cuts[cut] <= i:
                    cuts[cut], leads[cut] = i, i - block
                    cut += 1
                block = i
        start = end
    for rest in range(cut, len(cuts)):
        cuts[rest] = len(depths)
    return deepest


def link_steps(groups: Indices, elapsed: Floats, last: Indices, links: Indices) -> None:
    """For each row, the last row of its group's previous step. Tied rows are one step."""
    for i in range(len(links)):
        group = gather(groups, 0, i) if len(groups) else 0
        before = gather(last, 0, group)
        tied = len(elapsed) and elapsed[i] == 0.0 and before >= 0
        links[i] = links[before] if tied else before
        scatter(last, 0, group, i)


def mark_steps(links: Indices, last: Indices, steps: int, marks: NDArray[np.bool_]) -> None:
    """Marks the last rows of each group's latest steps."""
    for latest in last:
        row, left = latest, steps
        while row >= 0 and left:
            marks[row] = True
            row, left = links[row], left - 1


def pick(values: Floats, rows: Indices, out: Floats) -> None:
    """Row -1 is missing."""
    for i in range(len(rows)):
        out[i] = gather(values, 0, rows[i]) if rows[i] >= 0 else nan


def fill_nulls(values: NDArray[Any], valid: NDArray[np.uint8], out: Floats) -> None:
    for i in range(len(out)):
        value = float(values[i])
        out[i] = value if valid[i] else nan


def look_up(table: Indices, codes: NDArray[np.int32], out: Indices) -> None:
    """As `table.take(codes)`, which would first widen the codes."""
    for i in range(len(codes)):
        out[i] = gather(table, 0, codes[i])


def number_runs(offsets: Indices, out: Indices) -> None:
    for run in range(len(offsets) - 1):
        out[offsets[run] : offsets[run + 1]] = run
