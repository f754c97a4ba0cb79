"""Finds out, without a compiler, whether some code keeps to what compiled lanes can do.

Short data runs as plain Python, which allows anything. So a mistake would otherwise show first on
long data, or when a loop turns hot, and in Numba's words.
"""

import contextlib
import dis
import functools
import inspect
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from ewa_frames._jit import ops

HOW = (
    "Use only + - * /, abs, comparisons, & and |, and the functions of _jit/ops.py. Give every "
    "argument and field, by position. Choose with where(condition, a, b), and write x * x for a "
    "square"
)
_ARITHMETIC = {"add", "subtract", "multiply", "divide", "negative", "absolute"}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_LOGIC = {"bitwise_and", "bitwise_or"}
_CALLS_BY_NAME = {dis.opmap.get("KW_NAMES"), dis.opmap.get("CALL_KW")}


class _Lanes(np.ndarray[Any, Any]):
    """Lanes that can do only what compiled ones can."""

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, out: object = None
    ) -> Any:
        if out is not None:
            raise TypeError("lanes have no += or the like")
        arrays = [np.asarray(each) for each in inputs]
        has_flags = any(array.dtype == bool for array in arrays)
        if ufunc.__name__ not in (_LOGIC if has_flags else _ARITHMETIC | _COMPARISONS):
            raise TypeError(
                f"lanes of {'flags' if has_flags else 'floats'} have no {ufunc.__name__}"
            )
        return ufunc(*arrays).view(_Lanes)

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot decide an if, and, or, not, min or max")

    def __float__(self) -> float:
        raise TypeError("lanes are no single float, as the functions of math need")


def in_lanes(record: ops.Record) -> ops.Record:
    fields = (np.full(2, np.asarray(field), float).view(_Lanes) for field in ops.flatten(record))
    return ops.shaped(fields, record)


def require_floats(record: object) -> None:
    if any(np.asarray(field).dtype == bool for field in ops.flatten(record)):
        raise TypeError("a comparison is no float; write where(condition, 1.0, 0.0)")


def require_lanes(result: object) -> None:
    require_floats(result)
    if not isinstance(result, _Lanes):
        raise TypeError("a result must be one float that depends on the state or the row")


@contextlib.contextmanager
def held_to(record: type, *functions: object) -> Iterator[None]:
    """Reads these, and all that they use. Within, the record's fields have no defaults."""
    for each in (record, *functions):
        _read(each)
    build: Any = record.__new__
    defaults, build.__defaults__ = build.__defaults__, None
    try:
        yield
    finally:
        build.__defaults__ = defaults


@functools.cache
def _read(thing: object) -> None:
    if inspect.isclass(thing) and issubclass(thing, tuple):
        for name, member in vars(thing).items():
            if isinstance(member, property):
                raise TypeError(f"{thing.__name__}.{name} is a property; make it a method")
            if inspect.isfunction(member) and not name.startswith("_"):
                _read_function(member, owner=thing)
    elif inspect.isfunction(thing) and thing.__module__ != ops.__name__:
        _read_function(thing, owner=thing)


def _read_function(function: FunctionType, owner: object) -> None:
    name = function.__name__
    if function.__defaults__ or function.__kwdefaults__:
        raise TypeError(f"{name} has a default argument")
    if not _CALLS_BY_NAME.isdisjoint(function.__code__.co_code[::2]):
        raise TypeError(f"{name} gives an argument by name")
    for used_name in function.__code__.co_names:
        used = function.__globals__.get(used_name)
        if used is np or isinstance(used, np.ufunc):
            raise TypeError(f"{name} uses NumPy")
        if isinstance(used, list | dict | set):
            raise TypeError(f"{name} uses {used_name}, which must be a number or a tuple")
        if used is not owner and callable(used):
            _read(used)
