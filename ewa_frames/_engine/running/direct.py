"""A call that is one loop over each block and no more. On short data, setting up a pipeline would
take most of its time."""

import functools
from collections.abc import Sequence

import numpy as np

from ewa_frames._engine.machine import threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes.route import Loop, Route
from ewa_frames._engine.rows import Block, Output, Outputs, Rows
from ewa_frames._engine.running import masks, scan, segments
from ewa_frames._engine.running.job import Job
from ewa_frames._engine.running.task import values_for
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._engine.windows import slide
from ewa_frames._jit import NO_FLOATS, Floats
from ewa_frames._kernels import scan as kernels
from ewa_frames._kernels.rows import Inputs, Queries
from ewa_frames._tuning import thresholds


def results(route: Route, plan: Plan, rows: Rows, blocks: Sequence[Block]) -> Outputs:
    if len(blocks) == 1:
        return [[_of_a_block(route, plan, rows, blocks[0])]]
    work = len(blocks) * rows.size * thresholds.ONE_LANE_COST
    return [threads.each_task(functools.partial(_of_a_block, route, plan, rows), blocks, work)]


def _of_a_block(route: Route, plan: Plan, rows: Rows, block: Block) -> Output:
    [walk] = plan.walks
    values, valid = values_for(route, block)
    inputs = Inputs(values, 1, rows.other, rows.weights, NO_FLOATS, NO_FLOATS, valid)
    queries = Queries(values, rows.other, NO_FLOATS, min(walk.shift, len(values)))
    if isinstance(plan.window, int):
        job = Job(walk.formula, inputs, queries, route.folding)
        [output] = job.outputs(slide.evenly(job, route.loop, plan.window, [0, job.size]))
    else:
        [output] = scan.along(route, walk.formula, inputs, queries, rows.groups)
    return masks.without_gaps(output, inputs) if plan.keep_missing else output


class Repeated:
    """A scan of a column of floats, with all worked out that the next such column can use again.

    That halves a call on 10,000 rows.
    """

    def __init__(self, route: Route, plan: Plan, size: int) -> None:
        column = np.broadcast_to(0.0, size)
        self._keep_missing = plan.keep_missing
        self._formula = plan.walks[0].formula
        self._track = fresh_track(self._formula.initial)
        job = Job(self._formula, Inputs(column), Queries(column), route.folding, results=0)
        self._folding = route.folding
        self._known = job.known
        self._cut = None
        if route.loop is Loop.SEGMENTS:
            self._cut = segments.cut_up(job, Grouping(job.size))

    def __call__(self, column: Floats) -> Output:
        job = Job(self._formula, Inputs(column), Queries(column), self._folding, None, self._known)
        if self._cut:
            complete = segments.scan(job, self._cut, self._track.copy())
        else:
            complete = job.run(kernels.scan, 0, 0, 0, job.size, self._track.copy())
        if self._keep_missing:
            return masks.without_gaps(Output(job.out), job.inputs)
        return Output(job.out, complete)
