"""Spans of time: a number for numeric times, and otherwise a duration."""

import datetime as dt
import functools
import re
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ewa_frames.decay import is_finite, is_number

DURATIONS = (str, dt.timedelta, np.timedelta64, pd.offsets.BaseOffset)
_CALENDAR = re.compile(
    r"(?<![A-Za-z])(M|MS|ME|(?i:mo|months?|q[se]?|quarters?|y[se]?|years?))(?![A-Za-z])"
)


class Span(NamedTuple):
    option: str
    given: Any
    size: Fraction  # nanoseconds, for a duration

    @property
    def is_duration(self) -> bool:
        return isinstance(self.given, DURATIONS)

    def in_ticks(self, clock: np.dtype[Any]) -> Fraction:
        """The span in the unit of these times, exactly."""
        if self.is_duration != (clock.kind in "mM"):
            wanted = (
                "numbers, so it must be a number"
                if self.is_duration
                else "dates or durations, so it must be a duration such as '3d'"
            )
            raise TypeError(f"got {self.option}={self.given!r}, but the times are {wanted}")
        return self.size / _nanoseconds(clock) if self.is_duration else self.size


@functools.cache
def _nanoseconds(clock: np.dtype[Any]) -> int:
    unit, count = np.datetime_data(clock)
    return int(np.timedelta64(count, unit) // np.timedelta64(1, "ns"))  # type: ignore[call-overload]


def parse_span(option: str, value: Any) -> Span:
    if is_number(value):
        size = (
            Fraction(int(value) if value % 1 == 0 else float(value))
            if is_finite(value)
            else Fraction(0)
        )
    elif isinstance(value, DURATIONS):
        size = Fraction(_parse_duration(option, value))
    else:
        raise TypeError(f"{option} must be a duration such as '3d', or a number; got {value!r}")
    if size <= 0:
        raise ValueError(f"{option} must be finite and above zero; got {value!r}")
    return Span(option, value, size)


def _parse_duration(option: str, value: Any) -> int:
    problem = (
        f"{option} must be a fixed duration such as '3d', '1h30m' or a timedelta; got {value!r}"
    )
    if isinstance(value, str):
        if _CALENDAR.search(value):
            raise ValueError(f"{problem}. Months and years vary in length: use days, such as '30d'")
        if "," in re.sub(", ", "", value):  # pandas would read 1,5d as 15 days
            raise ValueError(f"{problem}. Write a decimal point rather than a comma")
        if not re.search("[A-Za-z:]", value):
            raise ValueError(f"{problem}, which has no unit")
        # pandas deprecates the lower-case days and weeks that Polars uses.
        value = re.sub(r"(?<![A-Za-z])[dw](?![A-Za-z])", lambda unit: unit[0].upper(), value)
    try:
        duration = pd.Timedelta(value)
    except (ValueError, OverflowError) as error:
        raise ValueError(problem) from error
    if not isinstance(duration, pd.Timedelta):  # NaT
        raise ValueError(problem)
    ticks = duration.to_timedelta64()
    return int(ticks.view(np.int64)) * _nanoseconds(ticks.dtype)


def as_text(value: Any) -> str:
    """An option's value as it appears in a column's name, the same after saving and loading."""
    if isinstance(value, DURATIONS) and not isinstance(value, str):
        size = _parse_duration("", value)
        for unit, name in (
            ("D", "d"),
            ("h", "h"),
            ("m", "min"),
            ("s", "s"),
            ("ms", "ms"),
            ("us", "us"),
        ):
            count, rest = divmod(size, _nanoseconds(np.dtype(f"m8[{unit}]")))
            if not rest:
                return f"{count}{name}"
        return f"{size}ns"
    return str(value.item() if isinstance(value, np.generic) else value)
