"""One column of pandas', on its way in and on its way out."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from ewa_frames._call.host import Cells, Content, Indexed, to_column
from ewa_frames._columns import Array, Coded, Column, Selection, numbers, with_missing
from ewa_frames._columns.numbers import narrowed
from ewa_frames._engine.rows import Output
from ewa_frames._hosts import arrow, numpy
from ewa_frames._hosts.pandas import private
from ewa_frames._hosts.pandas.private import Dtype, Values
from ewa_frames._kernels.timing import NAT
from ewa_frames._tuning import thresholds

_NULLABLE = pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray


@to_column.register(pd.Series | pd.Index)
def from_pandas(data: pd.Series | pd.Index, option: str = "") -> Column:
    return from_values(private.values_of(data))


@to_column.register(ExtensionArray)
def from_values(array: Any, option: str = "") -> Column:
    """Of whichever class pandas holds a column's values in."""
    dtype = array.dtype
    if isinstance(dtype, np.dtype):
        return numpy.in_native_order(np.asarray(array))
    if isinstance(dtype, (pd.StringDtype, pd.ArrowDtype, pd.BooleanDtype)):
        return arrow.from_arrow(pa.array(array))
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(array)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _from_zoned(array, dtype)
    if isinstance(dtype, pd.PeriodDtype):
        return from_values(array.to_timestamp())
    if isinstance(dtype, pd.IntervalDtype):  # only of use as keys, which a stream must store
        return np.where(array.isna(), np.array(None), np.asarray(array).astype(str))
    if isinstance(array, _NULLABLE):
        return _from_nullable(array)
    return np.asarray(array)


def _from_zoned(array: ExtensionArray, dtype: pd.DatetimeTZDtype) -> Column:
    if len(array) > thresholds.SHORT_COLUMN:
        ticks = private.in_utc(array).view(np.int64)
        if ticks.min() > NAT:  # so that no copy is needed
            return arrow.from_arrow(pa.array(ticks).view(pa.timestamp(dtype.unit, dtype.tz)))
    return arrow.from_arrow(pa.array(array))


def _from_nullable(array: ExtensionArray) -> Column:
    """Arrow's own way is slower to pack the flags."""
    data, missing = private.data_and_mask(array)
    valid = np.packbits(~missing, bitorder="little")
    buffers = [pa.py_buffer(valid), pa.py_buffer(np.ascontiguousarray(data))]
    kind = pa.from_numpy_dtype(data.dtype)
    return pa.chunked_array([pa.Array.from_buffers(kind, len(array), buffers)])


def _from_categorical(array: pd.Categorical) -> Coded:
    codes: Column = array.codes
    if array.ordered and array.codes.min(initial=0) < 0:
        codes = arrow.from_arrow(pa.array(codes, mask=array.codes < 0))
    return Coded(codes, bool(array.ordered), lambda rows: _decode(array, rows))


def _decode(array: pd.Categorical, rows: Selection) -> Column:
    """pandas would make floats of integer categories, and of intervals' ends, to fit NaN in."""
    codes = array.codes[rows]
    missing = codes < 0
    if missing.all() and len(codes):
        return np.full(len(codes), None)
    values = from_pandas(array.categories.take(codes))
    if not missing.any():
        return values
    if isinstance(values, np.ndarray) and values.dtype.kind in "iub":
        return arrow.from_arrow(pa.array(values, mask=missing))
    return with_missing(values, missing)


def to_values(output: Output, like: Dtype) -> Values:
    """Results with a dtype's own backend."""
    values = output.values
    if isinstance(like, np.dtype):
        return np.asarray(narrowed(values, like == numpy.SINGLE))
    if isinstance(like, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(arrow.to_arrow(output, like.pyarrow_dtype))
    if issubclass(like.construct_array_type(), _NULLABLE):
        mask = np.zeros(len(values), bool) if output.complete else np.isnan(values)
        return pd.arrays.FloatingArray(narrowed(values, like.type is np.float32), mask)
    return values


def holds_numbers(array: Values) -> bool:
    """For a dtype whose kind is that of objects."""
    if isinstance(array, np.ndarray):
        return numbers.holds_only_numbers(array)
    return isinstance(array.dtype, pd.ArrowDtype) and numbers.is_numeric(array.dtype.pyarrow_dtype)


def content_of(array: Values) -> Content:
    dtype = array.dtype
    if dtype.kind != "O":
        return numpy.CONTENTS.get(dtype.kind, "other")
    if isinstance(dtype, pd.StringDtype):
        return "text"
    if isinstance(array, np.ndarray):
        return numpy.content_of(array)
    if isinstance(dtype, pd.ArrowDtype):
        return arrow.content_of(dtype.pyarrow_dtype)
    return "dates" if isinstance(dtype, pd.PeriodDtype) else "other"


def cells_of(array: Values) -> Cells:
    """pandas is slow to box one value of dates or of text."""
    if isinstance(array, np.ndarray):
        return array
    if type(array) is pd.arrays.DatetimeArray:
        return private.in_utc(array)
    if isinstance(array, pd.arrays.ArrowStringArray):
        return Indexed(array.__arrow_array__())
    return Indexed(array)


class Level:
    """A level of a MultiIndex, whose values pandas has only as codes."""

    def __init__(self, index: pd.MultiIndex, number: int) -> None:
        self.index = index
        self.number = number
        self.codes: Array = index.codes[number]
        self.distinct = private.values_of(index.levels[number])

    def __len__(self) -> int:
        return len(self.codes)

    def item(self, row: int) -> object:
        code = self.codes[row]
        return cells_of(self.distinct).item(code) if code >= 0 else None

    def values(self) -> pd.Index:
        return self.index.get_level_values(self.number)

    def as_key(self) -> Coded:
        """Which needs no hashing."""
        return Coded(self.codes, False, lambda rows: from_pandas(self.values()[rows]))


@to_column.register
def _from_level(level: Level, option: str) -> Column:
    return from_pandas(level.values())
