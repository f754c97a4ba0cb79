"""Cuts the rows into pieces, each with the earlier rows that it needs, and sorts each once.

The cuts depend only on the data, so the results do not depend on the threads that share them.
"""

import functools
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._jit import NO_INDICES, Flags, Floats, Indices, run_kernel
from ewa_frames._kernels import horizons, sum_tree
from ewa_frames._kernels.horizons import Observed
from ewa_frames._kernels.quantiles import Asked, Ranges, range_of, read_quantiles
from ewa_frames._kernels.ranks import Piece
from ewa_frames._kernels.rows import Inputs
from ewa_frames._statistics.quantile import shares_around
from ewa_frames._statistics.recurrence import Rule
from ewa_frames._tuning import thresholds


class _Cut(NamedTuple):
    rows: range
    results: tuple[int, int]


@functools.lru_cache(maxsize=64)
def asking(quantiles: tuple[float, ...], min_periods: float) -> Asked:
    lows, highs = zip(*map(shares_around, quantiles), strict=True)
    return Asked(np.array(lows), np.array(highs), min_periods)


def answer(rule: Rule, inputs: Inputs, ranges: Ranges, asked: Asked, out: Floats) -> bool:
    """Writes each quantile of each range. Returns whether none is missing."""

    def answer_part(cut: _Cut) -> bool:
        rows = room_for(len(cut.rows))
        run_kernel(horizons.observe_rows, rule, inputs, cut.rows.start, 1.0, rows)
        counts = counts_before(rows.weights > 0) if rule.min_periods > 1 else NO_INDICES
        piece = ranked(cut.rows.start, rows, counts)
        return run_kernel(read_quantiles, piece, None, ranges, cut.results, asked, out)

    cuts = sorted(_cuts(rule, inputs, ranges), key=lambda cut: len(cut.rows), reverse=True)
    work = sum(len(cut.rows) for cut in cuts) * thresholds.QUANTILE_COST
    return all(threads.each(answer_part, cuts, work))


def _cuts(rule: Rule, inputs: Inputs, ranges: Ranges) -> list[_Cut]:
    bound = heaviest(inputs.weights)
    cuts = []
    done = 0
    while done < ranges.size:
        first, stop = map(int, range_of(ranges, done))
        origin = run_kernel(horizons.horizon, rule, inputs, bound, first, stop)
        size = max(thresholds.RANKED_ROWS, thresholds.HORIZONS_IN_A_PIECE * (stop - origin))
        end = _ranges_within(ranges, origin + size)
        rows = range(origin, range_of(ranges, end - 1)[1])
        cuts.append(_Cut(rows, (done, end)))
        done = end
    return cuts


def _ranges_within(ranges: Ranges, stop: int) -> int:
    """How many end by this row."""
    if len(ranges.stops):
        return int(ranges.stops.searchsorted(stop, "right"))
    return min(stop + ranges.shift, ranges.size)


def heaviest(weights: Floats) -> float:
    """The greatest weight of any row."""
    return float(np.fmax.reduce(weights, initial=0.0)) if len(weights) else 1.0


def room_for(size: int) -> Observed:
    return Observed(arrays.allocate(size), arrays.allocate(size), arrays.allocate(size))


def counts_before(observations: Indices | Flags) -> Indices:
    """From the number of observations that each row is."""
    counts = np.zeros(len(observations) + 1, np.int64)
    np.cumsum(observations, out=counts[1:])
    return counts


def ranked(origin: int, rows: Observed, counts: Indices) -> Piece:
    size = len(rows.values)
    length, levels, first_rank = sum_tree.shape_for(size)
    tree = sum_tree.Tree(arrays.allocate(length), levels, first_rank, size)
    tree.sums.fill(0.0)
    bound = float(rows.weights.max(initial=0.0))
    order = argsort(rows.values)
    ranks = arrays.allocate(size, np.int64)
    return Piece(origin, rows, bound, counts, order, ranks, arrays.allocate(size), tree)
