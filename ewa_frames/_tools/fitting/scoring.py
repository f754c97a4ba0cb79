"""Two ways to the squared errors of forecasts at many betas.

Errors are measured in a unit near the largest value, which keeps their squares within range.
"""

import copy
import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.reading.asof import read_at
from ewa_frames._engine.routes import needs
from ewa_frames._engine.routes.needs import Scope
from ewa_frames._engine.rows import Output, Rows
from ewa_frames._engine.running.pipeline import routed
from ewa_frames._jit import NO_FLOATS, Floats, Indices, run_kernel, runnable
from ewa_frames._jit.ops import LANES, outline
from ewa_frames._kernels import errors
from ewa_frames._kernels.errors import Aims, Jobs
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._tools.fitting.runs import Runs
from ewa_frames._tuning import thresholds


class Problem(NamedTuple):
    plan_at: Callable[[float], Plan]  # for a beta: a level and, if it needs one, its slope
    is_line: bool
    rows: Rows
    columns: list[Floats]
    moments: Rows | None  # see `Prepared`


def _units(columns: list[Floats], heads: Indices) -> Floats:
    """For the rows from each head to the next."""
    largest = np.full(len(heads), 1e-300)
    for values in columns:
        sizes = np.fmax(np.fmax.reduceat(values, heads), -np.fmin.reduceat(values, heads))
        if np.isinf(sizes).any():
            sizes = np.maximum.reduceat(np.where(np.isfinite(values), np.abs(values), 0), heads)
        largest = np.fmax(largest, sizes)
    return largest


_IN_LANES = Scope(
    needs.ARITHMETIC
    | needs.named("not steady", "several results", "shift", "long shift", "keep_missing")
    | needs.named("per", "unit", "seeded")
)


class InPasses:
    """One fit, with an ordinary call for each beta. It takes any option."""

    GRID = 8  # the fewest points
    PASSES = 20  # of a typical search

    def __init__(self, problem: Problem, runs: Runs) -> None:
        self._problem = problem
        self._pipeline = routed(problem.plan_at(0.5), problem.rows, problem.columns)
        self.units = _units(problem.columns, np.zeros(1, np.int64))
        self._distances = [NO_FLOATS] * len(problem.columns)
        if len(self._pipeline.plan.results) > 1:
            ahead = (runs.distances(runs.line.arrange(column)) for column in problem.columns)
            size = problem.rows.size
            self._distances = [runs.line.restore(Output(each), size).values for each in ahead]

    def mean_squares(self, fits: Indices, betas: Floats) -> Floats:
        # Windows keep the shares that they lay out, so their trials cannot run side by side.
        work = 0 if self._pipeline.windows else betas.size * self._problem.rows.size
        return np.reshape(threads.each(self._at, betas.ravel().tolist(), work), betas.shape)

    def _at(self, beta: float) -> float:
        room, scale = np.empty(2 * LANES), 1 / self.units[0]
        sums = [
            run_kernel(errors.squared_error, values, forecasts, scale, room)
            for values, forecasts in zip(self._problem.columns, self._forecasts(beta), strict=True)
        ]
        total, count = map(math.fsum, zip(*sums, strict=True))
        return total / count if count else math.nan

    def _forecasts(self, beta: float) -> list[Floats]:
        plan_at, _, rows, columns, moments = self._problem
        if moments:
            levels, *slopes = read_at(plan_at(beta), rows, columns, moments)
        else:
            trial = copy.copy(self._pipeline)  # which has put the rows in order already
            trial.plan = plan_at(beta)
            levels, *slopes = trial.results(columns)
        if not slopes:
            return [level.values for level in levels]
        return [
            level.values + np.where(np.isnan(slope.values), 0, slope.values) * distances
            for level, slope, distances in zip(levels, slopes[0], self._distances, strict=True)
        ]


class InLanes:
    """A fit for each group, or one for all. Each pass over a group tries a beta in each lane."""

    GRID = 16
    PASSES = 3  # a search is about so many times the work of its first call, the grid

    @staticmethod
    def can_score(problem: Problem, runs: Runs) -> bool:
        plan = problem.plan_at(0.5)
        walk = plan.walks[0]
        is_path = walk.unit == "halflife"  # whose distances depend on beta
        # An ordinary call refuses tied observations after a start.
        may_be_refused = walk.formula.rule.started and walk.per and runs.line.has_ties
        if problem.moments or is_path or may_be_refused:
            return False
        return _IN_LANES.covers(needs.of_plan(plan))

    def __init__(self, problem: Problem, runs: Runs, per_group: bool) -> None:
        plan, line = problem.plan_at(0.5), runs.line
        initial, rule, readers, empties = plan.walks[0].formula_for(line.clock.dtype)
        rule = rule._replace(varies=True, rate=1.0)  # each lane brings its own decay and rate
        self._formula = Formula(initial, rule, readers[:1], empties[:1])
        self._runs = runs
        columns = [line.arrange(column) for column in problem.columns]
        self.units = _units(columns, runs.offsets[: -1 if per_group else 1])
        seeds = line.arrange(problem.rows.seeds)
        elapsed = NO_FLOATS if runs.per is None else line.elapsed
        self._columns = []
        for values in columns:
            targets = values
            if plan.keep_missing and len(runs.weights):
                targets = np.where(runs.weights > 0, values, np.nan)
            aims = Aims(targets, runs.stops, Queries(distances=runs.distances(values)))
            self._columns.append((Inputs(values, 1, seeds, runs.weights, elapsed), aims))
        self._heads = runs.offsets[:-1]
        self._ends = runs.offsets[1:]
        if not per_group:  # summed in an order that depends neither on the library's codes
            order = np.argsort(runs.first_rows())
            self._heads = self._heads[order]
            self._ends = self._ends[order]
        self._rows_before = np.append(0, np.cumsum(self._ends - self._heads))
        self._cuts = None
        if not per_group:  # nor on the threads
            rows = np.append(np.arange(0, line.size, thresholds.CACHED_BLOCK), line.size)
            self._cuts = np.unique(np.searchsorted(self._rows_before, rows))

    def mean_squares(self, fits: Indices, betas: Floats) -> Floats:
        if self._cuts is None:
            sums = self._sums(fits, fits + 1, 1 / self.units[fits], betas)
        else:
            firsts, stops = self._cuts[:-1], self._cuts[1:]
            each = np.tile(firsts, len(fits)), np.tile(stops, len(fits))
            scales = np.full(len(each[0]), 1 / self.units[0])
            sums = self._sums(*each, scales, betas.repeat(len(firsts), axis=0))
            sums = sums.reshape(2, len(fits), len(firsts), -1).sum(axis=2)
        totals, counts = sums
        mean_squares: Floats = totals / np.where(counts > 0, counts, np.nan)
        return mean_squares

    def _sums(self, firsts: Indices, stops: Indices, scales: Floats, betas: Floats) -> Floats:
        """The squared errors, and their number, for each range of groups at each of its betas."""
        count, wanted = betas.shape
        packs = math.ceil(wanted / LANES)
        padded = np.full((count, packs * LANES), 0.5)
        padded[:, :wanted] = betas
        rates = NO_FLOATS
        if self._runs.per is not None:
            with np.errstate(divide="ignore", over="ignore"):
                rates = (np.log2(padded.ravel()) / self._runs.per).clip(-sys.float_info.max)
        each_pack = firsts.repeat(packs), stops.repeat(packs), scales.repeat(packs)
        jobs = Jobs(self._heads, self._ends, *each_pack, padded.ravel(), rates)
        sums = sum(self._run(inputs, aims, jobs) for inputs, aims in self._columns)
        by_kind = np.reshape(sums, (count, packs, 2, LANES)).transpose(2, 0, 1, 3)
        return by_kind.reshape(2, count, -1)[:, :, :wanted]

    def _run(self, inputs: Inputs, aims: Aims, jobs: Jobs) -> Floats:
        formula = self._formula
        out = arrays.allocate(len(jobs.firsts) * 2 * LANES)
        known = ""
        if self._runs.line.size >= thresholds.FOLD_FIT_FROM:
            known = outline((formula, inputs, aims))
        arguments = formula, inputs, aims, known, jobs, out
        variant = type(formula.initial), formula.readers, known
        done = np.cumsum(self._rows_before[jobs.stops] - self._rows_before[jobs.firsts])
        rows = int(done[-1])
        score = runnable(errors.score, (*arguments, 0, 0), variant, rows)

        def score_part(part: slice) -> None:
            start, stop = np.searchsorted(done, [part.start, part.stop], "right").tolist()
            score(*arguments, start, stop)

        threads.split(score_part, rows, rows * LANES)
        return out
