"""Lists and NumPy arrays. Axis 0 is time, and a structured array is a frame."""

import math
from collections.abc import Collection, Hashable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ewa_frames._call.host import (
    Cells,
    Content,
    Host,
    Matrices,
    NewColumns,
    as_cubes,
    each_new,
    host_for,
    spread,
    to_column,
)
from ewa_frames._columns import Column, with_missing
from ewa_frames._columns.numbers import narrowed
from ewa_frames._engine.rows import Output


def as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        if isinstance(values, np.ma.MaskedArray) and not values.dtype.names and values.mask.any():
            return np.asarray(with_missing(values.data, np.ma.getmaskarray(values)))
        return np.asarray(values)
    if _has_masks(values):  # which NumPy would drop
        values = [None if row is np.ma.masked else as_array(row)[()] for row in values]
    array = np.asarray(values)
    # NumPy would turn the numbers and NaNs of a mixed list into text.
    return np.array(values, object) if array.dtype.kind in "US" else array


def _has_masks(values: Any) -> bool:
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else set()
    if kinds and kinds <= {list, tuple}:
        return _has_masks([*chain.from_iterable(values)])
    return any(issubclass(kind, np.ma.MaskedArray) for kind in kinds)


@to_column.register(np.ndarray | list | tuple | range)
def _(values: Any, option: str) -> Column:
    array = as_array(values)
    if array.ndim != 1:
        raise ValueError(
            f"{option} needs one value for each row; got an array of shape {array.shape}"
        )
    if array.dtype.kind == "f" and isinstance(values, list | tuple) and (abs(array) >= 2**53).any():
        return np.array(values, object)  # integers beside a NaN, which floats would round
    return in_native_order(array)


def in_native_order(array: NDArray[Any]) -> NDArray[Any]:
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


def content_of(array: NDArray[Any]) -> Content:
    if array.dtype != object:
        return CONTENTS.get(array.dtype.kind, "other") if array.ndim == 1 else "other"
    if array.ndim > 1 or not len(array) or isinstance(array[0], str):
        return "text" if array.ndim == 1 else "other"
    inferred = pd.api.types.infer_dtype(array[:: spread(len(array)).step])
    if inferred in ("integer", "boolean", "empty"):  # which the rest must bear out
        inferred = pd.api.types.infer_dtype(array)
    if inferred == "integer":
        return "integers"
    return "booleans" if inferred == "boolean" else "text"


class Array(Host):
    labels = (None,)

    def __init__(self, data: Any) -> None:
        self.data = as_array(data)
        if not self.data.ndim:
            raise TypeError("the data is a single value: pass an array, or use RunningAverage")
        self.size = len(self.data)

    def column(self, position: int) -> Column:
        data = self.data
        return data if data.ndim == 1 else data.reshape(self.size, math.prod(data.shape[1:]))

    def width(self, positions: list[int]) -> int:
        return math.prod(self.data.shape[1:])

    def series(self, output: Output) -> Any:
        return narrowed(output.values, self.data.dtype == np.float32).reshape(self.data.shape)

    def frame(self, new: list[NewColumns]) -> Any:
        return np.stack([self.series(columns.output) for columns in new], axis=-1)

    def matrices(self, new: Matrices, kept: list[int]) -> Any:
        return narrowed(as_cubes(new.values), self.data.dtype == np.float32)


class Records(Host):
    is_frame = True

    def __init__(self, data: NDArray[Any]) -> None:
        self.data, self.size, self.labels = data, len(data), data.dtype.names or ()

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

    def frame(self, new: list[NewColumns]) -> Any:
        fields = {
            label or self.labels[source]: narrowed(values, self.data.dtype[source] == np.float32)
            for source, label, (values, *_) in each_new(new)
        }
        return self.appended([*fields], [*map(Output, fields.values())])

    def appended(self, labels: list[Any], outputs: list[Output]) -> Any:
        masked = isinstance(self.data, np.ma.MaskedArray)
        fields = {label: self.data[label] for label in self.labels}
        for label, (values, *_) in zip(labels, outputs, strict=True):
            fields[label] = np.ma.array(values, mask=np.isnan(values)) if masked else values
        return self._with(fields, self.size)

    def _with(self, fields: dict[str, Any], size: int) -> Any:
        masked = isinstance(self.data, np.ma.MaskedArray)
        out = np.empty(size, [(name, f.dtype, f.shape[1:]) for name, f in fields.items()])
        out = np.ma.array(out, mask=False) if masked else out
        for name, field in fields.items():
            out[name] = field
        return out.view(np.recarray) if isinstance(self.data, np.recarray) else out

    def matrices(self, new: Matrices, kept: list[int]) -> Any:
        (rows, numbers), labels = new.places(), [self.labels[position] for position in kept]
        fields = {label: self.data[label][rows] for label in labels}
        fields["column"] = np.array(new.names, str)[numbers]
        for label, output, source in new.columns(labels):
            single = source is not None and self.data.dtype[source] == np.float32
            fields[label] = narrowed(output.values, single)
        return self._with(fields, len(rows))


@host_for.register(np.ndarray | list | tuple | range)
def _(data: Any) -> Host:
    return Records(data) if isinstance(data, np.ndarray) and data.dtype.names else Array(data)
