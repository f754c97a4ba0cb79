"""How times run within groups, and how far apart they are."""

from typing import NamedTuple

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._jit import NO_BITS, NO_FLOATS, Array, Bitmap, Floats, Indices, run_kernel
from ewa_frames._kernels import timing
from ewa_frames._tuning import thresholds


class Before(NamedTuple):
    """For each group, what came before these rows."""

    last: Array  # its last time
    allowed: Indices  # what that allows of the next: `timing.ANY_TIME` if it has had no row

    @classmethod
    def nothing(cls, groups: int, clock: Array) -> "Before":
        return cls(np.zeros(groups, clock.dtype), np.full(groups, timing.ANY_TIME))


def course(clock: Array, groups: Grouping, before: Before, elapsed: Floats = NO_FLOATS) -> int:
    """`timing.BACKWARDS`, `TIED` or `RISING`. Any `elapsed` gets each row's time since the last."""
    if not (groups.in_runs and groups.size):
        return _course_in_groups(clock, groups.codes, before, elapsed)
    found = _course_in_runs(clock, groups.starts, elapsed)
    if not before.allowed.any():
        return found
    # Only each run's first row needs to know of the history.
    heads = groups.offsets[:-1]
    since = np.empty(groups.count)
    found = min(found, _course_in_groups(clock[heads], np.arange(groups.count), before, since))
    if len(elapsed):
        elapsed[heads] = since
    return found


def _course_in_groups(clock: Array, codes: Indices, before: Before, elapsed: Floats) -> int:
    last = arrays.ticks(before.last).copy()
    allowed = before.allowed.copy()
    return run_kernel(timing.elapse_in_groups, arrays.ticks(clock), codes, last, allowed, elapsed)


def _course_in_runs(clock: Array, starts: Bitmap, elapsed: Floats) -> int:
    ticks = arrays.ticks(clock)

    def elapse(part: slice) -> int:
        return run_kernel(timing.elapse, ticks, starts, part.start, part.stop, elapsed)

    return min(threads.split(elapse, len(clock)))


def only_falls(ticks: Indices, groups: Grouping) -> bool:
    """Whether time goes back in some group, and forward in none."""
    if len(ticks) < 2:
        return False
    if ticks[0] < ticks[1] and groups.in_runs and groups.offsets[1] > 1:
        return False
    before = Before.nothing(groups.count, ticks)
    never_rises = course(~ticks, groups, before) != timing.BACKWARDS
    return never_rises and course(ticks, groups, before) == timing.BACKWARDS


def gaps(clock: Array) -> Floats:
    """The time since the row before. Where times fall, it means nothing."""
    elapsed = arrays.allocate(len(clock))
    _course_in_runs(clock, NO_BITS, elapsed)
    return elapsed


def ages(clock: Array, rows: Indices, times: Array) -> Floats:
    """The time from each of these rows to each of these times."""
    clock = arrays.ticks(clock)
    times = arrays.ticks(times)
    out = arrays.allocate(len(rows))

    def measure(part: slice) -> None:
        run_kernel(timing.elapse_from, clock, rows[part], times[part], out[part])

    threads.split(measure, len(rows))
    return out


def stops(
    clock: Array, offsets: Indices, times: Array, time_offsets: Indices, shift: int
) -> Indices:
    """See `timing.find_stops`."""
    clock = arrays.ticks(clock)
    times = arrays.ticks(times)
    out = arrays.allocate(len(times), np.int64)

    def find(part: slice) -> None:
        own = part.start, part.stop
        run_kernel(timing.find_stops, clock, offsets, times, time_offsets, shift, own, out)

    threads.split(find, len(times), (len(clock) + len(times)) * thresholds.ONE_LANE_COST)
    return out
