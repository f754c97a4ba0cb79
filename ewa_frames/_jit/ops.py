"""The primitives that kernels are written in.

Each is spelled out here for one float. `lanes` compiles them both for one float and for a vector of
`LANES` floats, so code that uses only these and arithmetic runs on either, with the same bits. In
such code, `float` and `bool` stand for one value in each lane.
"""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ewa_frames._jit import INTERPRETED, Bitmap, Floats

LANES = 1 if INTERPRETED else 8
WORD = 64  # flags in each word of a bitmap
# Rows to prefetch by. Beside scattered reads, the processor does not foresee those in order.
AHEAD = 256
OPEN: Any = 2  # neither 0 nor 1, so that `outline` says nothing of a field that holds it
Place = int | tuple[int, ...]  # a position in an array, or one for each lane
Record = TypeVar("Record")  # a float, or nested tuples of floats


def where(condition: bool, chosen: float, otherwise: float) -> float:
    return np.float64(chosen if condition else otherwise)  # which can be divided by zero


def choose(condition: bool, chosen: Record, otherwise: Record) -> Record:
    """As `where`, for whole records."""
    return chosen if condition else otherwise


def everywhere(condition: bool) -> bool:
    """Whether the condition holds in every lane."""
    return condition


def surely(condition: bool) -> bool:
    """The condition for one float, and False for lanes: marks a shortcut that only one can take."""
    return condition


def between(low: float, value: float, high: float) -> bool:
    """Whether the size of the value lies strictly between two positive bounds."""
    return low < abs(value) < high


def minimum(a: float, b: float) -> float:
    return a if a < b else b


def maximum(a: float, b: float) -> float:
    return a if a > b else b


def multiply_add(a: float, b: float, c: float) -> float:
    """Compiled, this rounds once where the processor can."""
    return a * b + c


def sqrt(a: float) -> float:
    return np.float64(np.sqrt(a))


def power_of_two(exponent: float) -> float:
    """For a whole exponent from -1022 to 1023; -1023 gives 0."""
    return 2.0**exponent if exponent > -1023 else 0.0


def in_step(start: int, step: int) -> tuple[int, ...]:
    """A place for each lane."""
    return tuple(start + lane * step for lane in range(LANES))


def gather(array: NDArray[Any], place: Place, offset: int) -> Any:
    """Indexes with no test for a negative position."""
    return array[np.add(place, offset)]


def scatter(array: NDArray[Any], place: Place, offset: int, value: Any) -> None:
    array[np.add(place, offset)] = value


def bits(bitmap: Bitmap, place: Place, offset: int) -> int:
    """The next 64 flags, as a word. An empty bitmap has none set."""
    word, skip = divmod(int(np.add(place, offset)), 64)
    return int.from_bytes(bitmap[word : word + 2].tobytes(), "little") >> skip & 2**64 - 1


def differ(array: NDArray[Any], some: int, others: int) -> Any:
    """A word of flags: whether each of 64 items from one place differs from that from another."""
    return _word(array[some : some + WORD] != array[others : others + WORD])


def below(array: NDArray[Any], some: int, others: int) -> Any:
    """The same for whether it is less."""
    return _word(array[some : some + WORD] < array[others : others + WORD])


def _word(flags: NDArray[np.bool_]) -> Any:
    return np.packbits(flags, bitorder="little").view(np.uint64)[0]


def distinct(array: NDArray[Any], position: int) -> bool:
    """Whether `LANES` integers from this position all differ."""
    return len(set(array[position : position + LANES])) == LANES


def bit(word: int, number: int) -> bool:
    return bool(word >> number & 1)


def no_bits(word: int) -> bool:
    return not word


def prefetch(array: NDArray[Any], place: Place, offset: int) -> None:
    """Hints that this position will be used soon. It may lie out of bounds."""


def peek(address: int) -> int:
    """The eight bytes at an address, for buffers that are too many to pass as arrays."""
    return ctypes.c_int64.from_address(int(address)).value


def flatten(record: Any) -> tuple[float, ...]:
    """A record's floats, in the order in which they are stored."""
    if not isinstance(record, tuple):
        return (record,)
    return tuple(value for field in record for value in flatten(field))


def _shaped(values: Iterator[Any], like: Any) -> Any:
    if not isinstance(like, tuple):
        return next(values)
    return tuple.__new__(type(like), [_shaped(values, field) for field in like])


def widen(record: Record, place: Place) -> Record:
    """The record with as many lanes as `place` has."""
    return load(np.array(flatten(record)), 0, record)


def load(array: Floats, slot: Any, like: Record) -> Record:
    """Record number `slot` of a flat array of records shaped like `like`, or one in each lane."""
    record: Record = _shaped(iter(array[slot * len(flatten(like)) :]), like)
    return record


def store(array: Floats, slot: Any, record: object) -> None:
    """The reverse of `load`."""
    values = flatten(record)
    array[slot * len(values) : (slot + 1) * len(values)] = values


def call_each(functions: tuple[Callable[..., Any], ...], a: Any, b: Any) -> tuple[Any, ...]:
    """Compiled, the functions are part of the type, and so are called in line."""
    return tuple(function(a, b) for function in functions)


def outline(record: tuple[Any, ...]) -> str:
    """A mark for each field: whether an array has anything, or whether a number is 0 or 1."""
    marks = ""
    for field in record:
        if isinstance(field, tuple):
            marks += outline(field)
        elif isinstance(field, np.ndarray):
            marks += "1" if len(field) else "0"
        else:
            marks += "1" if field == 1 else "?" if field else "0"
    return marks


def fold(record: Record, known: str) -> Record:
    """The record itself. Compiled, `known` is part of the type: if it is the record's `outline`,
    rather than empty, the code for options that are not in use is dropped."""
    return record
