"""Runs the recurrence over whole columns, with the bits of one sequential loop."""

import functools
from itertools import pairwise
from typing import Any

import numpy as np

from ewa_frames import threads
from ewa_frames.engine.job import FEWEST_LANES, LANES_FROM, Job, flatten, width
from ewa_frames.engine.rows import Past
from ewa_frames.kernels import Floats, Indices, call, indexing, loops

FORGET = 64  # after this many effective windows, two starts nearly always give equal states
CHECKPOINT = 1 << 16  # the fewest rows between two states kept for a repair


@functools.lru_cache(maxsize=64)
def _blank_track(kind: type, blank: Any) -> Floats:
    return np.array([0.0, 0.0, *flatten(blank)])


def blank_tracks(blank: Any, count: int) -> Floats:
    track = _blank_track(type(blank), blank)
    if count == 1:
        return track[None].copy()
    return np.tile(track, (count, 1)) if track.any() else np.zeros((count, len(track)))


def resumed_tracks(blank: Any, past: Past, name: str) -> Floats:
    """A copy of the past's tracks, blank for the groups that are new."""
    if name not in past.fields:
        return blank_tracks(blank, len(past.known))
    tracks = past.fields[name].copy()
    tracks[~past.known] = _blank_track(type(blank), blank)
    return tracks


def hide_gaps(job: Job) -> bool:
    def hide(part: slice) -> bool:
        places = [job.place(part.start, column) for column in range(job.columns)]
        return all([job.run(loops.hide_gaps, place, part.stop - part.start) for place in places])  # noqa: C419

    return all(threads.split(hide, job.size, len(job.out)))


def run(job: Job, groups: Indices, group_count: int, tracks: Floats | None = None) -> bool:
    """Fills `job.out`, and returns whether no result is missing.

    `tracks` is the state to continue from and update, for a job of one column.
    """
    if len(groups) and group_count > 1:
        return _scan_groups(job, groups, group_count, tracks)
    if tracks is None:
        tracks = blank_tracks(job.blank, job.columns)
    if job.columns == 1 and job.size < LANES_FROM:
        return job.run(loops.scan, (0, 0), job.size, tracks.ravel())
    return _scan_segments(job, tracks)


def _scan_groups(job: Job, groups: Indices, group_count: int, tracks: Floats | None) -> bool:
    cuts, parts = [0, job.size], threads.count(job.size)
    if parts > job.columns and call(indexing.is_sorted, groups):
        # No group spans a cut, so threads can share the tracks.
        cuts[1:1] = np.searchsorted(
            groups, groups[job.size * np.arange(1, parts) // parts]
        ).tolist()

    def scan_column(column: int) -> bool:
        own = (blank_tracks(job.blank, group_count) if tracks is None else tracks).ravel()

        def scan_part(part: tuple[int, int]) -> bool:
            place = job.place(part[0], column)
            return job.run(loops.scan_groups, place, part[1] - part[0], own, groups)

        return job.each(scan_part, list(pairwise(cuts)))

    return job.each(scan_column, list(range(job.columns)))


def _settling_rows(job: Job) -> int:
    """About how many rows it takes to forget a wrong start. A bad guess costs only time."""
    rule, decays = job.rule, job.inputs.decays
    forgotten = 1 - decays[:: job.size // 256 + 1].mean() if len(decays) else rule.alpha
    present = 1.0
    if rule.ignore_na or rule.min_periods > 1:
        present = max(np.isfinite(job.inputs.values[:: len(job.out) // 2048 + 1]).mean(), 1e-3)
    rows = FORGET / max(forgotten, 1e-18) / (present if rule.ignore_na else 1)
    return int(max(rows + 512, 2 * rule.min_periods / present))


def _scan_segments(job: Job, tracks: Floats) -> bool:
    """Runs stretches of each column side by side, then checks that they join up.

    Each stretch guesses its starting state by running in from some way before. The recurrence
    forgets, so the guess is nearly always the true state, bit for bit. Where it is not, the
    stretch is redone from the true state until the two agree.
    """
    lead = _settling_rows(job)
    segments = job.segments(job.size // lead)
    if segments * job.columns <= FEWEST_LANES:
        segments = 1
    length = job.size // segments
    if segments > 1:
        length -= (length - 8) % 16  # an odd number of cache lines, so lanes share no cache set
        lead = min(lead, length)
    starts = [segment * length for segment in range(segments)]
    stride = max(CHECKPOINT, lead, length // 8) if segments > 1 else max(length, 1)
    offsets = [*range(0, length, stride), length]
    places = job.places(starts)
    lanes, used = width(places[0]), segments * job.columns
    # marks[checkpoint, pack, field, lane]
    marks = np.empty((len(offsets), len(places), tracks.shape[1], lanes))
    column_of = np.minimum(np.arange(len(places) * lanes), used - 1) % job.columns
    marks[0] = tracks[column_of].reshape(len(places), lanes, -1).swapaxes(1, 2)
    run_ins = job.places([max(start - lead, 0) for start in starts]) if segments > 1 else []

    def scan_pack(pack: int) -> bool:
        track = marks[0, pack].copy()
        if run_ins:
            job.run(loops.scan, run_ins[pack], lead, track.ravel(), write=False)
            first = max(job.columns - pack * lanes, 0)  # lanes at row 0 have the true state
            marks[0, pack, :, first:] = track[:, first:]
            track[:] = marks[0, pack]
        whole = True
        for checkpoint, (start, stop) in enumerate(pairwise(offsets), 1):
            whole &= job.run(
                loops.scan, job.moved(places[pack], start), stop - start, track.ravel()
            )
            marks[checkpoint, pack] = track
        return whole

    whole = job.each(scan_pack, list(range(len(places))))
    # states[checkpoint, segment, column, field]
    states = marks.swapaxes(2, 3).reshape(len(offsets), -1, tracks.shape[1])[:, :used]
    states = states.reshape(len(offsets), segments, job.columns, -1)
    tracks[:] = states[-1, -1]
    if segments == 1:
        return whole

    def finish(column: int) -> bool:
        own, track, whole = states[:, :, column], tracks[column], True
        if own[0, 1:].tobytes() != own[-1, :-1].tobytes():
            track[:] = own[-1, 0]
            for segment in range(1, segments):
                for checkpoint, (start, stop) in enumerate(pairwise(offsets)):
                    if track.tobytes() == own[checkpoint, segment].tobytes():
                        track[:] = own[-1, segment]
                        break
                    place = job.place(starts[segment] + start, column)
                    whole &= job.run(loops.scan, place, stop - start, track)
        done = segments * length
        return job.run(loops.scan, job.place(done, column), job.size - done, track) and whole

    return job.each(finish, list(range(job.columns))) and whole
