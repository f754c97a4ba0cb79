"""Tracks and summaries as the kernels lay them out: flat floats, a row for each group."""

import functools

import numpy as np

from ewa_frames._engine.history import Field, History
from ewa_frames._engine.machine import arrays
from ewa_frames._jit import Floats
from ewa_frames._jit.ops import flatten
from ewa_frames._statistics.recurrence import State


@functools.lru_cache(maxsize=64, typed=True)
def fresh_track(initial: State) -> Floats:
    """A track before any row, which nobody may change. A span has as many fields."""
    return np.array(flatten((0.0, 0.0, initial)))


def fresh_tracks(initial: State, count: int) -> Floats:
    track = fresh_track(initial)
    if count == 1:
        return track[None].copy()
    # Arrow's pool aligns the tracks to cache lines, and a plain zero fills faster than a row.
    tracks = arrays.allocate(count * len(track)).reshape(count, len(track))
    tracks[:] = track if np.count_nonzero(track) else 0
    return tracks


def resumed_tracks(initial: State, history: History, name: Field) -> Floats:
    """A copy of the history's tracks, fresh for the groups that are new."""
    if name not in history.fields:
        return fresh_tracks(initial, len(history.known))
    tracks = arrays.allocate(history.fields[name].size).reshape(history.fields[name].shape)
    tracks[:] = history.fields[name]
    if not history.known.all():
        tracks[~history.known] = fresh_track(initial)
    return tracks


def fresh_summaries(initial: State, count: int) -> Floats:
    """So many summaries of no rows. Each is the decay that is pending, and then a span."""
    return np.tile([1.0, 1.0, *fresh_track(initial)[1:]], (count, 1))


def is_heavy(initial: State) -> bool:
    """Whether the state holds more than a weight and a mean."""
    return len(fresh_track(initial)) > 4
