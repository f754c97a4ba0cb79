"""Runs the recurrence over a window of rows or of time."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import Field, Kind, Tail
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order import timeline
from ewa_frames._engine.order.layout import Layout
from ewa_frames._engine.plan import Duration
from ewa_frames._engine.rows import Output
from ewa_frames._engine.running.job import Job, fresh_track
from ewa_frames._jit import NO_FLOATS, Floats, Indices, run_formula, run_kernel
from ewa_frames._jit.ops import LANES, Place
from ewa_frames._kernels import summaries, timing
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._kernels.sliding import PART, Scratch, slide
from ewa_frames._statistics.recurrence import Rule


class Windowed(NamedTuple):
    """A task as a window takes it."""

    formula: Formula
    inputs: Inputs  # in the windows' layout
    bridges: dict[int, Floats]  # for each group with a middle, the summary of that


class Windows:
    """Each group's rows end to end, after the earlier rows that are still in its window."""

    def __init__(self, window: int | Duration, line: timeline.Timeline, tail: Tail, shift: int):
        """`shift` is the largest that will be asked for."""
        self._tail, self._shift, self.middles = tail, shift, tail.middles
        self._laid: dict[Field, tuple[NDArray[Any], NDArray[Any]]] = {}
        self.layout = layout = Layout(line.groups, tail.groups)
        self.window, self.clock, self.elapsed = window, NO_FLOATS, NO_FLOATS
        self._uniform = False  # whether each window is simply the last so many places
        if isinstance(window, Duration):
            self.clock = self.lay(Field(Kind.TIME), line.clock)
            if len(line.elapsed):
                self.elapsed = line.elapsed if layout.as_it_stands else timeline.gaps(self.clock)
            return
        longest = int(layout.lengths.max()) if line.groups.count > 1 else layout.size
        self._rows = window
        self.window = window = min(window, longest)
        if self.middles:
            return
        long = max(
            thresholds.LONG_GROUP, 128 * (window + shift)
        )  # or running in would cost more than a copy
        self._uniform = line.groups.count <= max(layout.size // long, 1)
        if not self._uniform and line.size >= thresholds.LANES_FROM and shift < line.size:
            # With enough missing rows between them, groups can go through the lanes as one column.
            room = -(-(layout.lengths + (window - 1 + shift)) // window) * window
            room *= layout.lengths > 0
            if room.sum() <= 4 * layout.size:
                layout.spread(room)
                self._uniform = True

    def lay(self, name: Field, array: NDArray[Any]) -> NDArray[Any]:
        """One of the chunk's arrays in this layout. Its name pairs it with the earlier rows."""
        if not len(array):
            return array
        source, laid = self._laid.get(name, (None, array))
        if source is not array:
            laid = self.layout.lay(array, self._tail.fields.get(name, NO_FLOATS))
            self._laid[name] = array, laid
        return laid

    def run(self, task: Windowed, shift: int, aged: bool) -> list[Output]:
        """The results for the chunk's own rows."""
        formula, inputs, _ = task
        layout, row = self.layout, (inputs.values, inputs.other)
        shift = min(shift, layout.size)
        if self._uniform:
            job = Job(formula, inputs, Queries(*row, shift=shift))
            outputs = job.outputs(self._slide_uniform(job, shift))
        else:
            firsts, stops = self._own_ranges(shift)
            ages = NO_FLOATS
            if shift and aged and len(inputs.elapsed):
                ages = timeline.ages(self.clock, stops - 1, self.clock)
            queries = Queries(*row, ages, firsts=firsts, stops=stops)
            outputs = self.answer(task, queries, layout.offsets, shift)
        return [*map(layout.restore, outputs)]

    def _own_ranges(self, shift: int) -> tuple[Indices, Indices]:
        """The first row of each row's window, and the row after its last."""
        offsets, size = self.layout.offsets, self.layout.size
        if isinstance(self.window, Duration) and shift:
            stops = timeline.stops(self.clock, offsets, self.clock, offsets, shift)
            return self.firsts(self.clock, offsets, stops, True), stops
        rows = self.window if isinstance(self.window, int) else 0
        firsts, stops = (arrays.allocate(count, np.int64) for count in (size * bool(rows), size))

        def count(part: slice) -> None:
            run_kernel(
                timing.count_back, offsets, rows, shift, (part.start, part.stop), firsts, stops
            )

        threads.split(count, size)
        for group, middle in self.middles.items() if rows else ():
            own = slice(offsets[group], offsets[group + 1])
            firsts[own] = np.maximum(stops[own] - (self._rows - middle.size), own.start)
        return firsts if rows else self.firsts(self.clock, offsets, stops, False), stops

    def latest_ranges(self, closed: bool = False) -> tuple[Indices, Indices]:
        """The same for each group's latest window. A `closed` one includes its far edge."""
        starts, ends = self.layout.starts, self.layout.ends
        if isinstance(self.window, Duration):
            return self.firsts(self.clock[ends - 1], np.arange(len(ends) + 1), ends, closed), ends
        firsts = np.maximum(ends - self.window, starts)
        for group, middle in self.middles.items():
            firsts[group] = max(ends[group] - (self._rows - middle.size), starts[group])
        return firsts, ends

    def firsts(
        self,
        times: NDArray[Any],
        offsets: Indices,
        stops: Indices,
        closed: bool,
        groups: Indices | None = None,
    ) -> Indices:
        """The first rows of windows that end at these times, which lie by group between `offsets`.

        `groups` has the rows' own offsets, if those must list empty groups too.
        """
        groups = self.layout.offsets if groups is None else groups
        assert isinstance(self.window, Duration)
        clock, ticks = self.clock, self.window.in_ticks(self.clock.dtype)
        reach: Any
        if clock.dtype.kind == "f":
            reach = math.nextafter(ticks, math.inf) if closed else float(ticks)
        else:  # unsigned, so that differences are exact
            clock, times = clock.view(np.uint64), times.view(np.uint64)
            reach = np.uint64(min(math.floor(ticks) + 1 if closed else math.ceil(ticks), 2**64 - 1))
        firsts = arrays.allocate(len(stops), np.int64)

        def find(part: slice) -> None:
            rest = reach, stops, (part.start, part.stop), firsts
            run_kernel(timing.find_firsts, clock, groups, times, offsets, *rest)

        threads.split(find, len(stops), len(stops) * thresholds.ONE_LANE_COST)
        return firsts

    def answer(
        self, task: Windowed, queries: Queries, offsets: Indices, shift: int = 0
    ) -> list[Output]:
        """The results for queries that have their own ranges, and lie by group."""
        (formula, inputs, bridges), count = task, len(queries.stops)
        if len(inputs.elapsed) >= thresholds.LANES_FROM and not formula.rule.pace:
            inputs = _with_decays(inputs, formula.rule)
        job = Job(formula, inputs, queries, count)
        firsts, stops, cuts = queries.firsts, queries.stops, [0, count]
        if isinstance(self.window, int):
            depth = self.window
        else:
            most = threads.split(lambda p: run_kernel(timing.longest, firsts[p], stops[p]), count)
            depth = int(max(most))
        if count > thresholds.WINDOW_STRETCH:
            # A row window's blocks end at its multiples, so cutting there changes nothing.
            unit = self.window if isinstance(self.window, int) else 1 << depth.bit_length()
            stretch = unit * max(16, thresholds.WINDOW_STRETCH // unit)
            for group in np.flatnonzero(np.diff(offsets) > stretch):
                cuts += range(offsets[group] + shift + stretch, offsets[group + 1], stretch)
            cuts += offsets[
                np.searchsorted(offsets, range(0, count, thresholds.WINDOW_STRETCH))
            ].tolist()
        parts, cost = (
            list(pairwise(sorted(set(cuts)))),
            thresholds.WINDOW_COST * thresholds.ONE_LANE_COST,
        )
        complete = job.each(lambda p: _slide(job, (0, 0), p[0], p[1], depth), parts, cost)
        for number, bridge in bridges.items():  # groups whose results so far lack their middle
            after = self.middles[number].after
            row, part = (
                int(self.layout.starts[number]) + after,
                offsets[number : number + 2].tolist(),
            )
            rest = job.out, tuple(part), row, bridge, np.empty((after + 1) * len(bridge))
            run_formula(summaries.slide_across, formula, inputs, queries, *rest)
        return job.outputs(complete and not bridges)

    def tail(self) -> Tail:
        """The rows that each group's next window can hold."""
        firsts, stops = self.latest_ranges(closed=self._shift > 0)
        rows = arrays.ranges(firsts, stops - firsts)
        groups = np.repeat(np.arange(len(stops)), stops - firsts)
        gone = firsts - self.layout.starts
        middles = {g: m._replace(after=m.after - int(gone[g])) for g, m in self.middles.items()}
        return Tail(groups, {name: laid[rows] for name, (_, laid) in self._laid.items()}, middles)

    def _slide_uniform(self, job: Job, shift: int) -> bool:
        """Stretches start where one loop's blocks would end."""
        assert isinstance(self.window, int)
        window, lead = self.window, self.window + shift
        ends = [0, job.size] if self.layout.has_gaps else self.layout.offsets.tolist()
        if job.columns == len(ends) - 1 == 1 and job.size < thresholds.LANES_FROM:
            return _slide(job, (0, 0), 0, job.size, window)
        most = job.segments((job.size - lead) // window // 2, thresholds.WINDOW_COST)
        lanes, parts = job.in_lanes(most), []
        for origin, end in pairwise(ends):
            size = end - origin
            blocks = (size - lead) // window
            share = -(-most * size // (job.size * LANES)) * LANES
            count = min(most, share, blocks // 2) if lanes else 1
            stretches = [([origin], 0, size if count < 2 else lead)]
            if count > 1:  # each runs on as far as the last one must, which repeats a few results
                each = -(-blocks // count)
                starts = [origin + min(n * each, blocks - each) * window for n in range(count)]
                stretches.insert(0, (starts, lead, size - (blocks - each) * window))
            parts += [(p, a, b) for starts, a, b in stretches for p in job.places(starts, lanes)]
        return job.each(
            lambda part: _slide(job, part[0], part[1], part[2], window),
            parts,
            thresholds.WINDOW_COST,
        )


def _with_decays(inputs: Inputs, rule: Rule) -> Inputs:
    """A loop with no lanes is slow to find them from the times."""
    elapsed, out = inputs.elapsed, arrays.allocate(len(inputs.elapsed))
    threads.split(lambda p: run_kernel(timing.decay_each, elapsed[p], rule, out[p]), len(out))
    return inputs._replace(elapsed=NO_FLOATS, decays=out)


def _slide(job: Job, place: tuple[Place, Place], start: int, stop: int, depth: int) -> bool:
    lanes = LANES if isinstance(place[0], tuple) else 1
    ring, parts = 1 << depth.bit_length(), 2 * depth // PART + 1
    span = len(fresh_track(job.formula.initial)) * lanes
    totals, suffixes = np.empty((2, parts * span)), np.empty((PART + 2) * span)
    scratch = Scratch(arrays.allocate(ring * lanes), ring, totals[0], totals[1], suffixes)
    return job.run(slide, *place, start, stop, depth, scratch)
