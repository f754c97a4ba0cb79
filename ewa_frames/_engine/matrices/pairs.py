"""Walks many pairs of columns at once, by giving each pair its own copy of every group.

The pipeline then sees one long column and its `other`, so every option works and no pair costs a
Python call. In a history, a field has the entries of all the pairs side by side.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import Field, History, Kind, Middle, Tail
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.reading.asof import read_at
from ewa_frames._engine.rows import Rows
from ewa_frames._engine.running.pipeline import Pipeline
from ewa_frames._jit import Floats, Indices

_VALUES, _OTHER = Field(Kind.VALUES), Field(Kind.OTHER)
_OF_A_PAIR = Kind.TRACK, Kind.VALUE, Kind.RESULT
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


def walk_pairs(
    plan: Plan,
    rows: Rows,
    columns: Sequence[Floats],
    pairs: Indices,
    history: History | None,
    moments: Rows | None,
    receive: Receiver | None,
) -> int:
    """Returns how many rows took part. `pairs` has two rows: the columns of x, and those of y."""
    count, groups = pairs.shape[1], (moments or rows).groups.count
    kept = sum(len(tail.groups) for tail in history.tails.values()) if history else 0
    step = max(
        thresholds.PAIR_BATCH // max(rows.size + kept, groups, moments.size if moments else 1), 1
    )
    table = np.array(columns) if min(step, count) > 1 else None
    after, taken = History("ties", np.zeros(0, bool)), 0
    for start in range(0, count, step):
        batch = slice(start, min(start + step, count))
        size = batch.stop - start
        x, y = (columns[p[0]] if table is None else table[p].ravel() for p in pairs[:, batch])
        long = _copies(rows, size, groups, runs=not moments)._replace(other=y)
        if moments:
            outputs = read_at(plan, long, [x], _copies(moments, size, groups, runs=False))
        else:
            own = history and _split_off(history, pairs, batch)
            pipeline = Pipeline(plan, long, own)
            if receive:
                outputs = pipeline.outputs([x])
            else:
                pipeline.advance([x])
            taken = pipeline.line.size // size
            if history and own and taken:
                if history.final:
                    own.fields = {n: v for n, v in own.fields.items() if n.kind is not Kind.TRACK}
                    own.tails = {}
                _put_back(own, pairs, batch, after, len(columns))
        if receive:
            receive(batch, [output.values.reshape(size, -1) for (output,) in outputs])
    if history and taken:
        history.known, history.fields, history.tails = after.known, after.fields, after.tails
    return taken


def _copies(rows: Rows, copies: int, count: int, runs: bool) -> Rows:
    """The rows so many times over, with `count` new groups each time."""
    if copies == 1:
        return rows
    groups, size, numbers = rows.groups, rows.size, np.arange(copies)[:, None]
    if runs and groups.in_runs and size > 1:
        heads = numbers * size + groups.offsets[:-1]
        groups = Grouping.from_offsets(np.append(heads, copies * size))
    else:
        codes = groups.codes if groups.count > 1 else np.zeros(size, np.int64)
        groups = Grouping(copies * size, copies * count, (numbers * count + codes).ravel())
    return Rows(
        groups,
        tuple(clock._replace(values=np.tile(clock.values, copies)) for clock in rows.clocks),
        None if rows.absent is None else np.tile(rows.absent, copies),
        np.tile(rows.weights, copies),
        decays=np.tile(rows.decays, copies),
        foreign=rows.foreign,
    )


def _split_off(history: History, pairs: Indices, batch: slice) -> History:
    """The history of some pairs' copies of the groups."""
    size, groups = batch.stop - batch.start, len(history.known)

    def copies(name: Field, values: NDArray[Any]) -> NDArray[Any]:
        if name.kind not in _OF_A_PAIR:
            return np.tile(values, size)
        each = values.shape[1] // pairs.shape[1]
        own = values.reshape(len(values), pairs.shape[1], each)[:, batch].swapaxes(0, 1)
        return own.reshape(-1, each) if name.kind is Kind.TRACK else own.ravel()

    fields = {name: copies(name, values) for name, values in history.fields.items()}
    own = History(history.overlap, np.tile(history.known, size), fields)
    for kind, tail in history.tails.items():
        fields = {name: copies(name, v) for name, v in tail.fields.items() if name != _VALUES}
        if _VALUES in tail.fields:  # a window keeps each column once, and not for each pair
            table = tail.fields[_VALUES].T
            fields[_VALUES], fields[_OTHER] = (table[p].ravel() for p in pairs[:, batch])
        middles = {
            copy * groups + group: _of_a_pair(middle, x, y)
            for group, middle in tail.middles.items()
            for copy, (x, y) in enumerate(pairs[:, batch].T.tolist())
        }
        owners = np.arange(size)[:, None] * groups + tail.groups
        own.tails[kind] = Tail(owners.ravel(), fields, middles)
    return own


def _of_a_pair(middle: Middle, x: int, y: int) -> Middle:
    fields = dict(middle.fields)
    if _VALUES in fields:
        table = fields[_VALUES]
        fields[_VALUES], fields[_OTHER] = table[:, x], table[:, y]
    return middle._replace(fields=fields, memory=middle.memory.setdefault((x, y), {}))


def _put_back(own: History, pairs: Indices, batch: slice, into: History, columns: int) -> None:
    """The reverse of `_split_off`."""
    size, count = batch.stop - batch.start, pairs.shape[1]

    def put_back(source: dict[Field, Any], target: dict[Field, Any]) -> None:
        for name, values in source.items():
            length, each = len(values) // size, values.shape[1] if values.ndim > 1 else 1
            by_pair = values.reshape(size, length, each).swapaxes(0, 1)
            if name == _VALUES:
                alone = np.flatnonzero(pairs[0, batch] == pairs[1, batch])
                table = target.setdefault(name, np.empty((length, columns)))
                table[:, pairs[0, batch][alone]] = by_pair[:, alone, 0]
            elif name.kind in _OF_A_PAIR:
                if name not in target:
                    target[name] = arrays.allocate(length * count * each).reshape(-1, count * each)
                target[name].reshape(length, count, each)[:, batch] = by_pair
            elif name != _OTHER:
                target[name] = values[:length]

    into.known = own.known[: len(own.known) // size]
    put_back(own.fields, into.fields)
    for kind, tail in own.tails.items():
        middles = {g: middle for g, middle in tail.middles.items() if g < len(into.known)}
        first = Tail(tail.groups[: len(tail.groups) // size], {}, middles)
        put_back(tail.fields, into.tails.setdefault(kind, first).fields)
