"""Importing this adds `.ewa` to Dask series and frames: lazy, exact, and with no shuffle."""

import functools
import operator
import pickle
from typing import Any

from ewa_frames import accessor
from ewa_frames.call import apply, in_memory, rehearse
from ewa_frames.engine.summary import can_summarise
from ewa_frames.extras import require
from ewa_frames.hosts.pandas import align
from ewa_frames.options import Request
from ewa_frames.state import State, require_names

require("dask.dataframe", "dask")

import dask.dataframe as dd  # noqa: E402
from dask.dataframe.dask_expr._cumulative import CumulativeAggregations  # noqa: E402
from dask.dataframe.dask_expr._expr import _DelayedExpr  # noqa: E402
from dask.dataframe.dask_expr._groupby import GroupBy  # noqa: E402
from dask.task_spec import DataNode, Task, TaskRef  # noqa: E402

_VALUES = "__ewa_values"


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

    def _simplify_up(self, parent: Any, dependents: Any) -> None:
        return None

    def _layer(self) -> dict[Any, Any]:
        blank = State(self.operand("request").value, "ties")
        parallel = can_summarise(blank.request.plan)
        state: Any = DataNode(None, blank)
        tasks = []
        for number in range(self.frame.npartitions):
            partition = TaskRef((self.frame._name, number))
            result = (self._name, number)
            between, after = ((f"{kind}-{self._name}", number) for kind in ("step", "state"))
            if parallel:
                tasks += [
                    Task(result, _result, state, partition),
                    Task(between, State.summarise, DataNode(None, blank), partition),
                    Task(after, _absorbed, state, TaskRef(between)),
                ]
            else:
                tasks += [
                    Task(between, _advanced, state, partition),
                    Task(result, operator.getitem, TaskRef(between), 0),
                    Task(after, operator.getitem, TaskRef(between), 1),
                ]
            state = TaskRef(after)
        return {task.key: task for task in tasks[: -2 if parallel else -1]}


class Opaque:
    """Keeps Dask from looking inside the request, which is made of tuples."""

    def __init__(self, value: Request) -> None:
        self.value = value

    def __dask_tokenize__(self) -> str:
        return repr(self.value)


def _copy(state: State) -> State:
    """A task that changed its input could not be retried."""
    copy: State = pickle.loads(pickle.dumps(state))
    return copy


def _result(state: State, partition: Any) -> Any:
    return state.advance(partition, keep=False)


def _absorbed(state: State, summary: Any) -> State:
    if summary is not None:
        state = _copy(state)
        state.absorb(*summary)
    return state


def _advanced(state: State, partition: Any) -> tuple[Any, State]:
    state = _copy(state)
    return state.advance(partition), state


@in_memory.register(dd.Series | dd.DataFrame)
def _(data: Any, request: Request) -> tuple[Any, Request]:
    raise TypeError("this needs the data in memory: call .compute() first, or use a few partitions")


@apply.register(GroupBy)
def _(grouped: Any, request: Request) -> Any:
    raise TypeError(
        "with Dask, give the keys to .ewa rather than to groupby: ddf.ewa(..., group_by=...)"
    )


@apply.register(dd.Series | dd.DataFrame)
def _(data: Any, request: Request) -> Any:
    hidden: dict[str, Any] = {}  # options given as Dask series, which travel as columns

    def named(spec: Any) -> Any:
        if not isinstance(spec, dd.Series):
            return spec
        if data.ndim == 2 and spec.name in data.columns and data[spec.name]._name == spec._name:
            return spec.name
        name = f"__ewa_{len(hidden)}"
        hidden[name] = spec
        return name

    per_row = {option: [*map(named, specs)] for option, specs in request.per_row.items()}
    require_names(per_row, "Dask takes names or Dask series")
    request = request._replace(per_row=per_row)
    if not hidden:
        return _smooth(data, request)
    frame = data if data.ndim == 2 else data.to_frame(_VALUES)
    meta = _attach(list(hidden), frame._meta, *(series._meta for series in hidden.values()))
    attach = functools.partial(_attach, list(hidden))
    frame = dd.map_partitions(attach, frame, *hidden.values(), meta=meta, enforce_metadata=False)
    if data.ndim == 2:
        return _smooth(frame, request).drop(columns=list(hidden))
    meta = apply(data._meta, request._replace(per_row={}))
    frame = _smooth(frame, request._replace(columns=[_VALUES]))
    if meta.ndim == 1:
        return frame[_VALUES].rename(meta.name)
    new = frame.columns[1 + len(hidden) :]
    return frame[list(new)].rename(columns=dict(zip(new, meta.columns, strict=True)))


def _attach(names: list[str], frame: Any, *options: Any) -> Any:
    """Dask's `assign` would join the indexes, and so add rows or blanks."""
    aligned = [align(option, frame.index, "a per-row option").array for option in options]
    return frame.assign(**dict(zip(names, aligned, strict=True)))


def _smooth(data: Any, request: Request) -> Any:
    meta, reading = rehearse(data._meta, request)
    if data.ndim == 2:  # every partition smooths the columns that the metadata promises
        request = request._replace(
            columns=[data.columns[position] for position in reading.positions]
        )
    return dd.dask_expr.new_collection(Ewa(data.expr, Opaque(request), meta, Pin(data.expr)))


accessor.register(dd.Series, dd.DataFrame, GroupBy)
