"""One update of a running average, for one number or for each element of an array."""

from math import nan

import numpy as np
from numpy.typing import NDArray

from ewa_frames._jit import Floats, costs
from ewa_frames._jit.ops import LANES, everywhere, flatten, in_step, load, store, widen
from ewa_frames._statistics.mean import Mean
from ewa_frames._statistics.recurrence import Mix, Row, Rule, Track, finite, step, weigh

Reals = NDArray[np.floating]  # of either width
BLOCK = 512  # elements that stay in the nearest cache from being widened to being narrowed


def _step_slot(rule: Rule, tracks: Floats, slot: int, row: Row) -> float:
    after = step(load(tracks, slot, Track(0.0, 0.0, Mean(0.0, 0.0))), row, rule)
    store(tracks, slot, after)
    return flatten(after)[-1] if after.observations >= rule.min_periods else nan


def step_one(rule: Rule, beta: float, alpha: float, track: Floats, x: float) -> float:
    return _step_slot(rule, track, 0, Row(beta, 1.0, x, 0.0, alpha, 0.0))


@costs(row=2e-5, compilation=0.4)
def step_each(rule: Rule, beta: float, alpha: float, tracks: Floats, xs: Reals, out: Reals) -> None:
    """For elements that each have a track."""
    for i in range(len(xs)):
        out[i] = _step_slot(rule, tracks, i, Row(beta, 1.0, float(xs[i]), 0.0, alpha, 0.0))


@costs(row=3e-6, compilation=0.4)
def step_alike(
    rule: Rule,
    beta: float,
    alpha: float,
    track: Floats,
    before: Floats,
    xs: Reals,
    means: Floats,
    out: Reals,
) -> bool:
    """For many means that share the weights in `track`, which stays as it is.

    Gives up, and returns False, at a missing value, after which they would no longer share them.
    """
    pending, count, shared = load(track, 0, Track(0.0, 0.0, Mean(0.0, 0.0)))
    by = weigh(shared.weight, count, Row(pending * beta, 1.0, 0.0, 0.0, alpha, 0.0), rule)
    for first in range(0, len(xs), BLOCK):
        last = first + BLOCK
        _copy(xs[first:last], means[first:last])
        if not _move(by, before[first:last], means[first:last]):
            return False
        _copy(means[first:last], out[first:last])
    return True


def _move(by: Mix, before: Floats, values: Floats) -> bool:
    """Turns each observation into the mean after it. Returns whether all were present."""
    zero = widen(0.0, in_step(0, 0))
    present = zero == zero
    for slot in range(len(values) // LANES):
        x = load(values, slot, zero)
        present = present & finite(x)
        store(values, slot, _moved(by, load(before, slot, zero), x))
    complete = everywhere(present)
    for i in range(len(values) // LANES * LANES, len(values)):
        complete &= finite(values[i])
        values[i] = _moved(by, before[i], values[i])
    return complete


def _moved(by: Mix, mean: float, x: float) -> float:
    return Mean(0.0, mean).merge(by, Mean(1.0, x)).mean


def _copy(source: Reals, target: Reals) -> None:
    for i in range(len(source)):
        target[i] = source[i]
