"""Divides the loop for windows among lanes and threads."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.machine import arrays
from ewa_frames._engine.routes.route import Loop
from ewa_frames._engine.running.job import Job, Start
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import Indices
from ewa_frames._jit.ops import LANES
from ewa_frames._kernels.sliding import PART, Scratch, slide
from ewa_frames._tuning import thresholds

_FIRST_ROW = 0, 0


class _Stretch(NamedTuple):
    """The results from `start` to `stop` rows past a place."""

    place: Start
    start: int
    stop: int


def by_range(job: Job, offsets: Indices, depth: int, block: int, shift: int) -> bool:
    """For queries that lie by group between `offsets`, and hold up to `depth` rows each."""
    count = len(job.queries.stops)
    cuts = {0, count}
    if count > thresholds.WINDOW_STRETCH:
        length = block * max(16, thresholds.WINDOW_STRETCH // block)
        for group in np.flatnonzero(np.diff(offsets) > length):
            cuts.update(range(offsets[group] + shift + length, offsets[group + 1], length))
        evenly = range(0, count, thresholds.WINDOW_STRETCH)
        cuts.update(offsets[np.searchsorted(offsets, evenly)].tolist())
    stretches = [_Stretch(_FIRST_ROW, *part) for part in pairwise(sorted(cuts))]
    return _run(job, stretches, depth, thresholds.WINDOW_COST * thresholds.ONE_LANE_COST)


def evenly(job: Job, loop: Loop, window: int, ends: list[int]) -> bool:
    """For the groups between these ends, whose windows are each the last so many rows."""
    if not (job.size and job.columns):
        return True
    window = min(window, job.size)
    if loop is Loop.WINDOW_LANES:
        return _run(job, _in_lanes(job, window, ends), window, thresholds.WINDOW_COST)
    assert ends == [0, job.size]
    stretches = [_Stretch(job.place(0, column), 0, job.size) for column in range(job.columns)]
    return _run(job, stretches, window, thresholds.WINDOW_COST)


def _in_lanes(job: Job, window: int, ends: list[int]) -> list[_Stretch]:
    """They start where one loop's blocks would end, which gives the same bits."""
    lead = window + job.queries.shift
    most = job.segments((job.size - lead) // window // 2, thresholds.WINDOW_COST)
    lanes = job.fills_lanes(most)
    stretches = []
    for origin, end in pairwise(ends):
        size = end - origin
        blocks = (size - lead) // window
        packs = -(-most * size // (job.size * LANES))  # this group's share of them
        count = min(most, packs * LANES, blocks // 2) if lanes else 1
        alone = size
        if count > 1:  # each runs on as far as the last one must, which repeats a few results
            each = -(-blocks // count)
            starts = [origin + min(n * each, blocks - each) * window for n in range(count)]
            stop = size - (blocks - each) * window
            stretches += [_Stretch(place, lead, stop) for place in job.places(starts, lanes)]
            alone = lead
        stretches += [_Stretch(place, 0, alone) for place in job.places([origin], lanes)]
    return stretches


def _run(job: Job, stretches: list[_Stretch], depth: int, cost: int) -> bool:
    def run_stretch(stretch: _Stretch) -> bool:
        (rows, cells), start, stop = stretch
        lanes = len(rows) if isinstance(rows, tuple) else 1
        return job.run(slide, rows, cells, start, stop, depth, _scratch(job, depth, lanes))

    return job.each(run_stretch, stretches, cost)


def _scratch(job: Job, depth: int, lanes: int) -> Scratch:
    ring = 1 << depth.bit_length()
    span = len(fresh_track(job.formula.initial)) * lanes
    parts = 2 * depth // PART + 1
    return Scratch(
        decays=arrays.allocate(ring * lanes),
        ring=ring,
        totals=np.empty(parts * span),
        ahead=np.empty(parts * span),
        suffixes=np.empty((PART + 2) * span),
    )
