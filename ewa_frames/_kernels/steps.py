"""A shift of 1 with times, for a stream: each group keeps its track from before its last step.

That gives the results of rows that tie with the last time, and it can take in a late row, which
results alone could not.
"""

from typing import NamedTuple

from ewa_frames._jit import Floats, Indices
from ewa_frames._jit.ops import gather, load, store
from ewa_frames._jit.policy import costs
from ewa_frames._kernels.rows import (
    Formula,
    Inputs,
    all_defined,
    over_time,
    read_row,
    read_track,
    write,
)
from ewa_frames._statistics.recurrence import Row, Track, step


class Earlier(NamedTuple):
    """The rows before a group's last time, as they look from that time."""

    track: Track  # whose pending decay reaches to the last time
    distance: float  # from its latest row to the last time


@costs(row=2e-5, compilation=0.8)
def scan_steps(
    formula: Formula, inputs: Inputs, groups: Indices, tracks: Floats, earlier: Floats, out: Floats
) -> bool:
    """Advances the track of each row's group, and gives the result of its earlier steps."""
    complete = True
    for i in range(len(inputs.values)):
        group = gather(groups, 0, i) if len(groups) else 0
        track = load(tracks, group, Track(0.0, 0.0, formula.initial))
        row = read_row(inputs, formula.rule, 0, 0, i)
        before = _before(track, row, gather(inputs.elapsed, 0, i), earlier, group)
        store(tracks, group, step(track, row, formula.rule))
        results = read_track(formula, before.track, row.x, row.y, before.distance)
        write(out, 0, i, results)
        complete &= all_defined(results)
    return complete


@costs(row=5e-6, compilation=0.6)
def take_row(
    formula: Formula,
    cells: tuple[float, float, float, float],
    track: Floats,
    earlier: Floats,
    out: Floats,
) -> None:
    """Advances one track by one row. `earlier` is empty without a shift.

    `out` gets each reader's result for the row, and then each one's result with no shift.
    """
    x, y, weight, elapsed = cells
    rule = formula.rule
    row = Row(rule.beta, weight, x, y, rule.alpha, rule.pace)
    if rule.timed:
        decay, distance = over_time(elapsed, rule)
        row = Row(decay, weight, x, y, rule.alpha, distance)
    old = load(track, 0, Track(0.0, 0.0, formula.initial))
    new = step(old, row, rule)
    store(track, 0, new)
    latest = results = read_track(formula, new, x, y, 0.0)
    if len(earlier):
        before = _before(old, row, elapsed, earlier, 0)
        results = read_track(formula, before.track, x, y, before.distance)
    store(out, 0, (results, latest))


def _before(track: Track, row: Row, elapsed: float, earlier: Floats, group: int) -> Earlier:
    """What a row sees, given its group's track up to the row before."""
    pending, count, state = track
    before = Earlier(Track(pending * row.decay, count, state), row.distance)
    if elapsed == 0.0:
        return load(earlier, group, before)
    store(earlier, group, before)
    return before
