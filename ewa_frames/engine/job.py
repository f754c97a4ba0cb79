"""One statistic of one block of columns, ready for the loops."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ewa_frames import arrays, threads
from ewa_frames.kernels import NO_FLOATS, Floats, call, loops
from ewa_frames.kernels.ops import LANES
from ewa_frames.kernels.recurrence import MEAN, Mean, Rule

Place = tuple[Any, Any]  # where a loop starts, as (rows, cells): integers, or a tuple for lanes
LANES_FROM = 8192  # values that repay setting up lanes
FEWEST_LANES = 4  # with fewer in use, one after the other is faster


class Job:
    """`values` is a column, or a block with rows along its first axis, contiguous either way."""

    __slots__ = ("blank", "columns", "extras", "inputs", "out", "rule", "size", "step", "values")

    def __init__(
        self,
        blank: Any,
        rule: Rule,
        values: Floats,
        other: Floats = NO_FLOATS,
        weights: Floats = NO_FLOATS,
        decays: Floats = NO_FLOATS,
        out: Floats | None = None,
    ) -> None:
        self.blank, self.rule, self.values, self.size = blank, rule, values, len(values)
        self.columns, stride, self.step = 1, 1, self.size
        if values.ndim == 2:
            self.columns = values.shape[1]
            if not values.flags.f_contiguous:
                stride, self.step = self.columns, 1
            values = values.ravel("K")
        self.inputs = loops.Inputs(values, stride, other, weights, decays)
        self.out = arrays.allocate(len(values)) if out is None else out.ravel("K")
        plain = type(blank) is Mean and rule.reading == MEAN
        unusual = rule.started or rule.ignore_na or len(weights) or len(decays)
        self.extras = None if plain and not unusual else True

    def results(self) -> Floats:
        if self.values.ndim == 1:
            return self.out
        return self.out.reshape(self.values.shape, order="F" if self.inputs.stride == 1 else "C")

    def run(self, loop: Callable[..., bool], place: Place, *rest: Any, write: bool = True) -> bool:
        out = self.out if write else NO_FLOATS
        return call(loop, self.blank, self.rule, self.inputs, self.extras, out, *place, *rest)

    def place(self, row: int, column: int) -> Place:
        return row, row * self.inputs.stride + column * self.step

    def moved(self, place: Place, by: int) -> Place:
        rows, cells = place
        if not isinstance(rows, tuple):
            return rows + by, cells + by * self.inputs.stride
        return tuple([r + by for r in rows]), tuple([c + by * self.inputs.stride for c in cells])

    def places(self, starts: list[int]) -> list[Place]:
        """A place for each start in each column, packed into lanes where that pays.

        The last pack repeats its last lane, which then writes the same results again.
        """
        places = [self.place(start, column) for start in starts for column in range(self.columns)]
        if len(places) < FEWEST_LANES or len(self.out) < LANES_FROM:
            return places
        places += places[-1:] * (-len(places) % LANES)
        rows, cells = zip(*places, strict=True)
        return [(rows[i : i + LANES], cells[i : i + LANES]) for i in range(0, len(places), LANES)]

    def segments(self, most: int) -> int:
        """How many stretches of each column, up to `most`, fill the lanes of every thread."""
        if len(self.out) < LANES_FROM:
            return 1
        wanted = LANES * threads.count(len(self.out))
        fewest = -(-wanted // self.columns)
        # A few more may fill the last round of packs better.
        options = range(min(fewest, most), min(2 * fewest, most) + 1) if fewest > 1 else [1]
        return max(1, min(options, key=lambda n: -(-n * self.columns // wanted) / max(n, 1)))

    def each(self, function: Callable[[Any], bool], items: list[Any]) -> bool:
        return all(threads.each(function, items, len(self.out)))


def width(place: Place) -> int:
    return LANES if isinstance(place[0], tuple) else 1


def flatten(record: Any) -> list[float]:
    """The fields of a state as the kernels lay them out."""
    return [x for part in record for x in flatten(part)] if isinstance(record, tuple) else [record]
