"""What the engine is told of the rows, and what it gives back."""

import operator
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._jit import NO_BITS, NO_FLOATS, Array, Bitmap, Flags, Floats, Indices, run_kernel
from ewa_frames._kernels import indexing
from ewa_frames._kernels.timing import NAT


class Clock(NamedTuple):
    """Times, or one key of `order_by`: int64, float64, datetime64 or timedelta64."""

    values: Array
    zone: str | None = None  # values with a zone are in UTC

    def blanks(self) -> Flags | None:
        """The rows that hold NaT, if any do."""
        if self.values.dtype.kind not in "mM":
            return None
        ticks = arrays.ticks(self.values)
        least = min(threads.split(lambda part: ticks[part].min(initial=0), len(ticks)))
        return ticks == NAT if least == NAT else None

    def show(self, row: int) -> str:
        if self.values.dtype.kind != "M":
            return str(self.values[row])
        return str(self.values[row]).replace("T", " ") + " UTC" * bool(self.zone)


class Rows(NamedTuple):
    groups: Grouping
    clocks: tuple[Clock, ...] = ()
    absent: Flags | None = None  # rows that take no part
    weights: Floats = NO_FLOATS
    other: Floats = NO_FLOATS
    decays: Floats = NO_FLOATS  # each row's beta or alpha or, with times, its halvings
    seeds: Floats = NO_FLOATS  # what its group starts from, if it is the first observation
    on: tuple[Floats, ...] = ()  # the regressors
    foreign: bool = False  # for times to read at: whether they are not the data's own rows

    @property
    def size(self) -> int:
        return self.groups.size

    def part(self, rows: slice | Indices, groups: Grouping | None = None) -> "Rows":
        """Some of the rows, in their own groups unless others are given."""

        def some(array: Array) -> Array:
            return array[rows] if len(array) else array

        size = len(range(self.size)[rows] if isinstance(rows, slice) else rows)
        return Rows(
            groups or Grouping(size, self.groups.count, some(self.groups.codes)),
            tuple(Clock(clock.values[rows], clock.zone) for clock in self.clocks),
            None if self.absent is None else self.absent[rows],
            some(self.weights),
            some(self.other),
            some(self.decays),
            some(self.seeds),
            tuple(map(some, self.on)),
        )

    def are_bare(self) -> bool:
        """Whether they are one group with no per-row option."""
        return self.groups.count == 1 and self.have_no_option()

    def have_no_option(self) -> bool:
        return all(map(operator.is_, self[1:], _NOTHING))

    def any_take_part(self) -> bool:
        return self.size > 0 and (self.absent is None or not self.absent.all())


_NOTHING = tuple(Rows._field_defaults.values())


def either(some: Flags | None, more: Flags | None) -> Flags | None:
    return more if some is None else some if more is None else some | more


class Nullable(NamedTuple):
    """A long column whose missing values are flagged, as Arrow has them."""

    values: Array
    valid: Bitmap


Block = Floats | Nullable  # a column, or several side by side with rows along the first axis


def filled(block: Block) -> Floats:
    """With NaN for a missing value."""
    if not isinstance(block, Nullable):
        return block
    out = arrays.allocate(len(block.values))
    threads.in_blocks(
        lambda part: run_kernel(indexing.fill_nulls, *block, part.start, part.stop, out), len(out)
    )
    return out


def each_column(*blocks: Block) -> list[Floats]:
    """The columns of these blocks, each contiguous."""
    columns = (c for b in map(filled, blocks) for c in ([b] if b.ndim == 1 else b.T))
    return [arrays.convert(column, np.float64) for column in columns]


def width(*blocks: Block) -> int:
    return sum(map(width_of, blocks))


def width_of(block: Block) -> int:
    return block.shape[1] if isinstance(block, np.ndarray) and block.ndim == 2 else 1


class Output(NamedTuple):
    """The results for a block."""

    values: Floats
    complete: bool = False  # known to hold no missing value
    missing: Bitmap = NO_BITS  # or else which are, if that is known


def side_by_side(outputs: list[Output]) -> Output:
    if len(outputs) == 1:
        return outputs[0]
    return Output(np.column_stack([output.values for output in outputs]))


Outputs = list[list[Output]]  # by the plan's result, and then by column
