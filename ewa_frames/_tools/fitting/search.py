"""Finds the lowest point of many smooth curves at once.

A grid finds each curve's dips, and Newton's method descends into those that could be the deepest.
No curve's result depends on the others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ewa_frames._jit import Flags, Floats, Indices

# Given some curves' numbers and a row of places for each, their heights there.
Heights = Callable[[Indices, Floats], Floats]

NUDGE = 5e-4  # to either side, to measure a slope and a curvature
MOST_ROUNDS = 20
FLAT = 1e-12  # heights that differ by less than this share may differ only by rounding
SLIGHT = 1e-5  # a last step that gains less than this share needs no measuring


class Lowest(NamedTuple):
    places: Floats
    heights: Floats  # NaN for a curve that has none


def lowest(heights: Heights, lows: Floats, highs: Floats, fewest: int) -> Lowest:
    """Of each curve between its bounds. On a flat curve, that is the lower bound.

    A grid has at least the `fewest` points, which are at most 1 apart.
    """
    found = Lowest(np.empty(len(lows)), np.empty(len(lows)))
    sizes = np.maximum(np.ceil(highs - lows).astype(int) + 1, fewest)
    for size in np.unique(sizes):
        curves = np.flatnonzero(sizes == size)
        shares = np.linspace(0, 1, size)
        grid = np.outer(lows[curves], 1 - shares) + np.outer(highs[curves], shares)
        found.places[curves], found.heights[curves] = _lowest_from(heights, curves, grid)
    return found


def _lowest_from(heights: Heights, curves: Indices, grid: Floats) -> Lowest:
    values = heights(curves, grid)
    least = values.min(axis=1, keepdims=True)
    first = np.argmax(values <= least * (1 + FLAT), axis=1)
    each = np.arange(len(curves))
    found = Lowest(grid[each, first], values[each, first])
    rows, dips = _promising_dips(grid, values, least)
    bottoms = _descend(heights, curves[rows], dips)
    is_lower = bottoms.heights < found.heights[rows] * (1 - FLAT)
    for_each_curve = _deepest(rows, bottoms.heights)
    best = for_each_curve[is_lower[for_each_curve]]
    found.places[rows[best]] = bottoms.places[best]
    found.heights[rows[best]] = bottoms.heights[best]
    return found


def _deepest(rows: Indices, heights: Floats) -> Indices:
    """Which of each row's heights is the least."""
    order = np.lexsort([heights, rows])
    return order[np.diff(rows[order], prepend=-1) > 0]


class _Dips(NamedTuple):
    guess: Floats
    # The bottom lies between these.
    left: Floats
    right: Floats
    # The ends of the curve.
    low: Floats
    high: Floats


def _promising_dips(grid: Floats, values: Floats, least: Floats) -> tuple[Indices, _Dips]:
    """With the row of the grid that each is in."""
    before = np.concatenate([values[:, :1], values[:, :-1]], axis=1)
    after = np.concatenate([values[:, 1:], values[:, -1:]], axis=1)
    depth = np.maximum(before, after) - values
    is_dip = (values <= before) & (values <= after) & (depth > FLAT * values)
    at = rows, columns = np.nonzero(is_dip & (values - depth < least))
    last = grid.shape[1] - 1
    left, right = grid[rows, np.maximum(columns - 1, 0)], grid[rows, np.minimum(columns + 1, last)]
    offset, _ = _vertex(before[at], values[at], after[at])
    guess = grid[at] + np.nan_to_num(offset) * (grid[rows, 1] - grid[rows, 0])
    return rows, _Dips(guess, left, right, grid[rows, 0], grid[rows, last])


def _vertex(before: Floats, middle: Floats, after: Floats) -> tuple[Floats, Floats]:
    """The bottom of the parabola through three heights that are 1 apart, if it has one: how far it
    is from the middle, and how far below."""
    slope = (after - before) / 2
    curvature = (before - middle) + (after - middle)
    offset = -slope / np.where(curvature > 0, curvature, np.nan)
    return offset, -slope * offset / 2


def _descend(heights: Heights, curves: Indices, dips: _Dips) -> Lowest:
    found = Lowest(dips.guess.copy(), np.full(len(curves), np.inf))
    active = np.arange(len(curves))
    for _ in range(MOST_ROUNDS):
        if not len(active):
            break
        seen, dips, done = _step(heights, curves[active], dips)
        is_lower = seen.heights < found.heights[active]
        found.places[active[is_lower]] = seen.places[is_lower]
        found.heights[active[is_lower]] = seen.heights[is_lower]
        active = active[~done]
        dips = _Dips(*(field[~done] for field in dips))
    return found


def _step(heights: Heights, curves: Indices, dips: _Dips) -> tuple[Lowest, _Dips, Flags]:
    """The lowest points that it has seen, the narrower dips, and which of them are done."""
    centre = dips.guess.clip(dips.low + NUDGE, dips.high - NUDGE)
    places = (centre[:, None] + [-NUDGE, 0, NUDGE]).clip(dips.low[:, None], dips.high[:, None])
    values = heights(curves, places)
    before, middle, after = values.T
    offset, gain = _vertex(before, middle, after)
    vertex = centre + offset * NUDGE
    left = np.where(after <= before, centre, dips.left)
    right = np.where(after >= before, centre, dips.right)
    is_inside = (left <= vertex) & (vertex <= right)
    arrived = is_inside & (np.abs(offset) <= 2) & (gain <= SLIGHT * middle)
    best = np.arange(len(curves)), values.argmin(axis=1)
    seen = Lowest(
        np.where(arrived, vertex, places[best]), np.where(arrived, middle - gain, values[best])
    )
    guess = np.where(is_inside, vertex, (left + right) / 2)
    return (
        seen,
        _Dips(guess, left, right, dips.low, dips.high),
        arrived | (right - left < 2 * NUDGE),
    )
