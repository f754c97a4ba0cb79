"""Every private name of Dask's that is used, and the steps of a query that are built on them.

Dask has no public way to add a step that reads earlier partitions and is still known to line up
with its input. Without that, `assign` would shuffle the rows, so such a call fails instead.
"""

import functools
import importlib
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeAlias

import dask
import dask.dataframe as dd
import pandas as pd

from ewa_frames._hosts.pandas.frame import PandasData
from ewa_frames._hosts.versions import Library

DASK = Library("dask", dask.__version__, oldest="2025.9.0", newest="2026.11.0")
_PACKAGE = "dask.dataframe.dask_expr"
_HOOKS = ["_parameters", "_name", "_meta", "_divisions", "_layer", "_lower"]

Collection: TypeAlias = dd.Series | dd.DataFrame
Graph = dict[Hashable, object]


class _Gone:
    """In the place of a class that Dask no longer has, so that its subclasses can be defined."""


def _find(path: str, hooks: list[str] | None = None) -> Any:
    """A class counts as gone once it lacks a hook, since Dask would ignore our own."""
    module, _, name = f"{_PACKAGE}.{path}".rpartition(".")
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        return _Gone
    return found if all(hasattr(found, hook) for hook in hooks or ()) else _Gone


new_collection: Callable[..., Any]
new_collection = _find("new_collection") if hasattr(dd.DataFrame, "expr") else _Gone
Expr = _find("_expr.Expr", _HOOKS)
Blockwise = _find("_expr.Blockwise", [*_HOOKS, "operation", "_broadcast_dep"])
_DelayedExpr = _find("_expr._DelayedExpr", _HOOKS)
CumulativeAggregations = _find("_cumulative.CumulativeAggregations", _HOOKS)
Projection = _find("_expr.Projection")
determine_column_projection = _find("_expr.determine_column_projection")


def _require(feature: str, way_out: str, **names: object) -> None:
    for name, found in names.items():
        if found is _Gone:
            raise DASK.lacks(f"{_PACKAGE}'s {name}", feature, way_out)


def no_rows(data: Collection) -> PandasData:
    """The same columns and types in pandas."""
    try:
        return data._meta  # type: ignore[no-any-return]
    except AttributeError:
        return dd.utils.make_meta(data)  # type: ignore[no-any-return]


def are_the_same(first: Collection, second: Collection) -> bool:
    return bool(first.__dask_keys__() == second.__dask_keys__())


class Work(Protocol):
    """What a step does. Dask takes it as one value, and does not look inside."""

    def __dask_tokenize__(self) -> str: ...

    def meta(self, empty: PandasData) -> PandasData:
        """The result for a frame with no rows."""

    def graph(self, name: str, partitions: list[Hashable], meta: PandasData) -> Graph:
        """Tasks that leave the result's partitions under the keys `(name, number)`."""

    def narrowed(self, empty: PandasData, wanted: set[Hashable]) -> tuple[list[Hashable], "Work"]:
        """The input's columns that these results need, and the work on those alone."""


class Pin(_DelayedExpr):  # type: ignore[misc, valid-type]
    """Keeps Dask from moving a filter that uses the average above the steps that feed it.

    In `q[q.x > q.x.ewa(0.9)]`, Dask would take the average before an earlier filter or sort. It
    does so unless something outside the filter uses the same data, and it never looks inside a
    `_DelayedExpr` to see that this one is part of the filter.
    """

    _parameters = ["frame"]  # noqa: RUF012

    @property
    def _name(self) -> str:
        return f"ewa-pin-{self.frame._name}"

    @property
    def _meta(self) -> None:
        return None

    def __str__(self) -> str:
        return "Pin"

    def _layer(self) -> Graph:
        return {}


class Ewa(CumulativeAggregations):  # type: ignore[misc, valid-type]
    """As one of Dask's cumulative operations, the result is known to line up with its input."""

    _parameters = ["frame", "work", "meta", "pin"]  # noqa: RUF012
    _defaults: dict[str, object] = {}  # noqa: RUF012

    @functools.cached_property
    def _meta(self) -> object:
        return self.operand("meta")

    def _lower(self) -> None:
        return None

    def _simplify_up(self, parent: Any, dependents: object) -> object:
        """Lets Dask read only the columns behind the results that are selected."""
        wanted = _selected(self, parent, dependents)
        if wanted is None or self.frame.ndim == 1:
            return None
        kept, work = self.operand("work").narrowed(self.frame._meta, wanted)
        if not kept or kept == self.frame.columns:
            return None
        frame = self.frame[kept]
        narrow = Ewa(frame, work, work.meta(frame._meta), Pin(frame))
        return narrow[parent.operand("columns")]

    def _layer(self) -> Graph:
        return _graph_of(self)


class Last(Expr):  # type: ignore[misc, valid-type]
    """One partition, with a row for each group."""

    _parameters = ["frame", "work", "meta", "pin"]  # noqa: RUF012

    @functools.cached_property
    def _meta(self) -> object:
        return self.operand("meta")

    def _divisions(self) -> tuple[None, None]:
        return None, None

    def _layer(self) -> Graph:
        return _graph_of(self)


def _graph_of(step: Ewa | Last) -> Graph:
    work: Work = step.operand("work")
    partitions: list[Hashable] = [(step.frame._name, n) for n in range(step.frame.npartitions)]
    return work.graph(step._name, partitions, step.operand("meta"))


class Attach(Blockwise):  # type: ignore[misc, valid-type]
    """Adds the series that follow `assign` as columns. Dask's own way would join the indexes."""

    _parameters = ["frame", "assign"]  # noqa: RUF012

    @staticmethod
    def operation(
        frame: pd.DataFrame, assign: Callable[..., pd.DataFrame], *options: pd.Series
    ) -> pd.DataFrame:
        return assign(frame, *options)

    def _broadcast_dep(self, dep: Any) -> bool:
        return bool(dep.npartitions == 1)

    def _divisions(self) -> object:
        if any(dep.npartitions not in (1, self.frame.npartitions) for dep in self.dependencies()):
            raise ValueError("a per-row option needs the data's partitions; repartition them alike")
        return self.frame.divisions

    def _simplify_up(self, parent: Any, dependents: object) -> object:
        wanted = _selected(self, parent, dependents)
        if wanted is None:
            return None
        kept = [name for name in self.frame.columns if name in wanted]
        if kept == self.frame.columns:
            return None
        return Attach(self.frame[kept], *self.operands[1:])[parent.operand("columns")]


def _selected(step: object, parent: object, dependents: object) -> set[Hashable] | None:
    """The columns that any later step takes from this one, if they are known to be only some."""
    if determine_column_projection is _Gone or not isinstance(parent, Projection):
        return None
    columns = determine_column_projection(step, parent, dependents)
    return set(columns) if isinstance(columns, list) else {columns}


def for_each_row(data: Collection, work: Work, meta: PandasData) -> Collection:
    _require(
        "a result for each row of Dask data",
        "pass the partitions one by one through a Stream",
        new_collection=new_collection,
        CumulativeAggregations=CumulativeAggregations,
        _DelayedExpr=_DelayedExpr,
    )
    return new_collection(Ewa(data.expr, work, meta, Pin(data.expr)))


def in_one_partition(data: Collection, work: Work, meta: PandasData) -> dd.DataFrame:
    if _Gone not in (new_collection, Expr, _DelayedExpr):
        return new_collection(Last(data.expr, work, meta, Pin(data.expr)))
    # The public way has Dask optimise the query so far at once, and so perhaps read some of it.
    data = data.optimize()
    name = f"ewa-last-{dask.tokenize.tokenize(data, work)}"
    graph = {**data.__dask_graph__(), **work.graph(name, data.__dask_keys__(), meta)}
    return dd.from_graph(graph, meta, (None, None), [(name, 0)], "ewa-last")


def attached(
    frame: dd.DataFrame, assign: Callable[..., pd.DataFrame], options: list[dd.Series]
) -> dd.DataFrame:
    """`assign` of each partition of the frame and of the options."""
    _require(
        "a Dask series as an option",
        "make it a column and give that column's name",
        new_collection=new_collection,
        Blockwise=Blockwise,
    )
    return new_collection(Attach(frame.expr, assign, *(option.expr for option in options)))
