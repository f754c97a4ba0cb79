"""Rows that arrive after their group has moved on: how they are refused, or taken in."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from ewa_frames._engine import execute
from ewa_frames._engine.history import History, last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.merging import histories, idle
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.late import Behind
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Block, Rows, each_column
from ewa_frames._jit import NO_INDICES, Indices, run_kernel
from ewa_frames._kernels import timing
from ewa_frames._stream import blind

Overlap = Literal["raise", "skip", "ties", "merge"]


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


def find(rows: Rows, history: History) -> Indices:
    """The rows that take part, and are from before their group's last time."""
    if not history.known.any():
        return NO_INDICES
    clock = arrays.ticks(rows.clocks[0].values)
    last = arrays.ticks(history.fields[last_time(0)])
    late = arrays.allocate(rows.size, np.int64)
    late = late[: run_kernel(timing.list_late, clock, rows.groups.codes, last, history.known, late)]
    return late if rows.absent is None else late[~rows.absent[late]]


def take_in(
    plan: Plan, rows: Rows, blocks: Sequence[Block], history: History, late: Indices
) -> Rows:
    """Merges a stream of the late rows alone into the history. Returns the rows without them."""
    owners = rows.groups.code_of_each_row()[late]
    has_some = np.zeros(rows.groups.count, bool)
    has_some[owners] = True
    [groups] = has_some.nonzero()
    some = rows.part(late, Grouping(len(late), len(groups), (np.cumsum(has_some) - 1)[owners]))
    columns = [column[late] for column in each_column(*blocks)]
    own = History("ties", np.zeros(len(groups), bool))
    execute.advance(plan, some, columns, own)
    idle.note(plan, some, columns, {}, own.fields)
    histories.put_back(history, groups, blind.merged(plan, histories.part(history, groups), own))

    absent = np.zeros(rows.size, bool) if rows.absent is None else rows.absent.copy()
    absent[late] = True
    return rows._replace(absent=absent)
