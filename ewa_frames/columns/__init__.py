"""Columns that belong to no host, and what the engine needs of them: numbers, keys and clocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray


@dataclass
class Coded:
    """A categorical column."""

    codes: "Column"  # equal where the values are; -1 or null where missing
    ordered: bool  # whether the codes are in the categories' own order
    decode: Callable[[Any], "Column"]  # the values at some rows, or at a slice


Column: TypeAlias = NDArray[Any] | pa.ChunkedArray | Coded


def length(column: Column) -> int:
    return length(column.codes) if isinstance(column, Coded) else len(column)


def is_blank(column: Column) -> bool:
    """Whether a column has neither a value nor a type."""
    if isinstance(column, np.ndarray):
        return bool(column.dtype == object and pd.isna(column).all())
    return isinstance(column, pa.ChunkedArray) and column.type == pa.null()


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def describe(column: Column) -> str:
    """The dtype and a sample, for an error message."""
    if isinstance(column, Coded):
        return "categorical"
    if isinstance(column, np.ndarray):
        texts = (v for v in column.flat if isinstance(v, str)) if column.dtype.kind in "OUT" else ()
        kind, sample = column.dtype, next(iter(texts), None)
    else:
        kind = column.type
        sample = next((v.as_py() for v in column if v.is_valid), "") if is_text(kind) else None
    return f"of dtype {kind}" if sample is None else f"text (dtype {kind}), such as {str(sample)!r}"


def single_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
