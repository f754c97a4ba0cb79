"""The matrix of every pair of columns. It takes as many rows of results as there are columns."""

import functools
from collections.abc import Sequence

import numpy as np

from ewa_frames._engine.history import History
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.matrices.pairs import Pairs, pairs_of
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes.route import Route
from ewa_frames._engine.rows import Block, Output, Outputs, Rows, each_column
from ewa_frames._engine.running.job import Job
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import Floats, run_kernel
from ewa_frames._jit.ops import LANES
from ewa_frames._kernels.mirror import mirror
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._kernels.scan import scan


class Matrices:
    """Collects the pairs' results for so many columns and rows."""

    def __init__(self, plan: Plan, columns: int, size: int) -> None:
        self.columns = columns
        self.size = size
        self.pairs = pairs_of(plan, columns)
        # By column, row and column again, so that each column of a frame is contiguous.
        self.cubes = [
            arrays.allocate(columns * size * columns).reshape(columns, size, columns)
            for _ in plan.results
        ]

    def receive(self, batch: slice, results: list[Floats]) -> None:
        x, y = self.pairs[:, batch]
        for cube, values in zip(self.cubes, results, strict=True):
            cube[y, :, x] = values

    def outputs(self) -> Outputs:
        for cube in self.cubes:
            threads.split(functools.partial(_mirror, cube), self.size, cube.size)
        shape = self.columns, self.size * self.columns
        return [[Output(cube.reshape(shape).T)] for cube in self.cubes]


def _mirror(cube: Floats, rows: slice) -> None:
    run_kernel(mirror, cube.ravel(), len(cube), cube.shape[1], rows.start, rows.stop)


def walked(
    plan: Plan, rows: Rows, blocks: Sequence[Block], history: History | None, moments: Rows | None
) -> Outputs:
    """At the rows, or else at the moments."""
    columns = each_column(*blocks)
    matrices = Matrices(plan, len(columns), (moments or rows).size)
    if matrices.size:
        Pairs(plan, rows, columns, matrices.pairs).results(history, moments, matrices.receive)
    return matrices.outputs()


def in_place(route: Route, plan: Plan, rows: Rows, blocks: Sequence[Block]) -> Outputs:
    """With one column as `other`, the lanes take those from it on and write into the matrices."""
    columns = each_column(*blocks)
    count = len(columns)
    table = np.stack(columns, axis=1)
    matrices = Matrices(plan, count, rows.size)

    def scan_against(task: tuple[int, int]) -> None:
        result, column = task
        walk, reader = plan.results[result].source
        initial, rule, readers, _ = plan.walks[walk].formula
        formula = Formula(initial, rule, (readers[reader],), (np.nan,))
        inputs = Inputs(table, 1, columns[column], rows.weights, starts=rows.groups.starts)
        job = Job(formula, inputs, Queries(), route.folding, results=0)
        job.out = matrices.cubes[result][column].ravel()
        for first in range(count - LANES, column - LANES, -LANES):
            cells = tuple(max(first + lane, 0) for lane in range(LANES))
            tracks = fresh_track(initial).repeat(LANES)
            job.run(scan, (0,) * LANES, cells, 0, rows.size, tracks)

    tasks = [(result, column) for result in range(len(plan.results)) for column in range(count)]
    threads.each(scan_against, tasks, len(tasks) * table.size)
    return matrices.outputs()
