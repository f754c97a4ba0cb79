"""Polars expressions, in any context.

Polars calls a Python function once for each group under `over` or `agg`. So each group's rows are
imploded into a list, one call takes all the lists, and the result is exploded again.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np
import polars as pl
import pyarrow as pa

from ewa_frames._call.call import apply, in_memory, result_labels
from ewa_frames._call.host import host_for
from ewa_frames._columns import single_array
from ewa_frames._engine.machine import arrays
from ewa_frames._hosts.polars import private
from ewa_frames._hosts.polars.frame import NUMPY_TYPES, result_type
from ewa_frames._hosts.polars.over import as_keys, groupable
from ewa_frames._jit import Indices
from ewa_frames._options.index_clock import IndexAsClock
from ewa_frames._options.refusals import lack_of_times, refusal_of
from ewa_frames._options.request import Request
from ewa_frames._options.table import SEVERAL

_OVER = "over"  # the role of the keys that `.over` gives, beside those of the per-row options


@apply.register
def _expression(values: pl.Expr, request: Request) -> pl.Expr:
    # Never from a cache: Polars keeps the first type that it has worked out for a function.
    request.refuse_for("an expression")
    options = []
    inputs = [values]
    if request.per_row:
        for option, specs in request.per_row.items():
            options += [option] * len(specs)
            inputs += [to_expression(option, spec) for spec in specs]
        request = request._replace(per_row={})
    return groupable(functools.partial(_build, request, options, inputs), inputs)


def _build(
    request: Request, options: list[str], inputs: list[pl.Expr], keys: Sequence[pl.Expr]
) -> pl.Expr:
    """`inputs` has the values, and then a column for each of the `options`."""
    lists = [inputs[0].implode()]
    for column in inputs[1:]:
        # Polars would zip the outputs of two selectors, so the options' go in structs.
        packed = pl.struct(column) if column.meta.has_multiple_outputs() else column
        lists.append(packed.implode())
    for key in keys:
        lists.append(key.implode())
    function = OverLists(request, options + [_OVER] * len(keys), _is_literal(inputs[0], lists))
    return pl.map_batches(lists, function, is_elementwise=True).explode(empty_as_null=False)


def _is_literal(values: pl.Expr, lists: list[pl.Expr]) -> bool:
    """It matters only beside other inputs, whose length a scalar must take."""
    return len(lists) > 1 and not (values.meta.root_names() or values.meta.has_multiple_outputs())


@in_memory.register
def _refuse(values: pl.Expr, request: Request) -> NoReturn:
    raise refusal_of("an expression", "last")


def to_expression(option: str, spec: object) -> pl.Expr:
    if isinstance(spec, pl.Expr):
        return spec
    if isinstance(spec, str) or (isinstance(spec, tuple) and option in SEVERAL):
        return pl.col(spec)
    if isinstance(spec, IndexAsClock):
        raise lack_of_times(spec)
    if not hasattr(spec, "__len__"):
        raise TypeError(
            f"{option} must be a column name, an expression, a Series or an array; got {spec!r}"
        )
    return pl.lit(pl.Series(values=spec, strict=False))  # type: ignore[arg-type]


class _Lists(NamedTuple):
    """Lists, end to end."""

    flat: pl.Series
    ends: list[int] | Indices  # the offsets between them, from 0

    @property
    def are_scalars(self) -> bool:
        return bool(self.ends[-1] == len(self.ends) - 1 and (np.diff(self.ends) == 1).all())

    def lie_like(self, other: "_Lists") -> bool:
        if len(self.ends) == len(other.ends) == 2:
            return bool(self.ends[1] == other.ends[1])
        return np.array_equal(self.ends, other.ends)

    def numbers(self) -> Indices:
        """Each row's list."""
        return arrays.run_numbers(np.asarray(self.ends, np.int64))

    def filling(self, other: "_Lists") -> "_Lists":
        """One value for all the other's lists, or one for each, repeated to fill them."""
        if not self.are_scalars or len(self.ends) not in (2, len(other.ends)):
            return self
        if len(self.flat) == 1:
            return _Lists(self.flat.new_from_index(0, int(other.ends[-1])), other.ends)
        return _Lists(self.flat.gather(other.numbers()), other.ends)


@dataclass
class OverLists:
    """A class rather than a closure, so that a query can be serialised."""

    request: Request
    options: list[str]
    literal: bool  # whether the values read no column, so that they may be a scalar

    def __call__(self, inputs: Sequence[pl.Series], return_dtype: object = None) -> pl.Series:
        if return_dtype is None:  # Polars is asking for the type, with made-up data
            return self._typed(inputs[0])
        lists = inputs[0]
        if len(inputs) == len(lists) == 1 and not self.request.aggregates:  # as `select` gives
            return _as_one_list(apply(lists.item(0).alias(lists.name), self.request))
        values, *others = map(_unpack, inputs)
        if self.literal:
            values = values.filling(next((o for o in others if not o.are_scalars), values))
        request = self.request
        several = len(values.ends) > 2
        if others or several:
            request = request._replace(per_row=self._per_row(values, others))
        try:
            result = apply(values.flat, request)
        except ValueError as error:
            if several:
                error.add_note("Under over or agg, rows are counted group after group.")
            raise
        if request.aggregates:
            return _pack(result.to_struct(values.flat.name), values.ends)
        return _as_one_list(result) if len(values.ends) == 2 else _pack(result, values.ends)

    def _typed(self, values: pl.Series) -> pl.Series:
        inner = values.dtype.inner  # type: ignore[attr-defined]
        kind = result_type(inner)
        if self.request.aggregates:
            labels = result_labels(host_for(values), self.request, [0])
            return pl.Series(values.name, [], pl.List(pl.Struct(dict.fromkeys(labels, kind))))
        return values if type(inner) is kind else pl.Series(values.name, [], pl.List(kind))

    def _per_row(self, values: _Lists, others: list[_Lists]) -> dict[str, list[object]]:
        per_row: dict[str, list[object]] = {}
        if len(values.ends) > 2:
            per_row["group_by"] = [values.numbers()]
        for option, lists in zip(self.options, others, strict=True):
            lists = lists.filling(values)
            if not lists.lie_like(values):
                raise ValueError(
                    f"{option} needs one value for each row of the expression. Filter both alike; "
                    "under over or agg, give a column or an expression rather than an array"
                )
            if option == _OVER:
                per_row.setdefault("group_by", []).extend(as_keys(lists.flat))
            else:
                per_row.setdefault(option, []).extend(_fields(lists.flat))
        return per_row


def _fields(column: pl.Series) -> list[pl.Series]:
    return column.struct.unnest().get_columns() if type(column.dtype) is pl.Struct else [column]


def _unpack(lists: pl.Series) -> _Lists:
    if len(lists) == 1:
        only = lists.item(0).alias(lists.name)
        return _Lists(only, [0, len(only)])
    if type(lists.dtype.inner) in NUMPY_TYPES:  # type: ignore[attr-defined]
        array = single_array(pa.chunked_array(lists))  # spares two trips through the query engine
        offsets = array.offsets.to_numpy()
        return _Lists(pl.Series(lists.name, array.flatten()), offsets - offsets[0])
    ends = lists.list.len().to_numpy().cumsum(dtype=np.int64)
    return _Lists(lists.explode(empty_as_null=False), np.concatenate([[0], ends]))


def _pack(flat: pl.Series, ends: list[int] | Indices) -> pl.Series:
    """The reverse of `_unpack`."""
    return pl.Series(flat.name, pa.LargeListArray.from_arrays(ends, flat.to_arrow()))


def _as_one_list(flat: pl.Series) -> pl.Series:
    """Going through Arrow hands the GIL to the other columns' threads and back, several times."""
    return private.as_one_list(flat) if len(flat) else _pack(flat, [0, 0])
