"""The columns of a state file: a history's fields and the keys, as Parquet can hold them."""

import base64
import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._columns import single_array
from ewa_frames._engine.history import Field, History, Kind, Tail
from ewa_frames._jit import Indices
from ewa_frames._stream.store import Entries

# For each kind, which of a field's numbers are in its name.
_NUMBERS = {
    Kind.TRACK: ("walk", "column"),
    Kind.EARLIER: ("walk", "column"),
    Kind.ROW: ("walk", "column"),
    Kind.IDLE: ("walk", "column", "number"),
    Kind.VALUE: ("walk", "column", "number"),
    Kind.LAST: ("number",),
    Kind.HORIZON: ("walk", "column"),
    Kind.SHIFT: ("number",),
    Kind.VALUES: ("column",),
    Kind.SHARES: ("walk", "column"),
    Kind.RESULT: ("walk", "column", "number"),
}


class Saved(NamedTuple):
    """One column."""

    values: Entries
    lengths: Indices | None = None  # each group's share of them, if the column holds lists


Columns = dict[str, Saved]


def require(condition: bool) -> None:
    if not condition:
        raise ValueError("the columns do not match the format, or their checksum")


def name_of(field: Field) -> str:
    numbers = (str(getattr(field, part)) for part in _NUMBERS.get(field.kind, ()))
    return ".".join([field.kind.name.lower(), *numbers])


def field_named(name: str) -> Field:
    """Numbers that are left off the end are 0."""
    word, *numbers = name.split(".")
    kind = Kind[word.upper()]
    return Field(kind, **dict(zip(_NUMBERS.get(kind, ()), map(int, numbers), strict=False)))


def of_history(history: History) -> Columns:
    count = len(history.known)
    columns = {}
    for name, values in history.fields.items():
        lengths = np.full(count, values.shape[1]) if values.ndim == 2 else None
        columns[name_of(name)] = Saved(values, lengths)
    for kind, tail in history.tails.items():
        rows = np.bincount(tail.groups, minlength=count)
        for name, values in tail.fields.items():
            lengths = rows * math.prod(values.shape[1:])
            columns[f"{name_of(kind)}/{name_of(name)}"] = Saved(values, lengths)
    return columns


def to_history(columns: Columns, count: int, like: History) -> History:
    """Of so many groups. Checks every shape, because the kernels do not."""
    history = History(like.overlap, np.ones(count, bool))
    for name, (values, lengths) in columns.items():
        *kind, field = map(field_named, name.split("/"))
        if not kind:
            shape = like.fields.get(field, like.known).shape[1:]
            history.fields[field] = values.reshape(count, *shape)
            continue
        if lengths is None:
            raise ValueError(f"{name} holds no lists")
        shape = like.tails[kind[0]].fields[field].shape[1:]
        groups = np.repeat(np.arange(count), lengths // math.prod(shape))
        tail = history.tails.setdefault(kind[0], Tail(groups, {}))
        require(np.array_equal(tail.groups, groups))
        tail.fields[field] = values.reshape(len(groups), *shape)
    needed = set(of_history(like))
    optional = {name_of(name) for name in history.fields if name.kind in (Kind.BLIND, Kind.IDLE)}
    require(set(of_history(history)) - optional == needed)
    return history


def time_dtypes(columns: Columns) -> dict[str, str]:
    """Parquet lacks some of NumPy's units, so times are stored as integers, and these beside."""
    dtypes = {name: column.values.dtype for name, column in columns.items()}
    return {name: str(dtype) for name, dtype in dtypes.items() if dtype.kind in "mM"}


def to_arrow(column: Saved) -> pa.Array:
    values = column.values.ravel()
    flat = pa.array(values.view(np.int64) if values.dtype.kind in "mM" else values)
    if column.lengths is None:
        return flat
    return pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(column.lengths)]), flat)


def from_table(table: pa.Table, times: dict[str, str]) -> Columns:
    """All but the keys. Checks every dtype, because the kernels do not."""
    columns = {}
    for name, column in zip(table.column_names, map(single_array, table.columns), strict=True):
        if name.startswith("key."):
            continue
        lengths = None
        if pa.types.is_large_list(column.type):
            lengths = column.value_lengths().to_numpy()
            column = column.flatten()
        values = column.to_numpy()
        is_clock = name.startswith("last.") or name.endswith("/time")
        require(values.dtype == np.float64 or (is_clock and values.dtype == np.int64))
        if is_clock and name in times:
            values = values.view(times[name])
            require(values.dtype.kind in "mM")
        columns[name] = Saved(values, lengths)
    return columns


def storable(kind: pa.DataType) -> pa.DataType:
    """A type with the same bytes that Parquet gives back unchanged, as it does not all times."""
    if isinstance(kind, pa.BaseExtensionType):
        return storable(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(storable(field.type)) for field in kind])
    if pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        return {4: pa.int32(), 8: pa.int64()}.get(kind.byte_width, pa.binary(kind.byte_width))
    return kind


def keys(table: pa.Table, types: str) -> list[pa.Array]:
    """In their own types, which are given as a schema in base64."""
    schema = arrow_schema(types)
    require(all(table[key.name].type == storable(key.type) for key in schema))
    return [single_array(table[key.name]).view(key.type) for key in schema]


def arrow_schema(text: str | bytes) -> pa.Schema:
    pa.array(pd.PeriodIndex([], freq="D"))  # has pandas teach Arrow its periods and intervals
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))
