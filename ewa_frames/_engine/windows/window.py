"""Runs the recurrence over a window of rows or of time."""

from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import Field, Kind, Tail
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order import rates, times
from ewa_frames._engine.order.layout import Layout, padded_lengths
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._engine.plan import Duration
from ewa_frames._engine.routes.route import Arrangement, Folding, Loop, Route
from ewa_frames._engine.rows import Output
from ewa_frames._engine.running.job import Job
from ewa_frames._engine.windows import ranges, slide
from ewa_frames._jit import NO_FLOATS, Array, Floats, Indices, run_formula, run_kernel
from ewa_frames._kernels import summaries, timing
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._statistics.recurrence import Rule
from ewa_frames._tuning import thresholds


class Windowed(NamedTuple):
    """A task as a window takes it."""

    formula: Formula
    inputs: Inputs  # in the windows' layout
    bridges: dict[int, Floats]  # for each group with a middle, the summary of that


class Windows:
    """Each group's rows end to end, after the earlier rows that are still in its window."""

    def __init__(
        self, route: Route, window: int | Duration, line: Timeline, tail: Tail, shift: int
    ) -> None:
        """`shift` is the largest that will be asked for."""
        self._route = route
        self._tail = tail
        self._shift = shift
        self._laid: dict[Field, tuple[Array, Array]] = {}
        self.middles = tail.middles
        self.layout = layout = Layout(line.groups, tail.groups)
        self.clock = NO_FLOATS
        self.elapsed = NO_FLOATS
        self.ranges: ranges.OfRows | ranges.OfTime
        if isinstance(window, Duration):
            self.clock = self.lay(Field(Kind.TIME), line.clock)
            self.ranges = ranges.OfTime(window, layout, self.clock)
            if len(line.elapsed):
                self.elapsed = line.elapsed if layout.as_it_stands else times.gaps(self.clock)
        else:
            self.ranges = ranges.OfRows(window, layout, tail.middles)
            if route.arrangement is Arrangement.PADDED:
                layout.spread(padded_lengths(layout.lengths, self.ranges.rows, shift))

    def lay(self, name: Field, array: Array) -> Array:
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
        shift = min(shift, self.layout.size)
        if self._route.loop is Loop.ONE_LANE:
            outputs = self._by_range(task, shift, aged)
        else:
            outputs = self._evenly(task, shift)
        return [*map(self.layout.restore, outputs)]

    def _by_range(self, task: Windowed, shift: int, aged: bool) -> list[Output]:
        inputs = task.inputs
        firsts, stops = self.ranges.of_each_row(shift)
        ages = NO_FLOATS
        if shift and aged and len(inputs.elapsed):
            ages = times.ages(self.clock, stops - 1, self.clock)
        queries = Queries(inputs.values, inputs.other, ages, firsts=firsts, stops=stops)
        if len(ages) and len(inputs.decays):
            queries = rates.read_later(queries, inputs.decays, stops - 1, task.formula.rule.pace)
        return self.answer(task, queries, self.layout.offsets, shift)

    def _evenly(self, task: Windowed, shift: int) -> list[Output]:
        assert isinstance(self.ranges, ranges.OfRows)
        formula, inputs, _ = task
        queries = Queries(inputs.values, inputs.other, shift=shift)
        job = Job(formula, inputs, queries, self._route.folding)
        # With missing rows between them, groups go through the lanes as one column.
        ends = [0, job.size] if self.layout.has_gaps else self.layout.offsets.tolist()
        return job.outputs(slide.evenly(job, self._route.loop, self.ranges.rows, ends))

    def answer(
        self, task: Windowed, queries: Queries, offsets: Indices, shift: int = 0
    ) -> list[Output]:
        """The results for queries that have their own ranges, and lie by group."""
        formula, inputs, bridges = task
        needs_times = formula.rule.pace or formula.rule.varies
        if len(inputs.elapsed) >= thresholds.LANES_FROM and not needs_times:
            inputs = _with_decays(inputs, formula.rule)
        # The common loop lacks ranges.
        folding = self._route.folding
        if folding is Folding.COMMON:
            folding = Folding.NONE
        job = Job(formula, inputs, queries, folding, len(queries.stops))
        depth = self.ranges.depth(queries.firsts, queries.stops)
        complete = slide.by_range(job, offsets, depth, self.ranges.block(depth), shift)
        for group, bridge in bridges.items():  # whose results so far lack their middle
            after = self.middles[group].after
            row = int(self.layout.starts[group]) + after
            own = int(offsets[group]), int(offsets[group + 1])
            suffixes = np.empty((after + 1) * len(bridge))
            arguments = inputs, queries, job.out, own, row, bridge, suffixes
            run_formula(summaries.slide_across, formula, *arguments)
        return job.outputs(complete and not bridges)

    def tail(self) -> Tail:
        """The rows that each group's next window can hold."""
        firsts, stops = self.ranges.latest(closed=self._shift > 0)
        rows = arrays.ranges(firsts, stops - firsts)
        groups = arrays.owners(stops - firsts)
        gone = firsts - self.layout.starts
        middles = {g: m._replace(after=m.after - int(gone[g])) for g, m in self.middles.items()}
        fields = {name: arrays.rows_at(laid, rows) for name, (_, laid) in self._laid.items()}
        return Tail(groups, fields, middles)


def _with_decays(inputs: Inputs, rule: Rule) -> Inputs:
    """A loop with no lanes is slow to find them from the times."""
    decays = arrays.allocate(len(inputs.elapsed))

    def find(part: slice) -> None:
        run_kernel(timing.decay_each, inputs.elapsed[part], rule, decays[part])

    threads.split(find, len(decays))
    return inputs._replace(elapsed=NO_FLOATS, decays=decays)
