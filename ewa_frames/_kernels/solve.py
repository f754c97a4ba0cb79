"""Weighted least squares from joint moments, for a row in each lane.

The covariances are factored as LDLᵀ. The variables are the regressors, and then the data.
"""

from math import inf, nan
from typing import NamedTuple

from ewa_frames._jit import Floats
from ewa_frames._jit.ops import LANES, load, store, where, widen
from ewa_frames._statistics.recurrence import TINY

# Bounds on the rounding error in a variance: of the walk as a share of that variance, and of the
# data as a share of its squared mean.
WALK_NOISE, DATA_NOISE = 1e-15, 2.0**-104
# A regressor must add this many times the walk's error, or its coefficient has too few true digits.
MARGIN = 1e6
_EVERY_LANE = (0,) * LANES
# The parts of the scratch that have an entry for each variable. L follows them.
ROW, PIVOT, DIVISOR, NOISE, LEAST, REST, SLOPE, LOWER = range(8)


class Shape(NamedTuple):
    regressors: int
    intercept: bool
    slots: int  # rows in each entry of the table and each result, in units of `LANES`


class _Work(NamedTuple):
    table: Floats  # the lower triangle of the covariances, the means, and the rows' deviations
    scratch: Floats
    variables: int
    slots: int
    slot: int

    def entry(self, number: int) -> float:
        return load(self.table, number * self.slots + self.slot, widen(0.0, _EVERY_LANE))

    def mean(self, i: int) -> float:
        return self.entry(_triangle(self.variables) + i)

    def deviation(self, i: int) -> float:
        return self.entry(_triangle(self.variables) + self.variables + i)

    def get(self, part: int, i: int) -> float:
        return load(self.scratch, part * self.variables + i, widen(0.0, _EVERY_LANE))

    def put(self, part: int, i: int, value: float) -> None:
        store(self.scratch, part * self.variables + i, value)

    def lower(self, i: int, j: int) -> float:
        return self.get(LOWER, _triangle(i) + j)


def _triangle(size: int) -> int:
    return size * (size + 1) // 2


def scratch_size(regressors: int) -> int:
    return LOWER * (regressors + 1) + _triangle(regressors + 1)


def solve(table: Floats, shape: Shape, start: int, stop: int, scratch: Floats, out: Floats) -> None:
    """Writes any intercept, the coefficients and the residual, for some slots of rows."""
    for slot in range(start, stop):
        work = _Work(table, scratch, shape.regressors + 1, shape.slots, slot)
        for i in range(work.variables):
            _eliminate(work, i)
            if i < shape.regressors:
                _find_pivot(work, i)
        if not shape.intercept:
            _uncentre(work)
        _substitute(work, shape.intercept, out)


def _eliminate(work: _Work, i: int) -> None:
    """Finds row i of L."""
    for j in range(i):
        moment = work.entry(_triangle(i) + j)
        for k in range(j):
            moment = moment - work.get(ROW, k) * work.lower(j, k)
        work.put(ROW, j, moment)
        work.put(LOWER, _triangle(i) + j, moment / work.get(DIVISOR, j))


def _find_pivot(work: _Work, i: int) -> None:
    """Entry i of D, which counts as 0 if it is no more than its own error."""
    pivot, mean = work.entry(_triangle(i) + i), work.mean(i)
    rounding = DATA_NOISE * mean * mean + TINY
    noise, least = WALK_NOISE * pivot + rounding, MARGIN * WALK_NOISE * pivot + rounding
    for j in range(i):
        share = work.lower(i, j)
        pivot = pivot - share * work.get(ROW, j)
        noise = noise + share * share * work.get(NOISE, j)
        least = least + share * share * work.get(LEAST, j)
    work.put(NOISE, i, noise)
    work.put(LEAST, i, least)
    work.put(PIVOT, i, where(pivot > noise, pivot, 0.0))
    work.put(DIVISOR, i, where(pivot > noise, pivot, inf))


def _uncentre(work: _Work) -> None:
    """Adds the means' outer product to the factors. Added to the moments, it would drown them."""
    for i in range(work.variables):
        work.put(REST, i, work.mean(i))
    weight = widen(1.0, _EVERY_LANE)
    for j in range(work.variables - 1):
        old, rest = work.get(PIVOT, j), work.get(REST, j)
        pivot = old + weight * rest * rest
        kept, gain = old / pivot, weight * rest / pivot
        for i in range(j + 1, work.variables):
            share = work.lower(i, j)
            work.put(LOWER, _triangle(i) + j, kept * share + gain * work.get(REST, i))
            work.put(REST, i, work.get(REST, i) - rest * share)
        work.put(PIVOT, j, pivot)
        weight = weight * kept


def _substitute(work: _Work, intercept: bool, out: Floats) -> None:
    count = work.variables - 1
    first = 1 if intercept else 0
    solvable = work.get(PIVOT, 0) > work.get(LEAST, 0)
    for j in range(1, count):
        solvable = solvable & (work.get(PIVOT, j) > work.get(LEAST, j))
    constant, residual = work.mean(count), work.deviation(count)
    for j in range(count - 1, -1, -1):
        slope = work.lower(count, j)
        for i in range(j + 1, count):
            slope = slope - work.lower(i, j) * work.get(SLOPE, i)
        slope = where(solvable, slope, nan)
        work.put(SLOPE, j, slope)
        store(out, (first + j) * work.slots + work.slot, slope)
        constant = constant - slope * work.mean(j)
        residual = residual - slope * work.deviation(j)
    if intercept:
        store(out, work.slot, constant)
    else:
        residual = residual + constant
    store(out, (first + count) * work.slots + work.slot, residual)
