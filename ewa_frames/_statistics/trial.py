"""Tries each statistic on a few rows, at import, and holds it to what its record promises."""

import math

import numpy as np

from ewa_frames._jit import dialect, ops
from ewa_frames._statistics.record import Now, Quantile, Reader, Statistic
from ewa_frames._statistics.recurrence import (
    Row,
    Rule,
    Span,
    State,
    Track,
    join,
    observe,
    span_of,
    step,
)

_RULE = Rule(beta=0.5, alpha=0.5, rate=0.0, least_decay=0.0, pace=1.0)
_VALUES = (1, 2), (9, 4), (math.nan, 0), (200, 5), (30, 70)
_ROWS = [ops.widen(Row(0.5, 1.0, x, y, 0.5, 1.0), 0) for x, y in _VALUES]
_NOW = Now(decay=1.0, observations=4.0, x=1.0, y=1.0, unbiased=True, distance=0.0)
_LATER = Now(decay=0.5, observations=4.0, x=7.0, y=3.0, unbiased=True, distance=2.0)


def check(statistic: Statistic) -> None:
    name, read = statistic.name, statistic.read
    if isinstance(read, Quantile):  # which has neither lanes nor a state of its own
        return
    with np.errstate(all="ignore"):
        try:
            _try_on_lanes(statistic.initial, [read, *filter(None, [statistic.about_zero])])
        except TypeError as error:
            raise TypeError(f"{name} would fail on long data: {error}. {dialect.HOW}") from error
        if problem := _broken_promise(statistic, read):
            raise TypeError(f"{name} {problem}")


def _try_on_lanes(initial: State, readers: list[Reader]) -> None:
    with dialect.held_to(type(initial), *readers):
        track = step(dialect.in_lanes(Track(0.0, 0.0, initial)), dialect.in_lanes(_ROWS[0]), _RULE)
        dialect.require_floats(track)
        track = dialect.in_lanes(track)
        one = track.observations
        for read in readers:
            dialect.require_lanes(read(track.state, Now(one, one, one, one, True, one)))


def _broken_promise(statistic: Statistic, read: Reader) -> str | None:
    track = ops.widen(Track(0.0, 0.0, statistic.initial), 0)
    for row in _ROWS:
        track = step(track, row, _RULE)
    if any(map(math.isnan, ops.flatten(track))):
        return (
            "has NaN in its state after a missing row. That row arrives as zeros with no weight: "
            "guard any division by it with where"
        )
    result = read(track.state, _NOW)
    if statistic.steady and not _agree(read(track.state, _LATER), result):
        return "has steady=True, but its reader looks at the row or its decay. Give it steady=False"
    if statistic.merges and not _agree(read(_in_two_halves(statistic.initial), _NOW), result):
        return (
            "has merges=True, but its state for some rows is not the merge of those for their two "
            "halves. Give it merges=False"
        )
    return None


def _in_two_halves(initial: State) -> State:
    empty = ops.widen(Span(1.0, 0.0, initial), 0)
    pending = empty.decay
    halves = []
    for rows in (_ROWS[:2], _ROWS[2:]):
        span = empty
        for row in rows:
            seen, pending = observe(pending, row, _RULE)
            span = join(span, span_of(initial, seen))
        halves.append(span)
    return join(*halves).state


def _agree(one: float, other: float) -> bool:
    return math.isclose(one, other, abs_tol=1e-9) or (math.isnan(one) and math.isnan(other))
