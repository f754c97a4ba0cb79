"""The history of some pairs' copies of the groups. At rest, a field has the entries of all the
pairs side by side."""

from collections.abc import Hashable
from typing import cast

import numpy as np

from ewa_frames._engine.history import Field, Fields, History, Kind, Middle, Tail
from ewa_frames._engine.machine import arrays
from ewa_frames._jit import Array, Indices

_VALUES = Field(Kind.VALUES)
_OTHER = Field(Kind.OTHER)
_TRACKS = Kind.TRACK, Kind.EARLIER
_OF_A_PAIR = *_TRACKS, Kind.VALUE, Kind.ROW, Kind.RESULT


def split_off(history: History, pairs: Indices, batch: slice) -> History:
    """The history of some pairs' copies of the groups."""
    size, groups = batch.stop - batch.start, len(history.known)

    def copies(name: Field, values: Array) -> Array:
        if name.kind not in _OF_A_PAIR:
            return np.tile(values, size)
        each = values.shape[1] // pairs.shape[1]
        own = values.reshape(len(values), pairs.shape[1], each)[:, batch].swapaxes(0, 1)
        return own.reshape(-1, each) if name.kind in _TRACKS else own.ravel()

    fields = {name: copies(name, values) for name, values in history.fields.items()}
    own = History(history.overlap, np.tile(history.known, size), fields)
    for kind, tail in history.tails.items():
        fields = {name: copies(name, v) for name, v in tail.fields.items() if name != _VALUES}
        if _VALUES in tail.fields:  # a window keeps each column once, and not for each pair
            table = tail.fields[_VALUES].T
            fields[_VALUES], fields[_OTHER] = (table[p].ravel() for p in pairs[:, batch])
        middles = {
            copy * groups + group: _of_a_pair(middle, x, y)
            for group, middle in tail.middles.items()
            for copy, (x, y) in enumerate(pairs[:, batch].T.tolist())
        }
        owners = np.arange(size)[:, None] * groups + tail.groups
        own.tails[kind] = Tail(owners.ravel(), fields, middles)
    return own


def _of_a_pair(middle: Middle, x: int, y: int) -> Middle:
    fields = dict(middle.fields)
    if _VALUES in fields:
        table = fields[_VALUES]
        fields[_VALUES], fields[_OTHER] = table[:, x], table[:, y]
    memory = cast("dict[Hashable, object]", middle.memory.setdefault((x, y), {}))
    return Middle(middle.after, middle.start, middle.stop, fields, memory)


def put_back(own: History, pairs: Indices, batch: slice, into: History, columns: int) -> None:
    """The reverse of `split_off`."""
    size, count = batch.stop - batch.start, pairs.shape[1]

    def move(source: Fields, target: Fields) -> None:
        for name, values in source.items():
            length, each = len(values) // size, values.shape[1] if values.ndim > 1 else 1
            by_pair = values.reshape(size, length, each).swapaxes(0, 1)
            if name == _VALUES:
                alone = np.flatnonzero(pairs[0, batch] == pairs[1, batch])
                table = target.setdefault(name, np.empty((length, columns)))
                table[:, pairs[0, batch][alone]] = by_pair[:, alone, 0]
            elif name.kind in _OF_A_PAIR:
                if name not in target:
                    target[name] = arrays.allocate(length * count * each).reshape(-1, count * each)
                target[name].reshape(length, count, each)[:, batch] = by_pair
            elif name != _OTHER:
                target[name] = values[:length]

    into.known = own.known[: len(own.known) // size]
    move(own.fields, into.fields)
    for kind, tail in own.tails.items():
        middles = {g: middle for g, middle in tail.middles.items() if g < len(into.known)}
        first = Tail(tail.groups[: len(tail.groups) // size], {}, middles)
        move(tail.fields, into.tails.setdefault(kind, first).fields)
