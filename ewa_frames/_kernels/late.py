"""Loops that find a chunk's late rows, and put the rest in order if they nearly are so."""

from typing import NamedTuple

from ewa_frames._jit import Array, Flags, Indices
from ewa_frames._jit.ops import gather, scatter


class Picked(NamedTuple):
    """Some of a chunk's rows. Moving their times and groups with them saves a pass over each."""

    rows: Indices
    clock: Array
    groups: Indices


def sort_out(
    clock: Array, groups: Indices, last: Array, absent: Flags, rest: Indices, rising: Picked
) -> tuple[int, int, int]:
    """Lists the rows that take part in three sorts, and returns how many there are of each.

    `rising` gets those that keep to the order of time. `rest` gets the late ones from its start,
    and from its end the stragglers, which are only out of order within the chunk.
    """
    kept = late = stragglers = 0
    latest = clock[0]
    for i in range(len(clock)):
        if len(absent) and absent[i]:
            continue
        time = gather(clock, 0, i)
        group = gather(groups, 0, i) if len(groups) else 0
        if time < gather(last, 0, group):
            scatter(rest, 0, late, i)
            late += 1
        elif kept and time < latest:
            stragglers += 1
            scatter(rest, 0, len(rest) - stragglers, i)
        else:
            _put(rising, kept, i, time, group)
            kept += 1
            latest = time
    return kept, late, stragglers


def slot_in(clock: Array, groups: Indices, stragglers: Indices, count: int, into: Picked) -> None:
    """Among the first `count` rows, after which there is room. They are in order of time too."""
    for n in range(len(stragglers) - 1, -1, -1):
        row = stragglers[n]
        time = clock[row]
        while count and gather(into.clock, 0, count - 1) > time:
            count -= 1
            moved = gather(into.rows, 0, count)
            _put(
                into,
                count + n + 1,
                moved,
                gather(into.clock, 0, count),
                gather(into.groups, 0, count),
            )
        _put(into, count + n, row, time, groups[row] if len(groups) else 0)


def _put(ordered: Picked, place: int, row: int, time: float, group: int) -> None:
    scatter(ordered.rows, 0, place, row)
    scatter(ordered.clock, 0, place, time)
    scatter(ordered.groups, 0, place, group)
