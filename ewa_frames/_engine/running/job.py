"""One call of a loop on one block, divided among lanes and threads."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.routes.route import Folding
from ewa_frames._engine.rows import Output
from ewa_frames._engine.tracks import fresh_track, is_heavy
from ewa_frames._jit import NO_FLOATS, loaded, runnable
from ewa_frames._jit.ops import LANES, Place, outline
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._tuning import thresholds

Item = TypeVar("Item")
Result = TypeVar("Result")
Start = tuple[Place, Place]  # of a loop: its row, and that row's cell among the values


class Job:
    """The values are a column, or a block that is contiguous either way."""

    def __init__(
        self,
        formula: Formula,
        inputs: Inputs,
        queries: Queries,
        folding: Folding,
        results: int | None = None,
        known: str | None = None,
    ) -> None:
        """There are as many `results` as rows, unless that says otherwise.

        A caller that has the `known` of an earlier job like this one spares working it out.
        """
        values = inputs.values
        self.size = len(values)
        self.columns = 1
        self.step = self.size  # cells from one column to the next
        self.origin = 0 if inputs.stride > 0 else self.size - 1  # the cell of the first row
        self.shape = values.shape if results is None else (results,)
        if values.ndim == 2:
            self.columns = stride = values.shape[1]
            self.step = 1
            if values.flags.f_contiguous:
                stride, self.step = 1, self.size
            inputs = inputs._replace(values=values.ravel("K"), stride=stride)
            queries = queries._replace(values=inputs.values)
        self.formula = formula
        self.inputs = inputs
        self.queries = queries
        cells = values.size if results is None else results
        self.out = arrays.allocate(cells * len(formula.empties)) if cells else NO_FLOATS
        self.known = self._known(folding) if known is None else known

    def outputs(self, complete: bool) -> list[Output]:
        if len(self.shape) == len(self.formula.empties) == 1:
            return [Output(self.out, complete)]
        parts = self.out.reshape(len(self.formula.empties), -1)
        order: Literal["C", "F"] = "F" if self.inputs.stride == 1 else "C"
        return [Output(part.reshape(self.shape, order=order), complete) for part in parts]

    def run(self, loop: Callable[..., Result], *rest: object) -> Result:
        formula = self.formula
        arguments = (formula, self.inputs, self.queries, self.known, self.out, *rest)
        variant = type(formula.initial), formula.readers, self.known, type(rest[0])
        function = loaded(loop, variant) or runnable(loop, arguments, variant, self._steps())
        return function(*arguments)

    def _steps(self) -> int:
        """For the cost uncompiled: a row has one for each field, and six for a decay by time."""
        steps = len(fresh_track(self.formula.initial))
        if len(self.inputs.elapsed):
            steps += 6
        return steps * max(len(self.inputs.values), len(self.queries.stops))

    def _known(self, folding: Folding) -> str:
        """What the loop may take for granted (see `ops.fold`)."""
        inputs, queries = self.inputs, self.queries
        if folding is Folding.NONE:
            return "" if len(inputs.decays) else _without_decays(self.formula)
        # Only the plain mean is quick enough to feel the tests for nulls, groups and a shift.
        is_plain = not (len(inputs.valid) or len(inputs.starts) or is_heavy(self.formula.initial))
        if folding is Folding.COMMON and not is_plain:
            return _outline(self.formula) + outline(inputs + queries, _COMMONLY_OPEN)
        return _outline(self.formula) + outline(inputs + queries)

    def place(self, row: int, column: int) -> tuple[int, int]:
        return row, self.origin + row * self.inputs.stride + column * self.step

    def places(self, starts: Sequence[int], lanes: bool) -> Sequence[Start]:
        """A place for each start in each column, packed into lanes or not."""
        if lanes:
            return _packs(tuple(starts), self.columns, self.origin, self.inputs.stride, self.step)
        return [self.place(start, column) for start in starts for column in range(self.columns)]

    def fills_lanes(self, stretches: int) -> bool:
        """Whether this many stretches of each column are worth running side by side."""
        return stretches * self.columns >= thresholds.FEWEST_LANES

    def work(self, cost: int = 1) -> int:
        """The job's size for `threads`, given its loop's cost beside that of the plain mean."""
        if is_heavy(self.formula.initial) or len(self.inputs.elapsed):
            cost *= thresholds.HEAVY_COST
        return self.size * self.columns * cost

    def segments(self, most: int, cost: int = 1) -> int:
        """How many stretches of each column, up to `most`, fill the lanes of every thread."""
        wanted = LANES * threads.count(self.work(cost))
        fewest = -(-wanted // self.columns)
        if fewest == 1 or wanted % self.columns == 0 or most <= fewest:
            return max(1, min(fewest, most))

        def time_taken(stretches: int) -> float:
            rounds = -(-stretches * self.columns // wanted)
            return rounds / stretches

        # A few more may fill the last round of packs better.
        return min(range(fewest, min(2 * fewest, most) + 1), key=time_taken)

    def each(self, function: Callable[[Item], bool], items: Sequence[Item], cost: int = 1) -> bool:
        return all(threads.each(function, items, self.work(cost)))


_FIELDS = Inputs._fields + Queries._fields
_COMMONLY_OPEN = tuple(map(_FIELDS.index, ("valid", "starts", "shift", "hidden")))
_outline = functools.lru_cache(maxsize=64)(outline)


def _without_decays(formula: Formula) -> str:
    """A decay for each row is rare, and its code would slow the loop and its compilation."""
    initial, rule, readers, empties = formula
    state = len(fresh_track(initial)) - 2  # which leaves out the decay and the count
    before = state + len(rule) + len(readers) + len(empties) + _FIELDS.index("decays")
    return "?" * before + "0"


@functools.lru_cache(maxsize=16)
def _packs(
    starts: tuple[int, ...], columns: int, origin: int, stride: int, step: int
) -> list[Start]:
    """The last pack repeats its last lane, which then writes the same results again."""
    if columns == stride == 1:  # NumPy is slow for this, and a window asks it for each long group
        starts += starts[-1:] * (-len(starts) % LANES)
        packs = (starts[first : first + LANES] for first in range(0, len(starts), LANES))
        return [(pack, pack) for pack in packs]
    count = len(starts) * columns
    lanes = np.minimum(np.arange(count + -count % LANES), count - 1).reshape(-1, LANES)
    rows = np.array(starts)[lanes // columns]
    cells = origin + rows * stride + lanes % columns * step
    return list(zip(map(tuple, rows.tolist()), map(tuple, cells.tolist()), strict=True))
