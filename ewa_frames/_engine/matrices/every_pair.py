"""Matrices and regressions: which pairs of columns they walk, and what they make of the results."""

import functools
from collections.abc import Sequence

import numpy as np

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import History
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.matrices import fits
from ewa_frames._engine.matrices.pairs import pairs_of, walk_pairs
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.reading.asof import read_at
from ewa_frames._engine.rows import Block, Output, Outputs, Rows, each_column, width
from ewa_frames._engine.running.job import Job, fresh_track
from ewa_frames._engine.running.pipeline import Pipeline
from ewa_frames._jit import Floats, run_kernel
from ewa_frames._jit.ops import LANES
from ewa_frames._kernels.mirror import mirror
from ewa_frames._kernels.rows import Inputs, Queries
from ewa_frames._kernels.scan import scan


def pipeline_for(plan: Plan, rows: Rows, history: History | None = None) -> "Pipeline | Paired":
    return Paired(plan, rows, history) if plan.pairing else Pipeline(plan, rows, history)


def results_at(plan: Plan, rows: Rows, blocks: Sequence[Block], moments: Rows) -> Outputs:
    """As `read_at`, for any plan."""
    if plan.pairing:
        return Paired(plan, rows, None, moments).outputs(blocks)
    return read_at(plan, rows, blocks, moments)


class Paired:
    """Stands in for a `Pipeline`. A matrix takes as many rows of results as there are columns."""

    def __init__(
        self, plan: Plan, rows: Rows, history: History | None, moments: Rows | None = None
    ) -> None:
        self.plan, self.rows, self.history, self.moments = plan, rows, history, moments
        self.taken = 0

    def outputs(self, blocks: Sequence[Block]) -> Outputs:
        plan, rows, count = self.plan, self.rows, width(*blocks)
        if plan.regressors:
            outputs, self.taken = fits.fit(
                plan, rows, each_column(*blocks), self.history, self.moments
            )
            return outputs
        results = Results(plan, count, (self.moments or rows).size)
        staged = plan.window or plan.shifts() or plan.keep_missing or plan.min_count or rows.clocks
        plain = not (staged or self.history or len(rows.decays)) and rows.absent is None
        if (
            plain
            and rows.groups.in_runs
            and rows.size * count**2 >= thresholds.IN_PLACE_FROM
            and count > 4
        ):
            _scan_in_place(plan, rows, blocks, results.matrices)
        elif results.size:
            self._walk(blocks, results)
        return results.outputs()

    def advance(self, blocks: Sequence[Block]) -> None:
        self._walk(blocks, None)

    def _walk(self, blocks: Sequence[Block], results: "Results | None") -> None:
        columns, pairs = each_column(*blocks), pairs_of(self.plan, width(*blocks))
        if self.rows.on:
            columns = fits.variables(self.rows, columns)
        receive = results.receive if results else None
        self.taken = walk_pairs(
            self.plan, self.rows, columns, pairs, self.history, self.moments, receive
        )


class Results:
    """Collects the pairs' results for so many columns and rows."""

    def __init__(self, plan: Plan, columns: int, size: int) -> None:
        self.columns, self.size = columns, size
        self.pairs = pairs_of(plan, columns)
        # By column, row and column again, so that each column of a frame is contiguous.
        self.matrices = [
            arrays.allocate(columns * size * columns).reshape(columns, size, columns)
            for _ in plan.results
        ]

    def receive(self, batch: slice, results: list[Floats]) -> None:
        x, y = self.pairs[:, batch]
        for matrix, values in zip(self.matrices, results, strict=True):
            matrix[y, :, x] = values

    def outputs(self) -> Outputs:
        count, size = self.columns, self.size
        for matrix in self.matrices:
            threads.split(functools.partial(_mirror, matrix), size, matrix.size)
        return [[Output(matrix.reshape(count, size * count).T)] for matrix in self.matrices]


def _mirror(matrix: Floats, rows: slice) -> None:
    run_kernel(mirror, matrix.ravel(), len(matrix), matrix.shape[1], rows.start, rows.stop)


def _scan_in_place(plan: Plan, rows: Rows, blocks: Sequence[Block], out: list[Floats]) -> None:
    """With one column as `other`, the lanes take those from it on and write into the matrices."""
    columns = each_column(*blocks)
    table, count = np.stack(columns, axis=1), len(columns)

    def scan_against(task: tuple[int, int]) -> None:
        result, column = task
        walk, reader = plan.results[result].source
        formula = plan.walks[walk].formula
        formula = formula._replace(readers=(formula.readers[reader],), empties=(np.nan,))
        inputs = Inputs(table, 1, columns[column], rows.weights, starts=rows.groups.starts)
        job = Job(formula, inputs, Queries(), results=0)
        job.out = out[result][column].ravel()
        for first in range(count - LANES, column - LANES, -LANES):
            cells = tuple(max(first + lane, 0) for lane in range(LANES))
            tracks = fresh_track(formula.initial).repeat(LANES)
            job.run(scan, (0,) * LANES, cells, 0, rows.size, tracks)

    tasks = [(result, column) for result in range(len(out)) for column in range(count)]
    threads.each(scan_against, tasks, len(tasks) * table.size)
