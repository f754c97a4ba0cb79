"""Importing this adds `.ewa` to Dask series and frames: lazy, exact, and with no shuffle."""

import functools
import operator
import pickle
from typing import Any

from ewa_frames import accessor
from ewa_frames.call import apply, in_memory, rehearse
from ewa_frames.engine.summary import can_summarise
from ewa_frames.extras import require
from ewa_frames.options import Request
from ewa_frames.state import State, require_names

require("dask.dataframe", "dask")

import dask.dataframe as dd  # noqa: E402
from dask.dataframe.dask_expr._cumulative import CumulativeAggregations  # noqa: E402
from dask.task_spec import DataNode, Task, TaskRef  # noqa: E402

_VALUES, _HIDDEN = "__ewa_values", "__ewa_{}"


class Ewa(CumulativeAggregations):
    """As one of Dask's cumulative operations, the result is known to line up with its input."""

    _parameters = ["frame", "request", "meta"]  # noqa: RUF012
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


@apply.register(dd.Series | dd.DataFrame)
def _(data: Any, request: Request) -> Any:
    # An option that is a Dask series becomes a column, so that Dask lines the two up.
    hidden: dict[str, Any] = {}

    def named(spec: Any) -> Any:
        if not isinstance(spec, dd.Series):
            return spec
        if data.ndim == 2 and spec.name in data.columns and data[spec.name]._name == spec._name:
            return spec.name
        name = _HIDDEN.format(len(hidden))
        hidden[name] = spec
        return name

    per_row = {
        o: [*map(named, s)] if isinstance(s, list) else named(s) for o, s in request.per_row.items()
    }
    require_names(per_row, "Dask takes names or Dask series")
    request = request._replace(per_row=per_row)
    if not hidden:
        return _smooth(data, request)
    if data.ndim == 2:
        return _smooth(data.assign(**hidden), request).drop(columns=list(hidden))
    meta = apply(data._meta, request._replace(per_row={}))
    frame = _smooth(data.to_frame(_VALUES).assign(**hidden), request._replace(columns=[_VALUES]))
    if meta.ndim == 1:
        return frame[_VALUES].rename(meta.name)
    new = frame.columns[1 + len(hidden) :]
    return frame[list(new)].rename(columns=dict(zip(new, meta.columns, strict=True)))


def _smooth(data: Any, request: Request) -> Any:
    meta, reading = rehearse(data._meta, request)
    if data.ndim == 2:  # every partition smooths the columns that the metadata promises
        request = request._replace(
            columns=[data.columns[position] for position in reading.positions]
        )
    return dd.dask_expr.new_collection(Ewa(data.expr, Opaque(request), meta))


accessor.register(dd.Series, dd.DataFrame)
