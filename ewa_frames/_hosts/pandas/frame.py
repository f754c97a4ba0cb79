"""pandas series and frames."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from ewa_frames._call.host import (
    FRAME_MAKERS,
    Cells,
    Content,
    Dates,
    Host,
    Matrices,
    NewColumns,
    each_new,
    host_for,
    is_label,
    to_column,
)
from ewa_frames._columns import Coded, Column, numbers, with_missing
from ewa_frames._columns.numbers import narrowed
from ewa_frames._engine import thresholds
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.rows import Block, Output
from ewa_frames._hosts import arrow, numpy
from ewa_frames._kernels.timing import NAT

PandasData = pd.Series | pd.DataFrame

_WIDE = {np.dtype(code) for code in "dlqihb?"}  # some of the dtypes that give float64
EXPRESSIONS: tuple[Any, ...] = (type(pd.col("")),) if hasattr(pd, "col") else ()  # pandas 3
_OBJECT, _TEXT = np.dtype(object), pd.Index([""]).dtype
_IN_ARROW = (pd.ArrowDtype, pd.StringDtype, pd.DatetimeTZDtype)
_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


@to_column.register(pd.Series | pd.Index | ExtensionArray)
def from_pandas(values: Any, option: str = "") -> Column:
    array = getattr(values, "_values", values)
    dtype = array.dtype
    if isinstance(dtype, np.dtype):
        return numpy.in_native_order(np.asarray(array))
    if isinstance(dtype, pd.CategoricalDtype):
        codes = array.codes
        if dtype.ordered and codes.min(initial=0) < 0:
            codes = arrow.from_arrow(pa.array(codes, mask=codes < 0))
        return Coded(codes, bool(dtype.ordered), lambda rows: _decode(array[rows]))
    if isinstance(dtype, pd.IntervalDtype):  # only of use as keys, which a stream must store
        return np.where(array.isna(), np.array(None), np.asarray(array).astype(str))
    if isinstance(dtype, pd.PeriodDtype):
        return from_pandas(array.to_timestamp())
    if (
        isinstance(dtype, pd.DatetimeTZDtype)
        and len(array) > thresholds.SHORT_COLUMN
        and array.asi8.min() > NAT
    ):
        zoned = pa.array(array.asi8).view(pa.timestamp(dtype.unit, dtype.tz))  # with no copy
        return arrow.from_arrow(zoned)
    if isinstance(array, _NULLABLE) and dtype.kind != "b":
        return _from_masked(array)
    if isinstance(dtype, _IN_ARROW) or isinstance(array, _NULLABLE):
        return arrow.from_arrow(pa.array(array))
    return np.asarray(array)


def _from_masked(array: Any) -> Column:
    """Arrow's own way is slower to pack the flags."""
    buffers = np.packbits(~array._mask, bitorder="little"), np.ascontiguousarray(array._data)
    kind = pa.from_numpy_dtype(array.dtype.numpy_dtype)
    return pa.chunked_array(
        [pa.Array.from_buffers(kind, len(array), [*map(pa.py_buffer, buffers)])]
    )


def _decode(array: Any) -> Column:
    """pandas would make floats of integer categories, and of intervals' ends, to fit NaN in."""
    missing = array.codes < 0
    if missing.all() and len(array):
        return np.full(len(array), None)
    values: Any = from_pandas(array.categories.take(array.codes))
    if isinstance(values, np.ndarray) and values.dtype.kind in "iub" and missing.any():
        return arrow.from_arrow(pa.array(values, mask=missing))
    return with_missing(values, missing) if missing.any() else values


def _like(output: Output, dtype: Any) -> Any:
    """Results with the dtype's own backend."""
    values = output.values
    if isinstance(dtype, np.dtype):
        return narrowed(values, dtype == np.float32)
    if isinstance(dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(arrow.to_arrow(output, dtype.pyarrow_dtype))
    if issubclass(dtype.construct_array_type(), _NULLABLE):
        mask = np.zeros(len(values), bool) if output.complete else np.isnan(values)
        return pd.arrays.FloatingArray(narrowed(values, dtype.type is np.float32), mask)
    return values


def _rebuilt(frame: Any, pieces: list[tuple[Any, Any]]) -> Any:
    """The frame with many columns replaced at once."""
    new: dict[int, Any] = {}
    for positions, values in pieces:
        new.update(
            zip(positions, values.T, strict=True) if values.ndim == 2 else {positions: values}
        )
    columns = {i: new[i] if i in new else frame.iloc[:, i] for i in range(frame.shape[1])}
    out = frame._constructor(columns, index=frame.index, copy=False)
    out.columns = frame.columns
    return out.__finalize__(frame)


def _from_table(table: pa.Table, labels: list[Any]) -> Any:
    """Values that pandas would round stay in Arrow."""
    frame = table.to_pandas(types_mapper={pa.time64("ns"): pd.ArrowDtype(pa.time64("ns"))}.get)
    for position, column in enumerate(table.columns):
        if pa.types.is_integer(column.type) and column.null_count:
            frame.isetitem(position, pd.arrays.ArrowExtensionArray(column))
    return frame.set_axis(labels, axis=1)


FRAME_MAKERS["pandas"] = _from_table


def align(spec: Any, index: pd.Index, option: str, way: str = "pass .set_axis(data.index)") -> Any:
    if spec.index is index or spec.index.equals(index):
        return spec
    problem = "has repeated labels"
    if spec.index.is_unique and index.is_unique:
        comparable = spec.index.nlevels == index.nlevels
        rows = spec.index.get_indexer(index) if comparable else np.full(len(index), -1)
        if rows.min(initial=0) >= 0:
            return spec.take(rows)
        problem = f"lacks the label {index[[int(rows.argmin())]].tolist()[0]!r}"
    raise ValueError(
        f"{option} cannot be aligned one to one with the data: its index differs, and {problem}. "
        f"To match rows by position, {way}"
    )


class _Watched:
    """Stands in for a frame, to learn which columns an expression reads."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.columns = frame, frame.columns
        self.read: list[Hashable] = []

    def __getitem__(self, label: Hashable) -> Any:
        self.read.append(label)
        return self._frame[label]


class _Level:
    """A level of a MultiIndex, whose values pandas has only as codes."""

    def __init__(self, index: pd.MultiIndex, number: int) -> None:
        self.index, self.number = index, number

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, row: int) -> Any:
        code = self.index.codes[self.number][row]
        return self.index.levels[self.number][code] if code >= 0 else None


@to_column.register
def _(level: _Level, option: str) -> Column:
    return from_pandas(level.index.get_level_values(level.number))


def _content_of(array: Any) -> Content:
    dtype = array.dtype
    if dtype.kind != "O":
        return numpy.CONTENTS.get(dtype.kind, "other")
    if isinstance(dtype, pd.StringDtype):
        return "text"
    if isinstance(dtype, np.dtype):
        return numpy.content_of(array)
    if isinstance(dtype, pd.ArrowDtype):
        return arrow.content_of(dtype.pyarrow_dtype)
    return "dates" if isinstance(dtype, pd.PeriodDtype) else "other"


def _cells(array: Any) -> Cells:
    """pandas is slow to box one value of these."""
    if isinstance(array, pd.arrays.ArrowStringArray):
        return array.__arrow_array__()  # type: ignore[no-any-return]
    if isinstance(array, pd.arrays.DatetimeArray):
        return np.asarray(array, f"M8[{array.unit}]")
    return array  # type: ignore[no-any-return]


class Pandas(Host):
    def resolve(self, option: str, spec: Any) -> tuple[list[Column], list[int]]:
        index = self.data.index
        if isinstance(spec, EXPRESSIONS) and self.is_frame:
            frame = _Watched(self.data)
            columns, _ = self.resolve(option, spec._eval_expression(frame))
            return columns, [position for label in frame.read for position in self.find(label)]
        if isinstance(spec, pd.Series):
            spec = align(spec, index, option)
            used = [i for i in self.find(spec.name) if self._series(i).equals(spec)]
            return [from_pandas(spec)], used
        if isinstance(spec, pd.MultiIndex):
            return [from_pandas(spec.get_level_values(level)) for level in range(spec.nlevels)], []
        if is_label(spec) and spec in index.names:
            level = index.get_level_values(index.names.index(spec))
            found = self.find(spec)
            if not found:
                return [from_pandas(level)], []
            if not pd.Index(self._series(found[0])).equals(level):
                raise ValueError(
                    f"{option}={spec!r} names both a column and an index level, which differ; "
                    "rename one"
                )
        return super().resolve(option, spec)

    def unknown(self, option: str, label: Any) -> ValueError:
        levels = [name for name in self.data.index.names if name is not None]
        error = super().unknown(option, label)
        if levels and option != "columns":
            return ValueError(f"{error}; the index levels are {levels}")
        return error

    def dates(self, columns: bool) -> list[Dates]:
        index, found = self.data.index, []
        if isinstance(index, pd.RangeIndex):
            return super().dates(columns)
        if index.nlevels > 1:
            for number, level in enumerate(index.levels if columns else ()):
                if (content := _content_of(level._values)) in ("dates", "text"):
                    cells = _Level(index, number)
                    found.append(Dates(cells, level.name, content == "dates", "index level"))
        else:
            content = _content_of(index._values)
            if content in ("dates", "text"):
                found.append(Dates(_cells(index._values), index.name, content == "dates", "index"))
        return found + super().dates(columns)

    def scale(self) -> tuple[Column, str] | None:
        index = self.data.index
        ordered = index.dtype.kind in "mMfiu" or index.inferred_type in ("period", "date")
        return (
            (from_pandas(index), str(index.name or "")) if ordered and not index.hasnans else None
        )

    def _series(self, position: int) -> Any:
        return self.data.iloc[:, position]


@host_for.register(pd.Series)
class Series(Pandas):
    def __init__(self, data: Any) -> None:
        self.data, self.size, self.labels = data, len(data), (data.name,)

    def column(self, position: int) -> Column:
        return from_pandas(self.data)

    def series(self, output: Output) -> Any:
        data = self.data
        block = type(data._mgr).from_array(_like(output, data.dtype), data.index)
        out = data._constructor_from_mgr(block, block.axes)
        out._name = self.labels[0]
        return out.__finalize__(data)

    def frame(self, new: list[NewColumns]) -> Any:
        data = self.data
        columns = {label: _like(out, data.dtype) for _, label, out in each_new(new)}
        return data._constructor_expanddim(columns, index=data.index, copy=False).__finalize__(data)


@host_for.register(pd.DataFrame)
class Frame(Pandas):
    is_frame = True

    def __init__(self, data: Any) -> None:
        self.data, self.size, self.labels = data, len(data), data.columns
        self._dtypes = data._mgr.get_dtypes().tolist()
        self._names: tuple[Hashable, ...] = ()
        self._contents: tuple[Content, ...] = ()

    def column(self, position: int) -> Column:
        return from_pandas(self.data._get_column_array(position))

    def numeric(self) -> list[int]:
        counts = {
            dtype: numbers.is_numeric(dtype.pyarrow_dtype)
            if isinstance(dtype, pd.ArrowDtype)
            else dtype.kind in "fiu"
            for dtype in set(self._dtypes)
        }
        array_at = self.data._get_column_array
        return [
            position
            for position, dtype in enumerate(self._dtypes)
            if counts[dtype]
            or (dtype == _OBJECT and numbers.holds_only_numbers(array_at(position)))
        ]

    def names(self) -> tuple[Hashable, ...]:
        if not self._names:
            self._names = tuple(self.data.columns.tolist())
        return self._names

    def contents(self) -> tuple[Content, ...]:
        if not self._contents:
            contents = [numpy.CONTENTS.get(dtype.kind) for dtype in self._dtypes]
            array_at = self.data._get_column_array
            self._contents = tuple([c or _content_of(array_at(p)) for p, c in enumerate(contents)])
        return self._contents

    def cells(self, position: int) -> Cells:
        return _cells(self.data._get_column_array(position))

    def code_for(self, positions: Collection[int], keys: Sequence[Hashable]) -> str:
        return f"data.columns.drop({self.other_labels(positions)})"

    def find(self, label: Hashable) -> list[int]:
        labels: Any = self.labels
        unhashable = isinstance(label, tuple) and not all(map(is_label, label))
        if label is None or unhashable or label not in labels:
            return []
        if not labels.is_unique and label in self._positions:  # pandas would search them all
            return self._positions[label]
        found = labels.get_loc(label)
        if isinstance(found, int):
            return [found]
        return list(np.atleast_1d(np.arange(len(labels))[found]).tolist())

    def blocks(self, positions: list[int]) -> list[Block]:
        dtypes = {self._dtypes[position] for position in positions}
        dtype = dtypes.pop()
        alike = not dtypes and isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        if alike and len(positions) > 1:
            # Columns that pandas holds in one array come as a view of it.
            array_at = self.data._get_column_array
            ends = (
                [array_at(positions[0]), array_at(positions[-1])]
                if self.size >= thresholds.SHORT_COLUMN
                else []
            )
            if not ends or (ends[0].base is not None and ends[0].base is ends[1].base):
                everything = positions == list(range(len(self.labels)))
                chosen = self.data if everything else self.data.iloc[:, positions]
                return [arrays.convert(chosen.to_numpy(), np.float64)]
        return super().blocks(positions)

    def renamed(self, position: int, suffix: str) -> Any:
        if self.data.columns.nlevels == 1:
            return super().renamed(position, suffix)
        label = self.labels[position]
        return (*label[:-1], f"{label[-1]}{suffix}")

    def frame(self, new: list[NewColumns]) -> Any:
        data = self.data
        if new[0].labels is None:
            out = data.assign()  # a copy that shares the columns where pandas can do so safely
            pieces = list(self._arrays(new))
            if len(pieces) > thresholds.MANY_REPLACED:
                return _rebuilt(out, pieces)
            for positions, values in pieces:
                out._iset_item_mgr(positions, values)
            return out
        labels = [label for columns in new for label in columns.labels or ()]
        return self._joined(labels, [values for _, values in self._arrays(new)])

    def appended(self, labels: list[Any], outputs: list[Output]) -> Any:
        blanks = ("",) * (self.data.columns.nlevels - 1)
        labels = [(n, *blanks) if blanks and not isinstance(n, tuple) else n for n in labels]
        return self._joined(labels, [output.values for output in outputs])

    def matrices(self, new: Matrices, kept: list[int]) -> Any:
        data, count, sources = self.data, len(new.names), [*new.sources]
        names = data.columns[sources] if sources else pd.Index(new.names)
        outer, inner = (
            pd.MultiIndex.from_arrays([i]) if i.nlevels == 1 else i for i in (data.index, names)
        )
        size = len(new.values[0]) // count
        codes: Any = [np.repeat(c, count) for c in outer.codes]
        index = pd.MultiIndex(
            [*outer.levels, *inner.levels],
            codes + [np.tile(c, size) for c in inner.codes],
            names=[*outer.names, *inner.names],
            verify_integrity=False,
        )
        parts = []
        if kept:  # on the way, labels repeat
            lax = data.iloc[:, kept].set_flags(allows_duplicate_labels=True)
            parts.append(lax.reset_index(drop=True).take(new.places()[0]).reset_index(drop=True))
        for values in new.values:
            typed = self._arrays([NewColumns(sources, Output(values), None)])
            blocks = [block for _, block in typed] if sources else [values]
            parts += [data._constructor(block, copy=False) for block in blocks]
        out = pd.concat(parts, axis=1, ignore_index=True) if len(parts) > 1 else parts[0]
        labels = names if new.labels == new.names else pd.Index(new.labels)
        if kept:
            blanks, keys = ("",) * (labels.nlevels - data.columns.nlevels), data.columns[kept]
            if blanks:
                keys = pd.Index([k if isinstance(k, tuple) else (k, *blanks) for k in keys])
            labels = keys.append(labels)
        out.index, out.columns = index, labels
        return out.__finalize__(data)

    def _joined(self, labels: list[Any], results: list[Any]) -> Any:
        data = self.data
        if self._inserts(results):
            out = data.assign()
            for position, (label, values) in enumerate(zip(labels, results, strict=True)):
                out._mgr.insert(len(self.labels) + position, label, values)
            return out
        strict = not data.flags.allows_duplicate_labels  # and the parts have no labels yet
        lax = data.set_flags(allows_duplicate_labels=True) if strict else data
        if all(values.ndim == 1 for values in results):
            results = [dict(enumerate(results))]
        parts = [data._constructor(values, data.index, copy=False) for values in results]
        out = pd.concat([lax, *parts], axis=1, ignore_index=True)
        out.columns = data.columns.append(pd.Index(labels)).set_names(data.columns.names)
        return out.__finalize__(data)

    def _inserts(self, results: list[Any]) -> bool:
        """Whether to add columns one by one: pandas warns at 100, and must not retype labels."""
        labels = self.data.columns
        few = (
            len(results) <= thresholds.FEW_RESULTS
            and len(labels) < 100 - thresholds.FEW_RESULTS
            and all(r.ndim == 1 for r in results)
        )
        return few and labels.dtype == _TEXT and labels.inferred_type == "string"

    def _arrays(self, new: list[NewColumns]) -> Iterator[tuple[Any, Any]]:
        """Results in their final dtypes, by source: whole blocks where the dtypes allow."""
        for columns in new:
            dtypes = {self._dtypes[source] for source in columns.sources}
            if len(columns.sources) > 1 and (dtypes <= _WIDE or dtypes == {np.dtype(np.float32)}):
                yield np.array(columns.sources), _like(columns.output, dtypes.pop())
            else:
                for source, _, output in each_new([columns]):
                    yield source, _like(output, self._dtypes[source])
