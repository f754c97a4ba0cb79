"""Which group each row is in."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._jit import NO_BITS, NO_INDICES, Bitmap, Indices, run_kernel
from ewa_frames._jit.ops import WORD
from ewa_frames._kernels import indexing, mixed, runs
from ewa_frames._tuning import thresholds


class Tally(NamedTuple):
    """Some adjacent rows, and how many of them each group has."""

    rows: slice
    counts: Indices


class Grouping:
    """Either a code below `count` for each row or, if each group is one run, where they start."""

    def __init__(
        self, size: int, count: int = 1, codes: Indices = NO_INDICES, starts: Bitmap = NO_BITS
    ) -> None:
        self.size = size
        self.count = count
        self.starts = starts if count > 1 else NO_BITS
        self.in_runs = count == 1 or len(starts) > 0
        self._codes = codes if count > 1 else NO_INDICES
        self._offsets = NO_INDICES

    @classmethod
    def from_starts(cls, size: int, starts: Bitmap) -> "Grouping":
        starts[0] |= np.uint64(1)
        return cls(size, int(np.bitwise_count(starts).sum()), starts=starts)

    @classmethod
    def from_offsets(cls, offsets: Indices) -> "Grouping":
        """Empty runs are left out."""
        size, heads = int(offsets[-1]), offsets[offsets < offsets[-1]]
        starts = np.zeros(arrays.words(size), np.uint64)
        np.bitwise_or.at(starts, *_bits_of(heads))
        return cls.from_starts(size, starts)

    def joined(self, runs: Indices) -> "Grouping":
        """With each of these runs made part of the one before."""
        starts = self.starts.copy()
        np.bitwise_xor.at(starts, *_bits_of(self.offsets[runs]))
        return Grouping.from_starts(self.size, starts)

    @property
    def codes(self) -> Indices:
        """Empty if there is only one group."""
        if len(self.starts) and not len(self._codes):
            self._codes = arrays.run_numbers(self.offsets)
        return self._codes

    def code_of_each_row(self) -> Indices:
        """As `codes`, but also for one group."""
        return self.codes if self.count > 1 else np.zeros(self.size, np.int64)

    @property
    def offsets(self) -> Indices:
        """For groups in runs: where each one starts, and where the last one ends."""
        if not len(self._offsets):
            offsets = np.zeros(self.count + 1, np.int64)
            if len(self.starts):
                run_kernel(runs.list_flags, self.starts, offsets)
            offsets[-1] = self.size
            self._offsets = offsets
        return self._offsets

    @functools.cached_property
    def lengths(self) -> Indices:
        """How many rows each group has."""
        if self.in_runs:
            return self.offsets[1:] - self.offsets[:-1]
        return functools.reduce(np.add, [tally.counts for tally in self.tallies])

    @functools.cached_property
    def tallies(self) -> list[Tally]:
        """For mixed groups: one for each thread that would move their rows."""

        def count(rows: slice) -> Tally:
            counts = np.zeros(self.count, np.int64)
            run_kernel(indexing.count_rows, self.codes[rows], counts)
            return Tally(rows, counts)

        repays_threads = self.size > 8 * self.count  # each of which needs counts of its own
        work = self.size * thresholds.ONE_LANE_COST if repays_threads else 1
        return threads.split(count, self.size, work)

    @functools.cached_property
    def crowded(self) -> bool:
        """Whether neighbouring rows often share a group."""
        return self.in_runs or run_kernel(mixed.are_crowded, self.codes, rows=mixed.SAMPLES)

    def take(self, rows: Indices) -> "Grouping":
        codes = arrays.take(self.codes, rows) if self.count > 1 else NO_INDICES
        return Grouping(len(rows), self.count, codes)

    def end_rows(self, last: bool = True) -> Indices:
        """Each group's last row, or its first; -1 for a group with no rows."""
        if self.in_runs and self.size:
            return self.offsets[1:] - 1 if last else self.offsets[:-1]
        rows = np.full(self.count, -1)
        run_kernel(indexing.find_end_rows, self.codes, last, rows)
        return rows

    def early_rows_of_first(self) -> Sequence[int]:
        """The first row, and some later ones of its group: all of them, if they lie together."""
        if self.count == 1:
            return range(self.size)
        if self.in_runs:
            return range(self._second_start())
        length = 1024
        while True:
            [rows] = (self.codes[:length] == self.codes[0]).nonzero()
            if len(rows) > 4 or length >= self.size:
                return cast("Sequence[int]", rows)
            length *= 8

    def _second_start(self) -> int:
        """As `offsets[1]`, without listing where every group starts."""
        word = int(self.starts[0]) & ~1
        number = 0
        if not word:
            number = 1 + int((self.starts[1:] != 0).argmax())
            word = int(self.starts[number])
        return number * WORD + (word & -word).bit_length() - 1

    def cuts(self, work: int) -> list[int]:
        """Rows that divide the groups among threads, from 0 to the end."""
        parts = threads.count(work) if len(self.starts) else 1
        if parts == 1:
            return [0, self.size]
        wanted = self.size * np.arange(parts + 1) // parts
        return list(np.unique(self.offsets[np.searchsorted(self.offsets, wanted)]).tolist())

    def first_rows(self, count: int) -> Bitmap:
        """For groups in runs: flags the first so many rows of each."""
        flags, covered = self.starts, 1
        if not len(flags):
            flags = np.zeros(arrays.words(self.size), np.uint64)
            flags[0] = 1
        while covered < count:
            further = min(covered, count - covered)
            words, rest = divmod(further, WORD)
            moved = np.zeros(len(flags) + words + 1, np.uint64)
            moved[words:-1] = flags << np.uint64(rest)
            moved[words + 1 :] |= flags >> np.uint64(WORD - rest)
            flags, covered = flags | moved[: len(flags)], covered + further
        return flags


def _bits_of(rows: Indices) -> tuple[Indices, Bitmap]:
    return rows // WORD, np.uint64(1) << (rows % WORD).view(np.uint64)
