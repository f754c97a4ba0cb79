"""Reads results at times of their own, from the rows that came before each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import Field, Fields, Kind
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order import timeline, times
from ewa_frames._engine.plan import Plan, Result
from ewa_frames._engine.routes import choice, needs, shape
from ewa_frames._engine.routes.route import Runner
from ewa_frames._engine.rows import Block, Output, Outputs, Rows, each_column
from ewa_frames._engine.running import masks, scan
from ewa_frames._engine.running.pipeline import Pipeline
from ewa_frames._engine.running.task import Task
from ewa_frames._engine.windows.ranges import OfTime
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Array, Floats, Indices
from ewa_frames._kernels.rows import Inputs, Queries
from ewa_frames._tuning import thresholds


def read_at(plan: Plan, rows: Rows, blocks: Sequence[Block], moments: Rows) -> Outputs:
    """For each result and column, an output with one value for each of the moments.

    These have one clock of the rows' dtype, and the rows' group codes, with any higher ones for
    groups that the rows lack. Unless `foreign`, they are the rows themselves, whose values the
    readers then see. A walk's shift of 1 leaves out the rows at the moment itself.
    """
    columns = each_column(*blocks)
    reading = _Reading(plan, rows, columns, moments)
    tasks = reading.pipeline.tasks(columns)
    work = len(tasks) * (rows.size + moments.size) * thresholds.ONE_LANE_COST
    done = threads.each_task(reading.read, tasks, work)
    walks = len(plan.walks)

    def finish(result: Result, column: int) -> Output:
        output = masks.combine(plan, result, done[column * walks : (column + 1) * walks])
        output = reading.asked.restore(output, moments.size)
        if not plan.keep_missing:
            return output
        other = rows.other if plan.walks[result.source.walk].paired else NO_FLOATS
        return masks.without_gaps(output, Inputs(columns[column], 1, other, rows.weights))

    return [[finish(result, column) for column in range(len(columns))] for result in plan.results]


class _Earlier(NamedTuple):
    """For each moment, the rows that come before it."""

    last: Indices  # or -1
    ages: Floats  # of that row
    firsts: Indices  # this and `stops` are their range, in a window
    stops: Indices


class _Reading:
    """The rows and the moments, both in time order and group after group."""

    def __init__(self, plan: Plan, rows: Rows, columns: list[Floats], moments: Rows) -> None:
        self._plan = plan
        unshifted = plan.unshifted()
        route = choice.choose(unshifted, shape.of_moments(unshifted, rows, columns, moments))
        self.pipeline = Pipeline(route, unshifted, rows)
        self.asked = timeline.build(moments, None, timeline.Wanted(steps=True, runs=True))
        self._asked_offsets = _offsets(self.asked, moments.groups.count)
        self._offsets = _offsets(self.pipeline.line, moments.groups.count)
        self._seen = [NO_FLOATS] * len(columns)
        self._other = NO_FLOATS
        if not moments.foreign and not all(walk.steady for walk in plan.walks):
            self._seen = [self.asked.arrange(column) for column in columns]
            self._other = self.asked.arrange(rows.other)
        self._by_shift: dict[int, _Earlier] = {}
        if self.pipeline.line.size and self.asked.size:
            shifts = {walk.shift for walk in plan.walks}
            self._by_shift = {shift: self._earlier(shift) for shift in shifts}

    def _earlier(self, shift: int) -> _Earlier:
        clock = self.pipeline.line.clock
        asked = self.asked.clock, self._asked_offsets
        stops = times.stops(clock, self._offsets, *asked, shift)
        last = stops - 1
        last[stops == np.repeat(self._offsets[:-1], np.diff(self._asked_offsets))] = -1
        ages = NO_FLOATS
        if any(walk.ages for walk in self._plan.walks):
            ages = times.ages(clock, last, self.asked.clock)
        if not self.pipeline.windows:
            return _Earlier(last, ages, NO_INDICES, NO_INDICES)
        ranges = self.pipeline.windows.ranges
        assert isinstance(ranges, OfTime)
        return _Earlier(last, ages, ranges.firsts(self._offsets, *asked, stops, shift > 0), stops)

    def read(self, task: Task) -> list[Output]:
        if not self._by_shift:
            return [Output(np.full(self.asked.size, empty)) for empty in task.formula.empties]
        last, ages, firsts, stops = self._by_shift[self._plan.walks[task.number].shift]
        queries = Queries(self._seen[task.column], self._other, ages, firsts=firsts, stops=stops)
        queries = task.aged(queries, self.pipeline.decays, last)
        walker = self.pipeline.walker
        if self.pipeline.windows:
            return walker.answer(task, queries, self._asked_offsets)
        fields = [output.values for output in walker.run(task, task.recorded())]
        return task.read_later(fields, last, queries)


def _offsets(line: timeline.Timeline, count: int) -> Indices:
    """Where each of so many groups starts, the empty ones too."""
    if not line.size:
        return np.zeros(count + 1, np.int64)
    offsets = line.offsets if len(line.offsets) else line.groups.offsets
    return np.concatenate([offsets, np.full(count + 1 - len(offsets), line.size)])


def can_read_ahead(plan: Plan) -> bool:
    """Whether a result after a group's last row follows from its tracks alone."""
    wanted = needs.of_plan(plan) | {"ahead"}
    return choice.choose(plan, shape.Shape(wanted)).runner is Runner.TRACKS


def read_ahead(
    plan: Plan, fields: Fields, sources: Indices, lasts: Array, moments: Array, columns: int
) -> Outputs:
    """Results from the tracks at `sources`, at times after their last."""
    ages = NO_FLOATS
    if any(walk.ages for walk in plan.walks):
        ages = times.ages(lasts, np.arange(len(moments)), moments)
    formulas = [walk.formula_for(moments.dtype) for walk in plan.walks]
    queries = Queries(ages=ages)

    def read(walk: int, column: int) -> list[Output]:
        if quantiles := plan.walks[walk].quantiles:  # which stay as they are until another row
            names = [Field(Kind.VALUE, walk, column, number) for number in range(len(quantiles))]
            return [Output(arrays.take(fields[name], sources)) for name in names]
        tracks = fields[Field(Kind.TRACK, walk, column)]
        return scan.read(formulas[walk], tracks.T, sources, queries)

    by_column = [[read(walk, column) for walk in range(len(formulas))] for column in range(columns)]
    return [[masks.combine(plan, result, walks) for walks in by_column] for result in plan.results]
