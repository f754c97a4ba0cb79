"""Gives each row the result as it stood some steps earlier in its group."""

import numpy as np

from ewa_frames import arrays
from ewa_frames.engine.rows import Past, Tail
from ewa_frames.engine.timeline import Timeline
from ewa_frames.kernels import NO_INDICES, Floats, Indices, call, indexing
from ewa_frames.sorting import argsort


class Shifts:
    def __init__(self, steps: int, timeline: Timeline, past: Past | None) -> None:
        self._earlier = past.tail("shift") if past else Tail(NO_INDICES, {})
        count = len(self._earlier.groups)
        size = count + timeline.size
        self._steps = min(steps, size)
        self._sources: Indices | None = None
        self._kept: Indices | None = None
        self._tail = self._earlier
        groups, elapsed = timeline.groups, timeline.elapsed
        if not (past or len(groups) or len(elapsed)):
            return
        if count and len(groups):
            groups = np.concatenate([self._earlier.groups, groups])
        if count and len(elapsed):
            elapsed = np.concatenate([np.ones(count), elapsed])
        last = np.full(timeline.group_count, -1)
        links = arrays.allocate(size + 1, np.int64)
        links[-1] = -1  # so that following a link from "no row" leads to "no row"
        call(indexing.link_steps, groups, elapsed, last, links[:-1])
        self._sources = _follow(links, self._steps)[count:-1]
        if past:
            # One step more, because the next chunk may begin with a tie.
            marks = np.zeros(size, bool)
            call(indexing.mark_steps, links, last, self._steps + 1, marks)
            kept = np.flatnonzero(marks)
            owners = groups[kept] if len(groups) else np.zeros(len(kept), np.int64)
            order = argsort(owners)
            self._kept = kept[order]
            self._tail = Tail(owners[order], {})

    def tail(self) -> Tail:
        """The latest steps of each group, once every result has been applied."""
        return self._tail

    def apply(self, name: str, results: Floats) -> Floats:
        if self._sources is None:
            # In place: rows are a fixed number of cells apart, whichever way a block is laid out.
            cells = results.ravel("K")
            distance = self._steps * (1 if results.flags.f_contiguous else results.shape[1])
            cells[distance:] = cells[: len(cells) - distance]
            results[: self._steps] = np.nan
            return results
        if len(self._earlier.groups):
            results = np.concatenate([self._earlier.fields[name], results])
        if self._kept is not None:
            self._tail.fields[name] = results[self._kept]
        return arrays.pick(results, self._sources)


def _follow(links: Indices, steps: int) -> Indices:
    """Where each link leads after this many steps, by repeated squaring."""
    if steps == 1:
        return links
    half = _follow(links, steps // 2)
    twice = half[half]
    return links[twice] if steps % 2 else twice
