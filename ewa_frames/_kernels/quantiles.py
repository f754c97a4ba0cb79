"""The loop for quantiles. Each result is read from a range of rows, as a window's is."""

from math import nan
from typing import NamedTuple

from ewa_frames._jit import Floats, Indices, costs
from ewa_frames._jit.ops import gather, scatter
from ewa_frames._kernels.ranks import Piece, move_to, start, value_reaching
from ewa_frames._kernels.sorted_runs import Runs, value_reaching_across
from ewa_frames._statistics.quantile import midpoint
from ewa_frames._statistics.recurrence import TINY


class Ranges(NamedTuple):
    """The rows of each result: its own, or else the `window` that ends after row n − `shift`."""

    size: int  # how many there are
    firsts: Indices
    stops: Indices  # neither ever falls
    window: int = 0
    shift: int = 0


class Asked(NamedTuple):
    """Each quantile lies midway between those at a low and a high share of the weight."""

    lows: Floats
    highs: Floats
    min_periods: float


def range_of(ranges: Ranges, n: int) -> tuple[int, int]:
    if len(ranges.stops):
        return gather(ranges.firsts, 0, n), gather(ranges.stops, 0, n)
    stop = max(n + 1 - ranges.shift, 0)
    return max(stop - ranges.window, 0), stop


@costs(row=1.2e-5, compilation=0.8)
def read_quantiles(
    piece: Piece,
    runs: Runs | None,
    ranges: Ranges,
    part: tuple[int, int],
    asked: Asked,
    out: Floats,
) -> bool:
    """Writes some results, for one quantile after another. Returns whether none is missing."""
    now = start(piece)
    complete = True
    for n in range(part[0], part[1]):
        first, stop = range_of(ranges, n)
        first = max(first - piece.origin, 0)
        stop -= piece.origin
        now = move_to(piece, now, first, stop)
        enough = now.total > 0.0
        if len(piece.counts):
            enough = piece.counts[stop] - piece.counts[first] >= asked.min_periods
        complete &= enough
        for number in range(len(asked.lows)):
            low = gather(asked.lows, 0, number) * now.total
            high = gather(asked.highs, 0, number) * now.total
            value = _between(piece, runs, low, high) if enough else nan
            scatter(out, number * ranges.size, n, value)
    return complete


def _between(piece: Piece, runs: Runs | None, low: float, high: float) -> float:
    """The midpoint of the values at which the weight reaches two targets."""
    if runs is not None:  # noqa: SIM102  (alone, this test drops out of the compiled loop)
        if gather(piece.held, 0, runs.row) > 0.0:
            least = value_reaching_across(piece, runs, low)
            return midpoint(least, value_reaching_across(piece, runs, high))
    rank, needed = piece.tree.find(max(low, TINY))
    row = gather(piece.order, 0, rank)
    if needed + (high - low) < gather(piece.held, 0, row):  # as a rule, one row reaches both
        value: float = gather(piece.rows.values, 0, row)
        return value
    return midpoint(value_reaching(piece, low), value_reaching(piece, high))
