"""The groups of a stream, matched by exact key value from chunk to chunk."""

import contextlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames._jit import NO_INDICES, Indices, run_kernel
from ewa_frames._kernels import hashing
from ewa_frames._kernels.hashing import Cells
from ewa_frames._stream.key_cells import cells_of_one, from_bytes, to_cells
from ewa_frames._stream.key_types import cast, common_type
from ewa_frames._stream.store import appended

Hashed = tuple[Cells, Indices]
_NO_CELLS = Cells(0, np.zeros(1, np.int64), np.zeros(0, np.uint8), np.zeros(0, bool))


class Match(NamedTuple):
    keys: list[pa.Array]
    slots: Indices  # 0 for a group not seen before
    groups: "KeyTable"  # those searched, in types that hold these keys too


class Index:
    """A hash table. It may hold entries of an update that was given up, which match nothing."""

    def __init__(self, count: int = 0) -> None:
        self.table = np.zeros(2 << count.bit_length(), np.int64)
        self.marks = np.zeros(len(self.table), np.uint8)
        self.filled = 0


@dataclass
class KeyTable:
    """Numbers groups from 1, in the order in which they are added. No keys make one group.

    Adding gives a successor, which uses the spare room of the same arrays. So these groups stay as
    they were, but only their latest successor is valid.
    """

    types: tuple[pa.DataType, ...] = ()
    count: int = 0
    cells: Cells = _NO_CELLS
    index: Index = field(default_factory=Index)
    latest: tuple[list[pa.Array], Indices] = ([], NO_INDICES)  # chunks often hold the same groups

    def __len__(self) -> int:
        return self.count

    def match(self, keys: list[pa.Array], hashed: Hashed | None = None) -> Match:
        """Looks keys up, and changes nothing. `hashed` may hold the keys in these groups' types."""
        if not keys:
            return Match(keys, np.array([self.count]), self)
        recent, slots = self.latest
        if len(keys) == len(recent) and all(map(pa.Array.equals, keys, recent)):
            return Match(recent, slots, self)
        groups = self
        if not self.is_typed_as(keys):
            before = self.types or (pa.null(),) * len(keys)
            types = tuple(common_type(old, k.type) for old, k in zip(before, keys, strict=True))
            keys = cast(keys, types)
            groups = self._widened(types)
        if not groups.count:
            return Match(keys, np.zeros(len(keys[0]), np.int64), groups)
        return Match(keys, groups._probe(*hashed or _hashed(keys)), groups)

    def find(self, keys: list[pa.Array]) -> Indices:
        """The slots of these keys, with no pass over the groups if their own types hold them."""
        if self.types and not self.is_typed_as(keys):
            for kind, key in zip(self.types, keys, strict=True):
                common_type(kind, key.type)
            with contextlib.suppress(TypeError, pa.ArrowException):
                keys = cast(keys, self.types)
        return self.match(keys).slots

    def slot_of(self, key: list[object]) -> int | None:
        """Of one key, or None if its values are not plainly of these groups' types."""
        if not key:
            return self.count
        cells = cells_of_one(key, self.types)
        if cells is None:
            return None
        table, marks = self.index.table, self.index.marks
        room = np.empty(1, np.int64)
        return run_kernel(
            hashing.find_one, table, marks, self.cells, self.count, cells, room, rows=1
        )

    def is_typed_as(self, keys: list[pa.Array]) -> bool:
        return self.types == tuple([key.type for key in keys])

    def added(self, match: Match, new: Indices) -> tuple["KeyTable", Indices]:
        """These groups and then the match's keys at `new`, with the slots of all its keys."""
        if not len(new):
            latest = match.keys, match.slots
            return KeyTable(self.types, self.count, self.cells, self.index, latest), match.slots
        slots = match.slots.copy()
        slots[new] = self.count + 1 + np.arange(len(new))
        if not match.keys:
            return KeyTable(count=1), slots
        return self._extended([key.take(new) for key in match.keys]), slots

    def keys(self, slots: Indices | None = None) -> list[pa.Array]:
        """The keys of these groups, or of all."""
        width, offsets, data, valid = self.cells
        first = (np.arange(self.count) if slots is None else slots - 1) * width
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        cells = pa.Array.from_buffers(pa.large_binary(), self.count * width, buffers)
        return [
            from_bytes(cells.take(pa.array(first + n, mask=~valid[first + n])), kind)
            for n, kind in enumerate(self.types)
        ]

    def _widened(self, types: tuple[pa.DataType, ...]) -> "KeyTable":
        if types == self.types:
            return self
        empty = KeyTable(types)
        return empty._extended(cast(self.keys(), types)) if self.count else empty

    def _extended(self, keys: list[pa.Array]) -> "KeyTable":
        old, new = self.cells, to_cells(keys)
        size = len(keys[0])
        used = self.count * old.width
        end = int(old.offsets[used])
        cells = Cells(
            new.width,
            appended(old.offsets, used, new.offsets + end),
            appended(old.data, end, new.data),
            appended(old.valid, used, new.valid),
        )
        count = self.count + size
        index = self.index
        entered = self.count
        if 2 * (index.filled + size) > len(index.table):  # so all keys enter a larger index
            index = Index(count)
            new = cells
            entered = 0
        index.filled += count - entered
        hashes = _hashes(new, count - entered)
        if KeyTable(self.types, entered, cells, index)._probe(new, hashes, enter=True).any():
            raise ValueError("two groups have the same key; convert the keys to one plain dtype")
        return KeyTable(self.types, count, cells, index)

    def _probe(self, cells: Cells, hashes: Indices, enter: bool = False) -> Indices:
        found = np.empty(len(hashes), np.int64)
        table, marks = self.index.table, self.index.marks
        run_kernel(hashing.probe, table, marks, self.cells, self.count, cells, hashes, enter, found)
        return found


def locate(tables: list[KeyTable], keys: list[pa.Array]) -> list[Indices]:
    """For each table, the slots of those keys that it has, and that no later table has."""
    found = [NO_INDICES] * len(tables)
    hashed = None
    for number, table in reversed([*enumerate(tables)]):
        if not (keys and table.is_typed_as(keys)):
            hashed = None
        elif hashed is None:
            hashed = _hashed(keys)
        slots = table.match(keys, hashed).slots
        if slots.any():
            found[number] = slots[slots > 0]
            if slots.all():
                break
            keys = [key.filter(slots == 0) for key in keys]
            hashed = None
    return found


def _hashed(keys: list[pa.Array]) -> Hashed:
    cells = to_cells(keys)
    return cells, _hashes(cells, len(keys[0]))


def _hashes(cells: Cells, size: int) -> Indices:
    hashes = np.empty(size, np.int64)
    run_kernel(hashing.hash_keys, cells, hashes)
    return hashes
