"""The tasks that hand a stream's state from partition to partition.

Each partition leaves a state of its own groups alone, which later ones look keys up in. No task may
change its inputs, and copying one growing state would take quadratic time.
"""

import copy
import operator
from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd
from dask.task_spec import DataNode, Task, TaskRef

from ewa_frames._call.call import apply, read, result_labels
from ewa_frames._call.host import host_for
from ewa_frames._engine.running.summary import can_summarise
from ewa_frames._hosts.dask.private import Graph
from ewa_frames._hosts.pandas.frame import PandasData
from ewa_frames._options.request import Request
from ewa_frames._stream.state import ChunkSummary, StreamState
from ewa_frames._stream.tables import LAST, Naming, of_state
from ewa_frames._tuning import thresholds


@dataclass
class Smoothing:
    """One call's work, as `private.Work`."""

    request: Request
    each_row: bool  # or else a row for each group, as `last` gives

    def __dask_tokenize__(self) -> str:
        return repr(self)

    def meta(self, empty: PandasData) -> PandasData:
        result: PandasData = apply(empty, self.request)
        return result

    def narrowed(
        self, empty: PandasData, wanted: set[Hashable]
    ) -> tuple[list[Hashable], "Smoothing"]:
        host = host_for(empty)
        prepared = read(host, self.request)
        smoothed = [
            position
            for position in prepared.positions
            if not wanted.isdisjoint(result_labels(host, self.request, [position]))
        ]
        smoothed = smoothed or prepared.positions[:1]
        needed = {*smoothed, *prepared.used}
        kept = [name for p, name in enumerate(host.labels) if p in needed or name in wanted]
        request = self.request._replace(columns=host.labels_at(smoothed) or None)
        return kept, Smoothing(request, self.each_row)

    def graph(self, name: str, partitions: list[Hashable], meta: PandasData) -> Graph:
        chain = _Chain(name, self.request)
        for number, key in enumerate(partitions):
            if self.each_row and can_summarise(self.request.plan):
                state = chain.through_summary(number, TaskRef(key))
            else:
                state = chain.in_turn(number, TaskRef(key), self.each_row)
            is_last = number + 1 == len(partitions)
            if not (self.each_row and is_last):
                chain.leave(number, state)
        if not self.each_row:
            chain.add("", 0, _table, chain.request, DataNode(None, meta), *chain.states)
        return chain.tasks


_Job = tuple[object, ...]  # a function and its arguments


class _Chain:
    """A graph, as it grows partition by partition."""

    def __init__(self, name: str, request: Request) -> None:
        self.name = name
        self.request = DataNode(None, request)
        self.tasks: Graph = {}
        self.states: list[TaskRef] = []  # that earlier partitions have left

    def add(self, kind: str, number: int, *job: object) -> TaskRef:
        key = f"{kind}{self.name}", number
        self.tasks[key] = Task(key, *job)
        return TaskRef(key)

    def through_summary(self, number: int, partition: TaskRef) -> _Job:
        """Adds a partition that later ones need not wait for. Returns what makes its state."""
        summary = self.add("summary-", number, _summary, self.request, partition)
        before = self.add("before-", number, _recalled, self.request, summary, *self.states)
        self.add("", number, _result, before, partition)
        return _absorbed, before, summary

    def in_turn(self, number: int, partition: TaskRef, results: bool) -> _Job:
        """Adds a partition that the next must wait for. Returns what makes its state."""
        step = self.add("step-", number, _advanced, self.request, partition, results, *self.states)
        if results:
            self.add("", number, operator.getitem, step, 0)
        return operator.getitem, step, 1

    def leave(self, number: int, state: _Job) -> None:
        """Adds a partition's state. States merge as a counter carries, so few are ever searched."""
        self.states.append(self.add("state-", number, *state))
        base = span = thresholds.STATES_MERGED
        while (number + 1) % span == 0:
            merged = self.add(f"merged{span}-", number, _merged, self.request, *self.states[-base:])
            self.states[-base:] = [merged]
            span *= base


def _summary(request: Request, partition: PandasData) -> ChunkSummary | None:
    return StreamState(request, "ties").summarise(partition)


def _recalled(request: Request, summary: ChunkSummary | None, *earlier: StreamState) -> StreamState:
    state = StreamState(request, "ties")
    if summary is not None:
        state.recall(_with_rows(earlier), summary.keys)
    return state


def _result(before: StreamState, partition: PandasData) -> object:
    return before.advance(partition, keep=False)


def _absorbed(before: StreamState, summary: ChunkSummary | None) -> StreamState:
    state = copy.deepcopy(before)  # a task that changed its input could not be retried
    if summary is not None:
        state.absorb(summary)
    return state


def _advanced(
    request: Request, partition: PandasData, results: bool, *earlier: StreamState
) -> tuple[object, StreamState]:
    state = StreamState(request, "ties")
    return state.advance(partition, earlier=_with_rows(earlier), results=results), state


def _merged(request: Request, *states: StreamState) -> StreamState:
    merged = StreamState(request, "ties")
    for state in states:
        merged.copy_groups(state, state.slots())
    return merged


def _table(request: Request, meta: pd.DataFrame, *states: StreamState) -> object:
    state = _merged(request, *states)
    if not state.schema:
        return meta
    return of_state(state, LAST, Naming.of(request.per_row)).set_axis(meta.columns, axis=1)


def _with_rows(states: tuple[StreamState, ...]) -> list[StreamState]:
    return [state for state in states if state.schema]
