"""Times and `order_by` keys as arrays that compare and subtract exactly."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ewa_frames import arrays, threads
from ewa_frames.columns import Coded, Column, describe, is_text, numbers, single_array
from ewa_frames.engine.rows import Clock, Flags

_NAT = np.iinfo(np.int64).min
_ZONE = r"\d[T ]\d.*(Z|[+-]\d\d?(:?\d\d)?)\s*$"


def to_clock(column: Column, option: str) -> tuple[Clock, Flags | None]:
    """The clock, and which rows have no value in it, if any."""
    if isinstance(column, Coded):
        return to_clock(column.decode(slice(None)), option)
    if isinstance(column, pa.ChunkedArray):
        return _from_arrow(column, option)
    kind = column.dtype.kind
    if kind in "mM":
        unit = np.datetime_data(column.dtype)[0]
        if unit in ("ps", "fs", "as") or (kind == "m" and unit in ("Y", "M", "generic")):
            raise TypeError(
                f"{option} is {column.dtype}; convert it to a unit from weeks to nanoseconds"
            )
        # Coarser units are not of a fixed length, or are unknown to Arrow.
        fine = unit in ("s", "ms", "us", "ns") or column.dtype == "M8[D]"
        column = arrays.convert(column, f"{kind}8[{unit if fine else 's'}]")
        ticks = arrays.ticks(column)
        least = min(threads.split(lambda part: ticks[part].min(initial=0), len(ticks)))
        return Clock(column), ticks == _NAT if least == _NAT else None
    if kind == "f":
        absent = ~np.isfinite(column)
        return Clock(arrays.convert(column, np.float64)), absent if absent.any() else None
    if kind in "iub":
        if column.dtype == np.uint64 and column.max(initial=0) >= 2**63:
            raise _too_large(option)
        return Clock(arrays.convert(column, np.int64)), None
    if kind in "OUT":
        return _from_objects(column.astype(object, copy=False), option)
    raise _wrong_type(column, option)


def _from_arrow(column: pa.ChunkedArray, option: str) -> tuple[Clock, Flags | None]:
    kind = column.type
    if column.null_count == len(column) and (len(column) or pa.types.is_null(kind)):
        return Clock(np.zeros(len(column), "M8[s]")), np.ones(len(column), bool)
    if is_text(kind):
        return _from_text(column.cast(pa.large_string()), option)
    if pa.types.is_time(kind):
        column = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    elif pa.types.is_integer(kind) and column.null_count:  # as floats they would lose digits
        return to_clock(column.fill_null(0), option)[0], column.is_null().to_numpy()
    elif not (pa.types.is_temporal(kind) or pa.types.is_integer(kind)):
        if not (numbers.is_numeric(kind) or pa.types.is_boolean(kind)):
            raise _wrong_type(column, option)
        return to_clock(numbers.to_floats(column, option), option)
    clock, absent = to_clock(single_array(column).to_numpy(zero_copy_only=False), option)
    return Clock(clock.values, getattr(kind, "tz", None)), absent


def _from_objects(objects: NDArray[Any], option: str) -> tuple[Clock, Flags | None]:
    inferred = pd.api.types.infer_dtype(objects)
    if inferred.startswith("timedelta"):
        return to_clock(pd.to_timedelta(objects).to_numpy(), option)
    if inferred == "integer" and max(map(abs, objects[~pd.isna(objects)])) >= 2**63:
        raise _too_large(option)
    if inferred in ("integer", "time", "boolean", "empty") or pd.isna(objects).all():
        return _from_arrow(pa.chunked_array([pa.array(objects, from_pandas=True)]), option)
    if numbers.holds_only_numbers(objects):
        return to_clock(numbers.to_floats(objects, option), option)
    codes, uniques = pd.factorize(objects)  # dates and datetimes print as ISO 8601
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
    clock, absent = to_clock(times.tz_localize(None).to_numpy(), option)
    return Clock(clock.values, "UTC" if zoned.to_pylist() == [True] else None), absent


def _too_large(option: str) -> ValueError:
    return ValueError(f"{option} must fit a signed 64-bit integer; subtract its minimum first")


def _wrong_type(column: Column, option: str) -> TypeError:
    return TypeError(
        f"{option} must hold numbers, dates, datetimes or durations, but is {describe(column)}"
    )
