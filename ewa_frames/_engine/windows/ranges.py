"""Which rows each window holds: the first of them, and the row after the last."""

import math
from collections.abc import Mapping

import numpy as np

from ewa_frames._engine.history import Middle
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order import times
from ewa_frames._engine.order.layout import Layout
from ewa_frames._engine.plan import Duration
from ewa_frames._jit import NO_INDICES, Array, Indices, run_kernel
from ewa_frames._kernels import timing
from ewa_frames._tuning import thresholds

Ranges = tuple[Indices, Indices]


class OfRows:
    """For a window of so many rows."""

    def __init__(self, window: int, layout: Layout, middles: Mapping[int, Middle]) -> None:
        self._layout = layout
        self.rows = min(window, int(layout.lengths.max()))  # a longer window holds no more
        # The rows of a middle count towards the window, but are not in the layout.
        self._shortened = {group: window - middle.size for group, middle in middles.items()}

    def of_each_row(self, shift: int) -> Ranges:
        offsets = self._layout.offsets
        firsts = arrays.allocate(self._layout.size, np.int64)
        stops = _count_back(self._layout, self.rows, shift, firsts)
        for group, rows in self._shortened.items():
            own = slice(offsets[group], offsets[group + 1])
            firsts[own] = np.maximum(stops[own] - rows, own.start)
        return firsts, stops

    def latest(self, closed: bool = False) -> Ranges:
        """For each group, after its last row."""
        starts, ends = self._layout.starts, self._layout.ends
        firsts = np.maximum(ends - self.rows, starts)
        for group, rows in self._shortened.items():
            firsts[group] = max(ends[group] - rows, starts[group])
        return firsts, ends

    def depth(self, firsts: Indices, stops: Indices) -> int:
        """The most rows that any of these windows holds."""
        return self.rows

    def block(self, depth: int) -> int:
        """The loop's blocks end at multiples of a window, so cutting there changes nothing."""
        return self.rows


class OfTime:
    """For a span of time. A `closed` window includes its far edge, as one with a shift does."""

    def __init__(self, window: Duration, layout: Layout, clock: Array) -> None:
        self._window = window
        self._layout = layout
        self._clock = clock

    def of_each_row(self, shift: int) -> Ranges:
        clock, offsets = self._clock, self._layout.offsets
        if shift:
            stops = times.stops(clock, offsets, clock, offsets, shift)
        else:
            stops = _count_back(self._layout, 0, 0, NO_INDICES)
        return self.firsts(offsets, clock, offsets, stops, closed=shift > 0), stops

    def latest(self, closed: bool = False) -> Ranges:
        ends = self._layout.ends
        one_each = np.arange(len(ends) + 1)
        firsts = self.firsts(self._layout.offsets, self._clock[ends - 1], one_each, ends, closed)
        return firsts, ends

    def firsts(
        self, offsets: Indices, ends: Array, end_offsets: Indices, stops: Indices, closed: bool
    ) -> Indices:
        """The first rows of windows that end at some times.

        The rows lie by group between `offsets`, and the times between `end_offsets`.
        """
        clock = self._clock
        reach = self._reach(closed)
        if clock.dtype.kind != "f":  # unsigned, so that differences are exact
            clock = clock.view(np.uint64)
            ends = ends.view(np.uint64)
        firsts = arrays.allocate(len(stops), np.int64)

        def find(part: slice) -> None:
            own = part.start, part.stop
            run_kernel(
                timing.find_firsts, clock, offsets, ends, end_offsets, reach, stops, own, firsts
            )

        threads.split(find, len(stops), len(stops) * thresholds.ONE_LANE_COST)
        return firsts

    def _reach(self, closed: bool) -> float | np.uint64:
        """The least age that is outside the window."""
        ticks = self._window.in_ticks(self._clock.dtype)
        if self._clock.dtype.kind == "f":
            return math.nextafter(ticks, math.inf) if closed else float(ticks)
        whole = math.floor(ticks) + 1 if closed else math.ceil(ticks)
        return np.uint64(min(whole, 2**64 - 1))

    def depth(self, firsts: Indices, stops: Indices) -> int:
        def longest(part: slice) -> int:
            return int((stops[part] - firsts[part]).max(initial=1))

        return max(threads.in_blocks(longest, len(stops)), default=1)

    def block(self, depth: int) -> int:
        return 1 << depth.bit_length()


def _count_back(layout: Layout, window: int, shift: int, firsts: Indices) -> Indices:
    """Each row's stop. It also fills `firsts`, unless that is empty."""
    stops = arrays.allocate(layout.size, np.int64)

    def count(part: slice) -> None:
        own = part.start, part.stop
        run_kernel(timing.count_back, layout.offsets, window, shift, own, firsts, stops)

    threads.split(count, layout.size)
    return stops
