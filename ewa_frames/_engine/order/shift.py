"""Finds, for each row, the last row of its group some steps earlier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine.history import Field, Middle, Tail
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._jit import Flags, Indices, run_kernel
from ewa_frames._kernels import timing


class Shift:
    """`sources` counts the earlier rows and then the chunk's, with -1 for no such step."""

    def __init__(self, steps: int, line: Timeline, earlier: Tail | None) -> None:
        count = len(earlier.groups) if earlier else 0
        size = count + line.size
        groups, middles = line.groups.codes, earlier.middles if earlier else {}
        elapsed = line.elapsed if line.has_ties else line.elapsed[:0]
        if earlier and len(groups):
            groups = np.concatenate([earlier.groups, groups])
        if count and len(elapsed):
            elapsed = np.concatenate([np.ones(count), elapsed])
        last = np.full(line.groups.count, -1)
        links = arrays.allocate(size + 1, np.int64)
        links[-1] = -1  # so that following a link from "no row" leads to "no row"
        run_kernel(timing.link_steps, groups, elapsed, last, links[:-1])
        self._earlier = earlier
        if not earlier:
            self.sources = _follow(links, min(steps, size))[:-1]
            return
        owners = groups if len(groups) else np.zeros(size, np.int64)
        own_steps = np.full(line.groups.count, steps)
        for group, middle in middles.items():
            own_steps[group] -= middle.size
        if middles:
            self.sources = _follow_each(links, np.minimum(own_steps, size)[owners[count:]])
        else:
            self.sources = _follow(links, min(steps, size))[count:-1]
        # One step more, because the next chunk may begin with a tie.
        marks = np.zeros(size, bool)
        run_kernel(timing.mark_steps, links, last, own_steps + 1, marks)
        kept = np.flatnonzero(marks)
        self._kept = kept[argsort(owners[kept])]
        self.tail = Tail(owners[self._kept], {}, _moved_on(earlier, marks))

    def extend(self, name: Field, array: NDArray[Any]) -> NDArray[Any]:
        """The array after its earlier rows. The latest steps are kept in `tail`."""
        if self._earlier:
            array = np.concatenate([self._earlier.fields.get(name, array[:0]), array])
            self.tail.fields[name] = array[self._kept]
        return array


def _moved_on(earlier: Tail, kept: Flags) -> dict[int, Middle]:
    middles = {}
    for group, middle in earlier.middles.items():
        first = np.searchsorted(earlier.groups, group)
        middles[group] = middle._replace(after=int(kept[first : first + middle.after].sum()))
    return middles


def _follow_each(links: Indices, steps: Indices) -> Indices:
    """As `_follow`, for the last few rows, each of which has its own number of steps."""
    places = np.arange(len(links) - 1 - len(steps), len(links) - 1)
    while steps.any():
        places = np.where(steps % 2, links[places], places)
        links, steps = links[links], steps // 2
    return places


def _follow(links: Indices, steps: int) -> Indices:
    """Where each link leads after this many steps, by repeated squaring."""
    if steps == 1:
        return links
    half = _follow(links, steps // 2)
    twice = arrays.take(half, half)
    return arrays.take(links, twice) if steps % 2 else twice
