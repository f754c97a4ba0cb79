"""Puts each group's rows in time order, and measures the time between them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_frames import arrays, threads
from ewa_frames.engine.plan import Pace
from ewa_frames.engine.rows import Flags, Past, Rows
from ewa_frames.kernels import NO_FLOATS, Floats, Indices, call, indexing
from ewa_frames.sorting import argsort


class Timeline(NamedTuple):
    """The rows that take part, in an order that is right within each group."""

    size: int
    order: Indices | None  # None for all rows as they stand
    groups: Indices
    group_count: int
    clock: NDArray[Any] = NO_FLOATS
    elapsed: Floats = NO_FLOATS  # since the group's previous row; infinite for its very first
    has_ties: bool = False

    def arrange(self, array: NDArray[Any]) -> NDArray[Any]:
        return array if self.order is None or not len(array) else arrays.take(array, self.order)

    def restore(self, results: Floats, size: int) -> Floats:
        """The reverse of `arrange`, with missing results for the rows that took no part."""
        return results if self.order is None else arrays.put(results, self.order, size)

    def original(self, rows: Any) -> Any:
        return rows if self.order is None else self.order[rows]

    def last_rows(self) -> Indices:
        return arrays.last_rows(self.groups, self.group_count, self.size)


def build(rows: Rows, past: Past | None, timed: bool = True) -> Timeline:
    """Unless `timed`, the order is all that is wanted."""
    order = None if rows.absent is None else np.flatnonzero(~rows.absent)
    if not rows.clocks:
        return _subset(rows, order, NO_FLOATS)
    clock, last = _one_clock(rows, past)
    allowed = np.full(rows.group_count, indexing.ANY_TIME)
    if past:
        allowed[past.known] = indexing.SAME_OR_LATER if past.overlap == "ties" else indexing.LATER
    timeline = _measure(_subset(rows, order, clock), last, allowed)
    if timeline is None:
        if past:
            order = np.flatnonzero(_fresh_rows(rows, past, clock, last))
        ranking = argsort(arrays.ticks(clock if order is None else clock[order]))
        order = ranking if order is None else order[ranking]
        if not timed:
            return _subset(rows, order, NO_FLOATS)
        timeline = _measure(_subset(rows, order, clock), last, allowed)
        assert timeline is not None
    return timeline


def _subset(rows: Rows, order: Indices | None, clock: NDArray[Any]) -> Timeline:
    whole = Timeline(rows.size, order, rows.groups, rows.group_count, clock)
    if order is None:
        return whole
    return Timeline(
        len(order), order, whole.arrange(rows.groups), rows.group_count, whole.arrange(clock)
    )


def _one_clock(rows: Rows, past: Past | None) -> tuple[NDArray[Any], NDArray[Any]]:
    """One value for each row and for each group's last row. Several keys become their rank."""
    earlier = past.fields if past else {}
    keys = [clock.values for clock in rows.clocks]
    lasts = [
        earlier.get(f"last.{n}", np.zeros(rows.group_count, key.dtype))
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


def _measure(timeline: Timeline, last: NDArray[Any], allowed: Indices) -> Timeline | None:
    """The timeline with its elapsed times, or None if it is out of order."""
    clock, groups, elapsed = (
        arrays.ticks(timeline.clock),
        timeline.groups,
        arrays.allocate(timeline.size),
    )

    def measure(part: slice) -> int:
        return call(indexing.elapse, clock[part.start :], elapsed[1:][part])

    # With one group, only its first row needs to know of the past.
    head, codes = (clock, groups) if len(groups) else (clock[:1], np.zeros(1, np.int64))
    course = call(
        indexing.elapse_in_groups, head, codes, arrays.ticks(last).copy(), allowed.copy(), elapsed
    )
    if len(head) < len(clock):
        course = min(course, *threads.split(measure, len(clock) - 1))
    if course == indexing.BACKWARDS:
        return None
    return Timeline(*timeline[:5], elapsed, course == indexing.TIED)


def _fresh_rows(rows: Rows, past: Past, clock: NDArray[Any], last: NDArray[Any]) -> Flags:
    """The rows that take part and cannot be a replay of earlier chunks."""
    groups = rows.groups if len(rows.groups) else 0
    present = np.ones(rows.size, bool) if rows.absent is None else ~rows.absent
    early = clock < last[groups] if past.overlap == "ties" else clock <= last[groups]
    replayed: Flags = early & past.known[groups] & present
    if past.overlap != "skip" and replayed.any():
        row = int(replayed.argmax())
        group = rows.groups[row] if len(rows.groups) else 0
        at = ", ".join(clock.show(row) for clock in rows.clocks)
        reached = ", ".join(
            clock._replace(values=past.fields[f"last.{n}"]).show(group)
            for n, clock in enumerate(rows.clocks)
        )
        advice = (
            "Sort the data by time first"
            if past.overlap == "ties"
            else (
                "It may be a replay: Stream(overlap='skip') leaves such rows out, and "
                "overlap='ties' accepts an equal time"
            )
        )
        raise ValueError(
            f"a row at {at} arrived after earlier chunks had taken its group to {reached}. {advice}"
        )
    return present & ~replayed


def decays(timeline: Timeline, pace: Pace, spend: bool = False) -> Floats:
    """How much the past ages at each row, where that goes by time. `spend` reuses `elapsed`."""
    rule = pace.rule
    if pace.per is None:
        return NO_FLOATS
    per = float(pace.per.in_ticks(timeline.clock.dtype))
    if not (rule.beta and rule.alpha):
        return np.where(timeline.elapsed == 0, 1.0, rule.beta)
    rate = (np.log1p(-rule.alpha) if rule.alpha < 0.5 else np.log(rule.beta)) / per
    out = timeline.elapsed if spend else arrays.allocate(timeline.size)

    @np.errstate(under="ignore", over="ignore")
    def fill(part: slice) -> None:
        np.exp(np.multiply(timeline.elapsed[part], rate, out=out[part]), out=out[part])
        if rule.least_decay:
            np.maximum(out[part], rule.least_decay, out=out[part])

    threads.in_blocks(fill, timeline.size)
    return out
