"""One scan as many stretches side by side, with the bits of the sequential loop.

Each stretch guesses its starting state by running in from some way before. The recurrence forgets,
so the guess is nearly always the true state, bit for bit. `mend` checks that, and where it is not
so, redoes the stretch from the true state until the two agree.
"""

from typing import NamedTuple

import numpy as np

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
    length: int  # rows in a segment; a few are left over at the end
    lead: int  # rows to run in over
    spacing: int  # rows between checkpoints
    checkpoints: int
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
        done = scan(blank, rule, inputs, extras, target, rows, cells, start, stop, marks[at:])
        if checkpoint:
            whole &= done
        elif layout.lead:
            seed(layout, pack, layout.columns, tracks, marks)  # first segments need no guess
    return whole


def mend(
    blank: State,
    rule: Rule,
    inputs: Inputs,
    extras: Extras,
    out: Floats,
    columns: tuple[int, int],
    step: int,
    layout: Layout,
    tracks: Floats,
    marks: Floats,
) -> bool:
    """Walks each column's true state through its segments, and over the rows left at the end."""
    size, bits = len(out) // layout.columns, marks.view(np.int64)
    whole = True
    for column in range(*columns):
        track = tracks[column * layout.fields :]
        row = 0
        while row < size:
            segment, offset = divmod(row, layout.length)
            stop = size
            if segment < layout.segments:
                lane, end = segment * layout.columns + column, row - offset + layout.length
                at, agree = first_field(layout, lane, offset // layout.spacing), True
                for field in range(layout.fields):
                    agree &= track.view(np.int64)[field] == bits[at + field * LANES]
                if agree:
                    at = first_field(layout, lane, layout.checkpoints - 1)
                    for field in range(layout.fields):
                        track[field] = marks[at + field * LANES]
                    row = end
                    continue
                stop = min(row + layout.spacing, end)
            whole &= scan(blank, rule, inputs, extras, out, 0, column * step, row, stop, track)
            row = stop
    return whole
