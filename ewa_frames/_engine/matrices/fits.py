"""Regressions: the moments of each pair of variables, and the coefficients that they give."""

import functools
from collections.abc import Sequence

import numpy as np

from ewa_frames._engine.history import History
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.matrices.pairs import Pairs, pairs_of
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Block, Output, Outputs, Rows, each_column
from ewa_frames._jit import Floats, run_kernel
from ewa_frames._jit.ops import LANES
from ewa_frames._kernels.solve import Shape, scratch_size, solve
from ewa_frames._statistics.regression import PARTS, entries


def walked(
    plan: Plan, rows: Rows, blocks: Sequence[Block], history: History | None, moments: Rows | None
) -> Outputs:
    """At the rows, or else at the moments."""
    columns = each_column(*blocks)
    fits = Fits(plan, len(columns), (moments or rows).size)
    if fits.size and columns:
        pairs = Pairs(plan, rows, variables(rows, columns), fits.pairs)
        pairs.results(history, moments, fits.receive)
    return fits.outputs()


def variables(rows: Rows, columns: Sequence[Floats]) -> list[Floats]:
    """For each column, the regressors and then itself, each with the gaps of all of them."""
    found: list[Floats] = []
    for column in columns:
        own = [*rows.on, column]
        whole = functools.reduce(np.logical_and, map(np.isfinite, own))
        found += own if whole.all() else [np.where(whole, values, np.nan) for values in own]
    return found


class Fits:
    """Collects the pairs' results for so many columns and rows, and solves for the coefficients."""

    def __init__(self, plan: Plan, columns: int, size: int) -> None:
        assert plan.pairing
        self.size, self.pairs = size, pairs_of(plan, max(columns, 1))
        # An odd number of cache lines for each entry, so that they share no cache set.
        self._shape = Shape(*plan.pairing, slots=-(-size // LANES) | 1)
        shape = (
            len(plan.results) // len(PARTS),
            columns,
            entries(plan.regressors),
            self._shape.slots * LANES,
        )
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
