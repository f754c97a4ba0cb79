"""Lists and NumPy arrays. Axis 0 is time, and a structured array is a frame."""

import math
from collections.abc import Collection, Hashable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ewa_frames._call.host import (
    Cells,
    Content,
    Host,
    Label,
    Matrices,
    NewColumns,
    as_cubes,
    each_new,
    host_for,
    spread,
    to_column,
)
from ewa_frames._columns import Array, Column, with_missing
from ewa_frames._columns.numbers import narrowed
from ewa_frames._engine.rows import Output

SINGLE = np.dtype(np.float32)


def as_array(values: Any) -> Array:
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ndarray):
        if isinstance(values, np.ma.MaskedArray) and not values.dtype.names and values.mask.any():
            return np.asarray(with_missing(values.data, np.ma.getmaskarray(values)))
        return np.asarray(values)
    if _has_masks(values):  # which NumPy would drop
        values = [None if row is np.ma.masked else as_array(row)[()] for row in values]
    array = np.asarray(values)
    # NumPy would turn the numbers and NaNs of a mixed list into text.
    return np.array(values, object) if array.dtype.kind in "US" else array


def _has_masks(values: object) -> bool:
    if not isinstance(values, list | tuple):
        return False
    kinds = set(map(type, values))
    if kinds and kinds <= {list, tuple}:
        return _has_masks([*chain.from_iterable(values)])
    return any(issubclass(kind, np.ma.MaskedArray) for kind in kinds)


@to_column.register(np.ndarray | list | tuple | range)
def _from_array(values: object, option: str) -> Column:
    array = as_array(values)
    if array.ndim != 1:
        raise ValueError(
            f"{option} needs one value for each row; got an array of shape {array.shape}"
        )
    if array.dtype.kind == "f" and isinstance(values, list | tuple) and (abs(array) >= 2**53).any():
        return np.array(values, object)  # integers beside a NaN, which floats would round
    return in_native_order(array)


def in_native_order(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


# By the kind of a dtype.
CONTENTS: dict[str, Content] = {
    "i": "integers",
    "u": "integers",
    "f": "other",
    "b": "booleans",
    "M": "dates",
    "S": "text",
    "U": "text",
}


def content_of(array: Array) -> Content:
    if array.ndim > 1:
        return "other"
    if array.dtype != object:
        return CONTENTS.get(array.dtype.kind, "other")
    if not len(array) or isinstance(array[0], str):
        return "text"
    inferred = pd.api.types.infer_dtype(array[:: spread(len(array)).step])
    if inferred in ("integer", "boolean", "empty"):  # which the rest must bear out
        inferred = pd.api.types.infer_dtype(array)
    if inferred == "integer":
        return "integers"
    return "booleans" if inferred == "boolean" else "text"


class Plain(Host):
    """A list, or an array of any shape that has no fields."""

    data: Array
    labels = (None,)

    def __init__(self, data: object) -> None:
        self.data = as_array(data)
        if not self.data.ndim:
            raise TypeError("the data is a single value: pass an array, or use RunningAverage")
        self.size = len(self.data)

    def column(self, position: int) -> Column:
        data = self.data
        return data if data.ndim == 1 else data.reshape(self.size, math.prod(data.shape[1:]))

    def width(self, positions: list[int]) -> int:
        return math.prod(self.data.shape[1:])

    def series(self, output: Output) -> Array:
        values: Array = narrowed(output.values, self.data.dtype == SINGLE)
        return values if self.data.ndim == 1 else values.reshape(self.data.shape)

    def frame(self, new: list[NewColumns]) -> Array:
        return np.stack([self.series(columns.output) for columns in new], axis=-1)

    def matrices(self, new: Matrices, kept: list[int]) -> Array:
        cubes: Array = narrowed(as_cubes(new.values), self.data.dtype == SINGLE)
        return cubes


class Records(Host):
    is_frame = True

    def __init__(self, data: Array) -> None:
        self.data = data
        self.size = len(data)
        self.labels = data.dtype.names or ()

    def column(self, position: int) -> Column:
        return to_column(self.data[self.labels[position]], f"field {self.labels[position]!r}")

    def numeric(self) -> list[int]:
        return [i for i in range(len(self.labels)) if self.data.dtype[i].kind in "fiu"]

    def contents(self) -> tuple[Content, ...]:
        return tuple(content_of(self.data[label]) for label in self.labels)

    def cells(self, position: int) -> Cells:
        return as_array(self.data[self.labels[position]])

    def code_for(self, positions: Collection[int], keys: Sequence[Hashable]) -> str:
        return f"[n for n in data.dtype.names if n not in {self.other_labels(positions)}]"

    def frame(self, new: list[NewColumns]) -> Array:
        fields = {
            label or self.labels[source]: narrowed(values, self.data.dtype[source] == np.float32)
            for source, label, (values, *_) in each_new(new)
        }
        return self.appended([*fields], [*map(Output, fields.values())])

    def appended(self, labels: list[Label], outputs: list[Output]) -> Array:
        masked = isinstance(self.data, np.ma.MaskedArray)
        fields = {label: self.data[label] for label in self.labels}
        for label, (values, *_) in zip(labels, outputs, strict=True):
            fields[label] = np.ma.array(values, mask=np.isnan(values)) if masked else values
        return self._with(fields, self.size)

    def _with(self, fields: dict[str, Array], size: int) -> Array:
        masked = isinstance(self.data, np.ma.MaskedArray)
        out = np.empty(size, [(name, f.dtype, f.shape[1:]) for name, f in fields.items()])
        out = np.ma.array(out, mask=False) if masked else out
        for name, field in fields.items():
            out[name] = field
        return out.view(np.recarray) if isinstance(self.data, np.recarray) else out

    def matrices(self, new: Matrices, kept: list[int]) -> Array:
        rows, numbers = new.places()
        labels = self.labels_at(kept)
        fields = {label: self.data[label][rows] for label in labels}
        fields["column"] = np.array(new.names, str)[numbers]
        for label, output, source in new.columns(labels):
            single = source is not None and self.data.dtype[source] == np.float32
            fields[label] = narrowed(output.values, single)
        return self._with(fields, len(rows))


@host_for.register(np.ndarray | list | tuple | range)
def _host(data: object) -> Host:
    return Records(data) if isinstance(data, np.ndarray) and data.dtype.names else Plain(data)
