"""Cuts a scan into segments for the lanes and threads. `_kernels.segments` has the idea."""

import functools

import numpy as np

from ewa_frames._engine.machine import threads
from ewa_frames._engine.order import rates
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.running.job import Job
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import Floats, Indices
from ewa_frames._jit.ops import LANES, WORD
from ewa_frames._kernels.rows import Inputs
from ewa_frames._kernels.segments import Segments, mend, scan_packs
from ewa_frames._statistics.recurrence import Rule
from ewa_frames._tuning import thresholds


def cut_up(job: Job, groups: Grouping) -> Segments | None:
    """None if the memory is so long that lanes would spend most of their time on running in."""
    lead = _settling_rows(job.formula.rule, job.inputs, job.size)
    if groups.count > 1 and lead > job.size / thresholds.LONG_LEAD:
        lead = min(lead, int(groups.lengths.max()))  # a new group forgets everything
    most = job.size // max(lead, thresholds.SHORTEST_SEGMENT)
    if job.columns == 1:
        if job.size < thresholds.LEADS_IN_A_COLUMN * lead + LANES * thresholds.SHORTEST_SEGMENT:
            return None
        # The first segment needs no run-in, so its lane spends that time on the column's head.
        return _cut(job, job.segments(max(most, LANES)), head=lead, lead=lead)
    count = job.segments(most)
    if not job.fills_lanes(count):
        return None
    if count == 1:  # the columns alone fill the lanes
        lead = 0
    return _cut(job, count, head=0, lead=lead)


def _cut(job: Job, count: int, head: int, lead: int) -> Segments:
    length = (job.size - head) // count
    spacing = length
    if count > 1:
        if length > 256:  # an odd number of cache lines, so that lanes share no cache set
            length -= (length - 8) % 16
        spacing = max(thresholds.CHECKPOINT, job.size - head - count * length)
    if not head:  # the second segment can run in only over the first
        lead = min(lead, length)
    return Segments(
        columns=job.columns,
        each=count,
        head=head,
        length=length,
        rest=job.size - head - count * length,
        lead=lead,
        spacing=spacing,
        checkpoints=-(-length // spacing) + 2,
        fields=len(fresh_track(job.formula.initial)),
    )


def scan(job: Job, cut: Segments, tracks: Floats) -> bool:
    """`tracks` is flat."""
    places = _places(cut, job.origin, job.inputs.stride, job.step)
    packs = len(places) // (4 * LANES)
    saved = np.empty(packs * cut.checkpoints * cut.fields * LANES)
    if packs == 1 or threads.count(job.work()) == 1:
        complete, joined = job.run(scan_packs, (0, packs), True, places, cut, tracks, saved)
    else:

        def scan_pack(pack: int) -> bool:
            return job.run(scan_packs, (pack, pack + 1), False, places, cut, tracks, saved)[0]

        complete = job.each(scan_pack, range(packs))
        _, joined = job.run(scan_packs, (0, 0), True, places, cut, tracks, saved)
    if joined:
        return complete

    def mend_column(column: int) -> bool:
        return job.run(mend, column, job.place(0, column)[1], cut, tracks, saved)

    return job.each(mend_column, range(job.columns)) and complete


@functools.lru_cache(maxsize=64)
def _places(cut: Segments, origin: int, stride: int, step: int) -> Indices:
    """Four places for each lane of each pack: its run-in's row and cell, and then its segment's.

    The last pack repeats its last lane, which then writes the same results again.
    """
    count = cut.each * cut.columns
    lanes = [*range(count), *[count - 1] * (-count % LANES)]
    places: list[int] = []
    for first in range(0, len(lanes), LANES):
        pack = [divmod(lane, cut.columns) for lane in lanes[first : first + LANES]]
        starts = [cut.head + segment * cut.length for segment, _ in pack]
        columns = [origin + column * step for _, column in pack]
        for rows in [max(start - cut.lead, 0) for start in starts], starts:
            places += rows
            places += [row * stride + cell for row, cell in zip(rows, columns, strict=True)]
    return np.array(places)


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
        gaps = inputs.elapsed[:: size // thresholds.LEAD_SAMPLE + 1]
        if len(inputs.decays):
            gaps = rates.stretched(gaps, inputs.decays[:: size // thresholds.LEAD_SAMPLE + 1], rule)
        gaps = gaps[gaps < np.inf]
        with np.errstate(all="ignore"):
            return float(1 - np.exp2(gaps * rule.rate).mean()) if len(gaps) else 1.0
    if len(inputs.decays):
        usual = float(inputs.decays[:: size // thresholds.LEAD_SAMPLE + 1].mean())
        return usual if rule.by_alpha else 1 - usual
    return rule.alpha


def _share_present(inputs: Inputs) -> float:
    sample = inputs.values[:: len(inputs.values) // (8 * thresholds.LEAD_SAMPLE) + 1]
    present = float(np.isfinite(sample).mean())
    if not len(inputs.valid):
        return present
    flags = np.bitwise_count(inputs.valid[:: len(inputs.valid) // thresholds.LEAD_SAMPLE + 1])
    # A null may hide a NaN, so the two shares do not multiply.
    return min(present, float(flags.mean()) / WORD)
