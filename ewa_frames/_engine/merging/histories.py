"""Merges two histories, and moves some groups between one history and another."""

import numpy as np

from ewa_frames._engine import execute
from ewa_frames._engine.history import Field, Fields, History, Kind, Tail, last_time
from ewa_frames._engine.machine.arrays import as_items
from ewa_frames._engine.matrices.pairs import Pairs, pairs_of
from ewa_frames._engine.merging import tracks
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Clock, Rows, each_column
from ewa_frames._jit import NO_FLOATS, Indices

_LAST = last_time(0)
_WINDOW = Field(Kind.WINDOW)


def merged(plan: Plan, one: History, other: History) -> History:
    """Both have had rows of the same groups, have times in one unit, and hold whole tails."""
    history = History(one.overlap, one.known)
    if plan.window:
        _run_anew(plan, _end_to_end(one.tails[_WINDOW], other.tails[_WINDOW]), history)
        return history
    history.fields[_LAST] = np.maximum(one.fields[_LAST], other.fields[_LAST])
    sides = [tracks.Side.of(side.fields, history.fields) for side in (one, other)]
    for name in one.fields:
        if name.kind is Kind.TRACK:
            tracks.merge(plan.walks[name.walk], name, sides[0], sides[1], history.fields)
    for name in one.tails:
        if name.kind is Kind.HORIZON:
            _rank_anew(plan, name, _end_to_end(one.tails[name], other.tails[name]), history)
    return history


def _rank_anew(plan: Plan, name: Field, kept: Tail, history: History) -> None:
    """One walk's quantiles in one column, as if they were a plan's only ones."""
    walk = plan.walks[name.walk]
    alone = History(history.overlap, history.known)
    _run_anew(Plan((walk,), ()), kept, alone)
    groups, fields, _ = alone.tails.get(Field(Kind.HORIZON), kept)
    renamed = {Field(Kind.VALUES): Field(Kind.VALUES, column=name.column)}
    history.tails[name] = Tail(groups, {renamed.get(f, f): rows for f, rows in fields.items()})
    blank = np.full(len(history.known), np.nan)
    for number in range(len(walk.quantiles)):
        found = alone.fields.get(Field(Kind.VALUE, number=number), blank)
        history.fields[Field(Kind.VALUE, name.walk, name.column, number)] = found


def _run_anew(plan: Plan, kept: Tail, history: History) -> None:
    """The rows in a window are all the state there is."""
    count = len(history.known)
    history.known = np.zeros(count, bool)
    rows = Rows(
        Grouping(len(kept.groups), count, kept.groups),
        (Clock(kept.fields[Field(Kind.TIME)]),),
        weights=kept.fields.get(Field(Kind.WEIGHTS), NO_FLOATS),
        other=kept.fields.get(Field(Kind.OTHER), NO_FLOATS),
    )
    names = sorted(
        (name for name in kept.fields if name.kind is Kind.VALUES), key=lambda n: n.column
    )
    columns = each_column(*(kept.fields[name] for name in names))
    if plan.pairing:  # whose window has each column after its own copy of any regressors
        pairs = pairs_of(plan, len(columns) // (plan.regressors + 1))
        Pairs(plan, rows, columns, pairs).advance(history)
    else:
        execute.advance(plan, rows, columns, history)


def _end_to_end(one: Tail, other: Tail) -> Tail:
    """Its rows are not yet by group."""
    fields = {name: np.concatenate([one.fields[name], other.fields[name]]) for name in one.fields}
    return Tail(np.concatenate([one.groups, other.groups]), fields, one.middles)


def part(history: History, groups: Indices) -> History:
    """A copy of some groups, in rising order, whose tails have no middle."""
    tails = {}
    for name, tail in history.tails.items():
        numbers = np.full(len(history.known), -1)
        numbers[groups] = np.arange(len(groups))
        [rows] = (numbers[tail.groups] >= 0).nonzero()
        tails[name] = Tail(numbers[tail.groups[rows]], _taken(tail.fields, rows))
    return History(history.overlap, history.known[groups], _taken(history.fields, groups), tails)


def put_back(history: History, groups: Indices, some: History) -> None:
    """The reverse of `part`. A field that only `some` has is 0 for the other groups."""
    for name, values in some.fields.items():
        if name not in history.fields:
            history.fields[name] = np.zeros(len(history.known))
        as_items(history.fields[name])[groups] = as_items(values)
    stays = np.ones(len(history.known), bool)
    stays[groups] = False
    for name, new in some.tails.items():
        old = history.tails[name]
        [rows] = stays[old.groups].nonzero()
        rest = Tail(old.groups[rows], _taken(old.fields, rows), old.middles)
        both = _end_to_end(rest, Tail(groups[new.groups], new.fields))
        order = argsort(both.groups)
        history.tails[name] = Tail(both.groups[order], _taken(both.fields, order), both.middles)


def _taken(fields: Fields, rows: Indices) -> Fields:
    return {name: values.take(rows, axis=0) for name, values in fields.items()}
