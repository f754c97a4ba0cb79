"""Runs the recurrence over whole columns, with the bits of one sequential loop."""

import math
from itertools import pairwise, product

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Plan, Result, Source, Walk
from ewa_frames._engine.routes import choice, shape
from ewa_frames._engine.routes.route import Loop, Route
from ewa_frames._engine.rows import Output, Rows
from ewa_frames._engine.running import segments
from ewa_frames._engine.running.job import Job
from ewa_frames._engine.tracks import fresh_tracks
from ewa_frames._jit import Floats, Indices, run_formula
from ewa_frames._kernels.mixed import scan_groups, scan_groups_in_lanes
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._kernels.scan import read_tracks, scan
from ewa_frames._tuning import thresholds


def along(
    route: Route,
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    groups: Grouping,
    tracks: Floats | None = None,
    results: int | None = None,
) -> list[Output]:
    """Each reader's results. `tracks` is a column's state to continue from and update.

    Groups that are not in runs take no shift but 1, and neither do groups with tracks.
    """
    if not groups.in_runs or (tracks is not None and groups.count > 1):
        job = Job(formula, inputs, queries, route.folding, results)
        return job.outputs(_scan_with_a_table(job, route.loop, groups, tracks))
    shift = min(queries.shift, groups.size)
    if groups.count > 1:
        inputs = inputs._replace(starts=groups.starts)
        if shift:
            queries = queries._replace(shift=shift, hidden=groups.first_rows(shift))
    job = Job(formula, inputs, queries, route.folding, results)
    job.size -= shift  # the last rows are in no result
    if tracks is None:
        tracks = fresh_tracks(formula.initial, job.columns)
    outputs = job.outputs(_scan_runs(job, route.loop, groups, tracks))
    if not shift:
        return outputs
    pairs = zip(outputs, formula.empties, strict=True)
    return [_with_empty_start(output, empty, shift, groups, queries) for output, empty in pairs]


def run(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    groups: Grouping,
    tracks: Floats | None = None,
) -> list[Output]:
    """As `along`, for a scan on the side, which the route of the call is not about."""
    plan = Plan((Walk(formula),), (Result(Source(0, 0)),))
    rows = Rows(groups, weights=inputs.weights, decays=inputs.decays)
    more = ["ordered"] if tracks is None else ["ordered", "history"]
    route = choice.choose(plan, shape.of_call(plan, rows, [inputs.values], None, *more))
    return along(route, formula, inputs, queries, groups, tracks)


def _scan_runs(job: Job, loop: Loop, groups: Grouping, tracks: Floats) -> bool:
    if not (job.size and job.columns):
        return True
    # With a memory so long that too few segments fit, there is nothing to put in the lanes.
    if loop.has_lanes and (cut := segments.cut_up(job, groups)):
        return segments.scan(job, cut, tracks.ravel())
    cuts = groups.cuts(job.size * job.columns * thresholds.ONE_LANE_COST)
    if job.columns == 1 and len(cuts) == 2:
        return job.run(scan, 0, job.origin, 0, job.size, tracks[0])

    def scan_part(part: tuple[int, tuple[int, int]]) -> bool:
        column, (start, stop) = part
        track = tracks[column] if groups.count == 1 else tracks[column].copy()
        return job.run(scan, *job.place(0, column), start, min(stop, job.size), track)

    parts = list(product(range(job.columns), pairwise(cuts)))
    return job.each(scan_part, parts, thresholds.ONE_LANE_COST)


def _with_empty_start(
    output: Output, empty: float, shift: int, groups: Grouping, queries: Queries
) -> Output:
    """The loop writes no result for the first rows."""
    values = output.values
    values[:shift] = empty
    if not math.isnan(empty):
        return output
    if output.complete and values.ndim == 1 and len(values) >= thresholds.POOL_FROM:
        hidden = queries.hidden if groups.count > 1 else groups.first_rows(shift)
        return Output(values, missing=hidden)
    return Output(values)


def _scan_with_a_table(job: Job, loop: Loop, groups: Grouping, tracks: Floats | None) -> bool:
    """With a track for each group. No group spans a cut, so threads can share them."""
    kernel = scan_groups_in_lanes if loop is Loop.GROUP_LANES else scan_groups
    codes = groups.codes
    work = job.work(thresholds.ONE_LANE_COST)
    parts = list(pairwise(groups.cuts(work)))

    def scan_column(column: int) -> bool:
        own = fresh_tracks(job.formula.initial, groups.count) if tracks is None else tracks
        if len(parts) == 1:
            return job.run(kernel, column * job.step, 0, job.size, own.ravel(), codes)

        def scan_part(part: tuple[int, int]) -> bool:
            return job.run(kernel, column * job.step, *part, own.ravel(), codes)

        return all(threads.each(scan_part, parts, work))

    if job.columns == 1:
        return scan_column(0)
    return all(threads.each(scan_column, range(job.columns), work))


def read(formula: Formula, fields: Floats, sources: Indices, queries: Queries) -> list[Output]:
    """Each reader's results from some tracks, which are given as a row for each field."""
    out = arrays.allocate(len(sources) * len(formula.empties))
    if fields.flags.f_contiguous:
        cells, strides = fields.ravel("F"), (1, len(fields))
    else:
        cells, strides = fields.ravel("C"), (fields.shape[1], 1)

    def read_part(part: slice) -> bool:
        # Spare room keeps each thread's track on cache lines of its own.
        room = np.empty(64 + len(fields))[: len(fields)]
        arguments = queries, cells, strides, sources, (part.start, part.stop), room, out
        return run_formula(read_tracks, formula, *arguments)

    complete = all(threads.split(read_part, len(sources), len(sources) * thresholds.ONE_LANE_COST))
    return [Output(values, complete) for values in out.reshape(len(formula.empties), -1)]
