"""Keeps the weights of a range of rows in a tree of sums over their values' ranks.

The old weights do not decay there; the new ones grow instead. A row that leaves a window is
subtracted. The tree is filled anew when a group begins, when the weights have grown too far, and
when so much has been subtracted that rounding could show.
"""

from typing import NamedTuple

from ewa_frames._jit import Floats, Indices
from ewa_frames._jit.ops import gather, scatter
from ewa_frames._kernels.horizons import Observed
from ewa_frames._kernels.sum_tree import Tree
from ewa_frames._statistics.quantile import is_outweighed
from ewa_frames._statistics.recurrence import TINY, fade

_HEAVIEST_HELD = 2.0**700  # so that no sum overflows
_LEAST_KEPT = 1 / 8  # of the tree's greatest total, after subtractions
_AHEAD = 16  # rows to prefetch by
_WIPE_COST = 16  # sums that can be zeroed in order, for each node that is zeroed out of order


class Piece(NamedTuple):
    """Some adjacent rows, numbered from 0, whose values have been sorted."""

    origin: int  # the place of the first among all the rows
    rows: Observed
    heaviest: float  # no row's weight is greater
    counts: Indices  # of the observations before each row; empty if one is enough for a result
    order: Indices  # the row of each rank
    ranks: Indices  # the rank of each row
    held: Floats  # the weight that each row has in the tree, or 0
    tree: Tree


class Contents(NamedTuple):
    """What the tree holds: the rows from `first` up to `stop`."""

    oldest: int  # the first row that it was last filled with
    first: int
    stop: int
    total: float
    peak: float  # the greatest total since it was filled
    unit: float  # a new row's weight is multiplied by this, and divided by `since`
    since: float  # the decay since it was filled


def start(piece: Piece) -> Contents:
    for rank in range(len(piece.order)):
        scatter(piece.ranks, 0, gather(piece.order, 0, rank), rank)
        scatter(piece.held, 0, rank, 0.0)
    return Contents(0, 0, 0, 0.0, 0.0, 1.0, 1.0)


def move_to(piece: Piece, now: Contents, first: int, stop: int) -> Contents:
    """Makes the tree hold those of these rows that weigh anything. Neither end may go back."""
    if first < now.stop:
        now = _add_up_to(piece, _subtract_up_to(piece, now, first), stop)
        if now.stop == stop and now.total >= _LEAST_KEPT * now.peak:
            return now
    _empty(piece, now)
    return _fill(piece, first, stop)


def _subtract_up_to(piece: Piece, now: Contents, first: int) -> Contents:
    total = now.total
    for i in range(now.first, first):
        weight = gather(piece.held, 0, i)
        piece.tree.add(gather(piece.ranks, 0, i), -weight)
        scatter(piece.held, 0, i, 0.0)
        total -= weight
    first = max(first, now.first)
    return Contents(now.oldest, first, now.stop, total, now.peak, now.unit, now.since)


def _add_up_to(piece: Piece, now: Contents, stop: int) -> Contents:
    """It stops short at a weight that would be too great."""
    total = now.total
    since = now.since
    i = now.stop
    while i < stop:
        since = fade(since, gather(piece.rows.decays, 0, i))
        weight = gather(piece.rows.weights, 0, i) * now.unit
        if weight >= _HEAVIEST_HELD * since:
            break
        total += _hold(piece, i, weight / since)
        i += 1
    return Contents(now.oldest, now.first, i, total, max(now.peak, total), now.unit, since)


def _hold(piece: Piece, row: int, weight: float) -> float:
    piece.tree.foresee(gather(piece.ranks, 0, min(row + _AHEAD, len(piece.ranks) - 1)))
    piece.tree.add(gather(piece.ranks, 0, row), weight)
    scatter(piece.held, 0, row, weight)
    return weight


def _empty(piece: Piece, now: Contents) -> None:
    for i in range(now.first, now.stop):
        scatter(piece.held, 0, i, 0.0)
    tree = piece.tree
    if (now.stop - now.oldest) * tree.levels * _WIPE_COST > len(tree.sums):
        for i in range(len(tree.sums)):
            scatter(tree.sums, 0, i, 0.0)
    else:
        for i in range(now.oldest, now.stop):
            tree.wipe(gather(piece.ranks, 0, i))


def _fill(piece: Piece, first: int, stop: int) -> Contents:
    """Puts rows in an empty tree, with their weights as of the last observation."""
    since = 1.0
    greatest = 0.0
    oldest = stop
    while oldest > first and not is_outweighed(piece.heaviest * since, greatest):
        oldest -= 1
        weight = gather(piece.rows.weights, 0, oldest) * since
        scatter(piece.held, 0, oldest, weight)
        greatest = max(greatest, weight)
        since = fade(since, gather(piece.rows.decays, 0, oldest))
    unit = 1.0 / max(greatest, TINY)
    total = 0.0
    for i in range(oldest, stop):
        total += _hold(piece, i, gather(piece.held, 0, i) * unit)
    return Contents(oldest, oldest, stop, total, total, unit, 1.0)


def value_reaching(piece: Piece, target: float) -> float:
    """The least value whose weight, with that of all smaller ones, reaches the target.

    The tree must hold some weight.
    """
    rank = piece.tree.find(max(target, TINY))[0]
    # Rounding must not bring in a row from outside, so take the nearest that is inside.
    row = gather(piece.order, 0, rank)
    distance = 0
    while gather(piece.held, 0, row) == 0.0 and distance < len(piece.order):
        distance += 1
        row = gather(piece.order, 0, min(rank + distance, len(piece.order) - 1))
        if gather(piece.held, 0, row) == 0.0:
            row = gather(piece.order, 0, max(rank - distance, 0))
    value: float = gather(piece.rows.values, 0, row)
    return value
