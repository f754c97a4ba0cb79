"""Puts each group's rows in time order, and measures the time between them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import History, last_time
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.layout import Layout
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.rows import Clock, Output, Rows
from ewa_frames._jit import (
    NO_BITS,
    NO_FLOATS,
    NO_INDICES,
    Bitmap,
    Flags,
    Floats,
    Indices,
    run_kernel,
)
from ewa_frames._kernels import timing


class OutOfOrder(ValueError):
    """A row is older than its group's last one in an earlier chunk."""

    group = 0  # its number among the chunk's groups

    def naming(self, key: object) -> "OutOfOrder":
        return OutOfOrder(str(self).replace("its group", f"its group, {key!r},", 1))


class Timeline(NamedTuple):
    """The rows that take part, in an order that is right within each group."""

    order: Indices | None  # None for all rows as they stand
    groups: Grouping
    clock: NDArray[Any] = NO_FLOATS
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

    def arrange(self, array: NDArray[Any]) -> NDArray[Any]:
        if self.order is not None and len(array):
            array = arrays.take(array, self.order)
        return self.layout.lay(array) if self.layout else array

    def restore(self, output: Output, size: int) -> Output:
        """The reverse of `arrange`, with missing results for the rows that took no part."""
        output = self.layout.restore(output) if self.layout else output
        if self.order is None:
            return output
        values = arrays.put(output.values, self.order, size)
        return Output(values, output.complete and self.size == size)

    def original(self, rows: Any) -> Any:
        if self.layout:
            rows = self.layout.lay(np.arange(self.size))[rows]
        return rows if self.order is None else self.order[rows]


def build(
    rows: Rows, history: History | None, timed: bool, stepped: bool = False, deal: bool = False
) -> Timeline:
    """`elapsed` is there if `timed`, and if `stepped` wherever rows tie.

    `deal` asks for the groups in runs, which are then numbered anew.
    """
    order = None if rows.absent is None else np.flatnonzero(~rows.absent)
    if not rows.clocks:
        return _subset(rows, order, NO_FLOATS, deal)
    clock, last = _one_clock(rows, history)
    allowed = np.zeros(len(last), np.int64)  # ANY_TIME
    if history:
        allowed[history.known] = timing.SAME_OR_LATER if history.overlap == "ties" else timing.LATER
    line = None
    dealt = deal and not rows.groups.in_runs
    if not dealt or _measure(_subset(rows, _sample(rows, order), clock), last, allowed, False):
        line = _measure(_subset(rows, order, clock, deal), last, allowed, timed)
    if line is None:
        if history:
            order = np.flatnonzero(_fresh_rows(rows, history, clock, last))
        ranking = argsort(arrays.ticks(clock if order is None else arrays.take(clock, order)))
        order = ranking if order is None else arrays.take(order, ranking)
        if not (timed or stepped):
            return _subset(rows, order, NO_FLOATS, deal)
        line = _measure(_subset(rows, order, clock, deal), last, allowed, True)
    elif stepped and line.has_ties and not timed:
        line = _measure(line, last, allowed, True)
    assert line is not None
    return line


def _sample(rows: Rows, order: Indices | None) -> Indices:
    """Enough rows to see disorder, as a rule, before all are dealt in vain."""
    return np.arange(min(rows.size, 8192)) if order is None else order[:8192]


def _subset(rows: Rows, order: Indices | None, clock: NDArray[Any], deal: bool = False) -> Timeline:
    if order is None and not deal:
        return Timeline(None, rows.groups, clock)
    groups = rows.groups if order is None else rows.groups.take(order)
    line = Timeline(order, groups)
    if deal and groups.size and not groups.in_runs:
        layout = Layout(groups)
        runs = Grouping.from_offsets(layout.offsets)
        line = Timeline(order, runs, layout=layout, offsets=layout.offsets)
        if (
            order is not None and groups.size <= thresholds.CACHED_ROWS
        ):  # so one move costs less than two
            line = line._replace(order=layout.lay(order), layout=None)
    return line._replace(clock=line.arrange(clock))


def _one_clock(rows: Rows, history: History | None) -> tuple[NDArray[Any], NDArray[Any]]:
    """One value for each row and for each group's last row. Several keys become their rank."""
    earlier = history.fields if history else {}
    keys = [clock.values for clock in rows.clocks]
    lasts = [
        earlier.get(last_time(n), np.zeros(rows.groups.count, key.dtype))
        for n, key in enumerate(keys)
    ]
    if len(keys) == 1:
        return keys[0], lasts[0]
    keys = [arrays.ticks(np.concatenate(pair)) for pair in zip(keys, lasts, strict=True)]
    order = argsort(keys[-1])
    for key in keys[-2::-1]:
        order = arrays.take(order, argsort(arrays.take(key, order)))
    changed = np.zeros(len(order), bool)
    for key in keys:
        ordered = arrays.take(key, order)
        changed[1:] |= ordered[1:] != ordered[:-1]
    ranks = arrays.put(np.cumsum(changed, dtype=np.int64), order)
    return ranks[: rows.size], ranks[rows.size :]


def _measure(line: Timeline, last: NDArray[Any], allowed: Indices, timed: bool) -> Timeline | None:
    """The timeline with its ties and perhaps its elapsed times, or None if it is out of order."""
    clock, groups = arrays.ticks(line.clock), line.groups
    elapsed = arrays.allocate(line.size) if timed else NO_FLOATS
    if not (groups.in_runs and line.size):
        state = arrays.ticks(last).copy(), allowed.copy()
        course = run_kernel(timing.elapse_in_groups, clock, groups.codes, *state, elapsed)
    else:
        course = _elapse(line.clock, groups.starts, elapsed)
        if allowed.any():  # only each run's first row needs to know of the history
            heads, since = groups.offsets[:-1], np.empty(groups.count)
            state = arrays.ticks(last).copy(), allowed.copy()
            arguments = clock[heads], np.arange(groups.count), *state, since
            course = min(course, run_kernel(timing.elapse_in_groups, *arguments))
            if timed:
                elapsed[heads] = since
    if course == timing.BACKWARDS:
        return None
    return line._replace(elapsed=elapsed, has_ties=course == timing.TIED)


def _elapse(clock: NDArray[Any], starts: Bitmap, out: Floats) -> int:
    """How the times run."""
    ticks = arrays.ticks(clock)

    def elapse(part: slice) -> int:
        return run_kernel(timing.elapse, ticks, starts, part.start, part.stop, out)

    return min(threads.split(elapse, len(clock)))


def only_falls(ticks: Indices, groups: Grouping) -> bool:
    """Whether time goes back in some group, and forward in none."""
    last = np.zeros(groups.count, np.int64)

    def never_falls(clock: Indices, among: Grouping) -> bool:
        return _measure(Timeline(None, among, clock), last, last, False) is not None

    if len(ticks) < 2 or (ticks[0] < ticks[1] and groups.in_runs and groups.offsets[1] > 1):
        return False
    return never_falls(~ticks, groups) and not never_falls(ticks, groups)


def gaps(clock: NDArray[Any]) -> Floats:
    """The time since the row before. Where times fall, it means nothing."""
    elapsed = arrays.allocate(len(clock))
    _elapse(clock, NO_BITS, elapsed)
    return elapsed


def ages(clock: NDArray[Any], rows: Indices, times: NDArray[Any]) -> Floats:
    """The time from each of these rows to each of these times."""
    clock, times, out = arrays.ticks(clock), arrays.ticks(times), arrays.allocate(len(rows))
    threads.split(
        lambda part: run_kernel(timing.elapse_from, clock, rows[part], times[part], out[part]),
        len(rows),
    )
    return out


def stops(
    clock: NDArray[Any], offsets: Indices, times: NDArray[Any], time_offsets: Indices, shift: int
) -> Indices:
    """See `timing.find_stops`."""
    clock, times = arrays.ticks(clock), arrays.ticks(times)
    out = arrays.allocate(len(times), np.int64)

    def find(part: slice) -> None:
        rest = shift, (part.start, part.stop), out
        run_kernel(timing.find_stops, clock, offsets, times, time_offsets, *rest)

    threads.split(find, len(times), (len(clock) + len(times)) * thresholds.ONE_LANE_COST)
    return out


def _fresh_rows(rows: Rows, history: History, clock: NDArray[Any], last: NDArray[Any]) -> Flags:
    """The rows that take part and cannot be a replay of earlier chunks."""
    groups = rows.groups.codes if rows.groups.count > 1 else np.zeros(rows.size, np.int64)
    present = np.ones(rows.size, bool) if rows.absent is None else ~rows.absent
    early = clock < last[groups] if history.overlap == "ties" else clock <= last[groups]
    replayed: Flags = early & history.known[groups] & present
    if history.overlap != "skip" and replayed.any():
        late = replayed & (clock < last[groups])
        row = int((late if late.any() else replayed).argmax())
        raise _out_of_order(rows, history, row, int(groups[row]), is_tie=not late.any())
    return present & ~replayed


def _out_of_order(rows: Rows, history: History, row: int, group: int, is_tie: bool) -> OutOfOrder:
    at = ", ".join(clock.show(row) for clock in rows.clocks)
    lasts = (Clock(history.fields[last_time(n)], c.zone) for n, c in enumerate(rows.clocks))
    reached = ", ".join(last.show(group) for last in lasts)
    if is_tie:
        advice = "If it is a new row, give the stream overlap='ties'"
    else:
        advice = "Sort the data by time before it is cut into chunks"
    if history.overlap == "raise":
        advice += ". If it is a replay, overlap='skip' leaves such rows out"
    error = OutOfOrder(
        f"a row at {at} arrived after earlier chunks had taken its group to {reached}. {advice}"
    )
    error.group = group
    return error
