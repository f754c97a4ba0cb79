"""Puts each group's rows in time order, and measures the time between them."""

from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import History, last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order import late, times
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.layout import Layout
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.order.times import Before
from ewa_frames._engine.rows import Output, Rows
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Array, Floats, Indices
from ewa_frames._kernels import timing
from ewa_frames._tuning import thresholds


class Wanted(NamedTuple):
    """What a timeline is to have beside the order."""

    elapsed: bool = False  # the time from row to row
    steps: bool = False  # the clock, and the time from row to row if any rows tie
    runs: bool = False  # the groups in runs, for which they are numbered anew


class Timeline(NamedTuple):
    """The rows that take part, in an order that is right within each group."""

    order: Indices | None  # None for all rows as they stand
    groups: Grouping
    clock: Array = NO_FLOATS
    elapsed: Floats = NO_FLOATS  # since the group's previous row; infinite for its very first
    has_ties: bool = False
    layout: Layout | None = None  # if, after `order`, the groups were dealt into runs
    offsets: Indices = NO_INDICES  # of groups that were put in runs, the empty ones too

    @property
    def size(self) -> int:
        return self.groups.size

    @property
    def moves_rows(self) -> bool:
        return self.order is not None or self.layout is not None

    def arrange(self, array: Array) -> Array:
        return _arranged(array, self.order, self.layout)

    def restore(self, output: Output, size: int) -> Output:
        """The reverse of `arrange`, with missing results for the rows that took no part."""
        if self.layout:
            output = self.layout.restore(output)
        if self.order is None:
            return output
        values = arrays.put(output.values, self.order, size)
        return Output(values, output.complete and self.size == size)

    def original(self, rows: Indices) -> Indices:
        """Where some of the timeline's rows came from."""
        if self.layout:
            rows = self.layout.lay(np.arange(self.size))[rows]
        return rows if self.order is None else self.order[rows]


def build(rows: Rows, history: History | None, wanted: Wanted) -> Timeline:
    present = None if rows.absent is None else np.flatnonzero(~rows.absent)
    if not rows.clocks:
        return _taking(rows, present, NO_FLOATS, wanted.runs)
    clock, before = _one_clock(rows, history)
    if line := _if_in_order(rows, present, clock, before, wanted):
        return line
    if history:
        present = np.flatnonzero(late.fresh_rows(rows, history, clock, before.last))
    order = _by_time(clock, present)
    if not (wanted.elapsed or wanted.steps):
        return _taking(rows, order, NO_FLOATS, wanted.runs)
    line = _measured(_taking(rows, order, clock, wanted.runs), before, elapsed=True)
    assert line is not None
    return line


def _if_in_order(
    rows: Rows, present: Indices | None, clock: Array, before: Before, wanted: Wanted
) -> Timeline | None:
    if wanted.runs and not rows.groups.in_runs:  # look at some rows, before all are dealt in vain
        some = thresholds.ORDER_SAMPLE
        sample = np.arange(min(rows.size, some)) if present is None else present[:some]
        if not _measured(_taking(rows, sample, clock, runs=False), before, elapsed=False):
            return None
    line = _measured(_taking(rows, present, clock, wanted.runs), before, wanted.elapsed)
    if line and line.has_ties and wanted.steps and not wanted.elapsed:
        return _measured(line, before, elapsed=True)
    return line


def _by_time(clock: Array, present: Indices | None) -> Indices:
    if present is None:
        return argsort(arrays.ticks(clock))
    return arrays.take(present, argsort(arrays.ticks(arrays.take(clock, present))))


def _taking(rows: Rows, order: Indices | None, clock: Array, runs: bool) -> Timeline:
    """These rows, in this order, and perhaps with their groups then dealt into runs."""
    groups = rows.groups if order is None else rows.groups.take(order)
    if groups.in_runs or not (runs and groups.size):
        return Timeline(order, groups, _arranged(clock, order, None))
    dealing = Layout(groups)
    layout: Layout | None = dealing
    if order is not None and groups.size <= thresholds.CACHED_ROWS:  # one move costs less than two
        order = dealing.lay(order)
        layout = None
    groups = Grouping.from_offsets(dealing.offsets)
    clock = _arranged(clock, order, layout)
    return Timeline(order, groups, clock, layout=layout, offsets=dealing.offsets)


def _arranged(array: Array, order: Indices | None, layout: Layout | None) -> Array:
    if order is not None and len(array):
        array = arrays.take(array, order)
    return layout.lay(array) if layout else array


def _measured(line: Timeline, before: Before, elapsed: bool) -> Timeline | None:
    """The timeline with its ties and perhaps its elapsed times, or None if it is out of order."""
    gaps = arrays.allocate(line.size) if elapsed else NO_FLOATS
    course = times.course(line.clock, line.groups, before, gaps)
    if course == timing.BACKWARDS:
        return None
    has_ties = course == timing.TIED
    return Timeline(line.order, line.groups, line.clock, gaps, has_ties, line.layout, line.offsets)


def _one_clock(rows: Rows, history: History | None) -> tuple[Array, Before]:
    """One value for each row and for each group's last row. Several keys become their rank."""
    keys = [clock.values for clock in rows.clocks]
    lasts = [np.zeros(rows.groups.count, key.dtype) for key in keys]
    allowed = np.zeros(rows.groups.count, np.int64)
    if history:
        lasts = [history.fields.get(last_time(n), none) for n, none in enumerate(lasts)]
        allowed[history.known] = timing.SAME_OR_LATER if history.overlap == "ties" else timing.LATER
    if len(keys) == 1:
        return keys[0], Before(lasts[0], allowed)
    ranks = _ranks([arrays.ticks(np.concatenate(pair)) for pair in zip(keys, lasts, strict=True)])
    return ranks[: rows.size], Before(ranks[rows.size :], allowed)


def _ranks(keys: list[Array]) -> Indices:
    """By the first key, and then by the next. Rows with equal keys have one rank."""
    order = argsort(keys[-1])
    for key in keys[-2::-1]:
        order = arrays.take(order, argsort(arrays.take(key, order)))
    changed = np.zeros(len(order), bool)
    for key in keys:
        ordered = arrays.take(key, order)
        changed[1:] |= ordered[1:] != ordered[:-1]
    return arrays.put(np.cumsum(changed, dtype=np.int64), order)
