"""The primitives that kernels are written in.

Each is spelled out here for one float, apart from the two that need the compiler. `lanes` compiles
them both for one float and for a vector of `LANES` floats, so code that uses only these and
arithmetic runs on either, with the same bits.
"""

import math
from typing import Any, TypeVar

from numpy.typing import NDArray

LANES = 8
T = TypeVar("T")


def where(condition: bool, chosen: float, otherwise: float) -> float:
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
    return math.sqrt(a)


def gather(array: NDArray[Any], place: int, offset: int) -> Any:
    """Indexes with no test for a negative position. `place` may be a tuple, one for each lane."""
    return array[place + offset]


def scatter(array: NDArray[Any], place: int, offset: int, value: Any) -> None:
    array[place + offset] = value


def prefetch(array: NDArray[Any], position: int) -> None:
    """Hints that this position will be read soon. It may lie out of bounds."""


def widen(value: T, place: int) -> T:
    """A float, or nested tuples of floats, with as many lanes as `place` has."""
    return value


def load(array: NDArray[Any], slot: int, like: T) -> T:
    """Record number `slot` of a flat array of records shaped like `like`."""
    raise NotImplementedError("records are laid out by the compiler")


def store(array: NDArray[Any], slot: int, record: object) -> None:
    """The reverse of `load`."""
    raise NotImplementedError("records are laid out by the compiler")
