"""One row of one group, with no arrays to set up: how a stream takes a record."""

import math
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import Field, Fields, Kind
from ewa_frames._engine.merging.idle import FADED
from ewa_frames._engine.plan import Plan, Walk
from ewa_frames._engine.routes import choice, needs
from ewa_frames._engine.routes.route import Runner
from ewa_frames._engine.routes.shape import Shape
from ewa_frames._engine.running.masks import NEARLY
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import NO_FLOATS, Floats, run_formula
from ewa_frames._kernels.rows import Formula
from ewa_frames._kernels.steps import take_row

Changes = dict[Field, Floats | float]  # the group's new entry in each field


class Given(NamedTuple):
    """A row."""

    values: list[float]  # by column
    other: float
    weight: float
    elapsed: float  # since its group's last row, in ticks; NaN without times


class _Task(NamedTuple):
    """One walk over one column, and the names of its fields."""

    walk: Walk
    formula: Formula
    column: int
    track: Field
    earlier: Field | None
    row: Field | None
    latest: list[Field]


def can_take(plan: Plan) -> bool:
    wanted = needs.of_plan(plan) | {"one row"}
    if all(walk.keeps_earlier for walk in plan.walks if walk.shift):  # which is in the fields too
        wanted -= {"shift"}
    return choice.choose(plan, Shape(wanted)).runner is Runner.ONE_ROW


class OneRow:
    """For so many columns, and times of one dtype. It changes no field itself."""

    def __init__(self, plan: Plan, columns: int, clock: np.dtype[np.generic]) -> None:
        self._plan = plan
        self._tasks = [
            _task(walk, walk.formula_for(clock), Field(Kind.TRACK, number, column))
            for column in range(columns)
            for number, walk in enumerate(plan.walks)
        ]
        self._firsts = range(0, len(self._tasks), len(plan.walks))  # each column's first task
        self._refuses_ties = any(walk.formula.rule.started for walk in plan.walks)

    def read(self, fields: Fields, slot: int, elapsed: float) -> list[float]:
        """The results so long after a group's last row, by the plan's result and then by column."""
        blank = Given([math.nan] * len(self._firsts), math.nan, 0.0, elapsed)
        return self._results([_run(task, fields, slot, blank)[0] for task in self._tasks])

    def take(self, fields: Fields, slot: int, row: Given) -> tuple[list[float], Changes] | None:
        """The row's results and what it changes, or None if it needs a whole pipeline."""
        if self._refuses_ties and row.elapsed == 0:
            return None
        if self._plan.keep_missing and not (
            math.isfinite(sum(row.values) + row.other) and row.weight > 0
        ):
            return None
        found = []
        changes: Changes = {}
        for task in self._tasks:
            out, track, earlier = _run(task, fields, slot, row)
            if _is_faded(track) or (task.earlier and _is_faded(earlier)):
                return None
            found.append(out)
            changes[task.track] = track
            changes.update(zip(task.latest, out[len(task.latest) :], strict=True))
            if task.earlier:
                changes[task.earlier] = earlier
            if task.row:
                changes[task.row] = row.values[task.column]
        return self._results(found), changes

    def _results(self, by_task: list[list[float]]) -> list[float]:
        least = self._plan.min_count * NEARLY
        results = []
        for source, weight in self._plan.results:
            for first in self._firsts:
                counts = weight is None or by_task[first + weight.walk][weight.reader] >= least
                results.append(by_task[first + source.walk][source.reader] if counts else math.nan)
        return results


def _task(walk: Walk, formula: Formula, track: Field) -> _Task:
    def field(kind: Kind, number: int = 0) -> Field:
        return Field(kind, track.walk, track.column, number)

    return _Task(
        walk,
        formula,
        track.column,
        track,
        field(Kind.EARLIER) if walk.keeps_earlier else None,
        field(Kind.ROW) if walk.keeps_row else None,
        [field(Kind.VALUE, number) for number in range(len(formula.empties))],
    )


def _run(task: _Task, fields: Fields, slot: int, row: Given) -> tuple[list[float], Floats, Floats]:
    """What `take_row` gives, and the copies of the two tracks that it has advanced."""
    walk, formula, column, track_name, earlier_name, _, latest = task
    track = (fields[track_name][slot] if slot else fresh_track(formula.initial)).copy()
    earlier = fields[earlier_name][slot].copy() if earlier_name else NO_FLOATS
    other = row.other if walk.paired else 0.0
    out = np.empty(2 * len(latest))
    cells = row.values[column], other, row.weight, row.elapsed
    run_formula(take_row, formula, cells, track, earlier, out)
    return out.tolist(), track, earlier


def _is_faded(track: Floats) -> bool:
    return track.item(0) < FADED and track.item(1) > 0
