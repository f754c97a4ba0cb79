"""Searches a piece's tree together with rows that lie elsewhere, in runs sorted by value."""

from math import inf
from typing import NamedTuple

from ewa_frames._jit import Floats, Indices
from ewa_frames._kernels.ranks import Piece, value_reaching


class Runs(NamedTuple):
    """In the piece, one row with an infinite value has the weight of all their observations."""

    row: int
    values: Floats
    sums: Floats  # of the weights in the run, up to and including each value's
    starts: Indices  # from here on, each has an entry for each run
    stops: Indices
    decays: Floats  # from its last observation to that of the last run
    lows: Indices  # this and the rest are scratch: the values that may yet be the answer
    highs: Indices
    cuts: Indices


def value_reaching_across(piece: Piece, runs: Runs, target: float) -> float:
    """As `value_reaching`. It bisects one run after another, and each step narrows them all."""
    _copy(runs.starts, runs.lows)
    _copy(runs.stops, runs.highs)
    reaching = inf  # the least value in the runs that is known to reach the target
    short = -inf  # the greatest that is known not to
    below = 0.0  # the runs' weight up to that one
    for run in range(len(runs.starts)):
        while runs.lows[run] < runs.highs[run]:
            middle = (runs.lows[run] + runs.highs[run]) // 2
            value = runs.values[middle]
            if value >= reaching:
                runs.highs[run] = middle
                continue
            weight = _cut_at(runs, value) / piece.rows.weights[runs.row] * piece.held[runs.row]
            if weight + _in_tree_up_to(piece, value) >= target:
                reaching = value
                _copy(runs.cuts, runs.highs)
            else:
                short = value
                below = weight
                _copy(runs.cuts, runs.lows)
    # Between those two, only the piece's own rows add any weight.
    found = min(reaching, value_reaching(piece, target - below))
    return found if found < inf else short


def _cut_at(runs: Runs, value: float) -> float:
    """Sets `cuts` just after a value. Returns the weight before them."""
    weight = 0.0
    for run in range(len(runs.starts)):
        low = runs.lows[run]
        high = runs.highs[run]
        while low < high:
            middle = (low + high) // 2
            if runs.values[middle] <= value:
                low = middle + 1
            else:
                high = middle
        runs.cuts[run] = low
        if low > runs.starts[run]:
            weight += runs.sums[low - 1] * runs.decays[run]
    return weight


def _in_tree_up_to(piece: Piece, value: float) -> float:
    low = 0
    high = len(piece.order) - 1  # the rank of the row that stands for the runs
    while low < high:
        middle = (low + high) // 2
        if piece.rows.values[piece.order[middle]] <= value:
            low = middle + 1
        else:
            high = middle
    return piece.tree.weight_below(low)


def _copy(source: Indices, target: Indices) -> None:
    for i in range(len(source)):
        target[i] = source[i]
