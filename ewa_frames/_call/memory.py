"""Refuses a result that cannot fit in memory, before any work is done on it."""

from typing import Literal

from ewa_frames._engine.machine import limits
from ewa_frames._engine.plan import Plan

Shape = Literal["rows", "groups", "times"]  # what the result has one of each of

_FLOAT = 8  # bytes
_SURELY_FITS = 1 << 16  # results
# Floats that are needed beside the results, for each: its key, its time, its place in the order.
_BESIDE: dict[Shape, int] = {"rows": 0, "groups": 2, "times": 8}
_WAYS_OUT: dict[Shape, str] = {
    "rows": "Ask for fewer columns or decays at a time, or pass the rows in pieces through a "
    "Stream. For the latest results alone use last, and for some chosen times use asof",
    "groups": "Ask for fewer columns or decays, or filter the data to fewer groups at a time",
    "times": "Ask for fewer times in each call, or give a frame of just the keys and times wanted",
}


def require_room(plan: Plan, count: int, shape: Shape, columns: int) -> None:
    """For the results of so many columns at `count` rows, groups or times."""
    if count * columns * columns * len(plan.results) < _SURELY_FITS:
        return
    each = columns * plan.results_for_each_column
    if plan.every_pair:
        each *= columns
    working = _BESIDE[shape] + (each if shape == "groups" else 0)  # a history holds them first
    needed = _FLOAT * count * (each + working)
    limit = limits.memory()
    if needed > limit:
        raise ValueError(
            f"{each:,} results for each of {count:,} {shape} would take {needed / 1e9:,.1f} GB, "
            f"and this process may use {limit / 1e9:,.1f} GB. {_WAYS_OUT[shape]}"
        )
