"""Polars series and eager frames."""

import functools
from collections.abc import Collection, Hashable, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from ewa_frames._call.host import (
    FRAME_MAKERS,
    Cells,
    Content,
    Host,
    Label,
    Matrices,
    NewColumns,
    each_new,
    host_for,
    names_of,
    to_column,
)
from ewa_frames._columns import Coded, Column, numbers, single_array
from ewa_frames._columns.numbers import narrowed
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.rows import Block, Output
from ewa_frames._hosts.polars import private
from ewa_frames._tuning import thresholds

NUMPY_TYPES = frozenset({pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.UInt32})


@to_column.register
def from_polars(series: pl.Series, option: str = "") -> Column:
    chunks = series.n_chunks()
    if chunks > 1 and chunks > 1 + len(series) // thresholds.SHORTEST_CHUNK:
        series = series.rechunk()
    dtype = series.dtype
    kind = type(dtype)
    if kind is pl.Float64 and len(series) < thresholds.POOL_FROM:
        return series.to_numpy()
    is_plain = kind in NUMPY_TYPES or (isinstance(dtype, pl.Datetime) and not dtype.time_zone)
    if is_plain and not series.null_count():
        return series.to_numpy()
    if kind in (pl.Categorical, pl.Enum):
        codes = from_polars(series.to_physical())
        return Coded(codes, kind is pl.Enum, lambda rows: from_polars(series[rows].cast(pl.String)))
    if kind is pl.Object:
        return series.to_numpy()
    return _to_arrow(series)


@names_of.register
def _names(spec: pl.Expr, data: pl.DataFrame) -> list[Label]:
    return data.lazy().select(spec).collect_schema().names()


def _to_arrow(series: pl.Series) -> pa.ChunkedArray:
    kind = series.dtype
    if type(kind).__name__.endswith("Int128"):  # Arrow has no such type
        fitting = series.cast(pl.Decimal(38, 0), strict=False)
        if fitting.null_count() == series.null_count():
            return pa.chunked_array(fitting)
        return pa.chunked_array([series.cast(pl.String).to_arrow().cast(pa.decimal256(39, 0))])
    if kind.is_nested() and "Int128" in str(kind):
        if isinstance(kind, pl.Struct):
            fields = series.struct.unnest().get_columns()
            parts = [single_array(_to_arrow(field)) for field in fields]
            return pa.chunked_array([pa.StructArray.from_arrays(parts, series.struct.fields)])
        lists = series.arr.to_list() if isinstance(kind, pl.Array) else series
        sizes = lists.list.len().fill_null(0)
        items = single_array(_to_arrow(lists.filter(sizes > 0).explode()))
        offsets = np.cumsum([0, *sizes])
        missing = lists.is_null().to_arrow()
        return pa.chunked_array([pa.LargeListArray.from_arrays(offsets, items, mask=missing)])
    return pa.chunked_array(series)  # `to_arrow` would rechunk the caller's series


@functools.lru_cache(maxsize=64)
def _contents_of(*kinds: type[pl.DataType]) -> tuple[Content, ...]:
    return tuple(map(_content_of, kinds))


def _content_of(kind: type[pl.DataType]) -> Content:
    if kind.is_integer():
        return "integers"
    if kind in (pl.Date, pl.Datetime):
        return "dates"
    if kind is pl.Boolean:
        return "booleans"
    return "text" if kind is pl.String else "other"


def result_type(like: pl.DataType) -> type[pl.DataType]:
    return pl.Float32 if type(like) is pl.Float32 else pl.Float64


def to_polars(name: str, output: Output, like: pl.DataType) -> pl.Series:
    single = type(like) is pl.Float32
    if output.complete or len(output.values) < thresholds.POOL_FROM:
        return private.series_of(name, narrowed(output.values, single), not output.complete)
    return pl.Series(name, numbers.to_arrow(output, single))


def _from_table(table: pa.Table, labels: list[Label]) -> pl.DataFrame:
    """Keys of 39 digits, which Polars' decimals lack, came from 128-bit integers."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.decimal256(39, 0):
            texts = pl.Series(column.cast(pa.string()))
            columns[name] = texts.cast(pl.Int128 if texts.str.contains("-").any() else pl.UInt128)
        else:
            columns[name] = pl.Series(column)
    return pl.DataFrame(columns)


FRAME_MAKERS["polars"] = _from_table


def _of_columns(columns: dict[str, pl.Series]) -> pl.DataFrame:
    """A list is faster, but Polars would rename a column in it that has no name."""
    return pl.DataFrame(columns if "" in columns else [*columns.values()])


@host_for.register(pl.Series)
class Series(Host):
    library = "polars"

    def __init__(self, data: pl.Series) -> None:
        self.data = data
        self.size = len(data)
        self.labels = (data.name,)

    def column(self, position: int) -> Column:
        return from_polars(self.data)

    def series(self, output: Output) -> pl.Series:
        return to_polars(self.labels[0], output, self.data.dtype)

    def frame(self, new: list[NewColumns]) -> pl.DataFrame:
        like = self.data.dtype
        return pl.DataFrame([to_polars(label, out, like) for _, label, out in each_new(new)])


@host_for.register(pl.DataFrame)
class Frame(Host):
    library = "polars"
    is_frame = True
    data: pl.DataFrame

    def __init__(self, data: pl.DataFrame) -> None:
        data = data if type(data) is pl.DataFrame else pl.DataFrame(data)  # as `with_columns` gives
        self.data = data
        self.size = data.height
        self.labels = data.columns
        self._dtypes = data.dtypes

    def column(self, position: int) -> Column:
        return from_polars(self.data.to_series(position))

    def numeric(self) -> list[int]:
        return [position for position, dtype in enumerate(self._dtypes) if dtype.is_numeric()]

    def contents(self) -> tuple[Content, ...]:
        return _contents_of(*map(type, self._dtypes))

    def cells(self, position: int) -> Cells:
        return self.data.to_series(position)

    def code_for(self, positions: Collection[int], keys: Sequence[Hashable]) -> str:
        code = "pl.selectors.numeric()"
        if any(self._dtypes[position] == pl.Boolean for position in positions):
            code = f"({code} | pl.selectors.boolean())"
        plain = (p for p, dtype in enumerate(self._dtypes) if dtype in (pl.String, pl.Date))
        others = list(dict.fromkeys([*self.other_labels({*positions, *plain}), *keys]))
        return f"{code}.exclude({others})" if others else code

    def _alike(self, positions: list[int]) -> bool:
        """Whether these columns are best read and written as one array."""
        if len(positions) < thresholds.FEWEST_JOINED or self.size >= thresholds.SHORT_COLUMN:
            return False
        kind, *others = {type(self._dtypes[position]) for position in positions}
        return not others and kind in NUMPY_TYPES

    def blocks(self, positions: list[int]) -> list[Block]:
        if not self._alike(positions):
            return super().blocks(positions)
        chosen = self.data if positions == list(range(self.data.width)) else self.data[:, positions]
        return [arrays.convert(chosen.to_numpy(order="fortran"), np.float64)]

    def select(self, spec: object) -> list[int]:
        positions = []
        for item in spec if isinstance(spec, (list, tuple)) else [spec]:
            if not isinstance(item, pl.Expr):
                positions += super().select(item)
            elif item.meta.is_column_selection():
                positions += super().select(self._evaluate("columns", item).columns)
            else:
                raise TypeError(
                    f"columns takes names or a selector; got the expression {item}. Call .ewa on "
                    "it instead"
                )
        return list(dict.fromkeys(positions))

    def _evaluate(self, option: str, expression: pl.Expr) -> pl.DataFrame:
        try:
            return self.data.select(expression)
        except pl.exceptions.ColumnNotFoundError:
            missing = [name for name in expression.meta.root_names() if not self.find(name)]
            raise self.unknown(option, missing[0] if missing else expression) from None

    def resolve(self, option: str, spec: object) -> tuple[list[Column], list[int]]:
        if isinstance(spec, pl.Expr):
            return self._resolve_expression(option, spec)
        columns, used = super().resolve(option, spec)
        if isinstance(spec, pl.Series):
            used = [i for i in self.find(spec.name) if self.data.to_series(i).equals(spec)]
        return columns, used

    def _resolve_expression(self, option: str, spec: pl.Expr) -> tuple[list[Column], list[int]]:
        found = self._evaluate(option, spec)
        if found.height == 1:  # a scalar
            found = self._evaluate(option, spec.gather(pl.repeat(0, self.size)))
        names = spec.meta.root_names()
        if spec.meta.has_multiple_outputs():  # a selector has no root names
            names += found.columns
        used = [position for name in names for position in self.find(name)]
        return [from_polars(column) for column in found.get_columns()], used

    def _made(self, new: NewColumns) -> dict[str, pl.Series]:
        names = new.labels or [self.labels[source] for source in new.sources]
        if not self._alike(new.sources):
            return {
                name: to_polars(name, output, self._dtypes[source])
                for name, (source, _, output) in zip(names, each_new([new]), strict=True)
            }
        end_to_end = Output(new.output.values.ravel("F"), new.output.complete)
        flat = to_polars("", end_to_end, self._dtypes[new.sources[0]])
        return {
            name: flat.slice(number * self.size, self.size).alias(name)
            for number, name in enumerate(names)
        }

    def frame(self, new: list[NewColumns]) -> pl.DataFrame:
        made: dict[str, pl.Series] = {}
        for columns in new:
            made |= self._made(columns)
        if new[0].labels:
            return self.data.hstack([*made.values()])
        if len(made) <= thresholds.FEW_RESULTS:  # each replacement passes over all the columns
            out = self.data.clone()
            for name, column in made.items():
                out.replace_column(self.find(name)[0], column)
            return out
        old = {
            name: made[name] if name in made else self.data.to_series(i)
            for i, name in enumerate(self.labels)
        }
        return _of_columns(old)

    def appended(self, labels: list[Label], outputs: list[Output]) -> pl.DataFrame:
        pairs = zip(labels, outputs, strict=True)
        return self.data.hstack([to_polars(str(name), out, pl.Float64()) for name, out in pairs])

    def matrices(self, new: Matrices, kept: list[int]) -> pl.DataFrame:
        rows, numbers = new.places()
        labels = self.labels_at(kept)
        columns = {label: self.data[label].gather(rows) for label in labels}
        columns["column"] = pl.Series("column", [*map(str, new.names)]).gather(numbers)
        flats = [to_polars("", Output(values.ravel("F")), pl.Float64()) for values in new.values]
        for number, (label, _, source) in enumerate(new.columns(labels)):
            result, place = divmod(number, len(new.names))
            column = flats[result].slice(place * len(rows), len(rows))
            single = source is not None and self._dtypes[source] == pl.Float32
            columns[label] = (column.cast(pl.Float32) if single else column).alias(label)
        return _of_columns(columns)
