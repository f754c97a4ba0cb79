"""`.over(keys)` as `group_by=keys`, which spares Polars gathering and scattering each group.

That is done only where the numbers are the same. Anything else is left to Polars.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from ewa_frames._hosts.polars import private

if TYPE_CHECKING:
    from polars import Expr as ExprBase
else:
    from ewa_frames._hosts.polars.private import ExprBase

Grouped = Callable[[Sequence[pl.Expr]], pl.Expr]  # an expression, given keys to group by


def groupable(grouped: Grouped, inputs: list[pl.Expr]) -> pl.Expr:
    """The expression with no keys, which reads `inputs`."""
    plain = grouped(())
    expression = Groupable(grouped, inputs)
    return expression if private.become(expression, plain) else plain


class Groupable(ExprBase):
    """Any method but `over`, `alias` and those of `name` gives a plain expression."""

    def __init__(self, grouped: Grouped, inputs: list[pl.Expr]) -> None:
        self._grouped = grouped
        self._inputs = inputs

    def __reduce__(self) -> tuple[object, ...]:
        return groupable, (self._grouped, self._inputs)

    def over(self, partition_by: Any = None, *more_exprs: Any, **options: Any) -> pl.Expr:
        given = partition_by if isinstance(partition_by, (list, tuple)) else [partition_by]
        keys = [pl.col(key) if isinstance(key, str) else key for key in (*given, *more_exprs)]
        if _are_defaults(options) and keys and all(map(_is_one_key, keys)) and self._reads_rows():
            return self._grouped(keys)
        return super().over(partition_by, *more_exprs, **options)

    def _reads_rows(self) -> bool:
        columns = [expression for expression in self._inputs if not _is_constant(expression)]
        return bool(columns) and all(map(_is_row_wise, columns))

    def alias(self, name: str) -> pl.Expr:
        return self._renamed(None, "alias", name)

    @property
    def name(self) -> "pl.expr.name.ExprNameNameSpace":
        return cast("pl.expr.name.ExprNameNameSpace", _Names(self))

    def _renamed(
        self, namespace: str | None, method: str, /, *arguments: object, **options: object
    ) -> pl.Expr:
        call = operator.methodcaller(method, *arguments, **options)
        return groupable(functools.partial(_rename, self._grouped, namespace, call), self._inputs)


class _Names:
    def __init__(self, expression: Groupable) -> None:
        self._expression = expression

    def __getattr__(self, method: str) -> Callable[..., pl.Expr]:
        return functools.partial(self._expression._renamed, "name", method)


def _rename(
    grouped: Grouped,
    namespace: str | None,
    call: Callable[[object], pl.Expr],
    keys: Sequence[pl.Expr],
) -> pl.Expr:
    expression = grouped(keys)
    return call(getattr(expression, namespace) if namespace else expression)


def _are_defaults(options: dict[str, object]) -> bool:
    return all(
        value is None or (name, value) == ("mapping_strategy", "group_to_rows")
        for name, value in options.items()
    )


def _is_one_key(key: object) -> bool:
    """A selector among the keys would give a result for each of its columns."""
    return isinstance(key, pl.Expr) and not key.meta.has_multiple_outputs() and _is_row_wise(key)


def _is_constant(expression: pl.Expr) -> bool:
    return expression.meta.is_literal(allow_aliasing=True) and private.says(expression, "is_scalar")


def _is_row_wise(expression: pl.Expr) -> bool:
    """Whether each row gets one value, which comes from that row of the frame alone."""
    return expression.meta.is_column_selection(allow_aliasing=True) or (
        bool(expression.meta.root_names())  # `arr.eval` takes `over`, but not its replacement
        and private.says(expression, "is_row_separable")
        and private.says(expression, "is_length_preserving")
    )


def as_keys(key: pl.Series) -> list[pl.Series]:
    """Keys that part the rows as Polars does, for which NaN is not null, at any depth."""
    kind = key.dtype
    if kind.is_nested():
        rows = key.to_frame("key").with_row_index()
        return rows.select(pl.col("index").first().over("key")).get_columns()
    return [key, key.is_null()] if kind.is_float() and key.null_count() else [key]
