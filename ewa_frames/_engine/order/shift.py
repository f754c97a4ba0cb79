"""Finds, for each row, the last row of its group some steps earlier."""

import numpy as np

from ewa_frames._engine.history import Field, Middle, Tail
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._jit import NO_FLOATS, Array, Flags, Floats, Indices, run_kernel
from ewa_frames._kernels import timing


class Shift:
    """`sources` counts the earlier rows and then the chunk's, with -1 for no such step."""

    def __init__(self, steps: int, line: Timeline, earlier: Tail | None) -> None:
        self._earlier = earlier
        groups = line.groups.codes
        elapsed = line.elapsed if line.has_ties else NO_FLOATS
        if earlier:
            self._resume(steps, line, earlier, elapsed)
        else:
            links, _ = _link(groups, elapsed, line.size, line.groups.count)
            self.sources = _follow(links, min(steps, line.size))[:-1]

    def _resume(self, steps: int, line: Timeline, earlier: Tail, elapsed: Floats) -> None:
        count = len(earlier.groups)
        size = count + line.size
        groups = np.concatenate([earlier.groups, line.groups.code_of_each_row()])
        if len(elapsed):
            elapsed = np.concatenate([np.ones(count), elapsed])
        links, last = _link(groups, elapsed, size, line.groups.count)
        own_steps = np.full(line.groups.count, steps)
        for group, middle in earlier.middles.items():
            own_steps[group] -= middle.size
        if earlier.middles:
            self.sources = _follow_each(links, np.minimum(own_steps, size)[groups[count:]])
        else:
            self.sources = _follow(links, min(steps, size))[count:-1]
        # One step more, because the next chunk may begin with a tie.
        marks = np.zeros(size, bool)
        run_kernel(timing.mark_steps, links, last, own_steps + 1, marks)
        kept = np.flatnonzero(marks)
        self._kept = kept[argsort(groups[kept])]
        self.tail = Tail(groups[self._kept], {}, _moved_on(earlier, marks))

    def extend(self, name: Field, array: Array) -> Array:
        """The array after its earlier rows. The latest steps are kept in `tail`."""
        if self._earlier:
            array = np.concatenate([self._earlier.fields.get(name, array[:0]), array])
            self.tail.fields[name] = array[self._kept]
        return array


def _link(groups: Indices, elapsed: Floats, size: int, count: int) -> tuple[Indices, Indices]:
    """For each row, the last of its group's step before; and each group's last row."""
    last = np.full(count, -1)
    links = arrays.allocate(size + 1, np.int64)
    links[-1] = -1  # so that following a link from "no row" leads to "no row"
    run_kernel(timing.link_steps, groups, elapsed, last, links[:-1])
    return links, last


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
