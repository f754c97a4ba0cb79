"""Runs the recurrence over whole columns, with the bits of one sequential loop."""

from itertools import pairwise

import numpy as np

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import Field, History
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.rows import Output
from ewa_frames._engine.running.job import Job, fresh_track
from ewa_frames._jit import Floats, Indices, compiled, run_kernel
from ewa_frames._jit.ops import LANES, WORD
from ewa_frames._kernels import segments
from ewa_frames._kernels.mixed import scan_groups, scan_groups_in_lanes
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._kernels.scan import read_tracks, scan
from ewa_frames._statistics.recurrence import Rule, State


def fresh_tracks(initial: State, count: int) -> Floats:
    track = fresh_track(initial)
    if count == 1:
        return track[None].copy()
    # Arrow's pool aligns the tracks to cache lines, and a plain zero fills faster than a row.
    tracks = arrays.allocate(count * len(track)).reshape(count, len(track))
    tracks[:] = track if np.count_nonzero(track) else 0
    return tracks


def resumed_tracks(initial: State, history: History, name: Field) -> Floats:
    """A copy of the history's tracks, fresh for the groups that are new."""
    if name not in history.fields:
        return fresh_tracks(initial, len(history.known))
    tracks = arrays.allocate(history.fields[name].size).reshape(history.fields[name].shape)
    tracks[:] = history.fields[name]
    if not history.known.all():
        tracks[~history.known] = fresh_track(initial)
    return tracks


def run(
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
        job = Job(formula, inputs, queries, results)
        return job.outputs(_scan_groups(job, groups, tracks))
    shift = min(queries.shift, groups.size)
    if groups.count > 1:
        inputs = inputs._replace(starts=groups.starts)
        queries = (
            queries._replace(shift=shift, hidden=groups.first_rows(shift)) if shift else queries
        )
    job = Job(formula, inputs, queries, results)
    job.size -= shift
    if tracks is None:
        tracks = fresh_tracks(formula.initial, job.columns)
    if job.columns == 1 and job.size < thresholds.LANES_FROM:
        outputs = job.outputs(job.run(scan, 0, job.origin, 0, job.size, tracks[0]))
    else:
        outputs = job.outputs(
            not job.size or not job.columns or _scan_segments(job, groups, tracks)
        )
    if not shift:
        return outputs
    for number, empty in enumerate(formula.empties):
        values, complete, _ = outputs[number]
        values[:shift] = empty
        if empty != empty:
            outputs[number] = Output(values)
            if complete and job.size >= thresholds.LANES_FROM and values.ndim == 1:
                hidden = queries.hidden if groups.count > 1 else groups.first_rows(shift)
                outputs[number] = Output(values, False, hidden)
    return outputs


def short(formula: Formula, values: Floats) -> Output:
    """One reader of one short column, where setting up a job would cost a tenth of the call."""
    size, track = len(values), fresh_track(formula.initial).copy()
    out = np.empty(size)
    arguments = formula, Inputs(values), Queries(values), "", out, 0, 0, 0, size, track
    loop = compiled(scan, arguments, type(formula.initial), formula.readers, "", int)
    return Output(out, loop(*arguments))


def read(formula: Formula, fields: Floats, sources: Indices, queries: Queries) -> list[Output]:
    """Each reader's results from some tracks, which are given as a row for each field."""
    out = arrays.allocate(len(sources) * len(formula.empties))
    by_track = fields.flags.f_contiguous
    cells = fields.ravel("F" if by_track else "C")
    strides = (1, len(fields)) if by_track else (fields.shape[1], 1)

    def read_part(part: slice) -> bool:
        # Spare room keeps each thread's track on cache lines of its own.
        rest = sources, (part.start, part.stop), np.empty(64 + len(fields))[: len(fields)], out
        arguments = formula, queries, cells, strides, *rest
        return compiled(read_tracks, arguments, type(formula.initial), formula.readers)(*arguments)

    complete = all(threads.split(read_part, len(sources), len(sources) * thresholds.ONE_LANE_COST))
    return [Output(values, complete) for values in out.reshape(len(formula.empties), -1)]


def _scan_groups(job: Job, groups: Grouping, tracks: Floats | None) -> bool:
    if job.columns == 1 and job.size < thresholds.LANES_FROM:
        own = fresh_tracks(job.formula.initial, groups.count) if tracks is None else tracks
        return job.run(scan_groups, 0, 0, job.size, own.ravel(), groups.codes)
    # No group spans a cut, so threads can share the tracks.
    parts, codes = list(pairwise(groups.cuts(job.work(thresholds.ONE_LANE_COST)))), groups.codes

    loop = scan_groups_in_lanes if job.in_lanes(LANES) and not groups.crowded else scan_groups

    def scan_column(column: int) -> bool:
        own = (
            fresh_tracks(job.formula.initial, groups.count) if tracks is None else tracks
        ).ravel()
        cells = column * job.step
        return job.each(
            lambda part: job.run(loop, cells, *part, own, codes), parts, thresholds.ONE_LANE_COST
        )

    return job.each(scan_column, range(job.columns), thresholds.ONE_LANE_COST)


def _settling_rows(rule: Rule, inputs: Inputs, size: int) -> int:
    """About how many rows it takes to forget a wrong start. A bad guess costs only time."""
    forgotten, present = rule.alpha, 1.0
    if len(inputs.decays):
        usual = inputs.decays[:: size // 256 + 1].mean()
        forgotten = usual if rule.by_alpha else 1 - usual
    if len(inputs.elapsed):
        gaps = inputs.elapsed[:: size // 256 + 1]
        with np.errstate(all="ignore"):
            forgotten = (
                1 - np.exp2(gaps * rule.rate).mean(where=gaps < np.inf) if len(gaps) > 1 else 1
            )
    if rule.ignore_na or rule.min_periods > 1:
        present = np.isfinite(inputs.values[:: len(inputs.values) // 2048 + 1]).mean()
        if len(inputs.valid):  # a null may hide a NaN, so the two shares do not multiply
            flags = np.bitwise_count(inputs.valid[:: len(inputs.valid) // 256 + 1])
            present = min(present, flags.mean() / WORD)
        present = max(present, 1e-3)
    rows = thresholds.FORGET / max(1e-18, forgotten) / (present if rule.ignore_na else 1)
    return int(max(rows + 64, 2 * rule.min_periods / present))


def _scan_segments(job: Job, groups: Grouping, tracks: Floats) -> bool:
    lead = _settling_rows(job.formula.rule, job.inputs, job.size)
    if (
        groups.count > 1 and lead > job.size / thresholds.LONG_LEAD
    ):  # a new group forgets everything
        lead = min(lead, int(np.diff(groups.offsets).max()))
    count = job.segments(job.size // max(lead, 64))
    if not job.in_lanes(count):

        def scan_part(part: tuple[int, tuple[int, int]]) -> bool:
            column, rows = part
            track = tracks[column] if groups.count == 1 else tracks[column].copy()
            return job.run(scan, *job.place(0, column), rows[0], min(rows[1], job.size), track)

        cuts = list(pairwise(groups.cuts(job.work(thresholds.ONE_LANE_COST))))
        return job.each(
            scan_part,
            [(n, part) for n in range(job.columns) for part in cuts],
            thresholds.ONE_LANE_COST,
        )
    length, spacing = job.size // count, max(thresholds.CHECKPOINT, 32 * count)
    if count == 1:
        lead, spacing = 0, length
    else:
        length -= (length - 8) % 16  # an odd number of cache lines, so lanes share no cache set
        lead = min(lead, length)
    rest, checkpoints, fields = job.size - count * length, -(-length // spacing) + 2, len(tracks[0])
    cut = segments.Segments(job.columns, count, length, rest, lead, spacing, checkpoints, fields)
    starts = range(0, count * length, length)
    places = job.places(starts, lanes=True)
    run_ins = job.places([max(start - lead, 0) for start in starts], lanes=True)
    tracks, saved = tracks.ravel(), np.empty(len(places) * checkpoints * fields * LANES)

    def scan_pack(pack: int) -> bool:
        return job.run(segments.scan_pack, places[pack], run_ins[pack], pack, cut, tracks, saved)

    def mend(column: int) -> bool:
        return job.run(segments.mend, column, job.place(0, column)[1], cut, tracks, saved)

    complete = job.each(scan_pack, range(len(places)))
    if run_kernel(segments.join_up, cut, saved, tracks):
        return complete
    return job.each(mend, range(job.columns)) and complete
