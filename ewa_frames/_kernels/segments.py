"""One scan as many stretches side by side, with the bits of the sequential loop.

Each stretch guesses its starting state by running in from some way before. The recurrence forgets,
so the guess is nearly always the true state, bit for bit. `join_up` checks that. Where it is not
so, `mend` redoes the stretch from the true state until the two agree.
"""

from math import copysign
from typing import NamedTuple

from ewa_frames._jit import Floats, Indices, costs
from ewa_frames._jit.ops import LANES, everywhere, gather, in_step, store
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._kernels.scan import scan, scan_and_sum


class Segments(NamedTuple):
    """Lane n takes segment n // columns of column n % columns. Eight lanes make a pack.

    The states along the way are kept as saved[pack, checkpoint, field, lane in the pack].
    """

    columns: int
    each: int  # segments in each column
    head: int  # rows before the first. If any, the first lane takes them as its run-in
    length: int  # rows in a segment
    rest: int  # rows left over at the end, which every lane runs on for; at most `spacing`
    lead: int  # rows to run in over
    spacing: int  # rows between checkpoints
    checkpoints: int  # from the start of a segment to its end, and one after the rest
    fields: int


def first_field(cut: Segments, lane: int, checkpoint: int) -> int:
    return (lane // LANES * cut.checkpoints + checkpoint) * cut.fields * LANES + lane % LANES


def seed(cut: Segments, pack: int, below: int, tracks: Floats, saved: Floats) -> None:
    """Gives each lane below a number its column's state at row 0."""
    for lane in range(pack * LANES, min(pack * LANES + LANES, below)):
        column = min(lane, cut.each * cut.columns - 1) % cut.columns
        for field in range(cut.fields):
            value = tracks[column * cut.fields + field]
            saved[first_field(cut, lane, 0) + field * LANES] = value


def in_one_lane(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    known: str,
    out: Floats,
    packs: tuple[int, int],
    joins: bool,
    places: Indices,
    cut: Segments,
    tracks: Floats,
    saved: Floats,
) -> tuple[bool, bool]:
    """Stands in for `scan_packs` until that is compiled. In plain Python, lanes only cost time."""
    if not (joins and packs[1] > 0):  # so this is one thread's share
        return scan_packs(
            formula, inputs, queries, known, out, packs, joins, places, cut, tracks, saved
        )
    complete = True
    size = cut.head + cut.each * cut.length + cut.rest
    first_cells = places.reshape(-1, 4, LANES)[:, 1].ravel()
    for column, cells in enumerate(first_cells[: cut.columns].tolist()):
        track = tracks[column * cut.fields :]
        complete &= scan(formula, inputs, queries, known, out, 0, cells, 0, size, track)
    return complete, True


@costs(row=2e-6, compilation=1.0, stand_in=in_one_lane)
def scan_packs(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    known: str,
    out: Floats,
    packs: tuple[int, int],
    joins: bool,
    places: Indices,
    cut: Segments,
    tracks: Floats,
    saved: Floats,
) -> tuple[bool, bool]:
    """Scans a range of packs and, if it `joins`, returns also what `join_up` then finds.

    For each pack, `places` has the lanes' rows and cells for the run-in, and then for the segment.
    """
    complete = True
    size = cut.fields * LANES
    for pack in range(packs[0], packs[1]):
        seed(cut, pack, pack * LANES + LANES, tracks, saved)
        for checkpoint in range(cut.checkpoints):
            at = first_field(cut, pack * LANES, checkpoint)
            if checkpoint:
                for cell in range(at, at + size):
                    saved[cell] = saved[cell - size]
            # The other lanes of the first pack write guesses, over which true results come later.
            writes = checkpoint > 0 or (cut.head > 0 and pack == 0)
            target = out if writes else out[:0]
            place = (4 * pack + 2 * min(checkpoint, 1)) * LANES
            rows = gather(places, in_step(0, 1), place)
            cells = gather(places, in_step(0, 1), place + LANES)
            start, stop = rows_before(cut, checkpoint)
            total = scan_and_sum(
                formula, inputs, queries, known, target, rows, cells, start, stop, saved[at:]
            )
            if checkpoint:
                complete &= everywhere(total == total)
            elif writes:  # of which only the first lane's results stay
                store(saved[at + size :], 0, total)
                complete &= saved[at + size] == saved[at + size]
            if not (checkpoint or cut.head):
                seed(cut, pack, cut.columns, tracks, saved)  # first segments need no guess
    return complete, joins and join_up(cut, saved, tracks)


def rows_before(cut: Segments, checkpoint: int) -> tuple[int, int]:
    """Since the checkpoint before, counted from a lane's place."""
    if checkpoint == 0:
        return 0, cut.lead
    if checkpoint == cut.checkpoints - 1:
        return cut.length, cut.length + cut.rest
    start = (checkpoint - 1) * cut.spacing
    return start, min(start + cut.spacing, cut.length)


def agree(cut: Segments, saved: Floats, at: int, other: Floats, start: int, stride: int) -> bool:
    """Whether a saved state equals another, down to the signs of its zeros."""
    same = True
    for field in range(cut.fields):
        a, b = saved[at + field * LANES], other[start + field * stride]
        same &= a == b and copysign(1.0, a) == copysign(1.0, b)
    return same


def take(cut: Segments, saved: Floats, at: int, track: Floats) -> None:
    for field in range(cut.fields):
        track[field] = saved[at + field * LANES]


def join_up(cut: Segments, saved: Floats, tracks: Floats) -> bool:
    """Whether each segment began as the one before ended. If so, `tracks` gets the final states."""
    lanes = cut.each * cut.columns
    for lane in range(cut.columns, lanes):
        end = first_field(cut, lane - cut.columns, cut.checkpoints - 2)
        if not agree(cut, saved, first_field(cut, lane, 0), saved, end, LANES):
            return False
    for column in range(cut.columns):
        final = first_field(cut, lanes - cut.columns + column, cut.checkpoints - 1)
        take(cut, saved, final, tracks[column * cut.fields :])
    return True


@costs(row=2e-6, compilation=1.0)
def mend(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    known: str,
    out: Floats,
    column: int,
    cells: int,
    cut: Segments,
    tracks: Floats,
    saved: Floats,
) -> bool:
    """Walks a column's true state through its segments, and over the rows left at the end."""
    size = cut.each * cut.length + cut.rest
    track = tracks[column * cut.fields :]
    take(cut, saved, first_field(cut, column, 0), track)
    complete, row = True, 0
    spoilt = 0  # the rows before this may hold what a wrong lane wrote as it ran on
    while row < size:
        segment, offset = row // cut.length, row % cut.length
        stop = size
        if segment < cut.each:
            lane, end = segment * cut.columns + column, row - offset + cut.length
            at = first_field(cut, lane, offset // cut.spacing)
            if row >= spoilt and agree(cut, saved, at, track, 0, 1):
                take(cut, saved, first_field(cut, lane, cut.checkpoints - 2), track)
                row = end
                continue
            stop = min(row + cut.spacing, end)
            if stop == end:
                spoilt = end + cut.rest
        start = cut.head + row
        complete &= scan(
            formula, inputs, queries, known, out, 0, cells, start, cut.head + stop, track
        )
        row = stop
    return complete
