"""Polars expressions, in any context.

Polars calls a Python function once for each group under `over` or `agg`. So each group's rows are
imploded into a list, one call takes all the lists, and the result is exploded again.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ewa_frames._call.call import apply, in_memory, result_labels
from ewa_frames._call.host import host_for
from ewa_frames._columns import single_array
from ewa_frames._engine.machine import arrays
from ewa_frames._hosts.polars.frame import NUMPY_TYPES, result_type
from ewa_frames._hosts.polars.over import Groupable, as_keys
from ewa_frames._jit import Indices
from ewa_frames._options.declared import SEVERAL
from ewa_frames._options.request import Request

_OVER = "over"  # the role of the keys that `.over` gives, beside those of the per-row options


@apply.register
def _(values: pl.Expr, request: Request) -> pl.Expr:
    request.refuse_every_pair("an expression")
    renames = request.appends and not request.aggregates
    if renames or request.columns is not None or request.streaming:
        raise TypeError(
            "an expression takes one decay, and none of columns, suffix and streaming. Select with "
            "pl.col, name with .name.suffix(...), use agg for a struct, or call .ewa on the frame"
        )
    inputs = [(o, to_expression(o, spec)) for o, specs in request.per_row.items() for spec in specs]
    grouped = functools.partial(_build, values, inputs, request._replace(per_row={}))
    return Groupable(grouped, [values, *(expression for _, expression in inputs)])


def _build(
    values: pl.Expr, inputs: list[tuple[str, pl.Expr]], request: Request, keys: Sequence[pl.Expr]
) -> pl.Expr:
    # Polars would zip the outputs of two selectors, so the options' go in structs.
    packed = [pl.struct(e) if e.meta.has_multiple_outputs() else e for _, e in inputs]
    literal = not (values.meta.root_names() or values.meta.has_multiple_outputs())
    function = OverLists(request, [option for option, _ in inputs] + [_OVER] * len(keys), literal)
    lists = [expression.implode() for expression in (values, *packed, *keys)]
    return pl.map_batches(lists, function, is_elementwise=True).explode(empty_as_null=False)


@in_memory.register
def _(values: pl.Expr, request: Request) -> tuple[Any, Request]:
    raise TypeError("an expression holds no data: call this on a Series or a frame")


def to_expression(option: str, spec: Any) -> pl.Expr:
    if isinstance(spec, pl.Expr):
        return spec
    if isinstance(spec, str) or (isinstance(spec, tuple) and option in SEVERAL):
        return pl.col(spec)
    if not hasattr(spec, "__len__"):
        raise TypeError(
            f"{option} must be a column name, an expression, a Series or an array; got {spec!r}"
        )
    return pl.lit(pl.Series(spec, strict=False))


@dataclass
class OverLists:
    """A class rather than a closure, so that a query can be serialised."""

    request: Request
    options: list[str]
    literal: bool  # whether the values read no column, so that they may be a scalar

    def __call__(self, inputs: Any, return_dtype: Any = None) -> pl.Series:
        values, *others = inputs
        if return_dtype is None:  # Polars is asking for the type, with made-up data
            kind: Any = result_type(values.dtype.inner)
            if self.request.aggregates:
                labels = result_labels(host_for(values), self.request, [0])
                kind = pl.Struct(dict.fromkeys(labels, kind))
            return pl.Series(values.name, [], pl.List(kind))
        flat, ends = _unpack(values)
        columns = [*map(_unpack, others)]
        if self.literal:
            rows = next((own for _, own in columns if not _is_scalar(own)), ends)
            flat, ends = _broadcast(flat, ends, rows)
        per_row: dict[str, list[Any]] = {}
        if len(ends) > 2:
            per_row["group_by"] = [arrays.run_numbers(ends)]
        for option, unpacked in zip(self.options, columns, strict=True):
            column, own_ends = _broadcast(*unpacked, ends)
            if not np.array_equal(own_ends, ends):
                raise ValueError(
                    f"{option} needs one value for each row of the expression. Filter both alike; "
                    "under over or agg, give a column or an expression rather than an array"
                )
            fields = column.struct.unnest().get_columns() if column.dtype == pl.Struct else [column]
            if option == _OVER:
                option, fields = "group_by", as_keys(column)
            per_row.setdefault(option, []).extend(fields)
        try:
            result = apply(flat, self.request._replace(per_row=per_row))
        except ValueError as error:
            if len(ends) > 2:
                error.add_note("Under over or agg, rows are counted group after group.")
            raise
        return _pack(result.to_struct(flat.name) if self.request.aggregates else result, ends)


def _is_scalar(ends: Indices) -> bool:
    return bool(ends[-1] == len(ends) - 1 and (np.diff(ends) == 1).all())


def _broadcast(column: pl.Series, own: Indices, ends: Indices) -> tuple[pl.Series, Indices]:
    """One value for all the lists, or one for each, repeated to fill them."""
    if not _is_scalar(own) or len(own) not in (2, len(ends)):
        return column, own
    if len(column) == 1:
        return column.new_from_index(0, int(ends[-1])), ends
    return column.gather(arrays.run_numbers(ends)), ends


def _unpack(lists: pl.Series) -> tuple[pl.Series, Indices]:
    """The lists end to end, and the offsets between them."""
    if len(lists) == 1:
        only = lists[0]
        return only.alias(lists.name), np.array([0, len(only)])
    if type(lists.dtype.inner) in NUMPY_TYPES:  # type: ignore[attr-defined]
        array = single_array(pa.chunked_array(lists))  # spares two trips through the query engine
        offsets = array.offsets.to_numpy()
        return pl.Series(lists.name, array.flatten()), offsets - offsets[0]
    ends = lists.list.len().to_numpy().cumsum(dtype=np.int64)
    return lists.explode(empty_as_null=False), np.concatenate([[0], ends])


def _pack(flat: pl.Series, ends: Indices) -> pl.Series:
    """The reverse of `_unpack`."""
    # Going through Arrow hands the GIL to the other columns' threads and back, several times.
    if len(ends) == 2 and len(flat) and flat.dtype != pl.Struct:
        return flat.reshape((1, len(flat))).cast(pl.List(flat.dtype))
    return pl.Series(flat.name, pa.LargeListArray.from_arrays(ends, flat.to_arrow()))
