"""The primitives that kernels are written in.

Each is spelled out here in plain Python, and `lanes`, `memory` and `records` compile it. Code that
uses only these and arithmetic runs on one float or on several lanes, compiled or not, with the same
bits. In such code, `float` and `bool` stand for one value in each lane.

Uncompiled, lanes are a NumPy array, and one float is a NumPy float, which may be divided by zero.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy import float64, ndarray

from ewa_frames._jit.arrays import Array, Bitmap, Flags, Floats, Indices

LANES = 8
WORD = 64  # flags in each word of a bitmap
# Rows to prefetch by. Beside scattered reads, the processor does not foresee those in order.
AHEAD = 256
BRANCHES = 8  # children of a node in a tree of sums, which fill a cache line
Place = int | tuple[int, ...]  # a position in an array, or one for each lane
Record = TypeVar("Record")  # a float, or nested tuples of floats

# `math.fma` is new in Python 3.13, and raises where the processor gives infinity or NaN.
_fma = ctypes.PyDLL("ucrtbase" if sys.platform == "win32" else None).fma
_fma.restype = ctypes.c_double
_fma.argtypes = [ctypes.c_double] * 3
_fma_in_lanes = np.frompyfunc(_fma, 3, 1)


def where(condition: bool, chosen: float, otherwise: float) -> float:
    if isinstance(condition, ndarray):
        return np.where(condition, chosen, otherwise).astype(float64).view(type(condition))
    return float64(chosen if condition else otherwise)


def choose(condition: bool, chosen: Record, otherwise: Record) -> Record:
    """As `where`, for whole records."""
    if not isinstance(condition, ndarray):
        return chosen if condition else otherwise
    pairs = zip(flatten(chosen), flatten(otherwise), strict=True)
    return shaped((np.where(condition, a, b) for a, b in pairs), chosen)


def everywhere(condition: bool) -> bool:
    """Whether the condition holds in every lane."""
    return np.asarray(condition).all() if isinstance(condition, ndarray) else condition


def surely(condition: bool) -> bool:
    """The condition for one float, and False for lanes: marks a shortcut that only one can take."""
    return not isinstance(condition, ndarray) and condition


def between(low: float, value: float, high: float) -> bool:
    """Whether the size of the value lies strictly between two positive bounds."""
    size = abs(value)
    return (size > low) & (size < high)


def minimum(a: float, b: float) -> float:
    return where(a < b, a, b)


def maximum(a: float, b: float) -> float:
    return where(a > b, a, b)


def multiply_add(a: float, b: float, c: float) -> float:
    """a·b + c, rounded once."""
    rounded_twice = a * b + c
    if not isinstance(rounded_twice, ndarray):
        return float64(_fma(a, b, c))
    lanes = _fma_in_lanes(np.asarray(a), np.asarray(b), np.asarray(c))
    return lanes.astype(float64).view(type(rounded_twice))


def sqrt(a: float) -> float:
    if isinstance(a, ndarray):
        return np.sqrt(np.asarray(a)).view(type(a))
    return np.sqrt(a)


def power_of_two(exponent: float) -> float:
    """For a whole exponent from -1022 to 1023; -1023 gives 0."""
    power: float = np.ldexp(1.0, np.asarray(exponent).astype(np.int32))
    return where(exponent > -1023.0, power, 0.0)


def in_step(start: int, step: int) -> tuple[int, ...]:
    """A place for each lane."""
    return tuple(start + lane * step for lane in range(LANES))


def gather(array: Array, place: Place, offset: int) -> Any:
    """Indexes with no test for a negative position. Integers for each lane make a `Place`."""
    if not isinstance(place, tuple):
        return array[place + offset]
    lanes = array[np.add(place, offset)]
    return lanes if lanes.dtype == float64 else tuple(lanes.tolist())


def scatter(array: Array, place: Place, offset: int, value: object) -> None:
    if isinstance(place, tuple):
        array[np.add(place, offset)] = value
    else:
        array[place + offset] = value


def bits(bitmap: Bitmap, place: Place, offset: int) -> int:
    """The next 64 flags, as a word. An empty bitmap has none set."""
    if isinstance(place, tuple):
        words = [bits(bitmap, start, offset) for start in place]
        return np.array(words, np.uint64)
    word, skip = divmod(int(place + offset), WORD)
    pair = int.from_bytes(bitmap[word : word + 2].tobytes(), "little")
    return (pair >> skip) % 2**WORD


def differ(array: Array, some: int, others: int) -> np.uint64:
    """A word of flags: whether each of 64 items from one place differs from that from another."""
    return _word(array[some : some + WORD] != array[others : others + WORD])


def below(array: Array, some: int, others: int) -> np.uint64:
    """The same for whether it is less."""
    return _word(array[some : some + WORD] < array[others : others + WORD])


def _word(flags: Flags) -> np.uint64:
    return np.uint64(np.packbits(flags, bitorder="little").view(np.uint64)[0])


def distinct(array: Array, position: int) -> bool:
    """Whether `LANES` integers from this position all differ."""
    return len(set(array[position : position + LANES])) == LANES


def add_after(array: Floats, node: int, branch: int, amount: float) -> None:
    """Adds to those of a node's `BRANCHES` items that come after one of them."""
    array[node * BRANCHES + branch + 1 : (node + 1) * BRANCHES] += amount


def count_below(array: Floats, node: int, bound: float) -> int:
    """How many of a node's `BRANCHES` items are less than the bound."""
    return int(np.count_nonzero(array[node * BRANCHES : (node + 1) * BRANCHES] < bound))


def bit(word: int, number: int) -> bool:
    return (word >> number) & 1 == 1


def no_bits(word: int) -> bool:
    return word == 0


def prefetch(array: Array, place: Place, offset: int) -> None:
    """Hints that this position will be used soon. It may lie out of bounds."""


def peek(address: int) -> int:
    """The eight bytes at an address, for buffers that are too many to pass as arrays."""
    return ctypes.c_int64.from_address(int(address)).value


def flatten(record: object) -> tuple[float, ...]:
    """A record's floats, in the order in which they are stored."""
    if not isinstance(record, tuple):
        return (record,)
    values: tuple[float, ...] = ()
    for field in record:
        values += flatten(field) if isinstance(field, tuple) else (field,)
    return values


def shaped(values: Iterator[Any], like: Record) -> Record:
    """The reverse of `flatten`."""
    if not isinstance(like, tuple):
        return next(values)
    fields = [shaped(values, f) if isinstance(f, tuple) else next(values) for f in like]
    return tuple.__new__(type(like), fields)


def widen(record: Record, place: Place) -> Record:
    """The record with as many lanes as `place` has."""
    values = flatten(record)
    if isinstance(place, tuple):
        return shaped((np.full(len(place), value) for value in values), record)
    return shaped(map(float64, values), record)


def load(array: Floats, slot: Place, like: Record) -> Record:
    """Record number `slot` of a flat array of records shaped like `like`, or one in each lane."""
    return shaped(iter(array[_cells(slot, flatten(like))].copy()), like)


def store(array: Floats, slot: Place, record: object) -> None:
    """The reverse of `load`."""
    values = flatten(record)
    if ndarray in map(type, values):  # some fields may have one value for all the lanes
        values = np.broadcast_arrays(*values)
    array[_cells(slot, values)] = values


def _cells(slot: Place, values: tuple[float, ...]) -> slice | Indices:
    """Where a record lies: by field and then, if it has lanes, by lane."""
    fields = len(values)
    if not isinstance(values[0], ndarray):
        assert not isinstance(slot, tuple)
        return slice(slot * fields, (slot + 1) * fields)
    if np.ndim(slot):
        return np.add.outer(np.arange(fields), np.multiply(slot, fields))
    size = fields * len(values[0])
    return np.arange(slot * size, (slot + 1) * size).reshape(fields, -1)


def call_each(
    functions: tuple[Callable[..., object], ...], a: object, b: object
) -> tuple[object, ...]:
    """Compiled, the functions are part of the type, and so are called in line."""
    return tuple([function(a, b) for function in functions])


def outline(record: tuple[object, ...], open_fields: tuple[int, ...] = ()) -> str:
    """A mark for each field: whether an array has anything, or whether a number is 0 or 1."""
    marks = []
    for field in record:
        if type(field) is ndarray:
            marks.append("1" if field.size else "0")
        elif isinstance(field, tuple):
            marks.append(outline(field))
        elif field == 1:
            marks.append("1")
        else:
            marks.append("?" if field else "0")
    for number in open_fields:
        marks[number] = "?"
    return "".join(marks)


def fold(record: Record, known: str) -> Record:
    """The record itself. Compiled, `known` is part of the type: if it is the record's `outline`,
    rather than empty, the code for options that are not in use is dropped."""
    return record
