"""Columns that belong to no host, and what the engine needs of them: numbers, keys and clocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ewa_frames._jit import Flags, Indices

Array: TypeAlias = NDArray[Any]  # of any dtype
Selection: TypeAlias = Indices | slice  # of rows

_TEXTS = {pa.string().id, pa.large_string().id, pa.string_view().id}


@dataclass
class Coded:
    """A categorical column."""

    codes: "Column"  # integers with -1 or null where missing, or an Arrow dictionary
    ordered: bool  # whether the codes are in the categories' own order
    decode: Callable[[Selection], "Column"]  # the values at some rows


Column: TypeAlias = Array | pa.ChunkedArray | Coded


def length(column: Column) -> int:
    return length(column.codes) if isinstance(column, Coded) else len(column)


def is_blank(column: Column) -> bool:
    """Whether a column has neither a value nor a type."""
    if isinstance(column, np.ndarray):
        return bool(column.dtype == object and pd.isna(column).all())
    return isinstance(column, pa.ChunkedArray) and column.type == pa.null()


def is_missing(column: Column) -> Flags:
    if isinstance(column, Coded):
        return is_missing(column.decode(slice(None)))
    return pd.isna(column) if isinstance(column, np.ndarray) else column.is_null().to_numpy()


def is_text(kind: pa.DataType) -> bool:
    return kind.id in _TEXTS


def widened(kind: pa.DataType) -> pa.DataType:
    """One type for all text and one for all bytes, which hold any amount."""
    if kind in (pa.binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return pa.large_binary()
    return pa.large_string() if is_text(kind) else kind


def looked_up(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The values of a dictionary column."""
    kind = widened(column.type.value_type)
    return pa.chunked_array([c.dictionary.cast(kind).take(c.indices) for c in column.chunks], kind)


def unpacked(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The values that a dictionary, runs or an extension type stand for."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return unpacked(looked_up(column))
    if isinstance(kind, pa.BaseExtensionType):
        return unpacked(pa.chunked_array([c.storage for c in column.chunks], kind.storage_type))
    return pc.run_end_decode(column) if pa.types.is_run_end_encoded(kind) else column


def with_missing(column: Array | pa.ChunkedArray, missing: Flags) -> Array | pa.ChunkedArray:
    """The column without these rows' values. Integers do not turn into floats."""
    if isinstance(column, pa.ChunkedArray):
        return column.take(pa.array(np.arange(len(column)), mask=missing))
    if column.dtype.kind in "fmM":
        return np.where(missing, np.array(None).astype(column.dtype), column)
    return np.where(missing, np.array(None), column)


def describe(column: Column) -> str:
    """For an error message: the dtype and, of text, a value that is no number."""
    if isinstance(column, Coded):
        return "categorical"
    values: Array = np.empty(0)
    if isinstance(column, np.ndarray):
        kind = column.dtype
        if kind.kind in "OUT":
            values = column.ravel()
    else:
        kind = column.type
        if is_text(kind):
            values = column.to_numpy()
    texts = np.array([str(value) for value in values if isinstance(value, str)], object)
    if not len(texts):
        return f"of dtype {kind}"
    culprit = texts[pd.isna(pd.to_numeric(texts, errors="coerce")).argmax()]
    return f"text (dtype {kind}), such as {culprit[:40]!r}"


def single_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
