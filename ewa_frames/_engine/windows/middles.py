"""Spares a short chunk the middle of a long tail, so that its cost does not grow with a window.

Only the oldest rows of a tail can leave a window during a chunk, or be reached by its shift. A
shift needs no more of the rest than their number. A window needs their summary, which is kept for
each leaf of rows and joined anew only when a leaf comes or goes.
"""

import bisect
import functools
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from ewa_frames._engine.history import Field, Fields, Kind, Middle
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order import times
from ewa_frames._engine.plan import Duration, Plan, Walk
from ewa_frames._engine.rows import Rows
from ewa_frames._engine.tracks import fresh_summaries
from ewa_frames._jit import NO_FLOATS, Array, Floats, Indices, run_formula
from ewa_frames._kernels import summaries
from ewa_frames._kernels.rows import Formula, Inputs
from ewa_frames._tuning import thresholds

_TIME = Field(Kind.TIME)


class Finder:
    """Says which rows of a tail a chunk can do without."""

    def __init__(self, plan: Plan, rows: Rows) -> None:
        self._plan, self._rows = plan, rows

    def middle(self, name: Field, group: int, fields: Fields, run: range) -> range:
        """Of a group's tail, which lies at `run` in the fields. It may be empty."""
        if name.kind is Kind.HORIZON:
            start, last = (
                run.start,
                self._in_every_horizon(self._plan.walks[name.walk], fields, run),
            )
        elif name.kind is Kind.WINDOW and isinstance(self._plan.window, Duration):
            start, last = self._in_every_window(self._plan.window, group, fields[_TIME], run)
        else:
            start, last = run.start + int(self._counts[group]) + 1, run.stop - 1
        # With the row after it, which the chunk has too, a middle ends on a whole leaf.
        leaf = thresholds.LEAF_ROWS
        if name.kind is not Kind.HORIZON:
            start += -start % leaf
        middle = range(start, (last + 1) // leaf * leaf - 1)
        return middle if len(middle) >= self._shortest(name, group) else range(0)

    def _shortest(self, name: Field, group: int) -> int:
        """Each quantile searches the middle, so for many rows it is quicker to sort it anew."""
        if name.kind is Kind.SHIFT or not any(walk.quantiles for walk in self._plan.walks):
            return thresholds.SHORTEST_MIDDLE
        return max(thresholds.SHORTEST_MIDDLE, thresholds.SEARCH_COST * int(self._counts[group]))

    def _in_every_horizon(self, walk: Walk, fields: Fields, run: range) -> int:
        """The last observation that all of the chunk's results include, or 0."""
        if walk.per and fields[_TIME].dtype != self._rows.clocks[0].values.dtype:
            return 0
        stop = run.stop - 1  # the last row may only hold a pending decay
        if walk.keeps_earlier:
            ticks = arrays.ticks(fields[_TIME])
            stop = bisect.bisect_left(ticks, ticks[stop], run.start, stop)
        return stop - 1

    def _in_every_window(
        self, window: Duration, group: int, clock: Array, run: range
    ) -> tuple[int, int]:
        """The first and the last row that all of the chunk's results include."""
        shift = max(self._plan.shifts(), default=0)
        if clock.dtype != self._rows.clocks[0].values.dtype or shift > thresholds.LEAF_ROWS:
            return 0, 0
        ticks, reach = arrays.ticks(clock), window.in_ticks(clock.dtype)
        latest = max(self._latest[group].item(), ticks[run[-1]].item())
        start = bisect.bisect_left(
            ticks, True, run.start + 1, run.stop, key=lambda tick: latest - tick.item() < reach
        )
        stop = run.stop
        for _ in range(shift):  # a row that ties with the last leaves out so many distinct times
            stop = bisect.bisect_left(ticks, ticks[max(stop - 1, run.start)], run.start, stop)
        return start, stop - 1

    @functools.cached_property
    def _codes(self) -> Indices:
        return self._rows.groups.code_of_each_row()

    @functools.cached_property
    def _counts(self) -> Indices:
        return np.bincount(self._codes, minlength=self._rows.groups.count)

    @functools.cached_property
    def _latest(self) -> Array:
        """Each group's latest time in the chunk."""
        ticks = arrays.ticks(self._rows.clocks[0].values)
        latest = np.full(self._rows.groups.count, np.fmin.reduce(ticks))
        np.fmax.at(latest, self._codes, ticks)
        return latest


def stored_inputs(like: Inputs, column: int, fields: Fields, rows: slice) -> Inputs:
    """Some rows that lie in a store, with the inputs that the chunk's rows have."""

    def stored(name: Field, given: Floats) -> Floats:
        return arrays.convert(fields[name][rows], np.float64) if len(given) else NO_FLOATS

    values = stored(Field(Kind.VALUES, column=column), like.values)
    elapsed = NO_FLOATS
    if len(like.elapsed):
        elapsed = times.gaps(fields[_TIME][max(rows.start - 1, 0) : rows.stop])[-len(values) :]
    return Inputs(
        values,
        other=stored(Field(Kind.OTHER), like.other),
        weights=stored(Field(Kind.WEIGHTS), like.weights),
        elapsed=elapsed,
        decays=stored(Field(Kind.DECAYS), like.decays),
    )


class _Leaves(NamedTuple):
    numbers: range
    each: Floats  # a summary for each
    whole: Floats


def summary(
    middle: Middle, task: Field, formula: Formula, inputs_of: Callable[[slice], Inputs]
) -> Floats:
    """Of a middle and the row after it. `inputs_of` gives the task's rows at some places."""
    leaf = thresholds.LEAF_ROWS
    wanted = range(middle.start // leaf, (middle.stop + 1) // leaf)
    known = cast("_Leaves | None", middle.memory.get(task))
    if known and known.numbers == wanted:
        return known.whole
    formula = Formula(formula.initial, formula.rule, (), ())
    each, missing = fresh_summaries(formula.initial, len(wanted)), wanted
    if known and wanted.start in known.numbers:
        kept = known.each[wanted.start - known.numbers.start :][: len(wanted)]
        each[: len(kept)], missing = kept, wanted[len(kept) :]
    if missing:
        inputs = inputs_of(slice(missing.start * leaf, missing.stop * leaf))
        leaves = np.arange(len(missing)).repeat(leaf)
        run_formula(summaries.summarise, formula, inputs, leaves, each[-len(missing) :].ravel())
    whole = fresh_summaries(formula.initial, 1).ravel()
    run_formula(summaries.link_all, formula, each.ravel(), whole)
    middle.memory[task] = _Leaves(wanted, each, whole)
    return whole
