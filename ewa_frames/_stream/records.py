"""Records, which are dicts of single values, as a frame that a stream can read."""

import contextlib
import datetime as dt
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import chain
from typing import TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._call.host import Content, Host, Matrices, NewColumns, each_new, host_for
from ewa_frames._columns import Column, numbers
from ewa_frames._engine.rows import Block, Output
from ewa_frames._jit import Floats
from ewa_frames._stream.store import Entries

Record = Mapping[Hashable, object]

_CONTENTS: dict[str, Content] = {"integer": "integers", "boolean": "booleans", "string": "text"}


def are_records(data: object) -> TypeGuard[Record | Sequence[Record]]:
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    return isinstance(data, Mapping)


class Records(Host):
    """Each record must have the fields that are read, and keeps any others of its own."""

    is_frame = True

    def __init__(self, data: Record | Sequence[Record]) -> None:
        self.data = data if isinstance(data, Mapping) else list(data)
        self._records = [data] if isinstance(data, Mapping) else data
        for number, record in enumerate(self._records):
            if not isinstance(record, Mapping):
                raise TypeError(f"item {number} of the records must be a dict; got {record!r}")
        if isinstance(data, Mapping) and data and all(map(_is_column, data.values())):
            raise _not_single(*next(iter(data.items())))
        self.size = len(self._records)
        self.labels = list(dict.fromkeys(chain.from_iterable(self._records)))
        self._places = {label: position for position, label in enumerate(self.labels)}
        self._columns: dict[int, Entries] = {}

    def resolve(self, option: str, spec: object) -> tuple[list[Column], list[int]]:
        self._require(self.find(spec))
        return super().resolve(option, spec)

    def block(self, position: int) -> Block:
        self._require([position])
        return super().block(position)

    def presence(self, position: int) -> Block:
        self._require([position])
        return super().presence(position)

    def _require(self, positions: list[int]) -> None:
        for label in self.labels_at(positions):
            for number, record in enumerate(self._records):
                if label not in record:
                    raise ValueError(_lacks(f"record {number}", label))
            if _is_column(self._records[0][label]):
                raise _not_single(label, self._records[0][label])

    def column(self, position: int) -> Column:
        """Values that are all of one plain type are read far quicker in a dtype of their own."""
        values = self.cells(position)
        kinds = set(map(type, values))
        if kinds in ({float}, {int}):
            with contextlib.suppress(OverflowError):
                return values.astype(np.float64 if kinds == {float} else np.int64)
        if kinds == {dt.datetime}:
            zoned = {value.tzinfo is not None for value in values}
            if len(zoned) == 1:
                return pa.chunked_array(
                    [values], pa.timestamp("us", "UTC" if zoned.pop() else None)
                )
        return values

    def cells(self, position: int) -> Entries:
        """With None for the records that lack the field."""
        if position not in self._columns:
            label = self.labels[position]
            values = (record.get(label) for record in self._records)
            self._columns[position] = np.fromiter(values, object, self.size)
        return self._columns[position]

    def numeric(self) -> list[int]:
        return [p for p in self._places.values() if numbers.holds_only_numbers(self.cells(p))]

    def contents(self) -> tuple[Content, ...]:
        inferred = (pd.api.types.infer_dtype(self.cells(p)) for p in self._places.values())
        return tuple(_CONTENTS.get(kind, "other") for kind in inferred)

    def find(self, label: Hashable) -> list[int]:
        return [self._places[label]] if label in self._places else []

    def unknown(self, option: str, label: object) -> ValueError:
        which = "record 0" if isinstance(self.data, list) else "the record"
        return ValueError(f"{option} names a field that is not there: {_lacks(which, label)}")

    def code_for(self, positions: Collection[int], keys: Sequence[Hashable]) -> str:
        first = "data[0]" if isinstance(self.data, list) else "data"
        return f"[name for name in {first} if name not in {self.other_labels(positions)}]"

    def frame(self, new: list[NewColumns]) -> object:
        fields = {}
        for source, label, output in each_new(new):
            fields[self.labels[source] if label is None else label] = _listed(output.values)
        return self._with(fields)

    def appended(self, labels: Sequence[Hashable], outputs: list[Output]) -> object:
        pairs = zip(labels, outputs, strict=True)
        return self._with({label: _listed(output.values) for label, output in pairs})

    def matrices(self, new: Matrices, kept: list[int]) -> object:
        """A record stays one: each column of its matrix is a dict, by the names of the rows."""
        columns = chain.from_iterable(block.T for block in new.values)
        fields = {}
        for label, column in zip(new.labels, columns, strict=True):
            by_record = column.reshape(self.size, len(new.names))
            fields[label] = [dict(zip(new.names, _listed(row), strict=True)) for row in by_record]
        return self._with(fields)

    def _with(self, fields: Mapping[Hashable, Sequence[object]]) -> object:
        records = [dict(record) for record in self._records]
        for label, values in fields.items():
            for record, value in zip(records, values, strict=True):
                record[label] = value
        return records if isinstance(self.data, list) else records[0]


host_for.register(Records, lambda records: records)


def _listed(results: Floats) -> list[float | None]:
    return [None if math.isnan(result) else result for result in results.tolist()]


def _lacks(record: str, label: object) -> str:
    return f"{record} lacks the field {label!r}. For a missing value, give it as None"


def _is_column(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | tuple)


def _not_single(label: Hashable, value: object) -> TypeError:
    return TypeError(
        f"a dict is one record, but its field {label!r} is a {type(value).__name__}. For a dict of "
        "columns, give pd.DataFrame(data)"
    )
