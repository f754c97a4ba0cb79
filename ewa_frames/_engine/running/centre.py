"""The centred mean: one scan backwards, and one forwards that reads its results."""

import numpy as np

from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.rates import BARRIER
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._engine.routes.route import Loop, Route
from ewa_frames._engine.rows import Output
from ewa_frames._engine.running import scan
from ewa_frames._engine.tracks import fresh_tracks
from ewa_frames._jit import NO_FLOATS, Flags, Floats
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._statistics import sides
from ewa_frames._statistics.mean import read_count, read_mean
from ewa_frames._statistics.record import Reader
from ewa_frames._tuning import thresholds

_READERS: dict[Reader, Reader] = {
    read_mean: sides.read_centred_mean,
    read_count: sides.read_centred_count,
}


def run(route: Route, formula: Formula, inputs: Inputs, line: Timeline) -> list[Output]:
    """Each reader's results for one column, whose groups are in runs."""
    groups = line.groups
    fewest = formula.rule.min_periods
    tied = line.has_ties and len(inputs.elapsed)
    if len(inputs.decays):
        formula, inputs = _as_times(formula, inputs)
    readers = tuple(_READERS[reader] for reader in formula.readers)
    rule = formula.rule._replace(min_periods=0.0)
    formula = Formula(sides.Side(), rule, readers, formula.empties)
    outputs = None
    if route.loop is Loop.SETTLED_SIDES:
        outputs = _settled(route, formula, inputs.values)
    if outputs is None:
        later = _later_sides(route, formula, inputs, groups)
        outputs = scan.along(route, formula, inputs, later, groups)
    if tied:  # rows at one time get one result, where rounding would tell them apart
        firsts = np.maximum.accumulate(np.arange(groups.size) * (inputs.elapsed > 0))
        outputs = [Output(arrays.take(out.values, firsts), out.complete) for out in outputs]
    if fewest > 1:
        counts = np.add.reduceat(_observed(inputs), groups.offsets[:-1], dtype=np.int64)
        enough = np.repeat(counts >= fewest, groups.lengths)
        outputs = [Output(np.where(enough, out.values, np.nan)) for out in outputs]
    return outputs


def _later_sides(route: Route, formula: Formula, inputs: Inputs, groups: Grouping) -> Queries:
    if groups.count > 1:
        groups = Grouping.from_offsets(groups.size - groups.offsets[::-1])
    # Going backwards, a row is as far from the one before as its successor is going forwards.
    elapsed = arrays.allocate(len(inputs.elapsed))
    elapsed[:1] = np.inf
    elapsed[1:] = inputs.elapsed[:0:-1]
    weights = arrays.convert(inputs.weights[::-1], np.float64)
    backwards = Inputs(inputs.values, -1, NO_FLOATS, weights, elapsed)
    mean, weight, since = scan.along(route, _of_one_side(formula), backwards, Queries(), groups)
    return Queries(mean.values, weight.values, distances=since.values)


def _of_one_side(formula: Formula) -> Formula:
    return Formula(formula.initial, formula.rule, (sides.read_side,), (0.0,) * 3)


def _settled(route: Route, formula: Formula, values: Floats) -> list[Output] | None:
    """The same bits with half the memory traffic, or None if the column turns out to have gaps.

    Away from its two ends the sides then weigh alike, so only means need be handed over.
    """
    size = len(values)
    edge = int(min(thresholds.FORGET / formula.rule.alpha, size // 2))
    if edge < 2 or not np.isfinite(values[:: size // 256 + 1]).all():
        return None
    ends = Grouping(edge)
    _, weight, _ = scan.run(_of_one_side(formula), Inputs(np.zeros(edge)), Queries(), ends)
    weights = weight.values[::-1].copy()
    if weights[0] != weights[1]:
        return None
    gapless = formula._replace(readers=(sides.read_gapless_mean,))
    [later] = scan.along(route, gapless, Inputs(values, -1), Queries(values), Grouping(size))
    if not later.complete:
        return None
    settled = formula._replace(readers=(sides.read_settled_mean,))
    track = fresh_tracks(formula.initial, 1)
    most = Inputs(values[:-edge]), Queries(later.values), Grouping(size - edge)
    [output] = scan.along(route, settled, *most, track, size)

    def redo(rows: slice, later_weights: Floats, start: Floats | None) -> None:
        queries = Queries(later.values[rows], later_weights)
        [end] = scan.run(formula, Inputs(values[rows]), queries, ends, start)
        output.values[rows] = end.values

    redo(slice(edge), np.full(edge, weights[0]), None)
    redo(slice(-edge, None), weights, track)
    return [output]


def _as_times(formula: Formula, inputs: Inputs) -> tuple[Formula, Inputs]:
    """A decay for each row is a time since the row before, with a half-life of 1."""
    rule = formula.rule
    with np.errstate(divide="ignore"):
        decays = 1 - inputs.decays if rule.by_alpha else inputs.decays
        elapsed: Floats = np.minimum(-np.log2(decays), BARRIER)
    if rule.ignore_na:  # but a decay of 0 still starts afresh
        elapsed *= _observed(inputs) | (decays == 0)
    rule = rule._replace(rate=-1.0, pace=1.0, ignore_na=False)
    return formula._replace(rule=rule), inputs._replace(elapsed=elapsed, decays=NO_FLOATS)


def _observed(inputs: Inputs) -> Flags:
    present = np.isfinite(inputs.values)
    return present & (inputs.weights > 0) if len(inputs.weights) else present
