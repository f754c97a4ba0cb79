"""Every private or unstable name of Polars' that is used, with any public way behind it."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
import polars as pl

from ewa_frames._columns import Array
from ewa_frames._hosts.versions import Library
from ewa_frames._tuning import thresholds

POLARS = Library("polars", pl.__version__, oldest="1.44.2", newest="2.2.0")
_GONE = AttributeError, TypeError  # a name is gone, or takes other arguments
_DOUBLE = np.dtype(np.float64)
_SERIES: Any = pl.Series
_PY_SERIES: Any = type(getattr(pl.Series(), "_s", None))

# Told of a filter that it may apply early, it yields a query's results.
Batches = Callable[[pl.Expr | None], Iterator[pl.DataFrame]]


def series_of(name: str, values: Array, nan_to_null: bool) -> pl.Series:
    """The public constructor takes longer than the mean of a thousand rows."""
    if values.dtype == _DOUBLE and values.flags.c_contiguous:
        try:
            series: pl.Series = _SERIES._from_pyseries(
                _PY_SERIES.new_f64(name, values, nan_to_null)
            )
            return series
        except _GONE:
            pass
    return pl.Series(name, values, nan_to_null=nan_to_null)


def as_one_list(series: pl.Series) -> pl.Series:
    """A series whose only value is this one, which must not be empty or hold structs."""
    size = len(series)
    if size < thresholds.POOL_FROM:  # since this way copies the values
        try:
            one = _PY_SERIES.new_series_list(series.name, [series._s], False)
            return _SERIES._from_pyseries(one)  # type: ignore[no-any-return]
        except _GONE:
            pass
    return series.reshape((1, size)).cast(pl.List(series.dtype))


# Expressions. Without these names `.over` is left to Polars, which is slower.


def _subclassable() -> type:
    try:
        type("Trial", (pl.Expr,), {})
    except TypeError:
        return object
    return pl.Expr


ExprBase = _subclassable()


def become(subclassed: object, expression: pl.Expr) -> bool:
    """Makes an `ExprBase` stand for an expression, and says whether it could."""
    try:
        subclassed._pyexpr = expression._pyexpr  # type: ignore[attr-defined]
    except _GONE:
        return False
    return isinstance(subclassed, pl.Expr)


def says(
    expression: pl.Expr, question: Literal["is_scalar", "is_row_separable", "is_length_preserving"]
) -> bool:
    """Polars 1 cannot be asked, and Polars 2 needs a schema for some expressions."""
    try:
        return bool(getattr(expression.meta, question)())
    except (*_GONE, pl.exceptions.PolarsError):
        return False


# Lazy frames. These names are the only way to pass over rows in order, in bounded memory.

_WITHOUT_STREAMING = "leave out streaming=True and have the data in memory"


def batches_of(frame: pl.LazyFrame) -> Batches:
    """What reads a frame in order, a batch at a time, after a filter if it is given one."""
    try:
        collect_batches = pl.LazyFrame.collect_batches
    except AttributeError:
        raise POLARS.lacks("collect_batches", "streaming=True", _WITHOUT_STREAMING) from None

    def read(predicate: pl.Expr | None) -> Iterator[pl.DataFrame]:
        wanted = frame if predicate is None else frame.filter(predicate)
        return iter(collect_batches(wanted, chunk_size=thresholds.BATCH_ROWS, lazy=True))

    return read


def deferred(batches: Batches, schema: pl.Schema, in_pieces: bool) -> pl.LazyFrame:
    """`in_pieces` says that the results need not fit in memory all at once."""
    try:
        register = importlib.import_module("polars.io.plugins").register_io_source
        frame: pl.LazyFrame = register(_source(batches), schema=schema)
    except (ImportError, *_GONE):
        if in_pieces:
            raise POLARS.lacks("register_io_source", "streaming=True", _WITHOUT_STREAMING) from None
        frame = pl.LazyFrame(schema=schema).map_batches(
            lambda _: pl.concat(batches(None)),
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=False,
        )
    return frame


def _source(batches: Batches) -> Callable[..., Iterator[pl.DataFrame]]:
    """Polars leaves it to a source to select, filter and cut its rows."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for result in batches(predicate if rows is None else None):
            if rows is not None:
                result = result.head(rows)
                rows -= len(result)
            if predicate is not None:
                result = result.filter(predicate)
            # Asked for no column, it needs one all the same to carry the number of rows.
            yield result if columns is None else result[columns or result.columns[:1]]
            if rows == 0:
                return

    return source
