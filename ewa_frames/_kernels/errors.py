"""How far forecasts miss."""

from typing import NamedTuple

from ewa_frames._jit import Floats, Indices, costs
from ewa_frames._jit.ops import LANES, fold, gather, load, store, where, widen
from ewa_frames._kernels.rows import Formula, Inputs, Queries, answer, read_row
from ewa_frames._statistics.recurrence import Row, Rule, Track, decay_over, finite, step

_EVERY_LANE = (0,) * LANES


def add_miss(
    sums: tuple[float, float], value: float, forecast: float, scale: float
) -> tuple[float, float]:
    error = value * scale - forecast * scale
    counts = finite(error)
    return sums[0] + where(counts, error * error, 0.0), sums[1] + where(counts, 1.0, 0.0)


def squared_error(
    values: Floats, forecasts: Floats, scale: float, sums: Floats
) -> tuple[float, float]:
    """Summed over the rows that have both, and the number of those. `sums` is room for lanes."""
    zero = widen(0.0, _EVERY_LANE)
    wide, rest = (zero, zero), (0.0, 0.0)
    for slot in range(len(values) // LANES):
        wide = add_miss(wide, load(values, slot, zero), load(forecasts, slot, zero), scale)
    store(sums, 0, wide)
    for i in range(len(values) // LANES * LANES, len(values)):
        rest = add_miss(rest, values[i], forecasts[i], scale)
    for lane in range(LANES):
        rest = rest[0] + sums[lane], rest[1] + sums[LANES + lane]
    return rest


class Aims(NamedTuple):
    """For each row, what its forecast is held against and is made from."""

    targets: Floats
    stops: Indices  # the first row that it may not see; empty if that is the row itself
    queries: Queries  # with the distances that a line is carried forward


class Jobs(NamedTuple):
    """Each job scores a range of groups, at one beta in each lane."""

    heads: Indices  # where each group's rows start
    ends: Indices
    firsts: Indices  # each job's first group, and the one after its last
    stops: Indices
    scales: Floats
    betas: Floats
    rates: Floats  # with times: as `Rule.rate`, for each beta


@costs(row=7e-5, compilation=1.0)
def score(
    formula: Formula,
    inputs: Inputs,
    aims: Aims,
    known: str,
    jobs: Jobs,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Stores the squared errors of some jobs, and their number. No forecast is written."""
    formula, inputs, aims = fold((formula, inputs, aims), known)
    rule, zero = formula.rule, widen(0.0, _EVERY_LANE)
    for job in range(start, stop):
        betas = load(jobs.betas, job, zero)
        rates = load(jobs.rates, job, zero) if len(inputs.elapsed) else zero
        sums, scale = (zero, zero), jobs.scales[job]
        for group in range(jobs.firsts[job], jobs.stops[job]):
            track = widen(Track(0.0, 0.0, formula.initial), _EVERY_LANE)
            taken = jobs.heads[group]
            for n in range(taken, jobs.ends[group]):
                while taken < (gather(aims.stops, 0, n) if len(aims.stops) else n):
                    track = step(track, _row_in_lanes(inputs, rule, betas, rates, taken), rule)
                    taken += 1
                forecast = answer(formula, track, aims.queries, 0, 0, n, 1)[0]
                sums = add_miss(sums, gather(aims.targets, 0, n), forecast, scale)
        store(out, job, sums)


def _row_in_lanes(inputs: Inputs, rule: Rule, betas: float, rates: float, i: int) -> Row:
    """The rule's own rate is 1."""
    row = widen(read_row(inputs, rule, 0, 0, i), _EVERY_LANE)
    decay = betas
    if len(inputs.elapsed):
        decay = decay_over(gather(inputs.elapsed, 0, i) * rates, rule)
    return Row(decay, row.weight, row.x, row.y, 1.0 - betas, row.distance)
