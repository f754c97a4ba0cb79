"""Finds, for each row, the last row of its group some steps earlier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine import arrays
from ewa_frames._engine.history import Field, Tail
from ewa_frames._engine.sorting import argsort
from ewa_frames._engine.timeline import Timeline
from ewa_frames._jit import Indices, run_kernel
from ewa_frames._kernels import timing


class Shift:
    """`sources` counts the earlier rows and then the chunk's, with -1 for no such step."""

    def __init__(self, steps: int, line: Timeline, earlier: Tail | None) -> None:
        count = len(earlier.groups) if earlier else 0
        size = count + line.size
        steps, groups = min(steps, size), line.groups.codes
        elapsed = line.elapsed if line.has_ties else line.elapsed[:0]
        if earlier and len(groups):
            groups = np.concatenate([earlier.groups, groups])
        if count and len(elapsed):
            elapsed = np.concatenate([np.ones(count), elapsed])
        last = np.full(line.groups.count, -1)
        links = arrays.allocate(size + 1, np.int64)
        links[-1] = -1  # so that following a link from "no row" leads to "no row"
        run_kernel(timing.link_steps, groups, elapsed, last, links[:-1])
        self.sources = _follow(links, steps)[count:-1]
        self._earlier = earlier
        if earlier:
            # One step more, because the next chunk may begin with a tie.
            marks = np.zeros(size, bool)
            run_kernel(timing.mark_steps, links, last, steps + 1, marks)
            kept = np.flatnonzero(marks)
            owners = groups[kept] if len(groups) else np.zeros(len(kept), np.int64)
            order = argsort(owners)
            self._kept, self.tail = kept[order], Tail(owners[order], {})

    def extend(self, name: Field, array: NDArray[Any]) -> NDArray[Any]:
        """The array after its earlier rows. The latest steps are kept in `tail`."""
        if self._earlier:
            array = np.concatenate([self._earlier.fields.get(name, array[:0]), array])
            self.tail.fields[name] = array[self._kept]
        return array


def _follow(links: Indices, steps: int) -> Indices:
    """Where each link leads after this many steps, by repeated squaring."""
    if steps == 1:
        return links
    half = _follow(links, steps // 2)
    twice = arrays.take(half, half)
    return arrays.take(links, twice) if steps % 2 else twice
