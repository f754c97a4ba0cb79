"""Keeps the middle of a long tail sorted, so that a short chunk costs only a search of it.

The middle is cut into runs whose lengths are powers of two, each at a multiple of its length in
the store. As rows come and go, a row is sorted again only when its run doubles or halves.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np

from ewa_frames._engine.history import Field, Middle
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.quantiles import pieces
from ewa_frames._jit import Floats, Indices, run_kernel
from ewa_frames._kernels import horizons
from ewa_frames._kernels.horizons import Observed
from ewa_frames._kernels.quantiles import Asked, Ranges, read_quantiles
from ewa_frames._kernels.rows import Inputs
from ewa_frames._kernels.sorted_runs import Runs
from ewa_frames._statistics.quantile import is_outweighed
from ewa_frames._statistics.recurrence import TINY, Rule
from ewa_frames._tuning import thresholds

StoredInputs = Callable[[slice], Inputs]  # a task's rows at some places in the store


class _Run(NamedTuple):
    places: range  # in the store
    observations: int
    weight: float  # this and the greatest single one are as of its last observation
    greatest: float
    decay: float  # from the row before it to that observation
    pending: float  # from there to its last row


class _Shelf(NamedTuple):
    """Room for the runs at some places in the store. Each lies in its own places, sorted."""

    places: range
    values: Floats
    sums: Floats
    runs: dict[int, _Run]  # those that it holds, by their first place


class Sorted(NamedTuple):
    """A middle and the row after it."""

    shelf: _Shelf
    whole: _Run
    starts: Indices  # on the shelf, of each run with any observation
    stops: Indices
    decays: Floats  # see `Runs.decays`
    horizon: int  # the place of the first run that a later result needs, if none has a window


def sort(middle: Middle, task: Field, rule: Rule, inputs_of: StoredInputs) -> Sorted:
    places = range(middle.start, middle.stop + 1)
    known = cast("Sorted | None", middle.memory.get(task))
    if known and known.whole.places == places:
        return known
    middle.memory.pop(task, None)  # so that an interruption leaves no shelf half written
    if known and places.start in known.shelf.places and places[-1] in known.shelf.places:
        shelf = known.shelf
    else:
        room = 2 * len(places)
        shelf = _Shelf(range(places.start, places.start + room), np.empty(room), np.empty(room), {})
    runs = {}
    for part in _parts(places, shelf.runs):
        run = shelf.runs.get(part.start)
        if not run or run.places != part:
            run = _shelve(shelf, part, rule, inputs_of(slice(part.start, part.stop)))
        runs[part.start] = run
    found = _joined(_Shelf(shelf.places, shelf.values, shelf.sums, runs), places, rule)
    middle.memory[task] = found
    return found


def _parts(places: range, at_hand: dict[int, _Run]) -> Iterator[range]:
    """The places of each run. None grows very long, because the oldest can go only as a whole."""
    longest = 1 << (len(places) // thresholds.FEWEST_RUNS).bit_length()
    start = places.start
    while start < places.stop:
        size = longest
        if start in at_hand:  # a run is not split merely because the middle has shrunk
            size = max(size, len(at_hand[start].places))
        while start % size or start + size > places.stop:
            size //= 2
        yield range(start, start + size)
        start += size


def _shelve(shelf: _Shelf, places: range, rule: Rule, inputs: Inputs) -> _Run:
    rows = pieces.room_for(len(places))
    pending = run_kernel(horizons.observe_rows, rule, inputs, 0, 1.0, rows)
    seen = rows.weights > 0
    values = rows.values[seen]
    since, decay = _decays_to_the_last(rows.decays[seen])
    weights = rows.weights[seen] * since
    order = argsort(values)
    start = places.start - shelf.places.start
    shelf.values[start : start + len(order)] = values[order]
    np.cumsum(weights[order], out=shelf.sums[start : start + len(order)])
    greatest = float(weights.max(initial=0.0))
    return _Run(places, len(order), float(weights.sum()), greatest, decay, pending)


@np.errstate(under="ignore")
def _decays_to_the_last(decays: Floats) -> tuple[Floats, float]:
    """From each of some observations, and from before them all."""
    products = np.cumprod(np.append(1.0, decays[::-1]))[::-1]
    products[products <= TINY] = 0.0
    return products[1:], float(products[0])


def _joined(shelf: _Shelf, places: range, rule: Rule) -> Sorted:
    runs = []
    steps = []  # the decay from each run's last observation to the next one's
    pending = 1.0
    for run in shelf.runs.values():
        if run.observations:
            runs.append(run)
            steps.append(pending * run.decay)
            pending = 1.0
        pending *= run.pending
    decays, decay = _decays_to_the_last(np.array(steps))
    aged = list(zip(runs, decays.tolist(), strict=True))
    weight = sum((run.weight * since for run, since in aged), 0.0)
    greatest = max((run.greatest * since for run, since in aged), default=0.0)
    counts = np.array([run.observations for run in runs], np.int64)
    whole = _Run(places, int(counts.sum()), weight, greatest, decay, pending)
    starts = np.array([run.places.start - shelf.places.start for run in runs], np.int64)
    return Sorted(shelf, whole, starts, starts + counts, decays.copy(), _horizon(whole, aged, rule))


def _horizon(whole: _Run, aged: list[tuple[_Run, float]], rule: Rule) -> int:
    left = whole.observations
    for run, since in aged:
        left -= run.observations
        if left < rule.min_periods or not is_outweighed(run.greatest * since, whole.greatest):
            return run.places.start
    return whole.places.start


def answer(
    middle: Sorted,
    row: int,
    rule: Rule,
    inputs: Inputs,
    ranges: Ranges,
    part: tuple[int, int],
    asked: Asked,
    out: Floats,
) -> bool:
    """As `pieces.answer`, for the part of one group. Its `row` is the last of the sorted ones."""
    origin = min(int(ranges.firsts[part[0]]), row)
    stop = max(int(ranges.stops[part[1] - 1]), row + 1)
    rows = pieces.room_for(stop - origin)
    place = row - origin
    whole = middle.whole

    def observe(first: int, last: int, pending: float) -> float:
        some = Observed(*(array[first:last] for array in rows))
        return run_kernel(horizons.observe_rows, rule, inputs, origin + first, pending, some)

    pending = observe(0, place, 1.0)
    rows.values[place] = np.inf
    rows.weights[place] = whole.weight
    rows.decays[place] = 1.0
    if whole.observations:
        rows.decays[place] = pending * whole.decay
        pending = 1.0
    observe(place + 1, stop - origin, pending * whole.pending)
    observations = np.where(rows.weights > 0, 1, 0)
    observations[place] = whole.observations
    piece = pieces.ranked(origin, rows, pieces.counts_before(observations))
    scratch = np.empty((3, len(middle.starts)), np.int64)
    shelved = middle.shelf.values, middle.shelf.sums, middle.starts, middle.stops, middle.decays
    runs = Runs(place, *shelved, *scratch)
    work = len(rows.values) + thresholds.SEARCH_COST * (part[1] - part[0])
    return run_kernel(read_quantiles, piece, runs, ranges, part, asked, out, rows=work)
