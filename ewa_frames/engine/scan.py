"""Runs the recurrence over whole columns, with the bits of one sequential loop."""

import functools
from itertools import pairwise
from typing import Any

import numpy as np

from ewa_frames import arrays, threads
from ewa_frames.engine.job import LANES_FROM, Job, flatten
from ewa_frames.engine.rows import Past
from ewa_frames.kernels import Floats, Indices, call, indexing, loops, segments
from ewa_frames.kernels.ops import LANES

FORGET = 64  # after this many effective windows, two starts nearly always give equal states
ONE_LANE = 4  # the cost of a loop without lanes, beside one with them
CHECKPOINT = 2048  # rows between two states kept for a repair


@functools.lru_cache(maxsize=64)
def _blank_track(blank: Any) -> Floats:
    return np.array([0.0, 0.0, *flatten(blank)])


def blank_tracks(blank: Any, count: int) -> Floats:
    track = _blank_track(blank)
    if count == 1:
        return track[None].copy()
    # Arrow's pool aligns the tracks to cache lines, and a plain zero fills faster than a row.
    tracks = arrays.allocate(count * len(track)).reshape(count, len(track))
    tracks[:] = track if track.any() else 0
    return tracks


def resumed_tracks(blank: Any, past: Past, name: str) -> Floats:
    """A copy of the past's tracks, blank for the groups that are new."""
    if name not in past.fields:
        return blank_tracks(blank, len(past.known))
    tracks = arrays.allocate(past.fields[name].size).reshape(past.fields[name].shape)
    tracks[:] = past.fields[name]
    if not past.known.all():
        tracks[~past.known] = _blank_track(blank)
    return tracks


def hide_gaps(job: Job) -> bool:
    def hide(part: slice) -> bool:
        places = [job.place(part.start, column) for column in range(job.columns)]
        return all([job.run(loops.hide_gaps, *place, part.stop - part.start) for place in places])  # noqa: C419

    return all(threads.split(hide, job.size, len(job.out)))


def run(job: Job, groups: Indices, group_count: int, tracks: Floats | None = None) -> bool:
    """Fills `job.out`, and returns whether no result is missing.

    `tracks` is the state to continue from and update, for a job of one column.
    """
    if not len(job.out):
        return True
    if group_count > 1:
        return _scan_groups(job, groups, group_count, tracks)
    if tracks is None:
        tracks = blank_tracks(job.blank, job.columns)
    if job.columns == 1 and job.size < LANES_FROM:
        return job.run(loops.scan, 0, 0, 0, job.size, tracks[0])
    return _scan_segments(job, tracks)


def _scan_groups(job: Job, groups: Indices, group_count: int, tracks: Floats | None) -> bool:
    cuts, parts = [0, job.size], threads.count(job.work(ONE_LANE))
    in_runs = job.size > max(LANES_FROM, 16 * group_count) and call(indexing.is_sorted, groups)
    if in_runs and parts > job.columns:
        # No group spans a cut, so threads can share the tracks.
        cuts[1:1] = np.searchsorted(
            groups, groups[job.size * np.arange(1, parts) // parts]
        ).tolist()

    def scan_column(column: int) -> bool:
        own = blank_tracks(job.blank, group_count) if tracks is None else tracks

        def scan_part(part: tuple[int, int]) -> bool:
            place, length = job.place(part[0], column), part[1] - part[0]
            loop = loops.scan_runs if in_runs else loops.scan_groups
            return job.run(loop, *place, length, own.ravel(), groups, own.shape[1])

        return job.each(scan_part, list(pairwise(cuts)), ONE_LANE)

    return job.each(scan_column, range(job.columns), ONE_LANE)


def _settling_rows(job: Job) -> int:
    """About how many rows it takes to forget a wrong start. A bad guess costs only time."""
    rule, decays = job.rule, job.inputs.decays
    forgotten = 1 - decays[:: job.size // 256 + 1].mean() if len(decays) else rule.alpha
    present = 1.0
    if rule.ignore_na or rule.min_periods > 1:
        present = max(np.isfinite(job.inputs.values[:: len(job.out) // 2048 + 1]).mean(), 1e-3)
    rows = FORGET / max(forgotten, 1e-18) / (present if rule.ignore_na else 1)
    return int(max(rows + 64, 2 * rule.min_periods / present))


def _scan_columns(job: Job, tracks: Floats) -> bool:
    def scan_column(column: int) -> bool:
        return job.run(loops.scan, *job.place(0, column), 0, job.size, tracks[column])

    return job.each(scan_column, range(job.columns), ONE_LANE)


def _scan_segments(job: Job, tracks: Floats) -> bool:
    lead = _settling_rows(job)
    count = job.segments(job.size // lead)
    if not job.in_lanes(count):
        return _scan_columns(job, tracks)
    length, spacing = job.size // count, max(CHECKPOINT, 32 * count)
    if count == 1:
        lead, spacing = 0, length
    else:
        length -= (length - 8) % 16  # an odd number of cache lines, so lanes share no cache set
        lead = min(lead, length)
    rest, checkpoints, fields = job.size - count * length, -(-length // spacing) + 2, len(tracks[0])
    layout = segments.Layout(job.columns, count, length, rest, lead, spacing, checkpoints, fields)
    starts = range(0, count * length, length)
    places = job.places(starts, lanes=True)
    run_ins = job.places([max(start - lead, 0) for start in starts], lanes=True)
    tracks, marks = tracks.ravel(), np.empty(len(places) * checkpoints * fields * LANES)

    def scan_pack(pack: int) -> bool:
        return job.run(segments.scan_pack, places[pack], run_ins[pack], pack, layout, tracks, marks)

    def mend(column: int) -> bool:
        return job.run(segments.mend, column, column * job.step, layout, tracks, marks)

    whole = job.each(scan_pack, range(len(places)))
    if call(segments.join_up, layout, marks, tracks):
        return whole
    return job.each(mend, range(job.columns)) and whole
