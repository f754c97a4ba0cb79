"""Regressions. With many regressors the moments far outnumber the results, so rows go in pieces."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import History
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.matrices.pairs import pairs_of, walk_pairs
from ewa_frames._engine.order import timeline
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Clock, Output, Outputs, Rows
from ewa_frames._jit import Floats, Indices, run_kernel
from ewa_frames._jit.ops import LANES
from ewa_frames._kernels.solve import Shape, scratch_size, solve
from ewa_frames._statistics.regression import PARTS


def fit(
    plan: Plan, rows: Rows, columns: Sequence[Floats], history: History | None, moments: Rows | None
) -> tuple[Outputs, int]:
    """The results at the rows or else at the moments, and how many rows took part."""
    size, results = (moments or rows).size, plan.results_for_each_column * len(columns)
    working = len(plan.results) // len(PARTS) * len(columns) * _entries(plan)
    at_once = max(thresholds.MOMENTS_AT_ONCE, size * results) // max(working, 1) + 1
    if size <= at_once or working <= thresholds.FEW_MOMENTS * results:
        return _at_once(plan, rows, columns, history, moments)
    targets = np.arange(size)
    unobserved = _unobserved(rows, columns) if moments and plan.keep_missing else []
    if moments:
        targets = np.concatenate([np.full(rows.size, -1), targets])
        rows, columns = _with_moments_as_rows(rows, columns, moments)
        plan = plan._replace(keep_missing=False)
    out = arrays.allocate(size * results).reshape(-1, len(columns), size)
    out[:] = np.nan
    taken = 0
    for piece, groups, own in _pieces(rows, history, at_once):
        is_stretch = (np.diff(piece) == 1).all()  # which needs no copy
        own_rows = slice(piece[0], piece[-1] + 1) if is_stretch else piece
        some = rows.part(own_rows, groups)
        outputs, _ = _at_once(plan, some, [column[own_rows] for column in columns], own, None)
        wanted = targets[piece] >= 0 if moments else slice(None)
        places = targets[piece][wanted] if moments else own_rows
        for result, by_column in zip(out, outputs, strict=True):
            result[:, places] = [output.values[wanted] for output in by_column]
        taken += len(piece)
    for column, hidden in enumerate(unobserved):
        out[:, column, hidden] = np.nan
    return [[Output(values) for values in result] for result in out], taken


def variables(rows: Rows, columns: Sequence[Floats]) -> list[Floats]:
    """For each column, the regressors and then itself, each with the gaps of all of them."""
    found: list[Floats] = []
    for column in columns:
        own = [*rows.on, column]
        whole = functools.reduce(np.logical_and, map(np.isfinite, own))
        found += own if whole.all() else [np.where(whole, values, np.nan) for values in own]
    return found


def _at_once(
    plan: Plan, rows: Rows, columns: Sequence[Floats], history: History | None, moments: Rows | None
) -> tuple[Outputs, int]:
    fits, taken = Fits(plan, len(columns), (moments or rows).size), 0
    if fits.size and columns:
        own = variables(rows, columns)
        taken = walk_pairs(plan, rows, own, fits.pairs, history, moments, fits.receive)
    return fits.outputs(), taken


def _pieces(
    rows: Rows, history: History | None, most: int
) -> Iterator[tuple[Indices, Grouping | None, History | None]]:
    """The rows that take part, in order. Each piece may have groups and a history of its own."""
    line = timeline.build(rows, history, timed=False, deal=not history)
    order = line.original(np.arange(line.size))
    if history:
        overlap, history.overlap = history.overlap, "ties"  # the timeline has judged the late rows
        yield from ((piece, None, history) for piece in _in_turn(order, history, most))
        history.overlap = overlap
        return
    offsets, first = line.groups.offsets, 0
    while line.size and first < len(offsets) - 1:
        stop = int(np.searchsorted(offsets, offsets[first] + most, "right")) - 1
        if stop > first:  # whole groups, which need no history
            groups = Grouping.from_offsets(offsets[first : stop + 1] - offsets[first])
            yield order[offsets[first] : offsets[stop]], groups, None
        else:
            stop, own = first + 1, History("ties", np.zeros(1, bool))
            for piece in _in_turn(order[offsets[first] : offsets[stop]], own, most):
                yield piece, Grouping(len(piece)), own
        first = stop


def _in_turn(order: Indices, history: History, most: int) -> Iterator[Indices]:
    """A piece is never shorter than the history, which is copied for each."""
    while len(order):
        size = max(most, len(history.known), *(len(t.groups) for t in history.tails.values()))
        yield order[:size]
        order = order[size:]


def _with_moments_as_rows(
    rows: Rows, columns: Sequence[Floats], moments: Rows
) -> tuple[Rows, list[Floats]]:
    """Each moment becomes a row with no weight, after any others at its time."""

    def doubled(values: Floats) -> Floats:
        return np.concatenate(
            [values, np.full(moments.size, np.nan) if moments.foreign else values]
        )

    both = rows, moments
    codes = [r.groups.codes if r.groups.count > 1 else np.zeros(r.size, np.int64) for r in both]
    absent = [np.zeros(r.size, bool) if r.absent is None else r.absent for r in both]
    times = [r.clocks[0].values for r in both]
    if not rows.any_take_part() or not moments.any_take_part():  # whose times have no true type
        times[0] = np.zeros(rows.size, times[1].dtype)
    weights = rows.weights if len(rows.weights) else np.ones(rows.size)
    joined = Rows(
        Grouping(rows.size + moments.size, moments.groups.count, np.concatenate(codes)),
        (Clock(np.concatenate(times), moments.clocks[0].zone),),
        np.concatenate(absent),
        np.concatenate([weights, np.zeros(moments.size)]),
        on=tuple(map(doubled, rows.on)),
    )
    return joined, [*map(doubled, columns)]


def _unobserved(rows: Rows, columns: Sequence[Floats]) -> list[Indices]:
    """For each column, the rows that are no observation."""
    known = functools.reduce(np.logical_and, map(np.isfinite, rows.on))
    if len(rows.weights):
        known &= rows.weights > 0
    return [np.flatnonzero(~(known & np.isfinite(column))) for column in columns]


def _entries(plan: Plan) -> int:
    """Of one fit at one row: the moments of every pair, the means and the deviations."""
    count = plan.regressors + 1
    return count * (count + 1) // 2 + 2 * count


class Fits:
    """Collects the pairs' results for so many columns and rows, and solves for the coefficients."""

    def __init__(self, plan: Plan, columns: int, size: int) -> None:
        assert plan.pairing
        self.size, self.pairs = size, pairs_of(plan, max(columns, 1))
        # An odd number of cache lines for each entry, so that they share no cache set.
        self._shape = Shape(*plan.pairing, slots=-(-size // LANES) | 1)
        shape = len(plan.results) // len(PARTS), columns, _entries(plan), self._shape.slots * LANES
        self._tables = arrays.allocate(int(np.prod(shape))).reshape(shape)
        self._tables[..., size:] = 0

    def receive(self, batch: slice, results: list[Floats]) -> None:
        count = self._shape.regressors + 1
        x, y = self.pairs[:, batch]
        column, row, alone = x // count, x % count, np.flatnonzero(x == y)
        moment = row * (row + 1) // 2 + y % count
        mean = count * (count + 1) // 2 + row[alone]
        for decay, table in enumerate(self._tables[..., : self.size]):
            moments, means, deviations = results[decay * len(PARTS) :][: len(PARTS)]
            table[column, moment] = moments
            for place, pair in zip(mean, alone, strict=True):
                table[column[pair], place] = means[pair]
                table[column[pair], place + count] = deviations[pair]

    def outputs(self) -> Outputs:
        outputs: Outputs = []
        for tables in self._tables:
            fits = [self._solved(table) for table in tables]
            terms = range(self._shape.regressors + self._shape.intercept + 1)
            outputs += [[Output(fit[term]) for fit in fits] for term in terms]
        return outputs

    def _solved(self, table: Floats) -> Floats:
        shape = self._shape
        terms = shape.regressors + shape.intercept + 1
        out = arrays.allocate(terms * table.shape[1])

        def solve_part(part: slice) -> None:
            scratch = np.empty(scratch_size(shape.regressors) * LANES)
            run_kernel(solve, table.ravel(), shape, part.start, part.stop, scratch, out)

        threads.split(solve_part, shape.slots, table.size)
        return out.reshape(terms, -1)[:, : self.size]
