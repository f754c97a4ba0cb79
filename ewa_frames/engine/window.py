"""Runs the recurrence over a window of rows or of time."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames import arrays, threads
from ewa_frames.durations import Span
from ewa_frames.engine.job import Job, Place, track_fields, width
from ewa_frames.engine.rows import Past, Tail
from ewa_frames.engine.scan import ONE_LANE
from ewa_frames.engine.timeline import Timeline
from ewa_frames.kernels import NO_INDICES, Floats, Indices, call, indexing
from ewa_frames.kernels.sliding import PART, Scratch, slide

COST = 3  # joins for each row


class Windows:
    """Lays each group's rows end to end, after the earlier rows that are still in its window."""

    def __init__(self, window: int | Span, timeline: Timeline, past: Past | None) -> None:
        self._tail = past.tail("window") if past else Tail(NO_INDICES, {})
        self._earlier = len(self._tail.groups)
        size = self._earlier + timeline.size
        self._places: Indices | None = None
        ends = np.array([size])
        if timeline.group_count > 1:
            groups = _after(self._tail.groups, timeline.groups)
            counts = np.bincount(groups, minlength=timeline.group_count)
            ends = np.cumsum(counts)
            if not call(indexing.is_sorted, groups):
                self._places = arrays.allocate(size, np.int64)
                call(indexing.place_by_group, groups, ends - counts, self._places)
        self._laid: dict[str, tuple[NDArray[Any], NDArray[Any]]] = {}
        self._depths = NO_INDICES  # unless every window is simply the last `_deepest` rows
        if isinstance(window, Span):
            self._measure(*_edge(self.lay("time", timeline.clock), window), ends, size)
        elif len(ends) > 1:
            self._measure(NO_INDICES, min(window, size), ends, size)
        else:
            self._deepest = min(window, size)
        self._ends = ends

    def _measure(self, clock: NDArray[Any], window: Any, ends: Indices, size: int) -> None:
        parts = threads.count(size * COST * ONE_LANE)
        cuts = size * np.arange(1, parts) // parts
        leads = np.zeros_like(cuts)
        self._depths = arrays.allocate(size, np.int64)
        self._deepest = call(indexing.find_depths, clock, window, ends, self._depths, cuts, leads)
        self._leads = {0: 0} | dict(zip(cuts.tolist(), leads.tolist(), strict=True)) | {size: 0}

    def lay(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """One of the chunk's arrays in this layout. Its name pairs it with the earlier rows."""
        source, laid = self._laid.get(name, (None, array))
        if source is not array:
            laid = _after(self._tail.fields[name], array) if self._earlier else array
            laid = laid if self._places is None else arrays.put(laid, self._places)
            self._laid[name] = array, laid
        return laid

    def run(self, job: Job) -> tuple[Floats, bool]:
        """The results for the chunk's own rows, and whether none is missing."""
        whole = self._run_depths(job) if len(self._depths) else self._run_rows(job)
        if self._places is None:
            return job.results()[self._earlier :], whole
        return arrays.take(job.out, self._places[self._earlier :]), whole

    def tail(self) -> Tail:
        """The rows in each group's latest window."""
        counts = np.diff(self._ends, prepend=0)
        deepest = self._depths[self._ends - 1] if len(self._depths) else self._deepest
        kept = np.minimum(counts, deepest)
        rows = arrays.ranges(self._ends - kept, kept)
        groups = np.repeat(np.arange(len(kept)), kept)
        return Tail(groups, {name: laid[rows] for name, (_, laid) in self._laid.items()})

    def _slide(self, job: Job, place: Place, length: int, lead: int, depths: Indices) -> bool:
        lanes, ring, parts = (
            width(place),
            1 << self._deepest.bit_length(),
            self._deepest // PART + 1,
        )
        span = track_fields(job.blank) * lanes
        totals, ahead, suffixes = (np.empty(count * span) for count in (parts, parts, PART + 2))
        scratch = Scratch(arrays.allocate(ring * lanes), ring, totals, ahead, suffixes)
        return job.run(slide, *place, length, lead, self._deepest, depths, scratch)

    def _run_depths(self, job: Job) -> bool:
        def stretch(part: tuple[int, int]) -> bool:
            start, stop = part
            return self._slide(
                job, (start, start), stop - start, self._leads[start], self._depths[start:]
            )

        return job.each(stretch, list(pairwise(self._leads)), COST * ONE_LANE)

    def _run_rows(self, job: Job) -> bool:
        """Stretches start at multiples of the window, as one loop's blocks would."""
        window = self._deepest
        blocks = job.size // window
        segments = job.segments((blocks - 1) // 2, COST)
        stretches = [([0], job.size, 0)]
        if segments > 1 and job.in_lanes(segments):
            each = -(-(blocks - 1) // segments)
            starts = [min(1 + n * each, blocks - each) * window for n in range(segments)]
            stretches = [
                (starts, each * window, window),
                ([0], window, 0),
                ([blocks * window], job.size % window, window),
            ]
        tasks = [
            (place, *rest)
            for starts, *rest in stretches
            for place in job.places(starts, job.in_lanes(len(starts)))
        ]
        return job.each(lambda task: self._slide(job, *task, NO_INDICES), tasks, COST)  # type: ignore[call-arg]


def _after(earlier: NDArray[Any], array: NDArray[Any]) -> NDArray[Any]:
    if not len(earlier):
        return array
    return np.concatenate(
        [earlier, array], out=arrays.allocate(len(earlier) + len(array), array.dtype)
    )


def _edge(clock: NDArray[Any], window: Span) -> tuple[NDArray[Any], Any]:
    """Times and window in a form whose differences compare exactly."""
    ticks = window.in_ticks(clock.dtype)
    if clock.dtype.kind == "f":
        return clock, float(ticks)
    return clock.view(np.uint64), np.uint64(min(math.ceil(ticks), 2**64 - 1))
