"""One task's quantiles, read from ranges of its rows, which lie group after group."""

import functools

import numpy as np

from ewa_frames._engine.history import Kind
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.quantiles import pieces, stored
from ewa_frames._engine.quantiles.horizons import Horizons
from ewa_frames._engine.rows import Output
from ewa_frames._engine.running.task import Task
from ewa_frames._engine.windows import middles
from ewa_frames._engine.windows.ranges import OfRows
from ewa_frames._engine.windows.window import Windows
from ewa_frames._jit import NO_INDICES, Floats, Indices
from ewa_frames._kernels.quantiles import Ranges
from ewa_frames._kernels.rows import Inputs
from ewa_frames._statistics.recurrence import Rule


class Ranking:
    def __init__(self, task: Task, kept: Windows | Horizons, rule: Rule, inputs: Inputs) -> None:
        """The inputs are in the layout of `kept`."""
        self._kept = kept
        self._rule = rule
        self._inputs = inputs
        self._asked = pieces.asking(task.walk.quantiles, rule.min_periods)
        self._sorted = {}
        for group, middle in kept.middles.items():
            inputs_of = functools.partial(middles.stored_inputs, inputs, task.column, middle.fields)
            self._sorted[group] = stored.sort(middle, task.field(Kind.VALUES), rule, inputs_of)

    def at_each_row(self, shift: int) -> list[Output]:
        """Of the chunk, in its own order."""
        layout = self._kept.layout
        ranges = self._of_each_row(min(shift, layout.size))
        if not layout.has_earlier_rows:
            return [*map(layout.restore, self._answer(ranges, layout.offsets))]
        own = arrays.ranges(layout.ends - layout.own_lengths, layout.own_lengths)
        offsets = np.append(0, np.cumsum(layout.own_lengths))
        outputs = []
        for output in self.between(ranges.firsts[own], ranges.stops[own], offsets):
            laid = arrays.allocate(layout.size)
            laid[own] = output.values
            outputs.append(layout.restore(Output(laid)))
        return outputs

    def _of_each_row(self, shift: int) -> Ranges:
        kept, layout = self._kept, self._kept.layout
        if shift and isinstance(kept, Horizons) and kept.steps_in_time:
            return Ranges(layout.size, *kept.before_each_time())
        alone = len(layout.lengths) == 1 and not layout.has_earlier_rows
        if alone and isinstance(kept.ranges, OfRows):
            return Ranges(layout.size, NO_INDICES, NO_INDICES, kept.ranges.rows, shift)
        return Ranges(layout.size, *kept.ranges.of_each_row(shift))

    def latest(self) -> list[Floats]:
        """For each group, after its last row."""
        firsts, stops = self._kept.ranges.latest()
        return [output.values for output in self.between(firsts, stops, np.arange(len(stops) + 1))]

    def between(self, firsts: Indices, stops: Indices, offsets: Indices) -> list[Output]:
        """For ranges of rows, which lie by group between the offsets."""
        return self._answer(Ranges(len(stops), firsts, stops), offsets)

    def _answer(self, ranges: Ranges, offsets: Indices) -> list[Output]:
        rule, inputs, asked = self._rule, self._inputs, self._asked
        out = arrays.allocate(len(asked.lows) * ranges.size)
        complete = True
        if len(self._sorted) < len(offsets) - 1:
            complete = pieces.answer(rule, inputs, ranges, asked, out)
        for group, middle in self._sorted.items():  # whose results so far lack their middle
            row = int(self._kept.layout.starts[group]) + self._kept.middles[group].after
            part = int(offsets[group]), int(offsets[group + 1])
            if part[0] < part[1]:
                complete &= stored.answer(middle, row, rule, inputs, ranges, part, asked, out)
        return [Output(values, complete) for values in out.reshape(len(asked.lows), -1)]

    def horizons_of_middles(self) -> dict[int, int]:
        """For each group with a middle, the place in the store that it is needed from."""
        return {group: middle.horizon for group, middle in self._sorted.items()}
