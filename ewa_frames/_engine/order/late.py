"""Rows that are no later than their group's last one in an earlier chunk."""

import numpy as np

from ewa_frames._engine.history import History, last_time
from ewa_frames._engine.rows import Clock, Rows
from ewa_frames._jit import Array, Flags


class OutOfOrder(ValueError):
    """A row is older than its group's last one in an earlier chunk."""

    group = 0  # its number among the chunk's groups

    def naming(self, key: object) -> "OutOfOrder":
        return OutOfOrder(str(self).replace("its group", f"its group, {key!r},", 1))


def fresh_rows(rows: Rows, history: History, clock: Array, last: Array) -> Flags:
    """The rows that take part and cannot be a replay of earlier chunks."""
    groups = rows.groups.code_of_each_row()
    present = np.ones(rows.size, bool) if rows.absent is None else ~rows.absent
    early = clock < last[groups] if history.overlap == "ties" else clock <= last[groups]
    replayed: Flags = early & history.known[groups] & present
    if history.overlap != "skip" and replayed.any():
        late = replayed & (clock < last[groups])
        row = int((late if late.any() else replayed).argmax())
        raise _out_of_order(rows, history, row, int(groups[row]), is_tie=not late.any())
    return present & ~replayed


def _out_of_order(rows: Rows, history: History, row: int, group: int, is_tie: bool) -> OutOfOrder:
    at = ", ".join(clock.show(row) for clock in rows.clocks)
    lasts = (Clock(history.fields[last_time(n)], c.zone) for n, c in enumerate(rows.clocks))
    reached = ", ".join(last.show(group) for last in lasts)
    if is_tie:
        advice = "If it is a new row, give the stream overlap='ties'"
    else:
        advice = "Sort the data by time before it is cut into chunks"
    if history.overlap == "raise":
        advice += ". If it is a replay, overlap='skip' leaves such rows out"
    error = OutOfOrder(
        f"a row at {at} arrived after earlier chunks had taken its group to {reached}. {advice}"
    )
    error.group = group
    return error
