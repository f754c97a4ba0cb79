"""The state of every group seen so far. Reading or writing some costs only what they hold.

Writing gives a successor that shares these arrays. It fills their spare room at once, but only
lists the changes to entries in use. So the old store stays valid until the new one is settled.
"""

import functools
import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine.history import Field, Fields, History, Middle, Tail
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Rows
from ewa_frames._engine.windows.middles import Finder
from ewa_frames._jit import NO_INDICES, Indices
from ewa_frames._tuning import thresholds

Entries = NDArray[Any]  # floats, rows of floats, or times
Change = tuple[Entries, Indices | int, Entries | float]  # an array, places, and their new entries
FindMiddle = Callable[[int, Fields, range], range]  # see `Finder.middle`


def _room(array: Entries, like: Entries, size: int) -> Entries:
    """The array with room for `size` entries, in a dtype that later times may refine."""
    if size <= len(array):
        return array.astype(like.dtype, copy=False)
    # Doubling keeps the cost of growth constant.
    shape = max(size, 2 * len(array)), *array.shape[1:]
    larger = arrays.allocate(math.prod(shape), like.dtype).reshape(shape)
    larger[: len(array)] = array
    larger[len(array) :] = np.zeros((), like.dtype)
    return larger


def appended(array: Entries, used: int, values: Entries) -> Entries:
    """The array, or a longer copy, with these values after its first `used`."""
    array = _room(array, values, used + len(values))
    array[used : used + len(values)] = values
    return array


class Tails(NamedTuple):
    """A run of rows for each slot. New runs go at the end, and dead ones are swept out in bulk.

    A run with a middle stays where it is, and grows into room that is kept after it.
    """

    extents: Indices  # each run's start, its end, and the end of its room
    fields: Fields
    memories: dict[int, dict[Hashable, object]]  # by slot; see `Middle.memory`
    used: int = 0
    live: int = 0  # rows in runs and their room

    def read(self, slots: Indices, find: FindMiddle | None = None) -> Tail:
        starts, ends, _ = self.extents[slots].T
        lengths = ends - starts
        middles = self._middles(slots, lengths, find) if find else {}
        for group, middle in middles.items():
            lengths[group] -= middle.size
        places = arrays.ranges(starts, lengths)
        groups = arrays.owners(lengths)
        for group, middle in middles.items():
            first = np.searchsorted(groups, group)
            places[first + middle.after : first + lengths[group]] += middle.size
        fields = {name: arrays.rows_at(values, places) for name, values in self.fields.items()}
        return Tail(groups, fields, middles)

    def _middles(self, slots: Indices, lengths: Indices, find: FindMiddle) -> dict[int, Middle]:
        middles = {}
        for group in np.flatnonzero(lengths > thresholds.SHORTEST_MIDDLE).tolist():
            start, end, _ = self.extents[slots[group]].tolist()
            if rows := find(group, self.fields, range(start, end)):
                memory = self.memories.setdefault(int(slots[group]), {})
                after = rows.start - start
                middles[group] = Middle(after, rows.start, rows.stop, self.fields, memory)
        return middles

    def written(
        self, slots: Indices, size: int, tail: Tail
    ) -> tuple["Tails", list[tuple[Entries, Indices, Entries]]]:
        """The successor, and the changes that it needs."""
        extents = _room(self.extents, self.extents, size)
        lengths = np.bincount(tail.groups, minlength=len(slots))
        runs, places, moves = _placed(tail, lengths, extents[slots], self.used)
        used = max(self.used, int(runs[:, 2].max(initial=0)))
        live = self.live + _reserved(runs) - _reserved(extents[slots])
        fields = dict(self.fields)
        changes = [(extents, slots, runs)]
        for name, values in tail.fields.items():
            array = fields[name] = _room(fields.get(name, values[:0].copy()), values, used)
            for middle, place in moves:
                array[place : place + middle.size] = array[middle.start : middle.stop]
            if tail.middles:
                changes.append((array, places, values))
            else:
                array[self.used : used] = values
        return Tails(extents, fields, self.memories, used, live), changes

    def swept(self) -> "Tails":
        """The same runs with no dead rows between them, if there are many such."""
        if self.used <= 2 * self.live + len(self.extents):
            return self
        tail = self.read(np.arange(len(self.extents)))
        extents = _runs(0, self.extents[:, 1] - self.extents[:, 0])
        return Tails(extents, tail.fields, {}, len(tail.groups), len(tail.groups))


def _placed(
    tail: Tail, lengths: Indices, old: Indices, used: int
) -> tuple[Indices, Indices, list[tuple[Middle, int]]]:
    """Each group's extent, the place of each row if there are middles, and the middles to move."""
    if not tail.middles:
        return _runs(used, lengths), NO_INDICES, []
    short = lengths.copy()
    short[[*tail.middles]] = 0
    runs = _runs(used, short)
    moves = []
    used += int(short.sum())
    for group, middle in tail.middles.items():
        start = middle.start - middle.after
        length = lengths[group] + middle.size
        limit = old[group, 2]
        if start + length > limit:
            start, limit = used, used + length + length // 2
            moves.append((middle, start + middle.after))
            used = limit
        runs[group] = start, start + length, limit
    places = arrays.ranges(runs[:, 0], lengths)
    ends = np.cumsum(lengths)
    for group, middle in tail.middles.items():
        places[ends[group] - lengths[group] + middle.after : ends[group]] += middle.size
    return runs, places, moves


def _runs(start: int, lengths: Indices) -> Indices:
    ends = start + np.cumsum(lengths)
    return np.column_stack([ends - lengths, ends, ends])


def _reserved(extents: Indices) -> int:
    return int((extents[:, 2] - extents[:, 0]).sum())


@dataclass
class Store:
    """Groups have slots from 1 up. Slot 0 stays blank, and stands for any group not yet seen."""

    fields: Fields = field(default_factory=dict)
    tails: dict[Field, Tails] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)

    def settle(self) -> None:
        """Makes the listed changes. After an interruption, it is safe to make them all again."""
        if not self.changes:
            return
        for array, places, values in self.changes:
            target = array if isinstance(places, int) else arrays.as_items(array)
            target[places] = values
        if not isinstance(places, int):  # which may include the blank slot
            for array in (*self.fields.values(), *(tails.extents for tails in self.tails.values())):
                array[0] = 0
        self.changes = []

    def read(self, slots: Indices) -> History:
        """A copy, so that a run that fails changes nothing."""
        history = self.read_fields(slots)
        history.tails = {name: tails.read(slots) for name, tails in self.tails.items()}
        return history

    def read_fields(self, slots: Indices) -> History:
        """The same, without the tails."""
        self.settle()
        fields = {name: values.take(slots, axis=0) for name, values in self.fields.items()}
        return History("ties", slots > 0, fields)

    def read_tails(
        self, slots: Indices, plan: Plan, rows: Rows, late: Indices = NO_INDICES
    ) -> dict[Field, Tail]:
        """As much of the tails as a chunk needs, whose groups have these slots.

        A `late` row may belong anywhere in its group's tails, so those are read whole.
        """
        if not self.tails:
            return {}
        finder = Finder(plan, rows)
        whole = set(rows.groups.code_of_each_row()[late].tolist()) if len(late) else ()

        def find(name: Field, group: int, fields: Fields, run: range) -> range:
            return range(0) if group in whole else finder.middle(name, group, fields, run)

        self.tails = {name: tails.swept() for name, tails in self.tails.items()}
        return {
            name: tails.read(slots, functools.partial(find, name))
            for name, tails in self.tails.items()
        }

    def changed(self, slot: int, entries: Mapping[Field, Entries | float]) -> "Store":
        """As `written`, for some fields of one group that is there already."""
        fields = self.fields
        changes: list[Change] = [(fields[name], slot, entry) for name, entry in entries.items()]
        return Store(fields, self.tails, changes)

    def written(self, slots: Indices, history: History, count: int) -> "Store":
        """`count` is how many groups there then are. A field that some lack is 0 for those."""
        self.settle()
        size = count + 1
        lacking = self.fields.keys() - history.fields.keys()
        fields = self.fields | {n: _room(self.fields[n], self.fields[n], size) for n in lacking}
        tails = dict(self.tails)
        changes: list[tuple[Entries, Indices, Entries]] = []
        for name, values in history.fields.items():
            fields[name] = _room(fields.get(name, values[:0]), values, size)
            changes.append((fields[name], slots, values))
        for name, tail in history.tails.items():
            before = tails.get(name) or Tails(np.zeros((0, 3), np.int64), {}, {})
            if not tail.middles:  # whose places a sweep would change
                before = before.swept()
            tails[name], more = before.written(slots, size, tail)
            changes += more
        # Whatever can fail does so here, and not while settling.
        return Store(fields, tails, [(a, at, arrays.as_items(new)) for a, at, new in changes])
