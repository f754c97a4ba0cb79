"""One scan as many stretches side by side, with the bits of the sequential loop.

Each stretch guesses its starting state by running in from some way before. The recurrence forgets,
so the guess is nearly always the true state, bit for bit. `join_up` checks that. Where it is not
so, `mend` redoes the stretch from the true state until the two agree.
"""

from math import copysign
from typing import NamedTuple

from ewa_frames.kernels import Floats
from ewa_frames.kernels.loops import Extras, Inputs, scan
from ewa_frames.kernels.ops import LANES
from ewa_frames.kernels.recurrence import Rule, State


class Layout(NamedTuple):
    """Lane n takes segment n // columns of column n % columns. Eight lanes make a pack.

    The states along the way are kept as marks[pack, checkpoint, field, lane in the pack].
    """

    columns: int
    segments: int
    length: int  # rows in a segment
    rest: int  # rows left over at the end, which every lane runs on for; at most `spacing`
    lead: int  # rows to run in over
    spacing: int  # rows between checkpoints
    checkpoints: int  # from the start of a segment to its end, and one after the rest
    fields: int


def first_field(layout: Layout, lane: int, checkpoint: int) -> int:
    return (lane // LANES * layout.checkpoints + checkpoint) * layout.fields * LANES + lane % LANES


def seed(layout: Layout, pack: int, below: int, tracks: Floats, marks: Floats) -> None:
    """Gives each lane below a number its column's state at row 0."""
    for lane in range(pack * LANES, min(pack * LANES + LANES, below)):
        column = min(lane, layout.segments * layout.columns - 1) % layout.columns
        for field in range(layout.fields):
            value = tracks[column * layout.fields + field]
            marks[first_field(layout, lane, 0) + field * LANES] = value


def scan_pack(
    blank: State,
    rule: Rule,
    inputs: Inputs,
    extras: Extras,
    out: Floats,
    place: tuple[int, int],
    run_in: tuple[int, int],
    pack: int,
    layout: Layout,
    tracks: Floats,
    marks: Floats,
) -> bool:
    seed(layout, pack, pack * LANES + LANES, tracks, marks)
    size = layout.fields * LANES
    whole = True
    for checkpoint in range(layout.checkpoints):
        at = first_field(layout, pack * LANES, checkpoint)
        (rows, cells), target, start, stop = run_in, out[:0], 0, layout.lead
        if checkpoint:
            for cell in range(at, at + size):
                marks[cell] = marks[cell - size]
            (rows, cells), target, start = place, out, (checkpoint - 1) * layout.spacing
            stop = min(start + layout.spacing, layout.length)
            if checkpoint == layout.checkpoints - 1:
                start, stop = layout.length, layout.length + layout.rest
        done = scan(blank, rule, inputs, extras, target, rows, cells, start, stop, marks[at:])
        if checkpoint:
            whole &= done
        elif layout.lead:
            seed(layout, pack, layout.columns, tracks, marks)  # first segments need no guess
    return whole


def agree(layout: Layout, marks: Floats, at: int, other: Floats, start: int, stride: int) -> bool:
    """Whether a marked state equals another, down to the signs of its zeros."""
    same = True
    for field in range(layout.fields):
        a, b = marks[at + field * LANES], other[start + field * stride]
        same &= a == b and copysign(1.0, a) == copysign(1.0, b)
    return same


def take(layout: Layout, marks: Floats, at: int, track: Floats) -> None:
    for field in range(layout.fields):
        track[field] = marks[at + field * LANES]


def join_up(layout: Layout, marks: Floats, tracks: Floats) -> bool:
    """Whether each segment began as the one before ended. If so, `tracks` gets the final states."""
    lanes = layout.segments * layout.columns
    for lane in range(layout.columns, lanes):
        end = first_field(layout, lane - layout.columns, layout.checkpoints - 2)
        if not agree(layout, marks, first_field(layout, lane, 0), marks, end, LANES):
            return False
    for column in range(layout.columns):
        final = first_field(layout, lanes - layout.columns + column, layout.checkpoints - 1)
        take(layout, marks, final, tracks[column * layout.fields :])
    return True


def mend(
    blank: State,
    rule: Rule,
    inputs: Inputs,
    extras: Extras,
    out: Floats,
    column: int,
    cells: int,
    layout: Layout,
    tracks: Floats,
    marks: Floats,
) -> bool:
    """Walks a column's true state through its segments, and over the rows left at the end."""
    size = layout.segments * layout.length + layout.rest
    track = tracks[column * layout.fields :]
    whole, row = True, 0
    while row < size:
        segment, offset = row // layout.length, row % layout.length
        stop = size
        if segment < layout.segments:
            lane, end = segment * layout.columns + column, row - offset + layout.length
            at = first_field(layout, lane, offset // layout.spacing)
            # The first rows are always redone: the lane before may have run on into them.
            if offset and agree(layout, marks, at, track, 0, 1):
                take(layout, marks, first_field(layout, lane, layout.checkpoints - 2), track)
                row = end
                continue
            stop = min(row + layout.spacing, end)
        whole &= scan(blank, rule, inputs, extras, out, 0, cells, row, stop, track)
        row = stop
    return whole
