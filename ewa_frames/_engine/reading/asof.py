"""Reads results at times of their own, from the rows that came before each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import Field, Fields, Kind
from ewa_frames._engine.machine import threads
from ewa_frames._engine.order import timeline
from ewa_frames._engine.plan import Plan, Result
from ewa_frames._engine.rows import Block, Output, Rows, each_column
from ewa_frames._engine.running import scan
from ewa_frames._engine.running.pipeline import (
    Pipeline,
    combine,
    read_later,
    recorded,
    without_gaps,
)
from ewa_frames._engine.running.walker import Task
from ewa_frames._jit import NO_FLOATS, Floats, Indices
from ewa_frames._kernels.rows import Inputs, Queries


def read_at(plan: Plan, rows: Rows, blocks: Sequence[Block], moments: Rows) -> list[list[Output]]:
    """For each result and column, an output with one value for each of the moments.

    These have one clock of the rows' dtype, and the rows' group codes, with any higher ones for
    groups that the rows lack. Unless `foreign`, they are the rows themselves, whose values the
    readers then see. A walk's shift of 1 leaves out the rows at the moment itself.
    """
    columns = each_column(*blocks)
    pipeline = Pipeline(plan.unshifted(), rows, in_runs=True)
    line, windows = pipeline.line, pipeline.windows
    asked = timeline.build(moments, None, False, True, deal=True)
    asked_offsets = _offsets(asked, moments.groups.count)
    offsets = _offsets(line, moments.groups.count)
    own_rows = not moments.foreign and not all(walk.steady for walk in plan.walks)
    seen = [asked.arrange(column) if own_rows else NO_FLOATS for column in columns]
    other = asked.arrange(rows.other) if own_rows else NO_FLOATS

    def find(shift: int) -> tuple[Indices, Queries]:
        """The last row before each moment, or -1, and how a window would find it."""
        stops = timeline.stops(line.clock, offsets, asked.clock, asked_offsets, shift)
        sources = stops - 1
        sources[stops == np.repeat(offsets[:-1], np.diff(asked_offsets))] = -1
        queries = Queries(other=other)
        if any(walk.per and not walk.steady for walk in plan.walks):
            queries = queries._replace(ages=timeline.ages(line.clock, sources, asked.clock))
        if windows:
            firsts = windows.firsts(asked.clock, asked_offsets, stops, shift > 0, offsets)
            queries = queries._replace(firsts=firsts, stops=stops)
        return sources, queries

    def read(task: Task) -> list[Output]:
        if not (line.size and asked.size):
            return [Output(np.full(asked.size, empty)) for empty in task.formula.empties]
        sources, queries = found[plan.walks[task.number].shift]
        queries = queries._replace(values=seen[task.column])
        if windows:
            return windows.answer(pipeline.walker.windowed(task), queries, asked_offsets)
        fields: list[Floats] = [o.values for o in pipeline.walker.run(task, recorded(task))]
        return read_later(task, fields, sources, queries)

    def finish(result: Result, column: int) -> Output:
        output = combine(plan, result, by_column[column])
        output = asked.restore(output, moments.size)
        if plan.keep_missing:
            partner = rows.other if plan.walks[result.source.walk].paired else NO_FLOATS
            return without_gaps(output, Inputs(columns[column], 1, partner, rows.weights))
        return output

    shifts = {walk.shift for walk in plan.walks}
    found = {shift: find(shift) for shift in shifts if line.size and asked.size}
    tasks = pipeline.tasks(columns)
    done = threads.each(
        read, tasks, len(tasks) * (line.size + asked.size) * thresholds.ONE_LANE_COST
    )
    by_column = [done[n : n + len(plan.walks)] for n in range(0, len(done), len(plan.walks))]
    return [[finish(result, column) for column in range(len(columns))] for result in plan.results]


def read_ahead(
    plan: Plan,
    fields: Fields,
    sources: Indices,
    lasts: NDArray[Any],
    times: NDArray[Any],
    columns: int,
) -> list[list[Output]]:
    """With no window: results from the tracks at `sources` alone, at times after their last."""
    queries = Queries()
    if any(walk.per and not walk.steady for walk in plan.walks):
        queries = Queries(ages=timeline.ages(lasts, np.arange(len(times)), times))
    formulas = [walk.formula_for(times.dtype) for walk in plan.walks]
    by_column = [
        [
            scan.read(formula, fields[Field(Kind.TRACK, n, column)].T, sources, queries)
            for n, formula in enumerate(formulas)
        ]
        for column in range(columns)
    ]
    return [[combine(plan, result, walks) for walks in by_column] for result in plan.results]


def _offsets(line: timeline.Timeline, count: int) -> Indices:
    """Where each of so many groups starts, the empty ones too."""
    if not line.size:
        return np.zeros(count + 1, np.int64)
    offsets = line.offsets if len(line.offsets) else line.groups.offsets
    return np.concatenate([offsets, np.full(count + 1 - len(offsets), line.size)])
