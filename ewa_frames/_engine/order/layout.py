"""Lays each group's rows end to end, and puts results back where the rows were."""

from collections.abc import Callable

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.rows import Output
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Array, Indices, run_kernel
from ewa_frames._kernels import indexing
from ewa_frames._tuning import thresholds


def padded_lengths(lengths: Indices, window: int, shift: int) -> Indices:
    """Whole windows for each group, with so much to spare that none reaches the next group."""
    windows = -(-(lengths + (window - 1 + shift)) // window)
    return np.where(lengths > 0, windows * window, 0)


class Layout:
    """Group g lies from `starts[g]` up to `ends[g]`: first its earlier rows, and then its own."""

    def __init__(self, groups: Grouping, earlier: Indices = NO_INDICES) -> None:
        """`earlier` has the group of each earlier row, in order."""
        self._groups = groups
        self._earlier = NO_INDICES
        self.lengths = groups.lengths
        if len(earlier):
            self._earlier = np.bincount(earlier, minlength=groups.count)
            self.lengths = groups.lengths + self._earlier
        self.spread(self.lengths)

    @property
    def has_earlier_rows(self) -> bool:
        return len(self._earlier) > 0

    @property
    def own_lengths(self) -> Indices:
        return self._groups.lengths

    def spread(self, room: Indices) -> None:
        """Gives each group this many places. Those left over hold NaN."""
        self.offsets = np.zeros(len(room) + 1, np.int64)
        np.add.accumulate(room, out=self.offsets[1:])
        self.starts = self.offsets[:-1]
        self.ends = self.starts + self.lengths
        self.size = int(self.offsets[-1])
        self.has_gaps = room is not self.lengths
        self.as_it_stands = self._groups.in_runs and self.size == self._groups.size

    def lay(self, array: Array, earlier: Array = NO_FLOATS) -> Array:
        if self.as_it_stands or not len(array):
            return array
        out = arrays.allocate(self.size, array.dtype)
        if self.has_gaps:
            self._fill_gaps(out)
        if len(self._earlier):
            out[arrays.ranges(self.starts, self._earlier)] = earlier
        own = arrays.ticks(array)
        laid = arrays.ticks(out)
        if self._groups.in_runs:
            self._copy_runs(own, self._groups.offsets, laid, self._own_starts())
            return out

        def deal(rows: slice, places: Indices) -> bool:
            run_kernel(indexing.deal, own[rows], self._groups.codes[rows], places, laid)
            return True

        self._in_parts(deal)
        return out

    def restore(self, laid: Output) -> Output:
        """The reverse of `lay`, less the earlier rows."""
        if self.as_it_stands:
            return laid
        groups = self._groups
        out = arrays.allocate(groups.size)
        if groups.in_runs:
            complete = self._copy_runs(laid.values, self._own_starts(), out, groups.offsets)
            return Output(out, complete)

        def collect(rows: slice, places: Indices) -> bool:
            return run_kernel(indexing.collect, laid.values, groups.codes[rows], places, out[rows])

        return Output(out, self._in_parts(collect))

    def _own_starts(self) -> Indices:
        return self.ends - self._groups.lengths

    def _fill_gaps(self, out: Array) -> None:
        def fill(part: slice) -> None:
            run_kernel(indexing.fill_runs, self.ends[part], self.offsets[1:][part], out)

        threads.split(fill, len(self.ends), self.size - self._groups.size)

    def _copy_runs(self, source: Array, starts: Indices, target: Array, places: Indices) -> bool:
        """Returns whether no value is missing."""
        lengths = self._groups.lengths

        def copy(part: slice) -> bool:
            return run_kernel(
                indexing.copy_runs, source, starts[part], lengths[part], places[part], target
            )

        return all(threads.split(copy, self._groups.count, self._groups.size))

    def _in_parts(self, move: Callable[[slice, Indices], bool]) -> bool:
        """Each thread moves one part of the rows, to places after those of the parts before."""
        parts = []
        places = self._own_starts()
        for rows, counts in self._groups.tallies:
            parts.append((rows, places))
            places = places + counts
        work = self._groups.size * thresholds.ONE_LANE_COST
        return all(threads.each(lambda part: move(*part), parts, work))
