"""Cuts a scan into segments for the lanes and threads. `_kernels.segments` has the idea."""

import numpy as np

from ewa_frames._engine import thresholds
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.running.job import Job
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import Floats, run_kernel
from ewa_frames._jit.ops import LANES, WORD
from ewa_frames._kernels.rows import Inputs
from ewa_frames._kernels.segments import Segments, join_up, mend, scan_pack
from ewa_frames._statistics.recurrence import Rule

_SAMPLE = 256  # about how many rows stand for a column


def cut_up(job: Job, groups: Grouping) -> Segments | None:
    """None if too few segments would be longer than their run-in."""
    lead = _settling_rows(job.formula.rule, job.inputs, job.size)
    if groups.count > 1 and lead > job.size / thresholds.LONG_LEAD:
        lead = min(lead, int(groups.lengths.max()))  # a new group forgets everything
    count = job.segments(job.size // max(lead, thresholds.SHORTEST_SEGMENT))
    if not job.fills_lanes(count):
        return None
    fields = len(fresh_track(job.formula.initial))
    length = job.size // count
    if count == 1:
        return Segments(job.columns, 1, length, 0, 0, length, 3, fields)
    if length > 8:
        length -= (length - 8) % 16  # an odd number of cache lines, so lanes share no cache set
    rest = job.size - count * length
    spacing = max(thresholds.CHECKPOINT, rest)
    checkpoints = -(-length // spacing) + 2
    lead = min(lead, length)
    return Segments(job.columns, count, length, rest, lead, spacing, checkpoints, fields)


def scan(job: Job, cut: Segments, tracks: Floats) -> bool:
    starts = range(0, cut.each * cut.length, cut.length)
    places = job.places(starts, lanes=True)
    run_ins = job.places([max(start - cut.lead, 0) for start in starts], lanes=True)
    tracks = tracks.ravel()
    saved = np.empty(len(places) * cut.checkpoints * cut.fields * LANES)

    def scan_one_pack(pack: int) -> bool:
        return job.run(scan_pack, places[pack], run_ins[pack], pack, cut, tracks, saved)

    def mend_column(column: int) -> bool:
        return job.run(mend, column, job.place(0, column)[1], cut, tracks, saved)

    complete = job.each(scan_one_pack, range(len(places)))
    if run_kernel(join_up, cut, saved, tracks):
        return complete
    return job.each(mend_column, range(job.columns)) and complete


def _settling_rows(rule: Rule, inputs: Inputs, size: int) -> int:
    """About how many rows it takes to forget a wrong start. A bad guess costs only time."""
    rows = thresholds.FORGET / max(_forgotten_in_a_row(rule, inputs, size), 1e-18)
    present = 1.0
    if rule.ignore_na or rule.min_periods > 1:
        present = max(_share_present(inputs), 1e-3)
    if rule.ignore_na:
        rows /= present
    return int(max(rows + thresholds.SHORTEST_SEGMENT, 2 * rule.min_periods / present))


def _forgotten_in_a_row(rule: Rule, inputs: Inputs, size: int) -> float:
    if len(inputs.elapsed):
        gaps = inputs.elapsed[:: size // _SAMPLE + 1]
        gaps = gaps[gaps < np.inf]
        with np.errstate(all="ignore"):
            return float(1 - np.exp2(gaps * rule.rate).mean()) if len(gaps) else 1.0
    if len(inputs.decays):
        usual = float(inputs.decays[:: size // _SAMPLE + 1].mean())
        return usual if rule.by_alpha else 1 - usual
    return rule.alpha


def _share_present(inputs: Inputs) -> float:
    sample = inputs.values[:: len(inputs.values) // (8 * _SAMPLE) + 1]
    present = float(np.isfinite(sample).mean())
    if not len(inputs.valid):
        return present
    flags = np.bitwise_count(inputs.valid[:: len(inputs.valid) // _SAMPLE + 1])
    # A null may hide a NaN, so the two shares do not multiply.
    return min(present, float(flags.mean()) / WORD)
