"""Lays each group's rows end to end, and puts results back where the rows were."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine import thresholds
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.rows import Output
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Indices, run_kernel
from ewa_frames._kernels import indexing


class Layout:
    """Group g lies from `starts[g]` up to `ends[g]`: first its earlier rows, and then its own."""

    def __init__(self, groups: Grouping, earlier: Indices = NO_INDICES) -> None:
        """`earlier` has the group of each earlier row, in order."""
        self._groups = groups
        self._earlier = np.bincount(earlier, minlength=groups.count) if len(earlier) else 0
        if groups.in_runs:
            self._own = groups.offsets[1:] - groups.offsets[:-1]
        else:
            # Each thread moves one part of the rows, to places after those of the parts before.
            work = groups.size * thresholds.ONE_LANE_COST if groups.size > 8 * groups.count else 1
            self._parts, counts = zip(*threads.split(self._count, groups.size, work), strict=True)
            *self._before, self._own = 0, *accumulate(counts)
        self.lengths = self._own + self._earlier if len(earlier) else self._own
        self.spread(self.lengths)

    def _count(self, part: slice) -> tuple[slice, Indices]:
        counts = np.zeros(self._groups.count, np.int64)
        run_kernel(indexing.count_rows, self._groups.codes[part], counts)
        return part, counts

    def spread(self, room: Indices) -> None:
        """Gives each group this many places. Those left over hold NaN."""
        self.offsets = np.zeros(len(room) + 1, np.int64)
        np.add.accumulate(room, out=self.offsets[1:])
        self.starts, self.size = self.offsets[:-1], int(self.offsets[-1])
        self.ends = self.starts + self.lengths
        self.has_gaps = room is not self.lengths
        self.as_it_stands = self._groups.in_runs and self.size == self._groups.size

    def lay(self, array: NDArray[Any], earlier: NDArray[Any] = NO_FLOATS) -> NDArray[Any]:
        if self.as_it_stands or not len(array):
            return array
        out = arrays.allocate(self.size, array.dtype)
        if self.has_gaps:
            gaps = self.ends, self.offsets[1:]
            threads.split(
                lambda part: run_kernel(indexing.fill_runs, gaps[0][part], gaps[1][part], out),
                len(self.ends),
                self.size - self._groups.size,
            )
        if isinstance(self._earlier, np.ndarray):
            out[arrays.ranges(self.starts, self._earlier)] = earlier
        self._move(arrays.ticks(array), arrays.ticks(out), back=False)
        return out

    def restore(self, laid: Output) -> Output:
        """The reverse of `lay`, less the earlier rows."""
        if self.as_it_stands:
            return laid
        out = arrays.allocate(self._groups.size)
        return Output(out, self._move(out, laid.values, back=True))

    def _move(self, rows: NDArray[Any], laid: NDArray[Any], back: bool) -> bool:
        """On the way back, returns whether no value is missing."""
        groups, places = self._groups, self.ends - self._own
        source, target = (laid, rows) if back else (rows, laid)

        def copy_runs(part: slice) -> bool:
            ends = (groups.offsets[part], places[part])[:: -1 if back else 1]
            return run_kernel(indexing.copy_runs, source, ends[0], self._own[part], ends[1], target)

        def deal(number: int) -> bool:
            part, next_places = self._parts[number], places + self._before[number]
            if back:
                return run_kernel(
                    indexing.collect, laid, groups.codes[part], next_places, rows[part]
                )
            run_kernel(indexing.deal, rows[part], groups.codes[part], next_places, laid)
            return False

        if groups.in_runs:
            return all(threads.split(copy_runs, groups.count, groups.size))
        return all(
            threads.each(deal, range(len(self._parts)), groups.size * thresholds.ONE_LANE_COST)
        )
