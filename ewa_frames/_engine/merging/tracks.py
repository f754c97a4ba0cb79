"""Merges the tracks of two histories of the same groups."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import Field, Fields, Kind, last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.merging import idle
from ewa_frames._engine.order import times
from ewa_frames._engine.plan import Plan, Walk
from ewa_frames._engine.running import scan
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import NO_FLOATS, Floats, Indices, run_formula
from ewa_frames._kernels import summaries
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._kernels.summaries import Waiting

_LAST = last_time(0)


class Side(NamedTuple):
    """One of the two."""

    fields: Fields
    behind: Floats  # the ticks from each group's last time here to the later of the two

    @classmethod
    def of(cls, fields: Fields, merged: Fields) -> "Side":
        last = fields[_LAST]
        return cls(fields, times.ages(last, np.arange(len(last)), merged[_LAST]))


def merge(walk: Walk, name: Field, one: Side, other: Side, merged: Fields) -> None:
    """Puts all that goes with the track of this name in `merged`, which has the last times."""
    formula = walk.formula_for(merged[_LAST].dtype)
    count = len(one.behind)
    sides = [_whole(walk, name, side) for side in (one, other)]
    tracks = _united(formula, *sides)
    merged[name] = tracks.reshape(count, -1)
    _keep_idle(walk, name, sides, merged)

    row = name._replace(kind=Kind.ROW)
    if row in one.fields:  # of two last rows at one time, the other's counts as the later
        merged[row] = other.fields[row].copy()
        merged[row][other.behind > 0] = one.fields[row][other.behind > 0]
    _read_anew(formula, name, merged, one.fields[name._replace(kind=Kind.VALUE)].shape)

    if walk.keeps_earlier:
        earlier = name._replace(kind=Kind.EARLIER)
        sides = [_before_last_time(walk, name, side) for side in (one, other)]
        no_distance = np.zeros(len(tracks))
        table = np.column_stack([_united(formula, *sides), no_distance])
        merged[earlier] = table.reshape(count, -1)
        _keep_idle(walk, earlier, sides, merged)


class LateRows(NamedTuple):
    """Rows from before their groups' last times."""

    columns: Sequence[Floats]
    other: Floats
    weights: Floats
    ages: Floats  # the ticks from each to its group's last time
    groups: Indices


def take_rows(plan: Plan, rows: LateRows, fields: Fields) -> None:
    """As `merge` with a history of these rows, for a plan with only tracks and no pairs.

    It needs no such history, nor the rows in order, and changes the fields in place.
    """
    for column, values in enumerate(rows.columns):
        for number, walk in enumerate(plan.walks):
            other = rows.other if walk.paired else NO_FLOATS
            inputs = Inputs(values, 1, other, rows.weights, rows.ages)
            _take_rows(walk, Field(Kind.TRACK, number, column), inputs, rows.groups, fields)


def _take_rows(walk: Walk, name: Field, inputs: Inputs, groups: Indices, fields: Fields) -> None:
    formula = walk.formula_for(fields[_LAST].dtype)
    bare = Formula(formula.initial, formula.rule, (), ())

    def add(name: Field, tracks: Floats, distances: Floats) -> Floats:
        unseen = idle.ticks(walk, fields, name, tracks)
        waiting = Waiting(tracks.ravel(), NO_FLOATS, distances, unseen)
        run_formula(summaries.unite_rows, bare, inputs, groups, waiting, rows=len(groups))
        return unseen

    idle.keep(walk, fields, name, add(name, fields[name], NO_FLOATS))
    _read_anew(formula, name, fields, (len(fields[name]),))
    if walk.keeps_earlier:
        name = name._replace(kind=Kind.EARLIER)
        tracks, distances = fields[name][:, :-1].copy(), fields[name][:, -1].copy()
        unseen = add(name, tracks, distances)
        fields[name] = np.column_stack([tracks, distances])
        idle.keep(walk, fields, name, unseen)


def _read_anew(formula: Formula, name: Field, fields: Fields, shape: tuple[int, ...]) -> None:
    """The current results of these tracks."""
    tracks = fields[name].reshape(math.prod(shape), -1)
    queries = Queries(fields.get(name._replace(kind=Kind.ROW), NO_FLOATS).ravel())
    for number, output in enumerate(scan.read(formula, tracks.T, np.arange(len(tracks)), queries)):
        fields[Field(Kind.VALUE, name.walk, name.column, number)] = output.values.reshape(shape)


def _whole(walk: Walk, name: Field, side: Side) -> Waiting:
    """A row of tracks holds one for each pair, if columns are walked in pairs."""
    tracks = side.fields[name].reshape(-1, len(fresh_track(walk.formula.initial)))
    behind = side.behind.repeat(len(tracks) // len(side.behind))
    unseen = idle.ticks(walk, side.fields, name, tracks) + behind
    return Waiting(tracks.ravel(), behind, NO_FLOATS, unseen)


def _before_last_time(walk: Walk, name: Field, side: Side) -> Waiting:
    """Where this side is behind, that is all of it."""
    whole = _whole(walk, name, side)
    is_behind = whole.ages > 0
    name = name._replace(kind=Kind.EARLIER)
    earlier = side.fields[name].reshape(len(is_behind), -1)
    tracks = np.where(is_behind[:, None], whole.tracks.reshape(len(earlier), -1), earlier[:, :-1])
    distances = np.where(is_behind, 0.0, earlier[:, -1])
    unseen = np.where(is_behind, whole.idle, idle.ticks(walk, side.fields, name, earlier))
    return Waiting(tracks.ravel(), whole.ages, distances, unseen)


def _united(formula: Formula, one: Waiting, other: Waiting) -> Floats:
    out = arrays.allocate(len(one.tracks))
    run_formula(summaries.unite, Formula(formula.initial, formula.rule, (), ()), one, other, out)
    return out.reshape(len(one.ages), -1)


def _keep_idle(walk: Walk, name: Field, sides: list[Waiting], merged: Fields) -> None:
    least = np.minimum(sides[0].idle, sides[1].idle)
    if len(least) == len(merged[name]):  # which it is not for pairs
        idle.keep(walk, merged, name, least)
