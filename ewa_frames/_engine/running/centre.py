"""The centred mean: one scan backwards, and one forwards that reads its results."""

import numpy as np

from ewa_frames._engine import thresholds
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._engine.rows import Output
from ewa_frames._engine.running import scan
from ewa_frames._jit import NO_FLOATS, Flags, Floats
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._statistics import sides
from ewa_frames._statistics.mean import read_count, read_mean
from ewa_frames._statistics.record import Reader

_READERS: dict[Reader, Reader] = {
    read_mean: sides.read_centred_mean,
    read_count: sides.read_centred_count,
}
_BARRIER = 1e4  # half-lives that nothing outlasts


def run(formula: Formula, inputs: Inputs, line: Timeline) -> list[Output]:
    """Each reader's results for one column, whose groups are in runs."""
    groups, fewest = line.groups, formula.rule.min_periods
    tied = line.has_ties and len(inputs.elapsed)
    if len(inputs.decays):
        formula, inputs = _as_times(formula, inputs)
    readers = tuple(_READERS[reader] for reader in formula.readers)
    formula = Formula(
        sides.Side(), formula.rule._replace(min_periods=0.0), readers, formula.empties
    )
    outputs = _settled(formula, inputs, groups)
    outputs = outputs or scan.run(formula, inputs, _later_sides(formula, inputs, groups), groups)
    if tied:  # rows at one time get one result, where rounding would tell them apart
        firsts = np.maximum.accumulate(np.arange(groups.size) * (inputs.elapsed > 0))
        outputs = [Output(arrays.take(out.values, firsts), out.complete) for out in outputs]
    if fewest > 1:
        counts = np.add.reduceat(_observed(inputs), groups.offsets[:-1], dtype=np.int64)
        enough = np.repeat(counts >= fewest, np.diff(groups.offsets))
        outputs = [Output(np.where(enough, out.values, np.nan)) for out in outputs]
    return outputs


def _later_sides(formula: Formula, inputs: Inputs, groups: Grouping) -> Queries:
    if groups.count > 1:
        groups = Grouping.from_offsets(groups.size - groups.offsets[::-1])
    # Going backwards, a row is as far from the one before as its successor is going forwards.
    elapsed = arrays.allocate(len(inputs.elapsed))
    elapsed[:1], elapsed[1:] = np.inf, inputs.elapsed[:0:-1]
    weights = arrays.convert(inputs.weights[::-1], np.float64)
    backwards = Inputs(inputs.values, -1, NO_FLOATS, weights, elapsed)
    mean, weight, since = _sides(formula, backwards, groups)
    return Queries(mean.values, weight.values, distances=since.values)


def _sides(formula: Formula, inputs: Inputs, groups: Grouping) -> list[Output]:
    formula = formula._replace(readers=(sides.read_side,), empties=(0.0,) * 3)
    return scan.run(formula, inputs, Queries(), groups)


def _settled(formula: Formula, inputs: Inputs, groups: Grouping) -> list[Output] | None:
    """The same bits with half the memory traffic, if the rows are one long group with no gaps.

    Away from its two ends the sides then weigh alike, so only means need be handed over.
    """
    values, size = inputs.values, groups.size
    edge = int(min(thresholds.FORGET / formula.rule.alpha, size))
    alone = groups.count == len(formula.readers) == 1
    even = alone and not (len(inputs.weights) or len(inputs.elapsed))
    long = size >= max(thresholds.LANES_FROM, 4 * edge)
    if not (even and long and np.isfinite(values[:: size // 256]).all()):
        return None
    ends = Grouping(edge)
    weights = _sides(formula, Inputs(np.zeros(edge)), ends)[1].values[::-1].copy()
    gapless = formula._replace(readers=(sides.read_gapless_mean,))
    later, complete, _ = scan.run(gapless, Inputs(values, -1), Queries(values), groups)[0]
    if not complete or weights[0] != weights[1]:
        return None
    middle = formula._replace(readers=(sides.read_settled_mean,))
    track = scan.fresh_tracks(formula.initial, 1)
    outputs = scan.run(
        middle, Inputs(values[:-edge]), Queries(later), Grouping(size - edge), track, size
    )
    for rows, own, start in (
        (slice(edge), np.full(edge, weights[0]), None),
        (slice(-edge, None), weights, track),
    ):
        end = scan.run(formula, Inputs(values[rows]), Queries(later[rows], own), ends, start)
        outputs[0].values[rows] = end[0].values
    return outputs


def _as_times(formula: Formula, inputs: Inputs) -> tuple[Formula, Inputs]:
    """A decay for each row is a time since the row before, with a half-life of 1."""
    rule = formula.rule
    with np.errstate(divide="ignore"):
        decays = 1 - inputs.decays if rule.by_alpha else inputs.decays
        elapsed: Floats = np.minimum(-np.log2(decays), _BARRIER)
    if rule.ignore_na:  # but a decay of 0 still starts afresh
        elapsed *= _observed(inputs) | (decays == 0)
    rule = rule._replace(rate=-1.0, pace=1.0, ignore_na=False)
    return formula._replace(rule=rule), inputs._replace(elapsed=elapsed, decays=NO_FLOATS)


def _observed(inputs: Inputs) -> Flags:
    present = np.isfinite(inputs.values)
    return present & (inputs.weights > 0) if len(inputs.weights) else present
