"""Stands in for a window where a quantile has none, and keeps the rows that still weigh anything.

Which those are depends on the decay and on the column's gaps, so each task has a tail of its own.
Only observations stay in it. Unless times say how far apart they are, each holds its own decay.
"""

import sys
from collections.abc import Mapping

import numpy as np

from ewa_frames._engine.history import Field, Fields, Kind, Tail
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order import times
from ewa_frames._engine.order.layout import Layout
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._engine.quantiles import pieces
from ewa_frames._engine.running.task import Task
from ewa_frames._engine.windows.ranges import OfRows, Ranges
from ewa_frames._jit import NO_FLOATS, Array, Indices, run_kernel
from ewa_frames._kernels import horizons
from ewa_frames._kernels.rows import Inputs

_TIME = Field(Kind.TIME)
_WEIGHTS = Field(Kind.WEIGHTS)
_DECAYS = Field(Kind.DECAYS)


class Horizons:
    """Each group's rows end to end, after its earlier ones. Without a tail, none are to be kept."""

    def __init__(self, task: Task, line: Timeline, tail: Tail | None) -> None:
        self._task = task
        self._earlier = tail.fields if tail else {}
        self._laid: Fields = {}
        self.middles = tail.middles if tail else {}
        self.layout = Layout(line.groups, tail.groups) if tail else Layout(line.groups)
        self.ranges = OfRows(sys.maxsize, self.layout, {})
        self.rule = task.formula.rule
        own = task.inputs
        values = self._lay(Field(Kind.VALUES, column=task.column), own.values)
        weights = self._lay(_WEIGHTS, own.weights)
        if not tail:
            lay = self.layout.lay
            self.inputs = Inputs(values, 1, NO_FLOATS, weights, lay(own.elapsed), lay(own.decays))
            return
        clock = self._lay(_TIME, line.clock) if task.walk.per else NO_FLOATS
        if task.walk.per and not self.rule.varies:
            self.inputs = Inputs(values, weights=weights, elapsed=times.gaps(clock))
            return
        decays = arrays.allocate(line.size)
        run_kernel(horizons.decay_of_each, self.rule, own, decays)
        self.rule = self.rule._replace(by_alpha=False)
        self.inputs = Inputs(values, weights=weights, decays=self._lay(_DECAYS, decays))

    def _lay(self, name: Field, array: Array) -> Array:
        if len(array):
            array = self._laid[name] = self.layout.lay(array, self._earlier.get(name, NO_FLOATS))
        return array

    @property
    def steps_in_time(self) -> bool:
        """Whether its shift goes by the times that it keeps. Tied rows are then one step."""
        return self._task.walk.keeps_earlier and _TIME in self._laid

    def before_each_time(self) -> Ranges:
        """For each row, those of its group that came at earlier times."""
        clock, offsets = self._laid[_TIME], self.layout.offsets
        firsts = np.repeat(self.layout.starts, self.layout.lengths)
        return firsts, times.stops(clock, offsets, clock, offsets, 1)

    def tail(self, needed_from: Mapping[int, int]) -> Tail:
        """The rows that later results need. Each middle is needed from some place in the store."""
        layout = self.layout
        stops = self._earliest_stops()
        middles = {}
        for group, middle in self.middles.items():
            stops[group] = layout.starts[group]  # so that all the rows after it stay
            middles[group] = middle._replace(start=needed_from[group])
        room = arrays.allocate(layout.size, np.int64), arrays.allocate(layout.size)
        kept = horizons.Kept(*room, np.empty(len(stops), np.int64))
        heaviest = pieces.heaviest(self.inputs.weights)
        count = run_kernel(
            horizons.keep, self.rule, self.inputs, heaviest, layout.offsets, stops, kept
        )
        fields = {name: laid[kept.rows[:count]] for name, laid in self._laid.items()}
        if _DECAYS in fields:
            fields[_DECAYS] = kept.decays[:count]
        return Tail(np.repeat(np.arange(len(stops)), kept.lengths), fields, middles)

    def _earliest_stops(self) -> Indices:
        """For each group, the rows before this place are in every later result."""
        layout = self.layout
        if not self.steps_in_time:
            return layout.ends.copy()
        clock = self._laid[_TIME]
        one_each = np.arange(len(layout.ends) + 1)
        return times.stops(clock, layout.offsets, clock[layout.ends - 1], one_each, 1)
