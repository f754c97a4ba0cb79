"""Times and `order_by` keys as arrays that compare and subtract exactly."""

import contextlib
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ewa_frames._columns import (
    Array,
    Coded,
    Column,
    describe,
    is_text,
    numbers,
    objects,
    single_array,
    unpacked,
    widened,
)
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.rows import Clock
from ewa_frames._jit import Flags

_ZONE = r"\d[T ]\d.*(Z|[+-]\d\d?(:?\d\d)?)\s*$"


def to_clock(column: Column, option: str) -> tuple[Clock, Flags | None]:
    """The clock, and which rows have no value in it, if any."""
    clock, absent = _convert(column, option)
    return clock, clock.blanks() if absent is None else absent


def _convert(column: Column, option: str) -> tuple[Clock, Flags | None]:
    """The same, but NaT does not yet count as no value."""
    if isinstance(column, Coded):
        return _convert(column.decode(slice(None)), option)
    if isinstance(column, pa.ChunkedArray):
        return _from_arrow(column, option)
    kind = column.dtype.kind
    if kind in "mM":
        return _from_times(column, option), None
    if kind == "f":
        absent = ~np.isfinite(column)
        return Clock(arrays.convert(column, np.float64)), absent if absent.any() else None
    if kind in "iub":
        if column.dtype == np.uint64 and column.max(initial=0) >= 2**63:
            raise _too_many_digits(option, column.max())
        return Clock(arrays.convert(column, np.int64)), None
    if kind in "OUT":
        return _from_objects(column.astype(object, copy=False), option)
    raise _wrong_type(column, option)


def _from_times(times: Array, option: str) -> Clock:
    kind = times.dtype.kind
    unit, _ = np.datetime_data(times.dtype)
    if unit in ("ps", "fs", "as") or (kind == "m" and unit in ("Y", "M", "generic")):
        raise TypeError(
            f"{option} is {times.dtype}; convert it to a unit from weeks to nanoseconds"
        )
    if unit not in ("s", "ms", "us", "ns") and times.dtype != "M8[D]":
        unit = "s"  # coarser units are not of a fixed length, or are unknown to Arrow
    return Clock(arrays.convert(times, f"{kind}8[{unit}]"))


def _from_arrow(column: pa.ChunkedArray, option: str) -> tuple[Clock, Flags | None]:
    kind = column.type
    if column.null_count == len(column) and (len(column) or pa.types.is_null(kind)):
        return Clock(np.zeros(len(column), "M8[s]")), np.ones(len(column), bool)
    if pa.types.is_temporal(kind) or pa.types.is_integer(kind):
        return _from_ticks(column, option)
    if pa.types.is_dictionary(kind):
        return _from_arrow(_ranks(column, option), option)
    if pa.types.is_decimal(kind):
        return _from_decimals(column, option)
    if is_text(kind):
        return _from_text(column.cast(pa.large_string()), option)
    if pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return _convert(numbers.to_floats(column, option), option)
    raise _wrong_type(column, option)


def _from_ticks(column: pa.ChunkedArray, option: str) -> tuple[Clock, Flags | None]:
    """Integers, and the times that Arrow holds as integers."""
    kind = column.type
    if pa.types.is_integer(kind) and column.null_count:  # as floats they would lose digits
        clock, _ = _convert(column.fill_null(0), option)
        return clock, column.is_null().to_numpy()
    if pa.types.is_time(kind):
        column = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    clock, absent = _convert(single_array(column).to_numpy(zero_copy_only=False), option)
    return Clock(clock.values, getattr(kind, "tz", None)), absent


def _ranks(column: pa.ChunkedArray, option: str) -> pa.ChunkedArray:
    """Each row's place in an ordered dictionary. Every chunk has a dictionary of its own."""
    lists = [unpacked(pa.chunked_array([chunk.dictionary])) for chunk in column.chunks]
    lists = [single_array(values.cast(widened(values.type))) for values in lists]
    longest = max(lists, key=len, default=None)
    ranks = []
    for chunk, values in zip(column.chunks, lists, strict=True):
        places = pc.index_in(values, longest, skip_nulls=True)
        if places.null_count > values.null_count or (np.diff(places.drop_null()) < 0).any():
            raise ValueError(
                f"{option} is an ordered dictionary whose chunks list different categories, so "
                "their order is unknown. If they run in order of appearance, call "
                ".unify_dictionaries() first"
            )
        ranks.append(places.take(chunk.indices))
    return pa.chunked_array(ranks, pa.int32())


def _from_decimals(column: pa.ChunkedArray, option: str) -> tuple[Clock, Flags | None]:
    with contextlib.suppress(pa.ArrowInvalid):  # a fraction, or too large
        return _from_arrow(column.cast(pa.int64()), option)
    floats = numbers.to_floats(column, option)
    if np.nanmax(np.abs(floats)) < 10.0 ** (15 - column.type.scale):  # floats keep 15 digits
        return _convert(floats, option)
    return _from_numbers(column.to_numpy(), option)


def _from_numbers(values: Array, option: str) -> tuple[Clock, Flags | None]:
    """Python's numbers as integers if they all are, or else as floats that keep their digits."""
    missing = pd.isna(values)
    exact = [v.item() if isinstance(v, np.generic) else v for v in np.where(missing, 0, values)]
    if all(-(2**63) <= value < 2**63 and value == int(value) for value in exact):
        return Clock(np.array([*map(int, exact)], np.int64)), missing if missing.any() else None
    for value in exact:
        if value not in (near := float(value), Decimal(repr(near))):
            raise _too_many_digits(option, value)
    return _convert(numbers.to_floats(values, option), option)


def _from_objects(values: Array, option: str) -> tuple[Clock, Flags | None]:
    inferred = pd.api.types.infer_dtype(values)
    if inferred.startswith("timedelta"):
        return _convert(pd.to_timedelta(values).to_numpy(), option)
    if inferred == "time" and any(getattr(value, "tzinfo", None) for value in values):
        raise TypeError(f"{option} has times of day with a zone; give them a date, or no zone")
    if inferred in ("time", "boolean", "empty") or pd.isna(values).all():
        return _from_arrow(pa.chunked_array([pa.array(values, from_pandas=True)]), option)
    if inferred == "floating":
        return _convert(numbers.to_floats(values, option), option)
    if numbers.holds_only_numbers(values):
        return _from_numbers(values, option)
    codes, uniques = objects.factorize(values)  # dates and datetimes print as ISO 8601
    texts = pa.array([str(value) for value in uniques], pa.large_string())
    return _from_text(pa.chunked_array([texts.take(pa.array(codes, mask=codes < 0))]), option)


def _from_text(texts: pa.ChunkedArray, option: str) -> tuple[Clock, Flags | None]:
    strings = texts.to_numpy()
    times = pd.to_datetime(strings, format="ISO8601", utc=True, errors="coerce")
    written = pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(texts), ""), False).to_numpy()
    if (unread := written & (times.isna() | (strings == "now") | (strings == "today"))).any():
        row = int(unread.argmax())
        raise ValueError(
            f"{option} is text, and row {row} has {strings[row]!r}, which is not ISO 8601 (such as "
            "'2024-01-05' or '2024-01-05T14:30'). Parse it first with its format: "
            "pd.to_datetime(..., format=...) or .str.to_datetime(...)"
        )
    zoned = pc.match_substring_regex(texts.filter(written), _ZONE).unique()
    if len(zoned) > 1:
        raise ValueError(
            f"{option} has some times with a UTC offset and some without, so the time between them "
            "is unknown. Parse them first, and give the plain ones their time zone"
        )
    clock, absent = _convert(times.tz_localize(None).to_numpy(), option)
    return Clock(clock.values, "UTC" if zoned.to_pylist() == [True] else None), absent


def alike(new: Clock, old: Clock, problem: str) -> tuple[Clock, Clock]:
    """Both in the finer of their units. `problem` has a place for each one's kind of time."""
    if new.values.dtype == old.values.dtype and bool(new.zone) == bool(old.zone):
        return new, old
    if _sort_of(new) != _sort_of(old):
        raise TypeError(f"{problem.format(_sort_of(new), _sort_of(old))}; convert them alike")
    unit = np.promote_types(new.values.dtype, old.values.dtype)
    return Clock(refined(new.values, unit), new.zone), Clock(refined(old.values, unit), old.zone)


def refined(times: Array, unit: np.dtype[np.generic]) -> Array:
    if times.dtype == unit:
        return times
    with contextlib.suppress(OverflowError):  # before 2.5, NumPy wraps around instead
        finer = times.astype(unit)
        if np.array_equal(finer.astype(times.dtype), times, equal_nan=True):
            return finer
    raise ValueError(
        f"the times are {times.dtype} and {unit}, and some do not fit the second; give all the "
        "same dtype"
    )


def _sort_of(clock: Clock) -> str:
    if clock.zone:
        return "datetimes with a time zone"
    return {"M": "dates or datetimes with no time zone", "m": "durations"}.get(
        clock.values.dtype.kind, "numbers"
    )


def _too_many_digits(option: str, value: object) -> ValueError:
    remedy = (
        "order by its .rank(method='dense')"
        if option == "order_by"
        else "cast it to float64, which rounds it"
    )
    return ValueError(
        f"{option} has {value}, which fits neither a signed 64-bit integer nor a float. Subtract "
        f"its minimum first, or {remedy}"
    )


def _wrong_type(column: Column, option: str) -> TypeError:
    return TypeError(
        f"{option} must hold numbers, dates, datetimes or durations, but is {describe(column)}"
    )
