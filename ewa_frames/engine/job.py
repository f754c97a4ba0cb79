"""One statistic of one block of columns, ready for the loops."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ewa_frames import arrays, threads
from ewa_frames.kernels import NO_FLOATS, Floats, compiled, loops
from ewa_frames.kernels.ops import LANES
from ewa_frames.kernels.recurrence import SUM, Mean, Rule

Place = tuple[Any, Any]  # where a loop starts, as (rows, cells): integers, or a tuple for lanes
LANES_FROM = 8192  # values that repay setting up lanes
FEWEST_LANES = 5  # with fewer in use, one after the other is faster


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
        unusual = rule.started or rule.ignore_na or len(weights) or len(decays)
        self.extras = None if rule.reading != SUM and not unusual else True

    def results(self) -> Floats:
        if self.values.ndim == 1:
            return self.out
        return self.out.reshape(self.values.shape, order="F" if self.inputs.stride == 1 else "C")

    def run(self, loop: Callable[..., bool], *rest: Any) -> bool:
        arguments = (self.blank, self.rule, self.inputs, self.extras, self.out, *rest)
        variant = type(self.blank), self.extras, type(rest[0])
        return compiled(loop, arguments, *variant)(*arguments)

    def place(self, row: int, column: int) -> Place:
        return row, row * self.inputs.stride + column * self.step

    def in_lanes(self, stretches: int) -> bool:
        """Whether this many stretches of each column are worth running side by side."""
        return stretches * self.columns >= FEWEST_LANES and len(self.out) >= LANES_FROM

    def places(self, starts: Sequence[int], lanes: bool) -> list[Place]:
        """A place for each start in each column, packed into lanes or not."""
        if lanes:
            return _packs(tuple(starts), self.columns, self.inputs.stride, self.step)
        return [self.place(start, column) for start in starts for column in range(self.columns)]

    def work(self, cost: int = 1) -> int:
        """The job's size for `threads`, given its loop's cost beside that of the plain mean."""
        return len(self.out) * cost * (1 if isinstance(self.blank, Mean) else 2)

    def segments(self, most: int, cost: int = 1) -> int:
        """How many stretches of each column, up to `most`, fill the lanes of every thread."""
        wanted = LANES * threads.count(self.work(cost))
        fewest = -(-wanted // self.columns)
        if fewest == 1 or wanted % self.columns == 0 or most <= fewest:
            return max(1, min(fewest, most))
        # A few more may fill the last round of packs better.
        options = range(fewest, min(2 * fewest, most) + 1)
        return min(options, key=lambda n: -(-n * self.columns // wanted) / n)

    def each(self, function: Callable[[Any], bool], items: Sequence[Any], cost: int = 1) -> bool:
        return all(threads.each(function, items, self.work(cost)))


@functools.lru_cache(maxsize=16)
def _packs(starts: tuple[int, ...], columns: int, stride: int, step: int) -> list[Place]:
    """The last pack repeats its last lane, which then writes the same results again."""
    count = len(starts) * columns
    lanes = np.minimum(np.arange(count + -count % LANES), count - 1).reshape(-1, LANES)
    rows = np.array(starts)[lanes // columns]
    cells = rows * stride + lanes % columns * step
    return list(zip(map(tuple, rows.tolist()), map(tuple, cells.tolist()), strict=True))


def width(place: Place) -> int:
    return LANES if isinstance(place[0], tuple) else 1


def flatten(record: Any) -> list[float]:
    """The fields of a state as the kernels lay them out."""
    return [x for part in record for x in flatten(part)] if isinstance(record, tuple) else [record]


def track_fields(blank: Any) -> int:
    """The floats in a track or a span: a decay, a count, and the state."""
    return 2 + len(flatten(blank))
