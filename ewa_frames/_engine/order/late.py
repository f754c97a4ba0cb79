"""Rows that are no later than their group's last one in an earlier chunk."""

import numpy as np

from ewa_frames._engine.history import History, last_time
from ewa_frames._engine.rows import Clock, Rows
from ewa_frames._jit import Array, Flags


class Behind(Exception):
    """There is such a row, and the history's `overlap` does not allow it."""

    def __init__(self, group: int, at: str, reached: str, is_tie: bool) -> None:
        self.group = group  # its number among the chunk's groups
        self.at = at
        self.reached = reached  # the group's last time
        self.is_tie = is_tie


def fresh_rows(rows: Rows, history: History, clock: Array, last: Array) -> Flags:
    """The rows that take part and cannot be a replay of earlier chunks."""
    groups = rows.groups.code_of_each_row()
    present = np.ones(rows.size, bool) if rows.absent is None else ~rows.absent
    early = clock < last[groups] if history.overlap == "ties" else clock <= last[groups]
    replayed: Flags = early & history.known[groups] & present
    if history.overlap != "skip" and replayed.any():
        late = replayed & (clock < last[groups])
        row = int((late if late.any() else replayed).argmax())
        raise _behind(rows, history, row, int(groups[row]), is_tie=not late.any())
    return present & ~replayed


def _behind(rows: Rows, history: History, row: int, group: int, is_tie: bool) -> Behind:
    at = ", ".join(clock.show(row) for clock in rows.clocks)
    lasts = (Clock(history.fields[last_time(n)], c.zone) for n, c in enumerate(rows.clocks))
    reached = ", ".join(last.show(group) for last in lasts)
    return Behind(group, at, reached, is_tie)
