"""Dask series and frames, as a graph that hands a stream's state from partition to partition."""

import copy
import functools
import operator
from typing import Any

import dask.dataframe as dd
from dask.dataframe.dask_expr._cumulative import CumulativeAggregations
from dask.dataframe.dask_expr._expr import (
    Blockwise,
    Expr,
    Projection,
    _DelayedExpr,
    determine_column_projection,
)
from dask.dataframe.dask_expr._groupby import GroupBy
from dask.task_spec import DataNode, Task, TaskRef

from ewa_frames._call.call import apply, in_memory, read, rehearse, result_labels
from ewa_frames._call.host import HIDDEN, host_for
from ewa_frames._engine import thresholds
from ewa_frames._engine.running.summary import can_summarise
from ewa_frames._hosts.pandas.frame import align
from ewa_frames._options.request import Request
from ewa_frames._stream.state import ChunkSummary, StreamState, require_names
from ewa_frames._stream.tables import LAST, Naming, of_state, tabulate

CLASSES = dd.Series, dd.DataFrame, GroupBy
_VALUES = f"{HIDDEN}values"


class Pin(_DelayedExpr):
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

    def _layer(self) -> dict[Any, Any]:
        return {}


class Ewa(CumulativeAggregations):
    """As one of Dask's cumulative operations, the result is known to line up with its input."""

    _parameters = ["frame", "request", "meta", "pin"]  # noqa: RUF012
    _defaults: dict[str, Any] = {}  # noqa: RUF012

    @functools.cached_property
    def _meta(self) -> Any:
        return self.operand("meta")

    def _lower(self) -> None:
        return None

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        """Lets Dask read only the columns behind the results that are selected."""
        if not isinstance(parent, Projection) or self.frame.ndim == 1:
            return None
        request, host = self.operand("request").value, host_for(self.frame._meta)
        wanted = _selected(self, parent, dependents)
        prepared = read(host, request)
        smoothed = [p for p in prepared.positions if wanted & {*result_labels(host, request, [p])}]
        smoothed = smoothed or prepared.positions[:1]
        needed = {*smoothed, *prepared.used}
        kept = [name for p, name in enumerate(self.frame.columns) if p in needed or name in wanted]
        if not kept or kept == self.frame.columns:
            return None
        frame = self.frame[kept]
        request = request._replace(columns=[host.labels[p] for p in smoothed] or None)
        narrow = Ewa(frame, Opaque(request), apply(frame._meta, request), Pin(frame))
        return narrow[parent.operand("columns")]

    def _layer(self) -> dict[Any, Any]:
        return _tasks(self, results=True)


class Last(Expr):
    """One partition, with a row for each group."""

    _parameters = ["frame", "request", "meta", "pin"]  # noqa: RUF012

    @functools.cached_property
    def _meta(self) -> Any:
        return self.operand("meta")

    def _divisions(self) -> tuple[None, None]:
        return None, None

    def _layer(self) -> dict[Any, Any]:
        return _tasks(self, results=False)


def _tasks(expr: Any, results: bool) -> dict[Any, Any]:
    """Each partition leaves a state of its own groups alone, which later ones look keys up in.

    No task may change its inputs, and copying one growing state would take quadratic time.
    """
    request = expr.operand("request").value
    parallel, given = results and can_summarise(request.plan), DataNode(None, request)
    tasks, count = [], expr.frame.npartitions
    states: list[TaskRef] = []

    def add(kind: str, *work: Any) -> TaskRef:
        tasks.append(Task((f"{kind}{expr._name}", number), *work))
        return TaskRef(tasks[-1].key)

    for number in range(count):
        partition = TaskRef((expr.frame._name, number))
        if parallel:
            summary = add("summary-", _summary, given, partition)
            before = add("before-", _recalled, given, summary, *states)
            add("", _result, before, partition)
            after: tuple[Any, ...] = _absorbed, before, summary
        else:
            step = add("step-", _advanced, given, partition, results, *states)
            if results:
                add("", operator.getitem, step, 0)
            after = operator.getitem, step, 1
        if results and number + 1 == count:
            break
        states.append(add("state-", *after))
        span = thresholds.STATES_MERGED
        while (number + 1) % span == 0:  # as a counter carries
            states[-thresholds.STATES_MERGED :] = [
                add(f"merged{span}-", _merged, given, *states[-thresholds.STATES_MERGED :])
            ]
            span *= thresholds.STATES_MERGED
    if not results:
        tasks.append(Task((expr._name, 0), _table, given, DataNode(None, expr._meta), *states))
    return {task.key: task for task in tasks}


def _selected(expr: Any, parent: Any, dependents: Any) -> set[Any]:
    """The columns that any later step takes from this one."""
    columns = determine_column_projection(expr, parent, dependents)
    return set(columns) if isinstance(columns, list) else {columns}


class Attach(Blockwise):
    """Adds the series that follow `names` as columns. Dask's `assign` would join the indexes."""

    _parameters = ["frame", "names"]  # noqa: RUF012

    @staticmethod
    def operation(frame: Any, names: list[str], *options: Any) -> Any:
        aligned = [
            align(
                option,
                frame.index,
                "a per-row option",
                "call .reset_index(drop=True) on both, with partitions of the same lengths",
            ).array
            for option in options
        ]
        return frame.assign(**dict(zip(names, aligned, strict=True)))

    def _broadcast_dep(self, dep: Any) -> bool:
        return bool(dep.npartitions == 1)

    def _divisions(self) -> Any:
        if any(dep.npartitions not in (1, self.frame.npartitions) for dep in self.dependencies()):
            raise ValueError("a per-row option needs the data's partitions; repartition them alike")
        return self.frame.divisions

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        if isinstance(parent, Projection):
            wanted = _selected(self, parent, dependents)
            kept = [name for name in self.frame.columns if name in wanted]
            if kept != self.frame.columns:
                return Attach(self.frame[kept], *self.operands[1:])[parent.operand("columns")]
        return None


class Opaque:
    """Keeps Dask from looking inside the request, which is made of tuples."""

    def __init__(self, value: Request) -> None:
        self.value = value

    def __dask_tokenize__(self) -> str:
        return repr(self.value)


def _summary(request: Request, partition: Any) -> ChunkSummary | None:
    return StreamState(request, "ties").summarise(partition)


def _recalled(request: Request, summary: ChunkSummary | None, *earlier: StreamState) -> StreamState:
    state = StreamState(request, "ties")
    if summary is not None:
        state.recall(_with_rows(earlier), summary.keys)
    return state


def _result(before: StreamState, partition: Any) -> Any:
    return before.advance(partition, keep=False)


def _absorbed(before: StreamState, summary: ChunkSummary | None) -> StreamState:
    state = copy.deepcopy(before)  # a task that changed its input could not be retried
    if summary is not None:
        state.absorb(summary)
    return state


def _advanced(
    request: Request, partition: Any, results: bool, *earlier: StreamState
) -> tuple[Any, StreamState]:
    state = StreamState(request, "ties")
    return state.advance(partition, earlier=_with_rows(earlier), results=results), state


def _merged(request: Request, *states: StreamState) -> StreamState:
    merged = StreamState(request, "ties")
    for state in states:
        merged.copy_groups(state, state.slots())
    return merged


def _table(request: Request, meta: Any, *states: StreamState) -> Any:
    state = _merged(request, *states)
    if not state.schema:
        return meta
    return of_state(state, LAST, Naming.of(request.per_row)).set_axis(meta.columns, axis=1)


def _with_rows(states: tuple[StreamState, ...]) -> list[StreamState]:
    return [state for state in states if state.schema]


@in_memory.register(dd.Series | dd.DataFrame)
def _(data: Any, request: Request) -> tuple[Any, Request]:
    raise TypeError(
        "this needs the data in memory: call .compute() first, or .partitions[:2].compute() for a "
        "part of it"
    )


@tabulate.register(GroupBy)
@apply.register(GroupBy)
def _(grouped: Any, *call: Any) -> Any:
    raise TypeError(
        "with Dask, give the keys to .ewa rather than to groupby: ddf.ewa(..., group_by=...)"
    )


def _attached(data: Any, request: Request) -> tuple[Any, Request, list[str]]:
    """Options that are Dask series travel as hidden columns, whose names come last."""
    request.refuse_in_chunks("Dask")
    request.refuse_every_pair("Dask")
    hidden: dict[str, Any] = {}

    def named(option: str, spec: Any) -> list[Any]:
        if not isinstance(spec, dd.Series):
            return [spec]
        if data.ndim == 2 and spec.name in data.columns and data[spec.name]._name == spec._name:
            return [spec.name]
        name = f"{HIDDEN}{len(hidden)}"
        hidden[name] = spec
        return [name]

    request = request.converted(named)
    require_names(request.per_row, "Dask takes names or Dask series")
    if not hidden:
        return data, request, []
    frame = data if data.ndim == 2 else data.to_frame(_VALUES)
    options = [series.expr for series in hidden.values()]
    frame = dd.dask_expr.new_collection(Attach(frame.expr, list(hidden), *options))
    return frame, request if data.ndim == 2 else request.pinned([_VALUES], ()), [*hidden]


@tabulate.register(dd.Series | dd.DataFrame)
def _(data: Any, request: Request, where: Any) -> Any:
    if where is not LAST:
        in_memory(data, request)
    frame, named, _ = _attached(data, request)
    empty = request.converted(lambda _, spec: [getattr(spec, "_meta", spec)])
    meta, prepared = tabulate(data._meta, empty, LAST), rehearse(frame._meta, named)[1]
    if frame.ndim == 2:
        named = named.pinned([frame.columns[position] for position in prepared.positions])
    if named.columns and not named.doubts:  # so that no other column is read
        frame = frame[list(frame.columns[sorted({*prepared.positions, *prepared.used})])]
    return dd.dask_expr.new_collection(Last(frame.expr, Opaque(named), meta, Pin(frame.expr)))


@apply.register(dd.Series | dd.DataFrame)
def _(data: Any, request: Request) -> Any:
    frame, named, hidden = _attached(data, request)
    frame = _smooth(frame, named)
    if not hidden or data.ndim == 2:
        return frame.drop(columns=hidden) if hidden else frame
    meta = apply(data._meta, request._replace(per_row={}))
    if meta.ndim == 1:
        return frame[_VALUES].rename(meta.name)
    new = frame.columns[1 + len(hidden) :]
    return frame[list(new)].rename(columns=dict(zip(new, meta.columns, strict=True)))


def _smooth(data: Any, request: Request) -> Any:
    meta, prepared = rehearse(data._meta, request)
    if data.ndim == 2:  # every partition smooths the columns that the metadata promises
        request = request.pinned([data.columns[position] for position in prepared.positions])
    return dd.dask_expr.new_collection(Ewa(data.expr, Opaque(request), meta, Pin(data.expr)))
