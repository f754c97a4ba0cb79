"""Walks many pairs of columns at once, by giving each pair its own copy of every group.

The pipeline then sees one long column and its `other`, so every option works and no pair costs a
Python call.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import History, Kind
from ewa_frames._engine.matrices import pair_history
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.reading.asof import read_at
from ewa_frames._engine.rows import Clock, Outputs, Rows
from ewa_frames._engine.running.pipeline import routed
from ewa_frames._jit import Floats, Indices
from ewa_frames._tuning import thresholds

# Takes some pairs' results: for each of the plan's, an array with a row for each pair.
Receiver = Callable[[slice, list[Floats]], None]


def pairs_of(plan: Plan, columns: int) -> Indices:
    """For a regression, each column comes after a copy of the regressors of its own."""
    if not plan.regressors:
        return _triangle(columns)
    size = plan.regressors + 1
    return np.hstack([_triangle(size) + column * size for column in range(columns)])


@functools.lru_cache(maxsize=4)
def _triangle(size: int) -> Indices:
    return np.array(np.tril_indices(size))


class _Batch(NamedTuple):
    """Some pairs as one long column. Its rows have the other column of each pair."""

    pairs: slice
    size: int  # how many
    column: Floats
    rows: Rows

    def by_pair(self, outputs: Outputs) -> list[Floats]:
        return [output.values.reshape(self.size, -1) for (output,) in outputs]


class Pairs:
    def __init__(self, plan: Plan, rows: Rows, columns: Sequence[Floats], pairs: Indices) -> None:
        """`pairs` has two rows: the columns of x, and those of y."""
        self._plan = plan.unpaired()
        self._rows = rows
        self._columns = columns
        self._pairs = pairs

    def results(self, history: History | None, moments: Rows | None, receive: Receiver) -> None:
        """At the rows, or else at the moments."""
        if moments:
            self._read_at(moments, receive)
            return

        def walk(batch: _Batch, own: History | None) -> None:
            outputs = routed(self._plan, batch.rows, [batch.column], own).results([batch.column])
            receive(batch.pairs, batch.by_pair(outputs))

        if history:
            self._with_history(history, walk)
            return
        for batch in self._batches(self._rows.size):
            walk(batch, None)

    def advance(self, history: History) -> None:
        def walk(batch: _Batch, own: History) -> None:
            routed(self._plan, batch.rows, [batch.column], own).advance([batch.column])

        self._with_history(history, walk)

    def _read_at(self, moments: Rows, receive: Receiver) -> None:
        groups = moments.groups.count
        for batch in self._batches(max(self._rows.size, moments.size, groups), groups):
            asked = _copies(moments, batch.size, _coded_groups(moments.groups, batch.size, groups))
            outputs = read_at(self._plan, batch.rows, [batch.column], asked)
            receive(batch.pairs, batch.by_pair(outputs))

    def _with_history(self, history: History, walk: Callable[[_Batch, History], None]) -> None:
        kept = sum(len(tail.groups) for tail in history.tails.values())
        after = History("ties", np.zeros(0, bool))
        taken = 0
        for batch in self._batches(self._rows.size + kept):
            own = pair_history.split_off(history, self._pairs, batch.pairs)
            walk(batch, own)
            taken = own.taken // batch.size
            if history.final:
                own.fields = {n: v for n, v in own.fields.items() if n.kind is not Kind.TRACK}
                own.tails = {}
            if taken:
                pair_history.put_back(own, self._pairs, batch.pairs, after, len(self._columns))
        if taken:
            history.known = after.known
            history.fields = after.fields
            history.tails = after.tails
            history.taken += taken

    def _batches(self, rows: int, numbered: int | None = None) -> Iterator[_Batch]:
        """Of pairs that each take memory for so many rows.

        If the groups must be `numbered` as those of some moments are, that is their count.
        """
        groups = self._rows.groups
        count = self._pairs.shape[1]
        step = max(thresholds.PAIR_BATCH // max(rows, groups.count, 1), 1)
        table = np.array(self._columns) if min(step, count) > 1 else None
        for start in range(0, count, step):
            pairs = slice(start, min(start + step, count))
            size = pairs.stop - start
            if table is None:
                x, y = (self._columns[column] for column in self._pairs[:, start])
            else:
                x, y = (table[columns].ravel() for columns in self._pairs[:, pairs])
            if numbered is None and groups.in_runs and groups.size > 1:
                copied = _groups_in_runs(groups, size)
            else:
                copied = _coded_groups(groups, size, numbered or groups.count)
            yield _Batch(pairs, size, x, _copies(self._rows, size, copied)._replace(other=y, on=()))


def _groups_in_runs(groups: Grouping, copies: int) -> Grouping:
    if copies == 1:
        return groups
    heads = np.arange(copies)[:, None] * groups.size + groups.offsets[:-1]
    return Grouping.from_offsets(np.append(heads, copies * groups.size))


def _coded_groups(groups: Grouping, copies: int, count: int) -> Grouping:
    """Each copy has `count` codes of its own."""
    if copies == 1:
        return groups
    codes = np.arange(copies)[:, None] * count + groups.code_of_each_row()
    return Grouping(copies * groups.size, copies * count, codes.ravel())


def _copies(rows: Rows, copies: int, groups: Grouping) -> Rows:
    if copies == 1:
        return rows
    return Rows(
        groups,
        tuple(Clock(np.tile(clock.values, copies), clock.zone) for clock in rows.clocks),
        None if rows.absent is None else np.tile(rows.absent, copies),
        np.tile(rows.weights, copies),
        decays=np.tile(rows.decays, copies),
        foreign=rows.foreign,
    )
