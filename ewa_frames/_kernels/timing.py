"""Loops over times: their order, the time between rows, and which rows come before a time."""

from math import inf
from typing import Any

import numpy as np

from ewa_frames._jit import Array, Bitmap, Flags, Floats, Indices
from ewa_frames._jit.ops import AHEAD, WORD, bit, bits, gather, prefetch, scatter
from ewa_frames._kernels.indexing import foresee
from ewa_frames._statistics.recurrence import Rule, decay_over

NAT = np.iinfo(np.int64).min
# What a group's last time allows of its next row.
ANY_TIME, SAME_OR_LATER, LATER = range(3)
BACKWARDS, TIED, RISING = range(3)  # how times run, from worst to best


def since(before: Any, now: Any) -> float:
    # Two integers can be further apart than a signed one holds.
    return now - before if isinstance(now, float) else float(np.uint64(now) - np.uint64(before))


def elapse(clock: Array, starts: Bitmap, start: int, stop: int, out: Floats) -> int:
    """The time since the row before, for groups that lie one after another. `out` may be empty."""
    backwards = tied = False
    if start == 0 < stop:
        start = 1
        if len(out):
            out[0] = inf
    for first in range(start, stop, WORD):
        word = bits(starts, 0, first)
        for ahead in range(0, WORD, 8):
            prefetch(clock, first, 4 * AHEAD + ahead)
        for j in range(min(WORD, stop - first)):
            before, now, new = gather(clock, first - 1, j), gather(clock, first, j), bit(word, j)
            backwards |= (now < before) & (not new)
            tied |= (now == before) & (not new)
            if len(out):
                scatter(out, first, j, inf if new else since(before, now))
    return BACKWARDS if backwards else TIED if tied else RISING


def elapse_in_groups(
    clock: Array, groups: Indices, last: Array, allowed: Indices, out: Floats
) -> int:
    """The time since each row's predecessor in its group, which is infinite if it has none."""
    tied = False
    for i in range(len(clock)):
        foresee(clock, groups, i)
        foresee(out, groups, i)
        group = groups[i]
        now, before, rule = clock[i], gather(last, 0, group), gather(allowed, 0, group)
        scatter(last, 0, group, now)
        scatter(allowed, 0, group, SAME_OR_LATER)
        if len(out):
            out[i] = inf if rule == ANY_TIME else since(before, now)
        tied |= (now == before) & (rule != ANY_TIME)
        if (now < before) & (rule != ANY_TIME) | (now == before) & (rule == LATER):
            return BACKWARDS
    return TIED if tied else RISING


def decay_each(elapsed: Floats, rule: Rule, out: Floats) -> None:
    for i in range(len(elapsed)):
        out[i] = decay_over(elapsed[i], rule)


def elapse_from(clock: Array, rows: Indices, times: Array, out: Floats) -> None:
    """The time from each of these rows to each of these times; none from row -1."""
    for n in range(len(rows)):
        out[n] = since(gather(clock, 0, rows[n]), times[n]) if rows[n] >= 0 else 0.0


def find_stops(
    clock: Array,
    offsets: Indices,
    times: Array,
    time_offsets: Indices,
    shift: int,
    part: tuple[int, int],
    stops: Indices,
) -> None:
    """For each time, where its group's rows stop: after that time, or `shift` distinct ones sooner.

    Both the rows and the times lie group after group, in order, between their offsets. It takes
    one part of the times.
    """
    for group in range(len(offsets) - 1):
        reached = stop = offsets[group]
        end, steps = offsets[group + 1], 0  # the distinct times from `stop` up to `reached`
        for n in range(max(time_offsets[group], part[0]), min(time_offsets[group + 1], part[1])):
            time = gather(times, 0, n)
            while reached < end and (
                gather(clock, 0, reached) < time if shift else gather(clock, 0, reached) <= time
            ):
                if shift > 1:
                    steps += reached == stop or clock[reached] != clock[reached - 1]
                reached += 1
            while shift > 1 and steps >= shift:
                stop += 1
                steps -= clock[stop] != clock[stop - 1]
            scatter(stops, 0, n, stop if shift > 1 else reached)


def find_firsts(
    clock: Array,
    offsets: Indices,
    times: Array,
    time_offsets: Indices,
    reach: Any,
    stops: Indices,
    part: tuple[int, int],
    firsts: Indices,
) -> None:
    """For each time, the first row that is less than `reach` before it."""
    for group in range(len(offsets) - 1):
        first = offsets[group]
        for n in range(max(time_offsets[group], part[0]), min(time_offsets[group + 1], part[1])):
            time, stop = gather(times, 0, n), gather(stops, 0, n)
            if first + 4 <= stop:  # most moves are short, and a count needs no branch
                gone = 0
                for j in range(4):
                    gone += time - gather(clock, first, j) >= reach
                first += gone
            while first < stop and time - gather(clock, 0, first) >= reach:
                first += 1
            scatter(firsts, 0, n, first)


def count_back(
    offsets: Indices,
    window: int,
    shift: int,
    part: tuple[int, int],
    firsts: Indices,
    stops: Indices,
) -> None:
    """The first rows and the stops of windows of so many rows. `firsts` may be empty."""
    for group in range(len(offsets) - 1):
        start = offsets[group]
        for n in range(max(start, part[0]), min(offsets[group + 1], part[1])):
            stop = max(n + 1 - shift, start)
            scatter(stops, 0, n, stop)
            if len(firsts):
                scatter(firsts, 0, n, max(stop - window, start))


def link_steps(groups: Indices, elapsed: Floats, last: Indices, links: Indices) -> None:
    """For each row, the last row of its group's previous step. Tied rows are one step."""
    for i in range(len(links)):
        group = gather(groups, 0, i) if len(groups) else 0
        before = gather(last, 0, group)
        tied = (elapsed[i] == 0.0) & (before >= 0) if len(elapsed) else False
        links[i] = before  # in two steps, as a branch on ties would often be mispredicted
        links[i] = gather(links, i, (before - i) * tied)
        scatter(last, 0, group, i)


def mark_steps(links: Indices, last: Indices, steps: Indices, marks: Flags) -> None:
    """Marks the last rows of each group's latest steps."""
    for group in range(len(last)):
        row, left = last[group], steps[group]
        while row >= 0 and left:
            marks[row] = True
            row, left = links[row], left - 1
