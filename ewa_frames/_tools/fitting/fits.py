"""The best beta for all the groups together, or for each."""

from typing import NamedTuple

import numpy as np

from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._jit import Flags, Floats, Indices, passes
from ewa_frames._tools.fitting import search
from ewa_frames._tools.fitting.runs import Runs
from ewa_frames._tools.fitting.scale import TINIEST, Scale, Spacing
from ewa_frames._tools.fitting.scoring import InLanes, InPasses, Problem
from ewa_frames._tuning import thresholds

FINE_GRID = 48  # points


class Fits(NamedTuple):
    """Where there is nothing to fit, the numbers are NaN."""

    beta: Floats
    rmse: Floats
    spacing: Floats  # the typical time between rows, in units of `per`
    out_of_range: Flags  # whether the best beta for that unit is too near 0 or 1 for a float

    @classmethod
    def none(cls, count: int) -> "Fits":
        beta, rmse, spacing = np.full((3, count), np.nan)
        return cls(beta, rmse, spacing, np.zeros(count, bool))

    def put(self, groups: Indices, fits: "Fits") -> None:
        for field, values in zip(self, fits, strict=True):
            field[groups] = values


def pooled(problem: Problem) -> Fits:
    if not problem.rows.any_take_part():
        return Fits.none(1)
    runs = Runs(problem.plan_at(0.5).walks[0], problem.rows)
    # An ordinary call puts the parts of one long group in its lanes and threads.
    is_long = np.diff(runs.offsets).max() >= max(thresholds.LONG_FIT, runs.line.size / 2)
    spacing = Spacing.of(runs, per_group=False)
    if is_long or not InLanes.can_score(problem, runs):
        return _search(problem, InPasses(problem, runs), spacing)
    return _search(problem, InLanes(problem, runs, per_group=False), spacing)


def for_each_group(problem: Problem) -> Fits:
    """By the groups' codes."""
    groups = problem.rows.groups
    if groups.count == 1:
        return pooled(problem)
    fits = Fits.none(groups.count)
    if not problem.rows.any_take_part():
        return fits
    runs = Runs(problem.plan_at(0.5).walks[0], problem.rows)
    if InLanes.can_score(problem, runs):
        scorer = InLanes(problem, runs, per_group=True)
        fits.put(runs.group_codes(), _search(problem, scorer, Spacing.of(runs, per_group=True)))
        return fits
    order = np.argsort(groups.codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups.codes[order])) + 1):
        fits.put(groups.codes[rows[:1]], pooled(_part(problem, rows)))
    return fits


def _part(problem: Problem, rows: Indices) -> Problem:
    alone = Grouping(len(rows))
    columns = [column[rows] for column in problem.columns]
    moments = problem.moments and problem.moments.part(rows, alone)
    return Problem(
        problem.plan_at, problem.is_line, problem.rows.part(rows, alone), columns, moments
    )


def _search(problem: Problem, scorer: InLanes | InPasses, spacing: Spacing) -> Fits:
    # Uneven rows can give the error narrow dips. In lanes a finer grid costs little, and the other
    # way is mostly for long groups, in which such dips average out.
    in_lanes = isinstance(scorer, InLanes)
    is_weighted = len(problem.rows.weights) > 0
    is_uneven = is_weighted or (problem.is_line and bool(problem.rows.clocks))
    scale = Scale(spacing, problem.is_line, bends_near_zero=in_lanes and is_weighted)
    grid = FINE_GRID if in_lanes and is_uneven else scorer.GRID

    def mean_squares(fits: Indices, places: Floats) -> Floats:
        return scorer.mean_squares(fits, scale.betas(fits, places))

    with passes(scorer.PASSES):
        places, least = search.lowest(mean_squares, scale.lows, scale.highs, grid)
    betas = scale.betas(np.arange(len(places)), places[:, None])[:, 0]
    betas[np.isnan(least)] = np.nan
    would_be_lower = (TINIEST**spacing.typical > 0.01) & (places < scale.lows + search.NUDGE)
    out_of_range = would_be_lower | (spacing.typical > 1e10)
    return Fits(betas, np.sqrt(least) * scorer.units, spacing.typical, out_of_range)
