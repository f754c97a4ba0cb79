"""The rows of a fit, group after group and in order, and what each forecast may know."""

import functools

import numpy as np

from ewa_frames._engine.order import timeline, times
from ewa_frames._engine.plan import Walk
from ewa_frames._engine.rows import Rows
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Floats, Indices
from ewa_frames._statistics.recurrence import FAR


class Runs:
    def __init__(self, walk: Walk, rows: Rows) -> None:
        """At least one row takes part."""
        self._walk = walk
        wanted = timeline.Wanted(elapsed=walk.per is not None, steps=True, runs=True)
        self.line = line = timeline.build(rows, None, wanted)
        self.offsets = line.groups.offsets
        self.weights = line.arrange(rows.weights)
        self.per = float(walk.per.in_ticks(line.clock.dtype)) if walk.per else None  # in ticks
        self._codes = rows.groups.codes

    def group_codes(self) -> Indices:
        """Each run's group, among those of the data."""
        if not len(self._codes):
            return np.zeros(1, np.int64)
        return self._codes[self.first_rows()]

    def first_rows(self) -> Indices:
        """Where each run's first row lies in the data."""
        return self.line.original(self.offsets[:-1])

    @functools.cached_property
    def stops(self) -> Indices:
        """For each row, the first that its forecast may not see. Empty if that is itself."""
        size, shift = self.line.size, self._walk.shift
        if shift == 1 and not self.line.has_ties:
            return NO_INDICES
        heads = np.repeat(self.offsets[:-1], np.diff(self.offsets))
        if not self.line.has_ties:
            return np.maximum(np.arange(size) - (shift - 1), heads)
        is_new = self.line.elapsed > 0
        steps = np.cumsum(is_new) - 1
        return np.maximum(np.flatnonzero(is_new)[np.maximum(steps - (shift - 1), 0)], heads)

    def distances(self, values: Floats) -> Floats:
        """How far a line is carried, from the last row that it has seen to the one it predicts."""
        formula = self._walk.formula_for(self.line.clock.dtype)
        if not formula.rule.pace:
            return NO_FLOATS
        rows = np.arange(self.line.size)
        stops = self.stops if len(self.stops) else rows
        if self.per is not None:
            ages = times.ages(self.line.clock, np.maximum(stops - 1, 0), self.line.clock)
            return np.minimum(ages * formula.rule.pace, FAR)
        if formula.rule.ignore_na:  # only observations take up places
            present = np.isfinite(values)
            if len(self.weights):
                present &= self.weights > 0
            places: Floats = np.cumsum(present, dtype=float) - present
            return places - places[stops] + 1
        return rows - stops + 1.0
