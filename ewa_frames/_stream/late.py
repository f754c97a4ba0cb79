"""Rows that arrive after their group has moved on: how they are refused, or taken in."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames._engine import execute
from ewa_frames._engine.history import History, last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.merging import histories, idle, tracks
from ewa_frames._engine.order import times
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.late import Behind
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Block, Clock, Output, Outputs, Rows, each_column
from ewa_frames._jit import Array, Floats, Indices, run_kernel
from ewa_frames._kernels.late import Picked, slot_in, sort_out
from ewa_frames._stream import blind

Overlap = Literal["raise", "skip", "ties", "merge"]

_LAST = last_time(0)


class OutOfOrder(ValueError):
    """A row is no later than its group's last one from an earlier chunk.

    `group` is the group's key: a tuple with several `group_by`, and None with none.
    """

    __module__ = "ewa_frames"

    def __init__(self, message: str, group: object = None) -> None:
        super().__init__(message)
        self.group = group


def refusal(row: Behind, keys: list[pa.Array], overlap: Overlap, may_merge: bool) -> OutOfOrder:
    key = key_at(keys, row.group)
    group = f"its group, {key!r}," if keys else "its group"
    if row.is_tie:
        advice = "If it is a new row, give the stream overlap='ties'"
    elif may_merge:
        advice = "To take in late rows, give the stream overlap='merge'"
    else:
        advice = "Sort the data by time before it is cut into chunks"
    if overlap == "raise":
        advice += ". If it is a replay, overlap='skip' leaves such rows out"
    problem = f"a row at {row.at} arrived after earlier chunks had taken {group} to {row.reached}"
    return OutOfOrder(f"{problem}. {advice}", key)


def key_at(keys: list[pa.Array], number: int) -> object:
    values = tuple(key[number].as_py() for key in keys)
    return values[0] if len(values) == 1 else values or None


class Split(NamedTuple):
    """The rows of a chunk that take part."""

    late: Indices  # from before their group's last time
    others: Picked  # in order of time

    def arranged(self, rows: Rows, blocks: Sequence[Block]) -> tuple[Rows, list[Block]]:
        """The others as a chunk of their own."""
        return _some(rows, blocks, self.others)

    def restored(self, outputs: Outputs, size: int) -> Outputs:
        """Their results among so many rows, where the rest get missing ones."""
        return [
            [Output(_spread(out.values, self.others.rows, size)) for out in each]
            for each in outputs
        ]


def split(rows: Rows, history: History) -> Split | None:
    """None if no row is late."""
    if not history.known.any():
        return None
    clock = arrays.ticks(rows.clocks[0].values)
    never = -np.inf if clock.dtype.kind == "f" else np.iinfo(np.int64).min
    last = np.where(history.known, arrays.ticks(history.fields[_LAST]), never)
    absent = np.zeros(0, bool) if rows.absent is None else rows.absent
    codes = rows.groups.codes
    rest = arrays.allocate(rows.size, np.int64)
    room = Picked(*(arrays.allocate(rows.size, kind) for kind in (np.int64, clock.dtype, np.int64)))
    kept, late, behind = run_kernel(sort_out, clock, codes, last, absent, rest, room)
    if not late:
        return None
    if behind:
        stragglers = rest[::-1][:behind]
        run_kernel(slot_in, clock, codes, stragglers[argsort(clock[stragglers])], kept, room)
    return Split(rest[:late], Picked(*(array[: kept + behind] for array in room)))


def take_in(plan: Plan, rows: Rows, blocks: Sequence[Block], late: Indices, into: History) -> None:
    groups = rows.groups.code_of_each_row()[late]
    late_rows, columns = _some(rows, blocks, Picked(late, rows.clocks[0].values[late], groups))
    if plan.pairing or into.tails:
        _as_a_stream(plan, late_rows, columns, into)
        return
    ages = times.ages(late_rows.clocks[0].values, np.arange(len(late)), into.fields[_LAST][groups])
    given = tracks.LateRows(each_column(*columns), late_rows.other, late_rows.weights, ages, groups)
    tracks.take_rows(plan, given, into.fields)


def _as_a_stream(plan: Plan, rows: Rows, columns: Sequence[Block], into: History) -> None:
    """The way for any state: the late rows make one of their own, which is then merged."""
    groups, codes = np.unique(rows.groups.code_of_each_row(), return_inverse=True)
    rows = rows._replace(groups=Grouping(rows.size, len(groups), codes))
    own = History("ties", np.zeros(len(groups), bool))
    execute.advance(plan, rows, columns, own)
    idle.note(plan, rows, columns, {}, own.fields)
    histories.put_back(into, groups, blind.merged(plan, histories.part(into, groups), own))


def _some(rows: Rows, blocks: Sequence[Block], chosen: Picked) -> tuple[Rows, list[Block]]:
    """Of rows that all take part, with no option that depends on their order."""

    def take(array: Array) -> Array:
        return arrays.take(array, chosen.rows) if len(array) else array

    [clock] = rows.clocks
    some = Rows(
        Grouping(len(chosen.rows), rows.groups.count, chosen.groups),
        (Clock(chosen.clock.view(clock.values.dtype), clock.zone),),
        weights=take(rows.weights),
        other=take(rows.other),
        on=tuple(map(take, rows.on)),
    )
    return some, [take(column) for column in each_column(*blocks)]


def _spread(results: Floats, places: Indices, size: int) -> Floats:
    if results.ndim == 1:
        return arrays.put(results, places, size)
    width = results.shape[1]  # of matrices, which have as many rows for each of the chunk's
    matrices = np.full((size, width, width), np.nan)
    matrices[places] = results.reshape(-1, width, width)
    return np.asfortranarray(matrices.reshape(-1, width))
