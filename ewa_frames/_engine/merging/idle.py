"""How long ago each track's latest observation was, which is what two tracks are weighed by.

The decay that a track has pending says so, until it has faded so far that it meets its floor or
becomes 0. From then on a stream keeps the time itself, in units of the walk's `per`.
"""

from collections.abc import Sequence

import numpy as np

from ewa_frames._engine.history import Field, Fields, Kind, last_time
from ewa_frames._engine.order import times
from ewa_frames._engine.plan import Plan, Walk
from ewa_frames._engine.rows import Block, Rows, each_column
from ewa_frames._jit import Array, Flags, Floats, Indices
from ewa_frames._statistics.recurrence import FAR, TINY

FADED = 2.0**-499  # just above the floor of second moments
_LAST = last_time(0)


def field_for(track: Field) -> Field:
    """Of a `TRACK` or an `EARLIER` one."""
    return Field(Kind.IDLE, track.walk, track.column, int(track.kind is Kind.EARLIER))


def are_faded(tracks: Floats) -> Flags:
    return (tracks[:, 0] < FADED) & (tracks[:, 1] > 0)


def ticks(walk: Walk, fields: Fields, name: Field, tracks: Floats) -> Floats:
    """From the latest observation of each of these tracks to its group's last time."""
    clock = fields[_LAST].dtype
    idle = np.zeros(len(tracks))
    [waiting] = (tracks[:, 0] < 1).nonzero()
    if not len(waiting):
        return idle
    some = tracks.take(waiting, axis=0)
    since = np.log2(np.maximum(some[:, 0], TINY)) / walk.formula_for(clock).rule.rate
    if (kept := fields.get(field_for(name))) is not None:
        known = are_faded(some) & (kept[waiting] > 0)
        since[known] = kept[waiting[known]] * _unit(walk, clock)
    idle[waiting] = np.where(some[:, 1] > 0, since, FAR)
    return idle


def keep(walk: Walk, fields: Fields, name: Field, idle: Floats) -> None:
    """The reverse of `ticks`."""
    faded = are_faded(fields[name])
    if faded.any():
        fields[field_for(name)] = np.where(faded, idle, 0) / _unit(walk, fields[_LAST].dtype)


def note(plan: Plan, rows: Rows, blocks: Sequence[Block], old: Fields, new: Fields) -> None:
    """For the tracks that are faded now that the rows have taken the fields from old to new."""
    if plan.pairing:  # whose moments promise nothing beyond their floor
        return
    for name, tracks in list(new.items()):
        if name.kind not in (Kind.TRACK, Kind.EARLIER) or tracks[:, 0].min() >= FADED:
            continue
        if (faded := are_faded(tracks)).any():
            walk = plan.walks[name.walk]
            values = each_column(*blocks)[name.column]
            observations = _observations(walk, rows, values, faded)
            in_chunk = _since(observations, rows, new[_LAST], name.kind is Kind.EARLIER)
            keep(walk, new, name, np.minimum(in_chunk, _carried(walk, name, old, new[_LAST])))


def _observations(walk: Walk, rows: Rows, values: Floats, wanted: Flags) -> Indices:
    """Among the rows of the wanted groups."""
    [chosen] = wanted[rows.groups.code_of_each_row()].nonzero()
    observed = np.isfinite(values[chosen])
    if walk.paired:
        observed &= np.isfinite(rows.other[chosen])
    if len(rows.weights):
        observed &= rows.weights[chosen] > 0
    if rows.absent is not None:
        observed &= ~rows.absent[chosen]
    return chosen[observed]


def _since(observations: Indices, rows: Rows, last: Array, only_earlier: bool) -> Floats:
    """The ticks from the latest of these rows in each group to its last time."""
    codes = rows.groups.code_of_each_row()[observations]
    ages = times.ages(rows.clocks[0].values, observations, last[codes])
    if only_earlier:
        ages[ages == 0] = FAR
    idle = np.full(len(last), FAR)
    np.minimum.at(idle, codes, ages)
    return idle


def _carried(walk: Walk, name: Field, old: Fields, last: Array) -> Floats:
    """The same for the observations of earlier chunks."""
    if name not in old:
        return np.full(len(last), FAR)
    moved = times.ages(old[_LAST], np.arange(len(last)), last)
    track = name._replace(kind=Kind.TRACK)
    idle = ticks(walk, old, track, old[track]) + moved
    if name.kind is Kind.EARLIER:
        return np.where(moved > 0, idle, ticks(walk, old, name, old[name]))
    return idle


def _unit(walk: Walk, clock: np.dtype[np.generic]) -> float:
    assert walk.per
    return float(walk.per.in_ticks(clock))
