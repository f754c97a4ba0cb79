"""Spans of time: a number for numeric times, and otherwise a duration."""

import datetime as dt
import functools
import re
from fractions import Fraction

import numpy as np
import pandas as pd

from ewa_frames._engine.plan import Duration, nanoseconds
from ewa_frames.decay import is_finite, is_number

DURATIONS = (str, dt.timedelta, np.timedelta64, pd.offsets.BaseOffset)
Span = str | dt.timedelta | np.timedelta64 | pd.offsets.BaseOffset
_CALENDAR = r"(?<![A-Za-z])(B?M[SE]?|(?i:mo|months?|q[se]?|quarters?|y[se]?|years?))(?![A-Za-z])"
_BUSINESS = r"(?<![A-Za-z])(?i:b|bd|bdays?|business|trading|working|weekdays?|workdays?)\b"
_MONTHS_RECIPE = (
    ". Months and years vary in length: use days, such as '30d', or number the months and give "
    'those numbers as times, as under "Months" in docs/recipes.md'
)
_BUSINESS_RECIPE = (
    ". Business days skip weekends: number them with np.busday_count, and give those numbers as "
    'times, as under "Business days" in docs/recipes.md'
)
_SECOND = 10**9
_UNITS = {
    name: size
    for names, size in {
        "w week weeks": 604_800 * _SECOND,
        "d day days": 86_400 * _SECOND,
        "h hr hour hours": 3600 * _SECOND,
        "m t min minute minutes": 60 * _SECOND,
        "s sec second seconds": _SECOND,
        "ms l milli millis millisecond milliseconds": 10**6,
        "us u µs micro micros microsecond microseconds": 1000,
        "ns n nano nanos nanosecond nanoseconds": 1,
    }.items()
    for name in names.split()
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_TERM = rf"({_NUMBER})\s*([^\W\d]+)"
_CLOCK = r"(?<![\d.])\+?(\d+):([0-5]?\d):([0-5]?\d(?:\.\d+)?)$"
_MISTAKES = {
    _CALENDAR: _MONTHS_RECIPE,
    _BUSINESS: _BUSINESS_RECIPE,
    r"\d\s*,": ". Write a decimal point rather than a comma",
    rf"^{_NUMBER}$": ", which has no unit",
}
_ISO = rf"P({_NUMBER}W)?({_NUMBER}D)?(T({_NUMBER}H)?({_NUMBER}M)?({_NUMBER}S)?)?"


def parse_duration(option: str, value: object) -> Duration:
    if is_number(value):
        finite = value if is_finite(value) else 0
        size = Fraction(int(finite) if finite % 1 == 0 else float(finite))
    elif isinstance(value, DURATIONS):
        size = _nanoseconds_in(option, value)
    else:
        raise TypeError(f"{option} must be a duration such as '3d', or a number; got {value!r}")
    if size <= 0:
        raise ValueError(f"{option} must be finite and above zero; got {value!r}")
    return Duration(option, value, size, is_number(value))


def _nanoseconds_in(option: str, value: Span) -> Fraction:
    problem = (
        f"{option} must be a fixed duration such as '3d', '1h30m' or a timedelta; got {value!r}"
    )
    if isinstance(value, str):
        return _parse_text(value.strip(), problem)
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] == "generic":
        raise ValueError(f"{problem}, which has no unit")
    try:
        duration = pd.Timedelta(value)  # type: ignore[arg-type]  # it refuses a calendar offset
    except (ValueError, OverflowError) as error:
        raise ValueError(problem + _recipe_for(value)) from error
    if not isinstance(duration, pd.Timedelta):  # NaT
        raise ValueError(problem)
    ticks = duration.to_timedelta64()
    return Fraction(int(ticks.view(np.int64)) * nanoseconds(ticks.dtype))


def _recipe_for(span: Span) -> str:
    """For one of pandas' offsets, or a NumPy unit, whose length varies."""
    if isinstance(span, pd.offsets.BusinessDay):
        return _BUSINESS_RECIPE
    if re.search(r"Month|Quarter|Year|months|years|'[MY]'", repr(span)):
        return _MONTHS_RECIPE
    return ""


@functools.lru_cache
def _parse_text(text: str, problem: str) -> Fraction:
    """Not by `pd.Timedelta`, which skips what it does not expect: PT1.5H is 5 hours there."""
    sign = -1 if text.startswith("-") else 1
    text = re.sub(r"^[+-]\s*", "", text)
    if re.fullmatch(_ISO, text):
        text = text[1:].replace("T", "").lower()
    for pattern, advice in _MISTAKES.items():
        if re.search(pattern, text):
            raise ValueError(problem + advice)
    text = re.sub(_CLOCK, r"\1h\2m\3s", text)
    terms = [(Fraction(count), unit.lower()) for count, unit in re.findall(_TERM, text)]
    if not re.fullmatch(rf"({_TERM},?\s*)+", text) or any(u not in _UNITS for _, u in terms):
        raise ValueError(problem)
    size = sum((count * _UNITS[unit] for count, unit in terms), Fraction(0))
    if 0 < size < 1 or size >= 2**63 * _SECOND:
        raise ValueError(f"{problem}, which is out of range")
    return sign * size


def as_text(value: object) -> str:
    """An option's value as it appears in a column's name, the same after saving and loading."""
    if isinstance(value, DURATIONS) and not isinstance(value, str):
        size = _nanoseconds_in("", value)
        for unit in ("d", "h", "min", "s", "ms", "us"):
            count, rest = divmod(size, _UNITS[unit])
            if not rest:
                return f"{count}{unit}"
        return f"{size}ns"
    return str(value.item() if isinstance(value, np.generic) else value)
