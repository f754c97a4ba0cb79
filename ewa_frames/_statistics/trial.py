"""Tries each statistic on a few rows, at import.

Short data runs as plain Python, which allows anything. Long data is compiled for lanes, which allow
only arithmetic and `_jit.ops`. Without this trial, a mistake would first show on long data.
"""

import dis
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ewa_frames._jit import ops
from ewa_frames._statistics.record import Now, Quantile, Reader, Statistic
from ewa_frames._statistics.recurrence import Row, Rule, Span, State, Track, join, span_of, step

_RULE = Rule(beta=0.5, alpha=0.5, rate=0.0, least_decay=0.0, pace=1.0)
_ROWS = [Row(0.5, 1.0, x, y, 0.5, 1.0) for x, y in ((1, 2), (9, -4), (200, 5), (-30, 70))]
_HOW = (
    "Use only + - * /, abs, comparisons, & and |, and the functions of _jit/ops.py, with every "
    "argument given by position. Choose with where(condition, a, b), and write x * x for a square"
)
_ON_LANES = {
    *("add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt"),
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("bitwise_and", "bitwise_or"),
}


class _Lanes(np.ndarray[Any, Any]):
    """Lanes that can do only what compiled ones can."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **_: object) -> Any:
        if ufunc.__name__ not in _ON_LANES:
            raise TypeError(f"lanes have no {ufunc.__name__}")
        return np.asarray(ufunc(*map(np.asarray, inputs))).view(_Lanes)

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot decide an if, and, or, not, min or max")

    def __float__(self) -> float:
        raise TypeError("lanes are no single float, as the functions of math need")


def check(statistic: Statistic) -> None:
    if isinstance(statistic.read, Quantile):  # which has neither lanes nor a state of its own
        return
    readers = [statistic.read, *filter(None, [statistic.about_zero])]
    try:
        with np.errstate(all="ignore"):
            _run_on_lanes(statistic.initial, readers)
        for function in (*readers, *vars(type(statistic.initial)).values()):
            _refuse_keywords(function)
    except TypeError as error:
        raise TypeError(f"{statistic.name} would fail on long data: {error}. {_HOW}") from error
    if statistic.merges and not _merges(statistic, statistic.read):
        raise TypeError(
            f"{statistic.name} has merges=True, but its state for four rows is not the merge of "
            "those for the first two and the last two. Give it merges=False"
        )


def _run_on_lanes(initial: State, readers: list[Callable[[Any, Now], object]]) -> None:
    def wide(record: ops.Record) -> ops.Record:
        fields = (
            np.full(2, np.asarray(field), float).view(_Lanes) for field in ops.flatten(record)
        )
        return ops.shaped(fields, record)

    track = wide(step(wide(Track(0.0, 0.0, initial)), wide(_ROWS[0]), _RULE))
    one = track.observations
    for read in readers:
        read(track.state, Now(one, one, one, one, True, one))


def _refuse_keywords(function: object) -> None:
    if inspect.isfunction(function) and not function.__name__.startswith("_"):
        keywords = {dis.opmap.get("KW_NAMES"), dis.opmap.get("CALL_KW")}
        if not keywords.isdisjoint(function.__code__.co_code[::2]):
            raise TypeError(f"{function.__name__} gives an argument by name")


def _merges(statistic: Statistic, read: Reader) -> bool:
    rows = [ops.widen(row, 0) for row in _ROWS]
    track = Track(0.0, 0.0, statistic.initial)
    for row in rows:
        track = step(track, row, _RULE)
    empty = Span(1.0, 0.0, statistic.initial)
    a, b, c, d = (span_of(statistic.initial, row) for row in rows)
    joined = join(join(join(empty, a), b), join(join(empty, c), d))
    now = Now(1.0, 4.0, 1.0, 1.0, True, 0.0)
    in_turn = read(track.state, now)
    return bool(np.allclose(read(joined.state, now), in_turn, equal_nan=True))
