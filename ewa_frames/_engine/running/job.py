"""One call of a loop on one block, divided among lanes and threads."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ewa_frames._engine import thresholds
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.rows import Output
from ewa_frames._jit import NO_FLOATS, Floats, compiled
from ewa_frames._jit.ops import LANES, OPEN, Place, flatten, outline
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._statistics.recurrence import State


class Job:
    """The values are a column, or a block that is contiguous either way."""

    __slots__ = (
        "columns",
        "formula",
        "inputs",
        "known",
        "origin",
        "out",
        "queries",
        "shape",
        "size",
        "step",
    )

    def __init__(
        self, formula: Formula, inputs: Inputs, queries: Queries, results: int | None = None
    ) -> None:
        """There are as many `results` as rows, unless that says otherwise."""
        values = inputs.values
        self.size = self.step = len(values)
        self.origin = 0 if inputs.stride > 0 else self.size - 1  # the cell of the first row
        self.columns, self.shape = 1, values.shape if results is None else (results,)
        if values.ndim == 2:
            self.columns = values.shape[1]
            stride = 1 if values.flags.f_contiguous else self.columns
            self.step = self.size if values.flags.f_contiguous else 1
            inputs = inputs._replace(values=values.ravel("K"), stride=stride)
            queries = queries._replace(values=inputs.values)
        self.formula, self.inputs, self.queries = formula, inputs, queries
        cells = (values.size if results is None else results) * len(formula.empties)
        self.out = arrays.allocate(cells) if cells else NO_FLOATS
        self.known = self._known(values.size) if values.size >= thresholds.LANES_FROM else ""

    def _known(self, size: int) -> str:
        """What the loop may take for granted (see `ops.fold`). Each answer costs a compilation."""
        rule, inputs, queries = self.formula.rule, self.inputs, self.queries
        if size < thresholds.FOLD_FROM:
            rare = inputs.weights, inputs.elapsed, inputs.decays, queries.stops
            if rule.started or rule.ignore_na or rule.min_periods > 1 or any(map(len, rare)):
                return ""
            if len(inputs.valid) or len(inputs.starts) or is_heavy(self.formula.initial):
                inputs = inputs._replace(valid=OPEN, starts=OPEN)
                queries = queries._replace(shift=OPEN, hidden=OPEN)
        return _outline(self.formula) + outline((*inputs, *queries))

    def outputs(self, complete: bool) -> list[Output]:
        if len(self.shape) == len(self.formula.empties) == 1:
            return [Output(self.out, complete)]
        parts = self.out.reshape(len(self.formula.empties), -1)
        order: Any = "F" if self.inputs.stride == 1 else "C"
        return [Output(part.reshape(self.shape, order=order), complete) for part in parts]

    def run(self, loop: Callable[..., bool], *rest: Any) -> bool:
        formula, known = self.formula, self.known
        arguments = (formula, self.inputs, self.queries, known, self.out, *rest)
        variant = type(formula.initial), formula.readers, known, type(rest[0])
        return compiled(loop, arguments, *variant)(*arguments)

    def place(self, row: int, column: int) -> tuple[int, int]:
        """Where a loop starts, as (rows, cells)."""
        return row, self.origin + row * self.inputs.stride + column * self.step

    def in_lanes(self, stretches: int) -> bool:
        """Whether this many stretches of each column are worth running side by side."""
        enough = min(stretches * self.columns, LANES) >= thresholds.FEWEST_LANES
        return enough and self.size * self.columns >= thresholds.LANES_FROM

    def places(self, starts: Sequence[int], lanes: bool) -> Sequence[tuple[Place, Place]]:
        """A place for each start in each column, packed into lanes or not."""
        if lanes:
            return _packs(tuple(starts), self.columns, self.origin, self.inputs.stride, self.step)
        return [self.place(start, column) for start in starts for column in range(self.columns)]

    def work(self, cost: int = 1) -> int:
        """The job's size for `threads`, given its loop's cost beside that of the plain mean."""
        heavy = is_heavy(self.formula.initial) or len(self.inputs.elapsed)
        return self.size * self.columns * cost * (2 if heavy else 1)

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


_outline = functools.lru_cache(maxsize=64)(outline)


@functools.lru_cache(maxsize=16)
def _packs(
    starts: tuple[int, ...], columns: int, origin: int, stride: int, step: int
) -> list[tuple[Place, Place]]:
    """The last pack repeats its last lane, which then writes the same results again."""
    if columns == stride == 1:  # NumPy is slow for this, and a window asks it for each long group
        starts += starts[-1:] * (-len(starts) % LANES)
        return [(pack, pack) for pack in zip(*[iter(starts)] * LANES, strict=True)]
    count = len(starts) * columns
    lanes = np.minimum(np.arange(count + -count % LANES), count - 1).reshape(-1, LANES)
    rows = np.array(starts)[lanes // columns]
    cells = origin + rows * stride + lanes % columns * step
    return list(zip(map(tuple, rows.tolist()), map(tuple, cells.tolist()), strict=True))


@functools.lru_cache(maxsize=64, typed=True)
def fresh_track(initial: State) -> Floats:
    """A track before any row, as the kernels lay it out. A span has as many fields."""
    return np.array(flatten((0.0, 0.0, initial)))


def fresh_summaries(initial: State, count: int) -> Floats:
    """So many summaries of no rows. Each is the decay that is pending, and then a span."""
    return np.tile([1.0, 1.0, *fresh_track(initial)[1:]], (count, 1))


def is_heavy(initial: State) -> bool:
    """Whether the state holds more than a weight and a mean."""
    return len(fresh_track(initial)) > 4
