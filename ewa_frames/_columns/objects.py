"""Python objects as keys and times. pandas and Arrow each drop part of some, unless told how."""

import datetime as dt
import uuid
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from numbers import Integral, Number
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ewa_frames._columns import Array

# Values of two sorts are never equal, though Arrow would convert one to the other.
_SORTS = (str, bytes, dt.datetime, dt.date, dt.time, dt.timedelta, np.timedelta64, Number, object)

# Older pandas compares text only up to a null character, unless some value is not text.
_CUTS_TEXT = len(pd.factorize(np.array(["a", "a\0"], object))[1]) == 1


def factorize(objects: Array) -> tuple[NDArray[np.intp], Array]:
    """As `pd.factorize`, but the two passes of a repeated autumn hour differ."""
    codes, uniques = pd.factorize(np.append(objects, np.array([None])) if _CUTS_TEXT else objects)
    codes = codes[: len(objects)]
    if pd.api.types.infer_dtype(uniques) != "string" and any(map(_has_zone, uniques)):
        return pd.factorize(np.fromiter(map(_in_utc, objects), object))
    return codes, uniques


def _has_zone(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_has_zone, value))
    return getattr(value, "tzinfo", None) is not None


def _in_utc(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_in_utc, value))
    return value.astimezone(dt.UTC) if isinstance(value, dt.datetime) and value.tzinfo else value


def to_arrow(objects: Array) -> pa.Array:
    """Every value exactly, or a TypeError, ValueError or ArithmeticError."""
    objects = np.where(pd.isna(objects), np.array(None), objects)
    if pd.api.types.infer_dtype(objects) == "string":
        return pa.array(objects, pa.large_string())
    present = [value for value in objects if value is not None]
    if not present:
        return pa.nulls(len(objects))
    _refuse_mixed_sorts(present)
    first = present[0]
    if isinstance(first, dt.datetime | dt.timedelta):
        return pa.array(objects, _time_type(present))
    if isinstance(first, Number | np.bool_) and not isinstance(first, np.timedelta64):
        return _from_numbers(objects, present)
    if isinstance(first, dt.time) and any(map(_has_zone, present)):
        raise TypeError("got a time of day with a zone")
    return _from_others(objects, first)


def _refuse_mixed_sorts(values: list[object]) -> None:
    kinds = set(map(type, values))
    if len({next(sort for sort in _SORTS if issubclass(kind, sort)) for kind in kinds}) > 1:
        raise TypeError(f"got {' and '.join(sorted(kind.__name__ for kind in kinds))}")


def _time_type(times: list[object]) -> pa.DataType:
    """The type that holds these datetimes, or these timedeltas."""
    if len(set(map(_has_zone, times))) > 1:
        raise TypeError("got times with a zone and times without")
    is_fine = any(getattr(t, "nanosecond", 0) or getattr(t, "nanoseconds", 0) for t in times)
    unit = "ns" if is_fine else "us"
    kind = pa.infer_type(times[:1])
    return pa.duration(unit) if pa.types.is_duration(kind) else pa.timestamp(unit, kind.tz)


def _from_numbers(objects: Array, present: list[object]) -> pa.Array:
    kinds = set(map(type, present))
    if any(issubclass(kind, complex) for kind in kinds):
        return _converted(objects, spell, pa.large_string())
    integers = [int(value) for value in present if isinstance(value, Integral)]
    if Decimal in kinds or not all(-(2**63) <= value < 2**63 for value in integers):
        return _converted(objects, _to_decimal)
    return pa.array(objects)


def _from_others(objects: Array, first: object) -> pa.Array:
    if isinstance(first, pd.Period):
        return pa.array(pd.PeriodIndex(objects).to_timestamp())
    if isinstance(first, bytes):
        return pa.array(objects, pa.large_binary())
    if isinstance(first, uuid.UUID):
        return _converted(objects, attrgetter("bytes"), pa.large_binary())
    if isinstance(first, tuple | pd.Interval | Enum):
        return _converted(objects, spell, pa.large_string())
    return pa.array(objects)


def _converted(
    objects: Array, convert: Callable[..., object], kind: pa.DataType | None = None
) -> pa.Array:
    return pa.array([None if value is None else convert(value) for value in objects], kind)


def _to_decimal(number: float | Decimal | np.integer | np.floating) -> Decimal:
    return Decimal(number.item() if isinstance(number, np.generic) else number)


def spell(value: Any) -> str:
    """Text for a key that no flat Arrow type holds: the same if and only if the keys are equal."""
    if isinstance(value, tuple | list):
        return f"({', '.join(map(spell, value))})"
    if pd.isna(value):
        return "None"
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.array([value])[0]
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, complex | int | float | Decimal):
        return _spell_number(value)
    if isinstance(value, dt.timedelta):
        return str(pd.Timedelta(value))
    if isinstance(value, dt.date | dt.time | pd.Interval | pd.Period | uuid.UUID):
        return str(_in_utc(value))
    if isinstance(value, str | bytes | Enum):
        return repr(value)
    raise TypeError(f"got {type(value).__name__}")


def _spell_number(number: complex | float | Decimal) -> str:
    """With one zero, and no zeros at the end of a fraction."""
    if isinstance(number, complex):
        return str(number + 0) if number.imag else spell(number.real)
    digits = f"{Decimal(number or 0):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits
