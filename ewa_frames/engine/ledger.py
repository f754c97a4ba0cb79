"""The state of every group seen so far. Reading or writing some costs only what they hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames import arrays
from ewa_frames.engine.rows import Past, Tail
from ewa_frames.kernels import Indices


def _grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array with room for `size` entries. Doubling keeps the cost of growth constant."""
    if size <= len(array):
        return array
    larger = np.zeros((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def _room(
    fields: dict[str, NDArray[Any]], name: str, like: NDArray[Any], size: int
) -> NDArray[Any]:
    """The stored field, with room for `size` entries, in a dtype that later times may refine."""
    fields[name] = _grown(fields.get(name, like[:0]).astype(like.dtype, copy=False), size)
    return fields[name]


def _as_items(array: NDArray[Any]) -> NDArray[Any]:
    """Each row as one item, which NumPy moves several times faster."""
    return array if array.ndim == 1 else array.view(f"V{array.itemsize * array.shape[1]}")[:, 0]


class Tails:
    """A run of rows for each slot. New runs go at the end, and dead ones are swept out in bulk."""

    def __init__(self) -> None:
        self.extents: Indices = np.zeros((0, 2), np.int64)  # start and length
        self.fields: dict[str, NDArray[Any]] = {}
        self.used = self.live = 0

    def read(self, slots: Indices) -> Tail:
        starts, lengths = self.extents[slots].T
        rows = arrays.ranges(starts, lengths)
        groups = np.repeat(np.arange(len(slots)), lengths)
        return Tail(groups, {name: field[rows] for name, field in self.fields.items()})

    def write(self, slots: Indices, tail: Tail) -> None:
        lengths = np.bincount(tail.groups, minlength=len(slots))
        self.extents = _grown(self.extents, int(slots.max(initial=0)) + 1)
        self.live += len(tail.groups) - int(self.extents[slots, 1].sum())
        self.extents[slots] = np.column_stack([self.used + np.cumsum(lengths) - lengths, lengths])
        start, self.used = self.used, self.used + len(tail.groups)
        for name, values in tail.fields.items():
            _room(self.fields, name, values, self.used)[start : self.used] = values
        if self.used > 2 * self.live + len(self.extents):
            everything = np.arange(len(self.extents))
            alive = self.read(everything)
            self.fields, self.used = {}, 0
            self.write(everything, alive)


class Ledger:
    """Groups have slots from 1 up. Slot 0 stays blank, and stands for any group not yet seen."""

    def __init__(self) -> None:
        self.fields: dict[str, NDArray[Any]] = {}
        self.tails: dict[str, Tails] = {}

    def read(self, slots: Indices, overlap: str) -> Past:
        """A copy, so that a run that fails changes nothing."""
        fields = {name: field.take(slots, axis=0) for name, field in self.fields.items()}
        return Past(overlap, slots > 0, fields, {n: t.read(slots) for n, t in self.tails.items()})

    def write(self, slots: Indices, past: Past) -> None:
        size = int(slots.max(initial=0)) + 1
        for name, values in past.fields.items():
            field = _room(self.fields, name, values, size)
            _as_items(field)[slots] = _as_items(values)
            field[0] = 0
        for name, tail in past.tails.items():
            self.tails.setdefault(name, Tails()).write(slots, tail)
