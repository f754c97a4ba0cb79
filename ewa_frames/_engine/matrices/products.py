"""The latest matrix alone, from a few matrix products of centred columns."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ewa_frames._engine.history import Field, History, Kind
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.matrices.pairs import Pairs, pairs_of
from ewa_frames._engine.order import timeline, times
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.plan import Plan, Walk
from ewa_frames._engine.rows import Block, Rows, each_column, filled
from ewa_frames._engine.running import scan
from ewa_frames._jit import Flags, Floats, Indices
from ewa_frames._jit.ops import flatten
from ewa_frames._kernels.rows import Formula, Queries
from ewa_frames._statistics.joint import Joint
from ewa_frames._statistics.recurrence import Rule
from ewa_frames._statistics.spread import Centre
from ewa_frames._tuning import thresholds

LOSS = 1e-3  # a difference below this share of its terms has lost too many digits
FAINT = 1e-140  # a weight below this share of the largest counts as none


def latest(plan: Plan, rows: Rows, blocks: Sequence[Block]) -> History:
    """A history with only the current results."""
    table = filled(blocks[0]) if len(blocks) == 1 else np.array(each_column(*blocks)).T
    if rows.groups.count == 1:
        return _of_one_group(plan, rows, table)
    history = History("ties", np.zeros(rows.groups.count, bool))
    present = np.arange(rows.size) if rows.absent is None else np.flatnonzero(~rows.absent)
    present = present[argsort(rows.groups.codes[present])]
    for own in np.split(present, np.flatnonzero(np.diff(rows.groups.codes[present])) + 1):
        clocks = tuple(clock._replace(values=clock.values[own]) for clock in rows.clocks)
        weights = rows.weights[own] if len(rows.weights) else rows.weights
        found = _of_one_group(plan, Rows(Grouping(len(own)), clocks, None, weights), table[own])
        group = rows.groups.codes[own[0]]
        history.known[group] = True
        for name, values in found.fields.items():
            if name not in history.fields:
                history.fields[name] = values.repeat(rows.groups.count, axis=0)
            history.fields[name][group] = values[0]
    return history


def _of_one_group(plan: Plan, rows: Rows, whole: Floats) -> History:
    """Pairs that would lose digits are walked instead."""
    line = timeline.build(rows, None, timeline.Wanted(elapsed=any(walk.per for walk in plan.walks)))
    recent = slice(-plan.window if isinstance(plan.window, int) else 0, None)
    table = whole[recent if line.order is None else line.order[recent]]
    own = line.arrange(rows.weights)[recent] if len(rows.weights) else np.ones(len(table))
    counts = slice(None) if own.min() > 0 else own > 0
    table = table[counts]
    history = History("ties", np.zeros(1, bool))
    pairs = pairs_of(plan, table.shape[1])
    doubts = np.zeros(pairs.shape[1], bool)
    for number, walk in enumerate(plan.walks):
        formula = walk.formula_for(line.clock.dtype)
        with np.errstate(all="ignore"):
            weights = (_decayed(walk, formula.rule, line)[recent] * own)[counts]
            tracks, doubtful = _tracks(table, weights, pairs, formula.rule.min_periods > 1)
        doubts |= doubtful
        for reader, values in enumerate(_read(formula, tracks)):
            history.fields[Field(Kind.VALUE, number, 0, reader)] = values[None]
    if doubts.any():
        exact = History("ties", np.zeros(1, bool))
        Pairs(plan, rows, each_column(whole), pairs[:, doubts]).advance(exact)
        for name, values in history.fields.items():
            values[:, doubts] = exact.fields[name]
    history.advance(rows.clocks, line.original(np.array([line.size - 1])), np.ones(1, bool))
    return history


def _decayed(walk: Walk, rule: Rule, line: timeline.Timeline) -> Floats:
    """What a weight of 1 at each row has become by the last."""
    if walk.per:
        ends = np.full(line.size, line.clock[-1])
        weights = np.exp2(rule.rate * times.ages(line.clock, np.arange(line.size), ends))
    else:
        weights = rule.beta ** np.arange(line.size - 1.0, -1, -1)
    if rule.started:
        weights[1:] *= rule.alpha
    return weights


def _read(formula: Formula, tracks: list[Floats]) -> Floats:
    results = np.empty((len(formula.readers), len(tracks[0])))
    for start in range(0, len(tracks[0]), thresholds.PRODUCT_TRACKS):
        part = slice(start, start + thresholds.PRODUCT_TRACKS)
        some = np.array([field[part] for field in tracks])
        outputs = scan.read(formula, some, np.arange(some.shape[1]), Queries())
        results[:, part] = [output.values for output in outputs]
    return results


def _tracks(
    table: Floats, weights: Floats, pairs: Indices, counted: bool
) -> tuple[list[Floats], Flags]:
    """Each pair's track, as a row for each field, and whether it is in doubt.

    Unless they are `counted`, one observation may stand for any number.
    """
    scale = weights.max(initial=0.0)
    weights = np.where(weights > FAINT * scale, weights / scale, 0.0)
    (x, y), roots, total = pairs, np.sqrt(weights), weights.sum()
    xy, centres = x * table.shape[1] + y, weights @ table / total
    order: Literal["C", "F"] = "F" if table.flags.f_contiguous else "C"
    centred = arrays.allocate(table.size).reshape(table.shape, order=order)
    np.subtract(table, centres, out=centred)
    if np.isfinite(centres).all() and np.isfinite(table[weights == 0]).all():  # there is no gap
        centred *= roots[:, None]
        products, seen, squared = _gram(centred), len(table), weights @ weights
        offset, spread, exact = _moments(total, roots @ centred, products.diagonal())
        sides = x, y
    else:
        present, mask = np.isfinite(table), arrays.allocate(table.size)
        mask = np.multiply(present, roots[:, None], out=mask.reshape(table.shape, order=order))
        centred[:] = 0
        np.copyto(centred, table, where=present)
        centres = np.nan_to_num(weights @ centred / (roots @ mask))
        centred -= centres
        centred *= mask
        products, totals, sums = _gram(centred), _gram(mask), centred.T @ mask
        centred *= centred
        mask[:] = present
        offset, spread, exact = _moments(totals, sums, centred.T @ mask)
        total, sides = totals.take(xy), (xy, y * table.shape[1] + x)
        seen = _gram(mask).take(xy) if counted or not weights.all() else np.sign(total)
        mask *= weights[:, None]
        squared = _gram(mask).take(xy)
        del mask
    del centred
    x_centre, y_centre = (
        Centre(centres[c], offset.take(s)) for c, s in zip(pairs, sides, strict=True)
    )
    moment = products.take(xy) / total - x_centre.offset * y_centre.offset
    xx, yy = map(spread.take, sides)
    state = Joint(total * scale, 1 - squared / total**2, x_centre, y_centre, xx, yy, moment)
    sound = exact.take(sides[0]) & exact.take(sides[1]) & (state.pairs > LOSS)
    tracks = [*np.broadcast_arrays(*flatten((1.0, seen, state)))]
    return tracks, ~sound & (seen > 0)


def _moments(total: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats, Flags]:
    """From weighted sums: the mean, the variance, and whether these have kept their digits."""
    offset = first / total
    spread = second / total - offset**2
    return offset, spread, (total > FAINT**0.5) & (spread >= LOSS * offset**2) & (spread < np.inf)


def _gram(columns: Floats) -> Floats:
    return columns.T @ columns
