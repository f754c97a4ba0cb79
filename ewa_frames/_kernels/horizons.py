"""Loops that find the weight of each row for a quantile, and how far back any row matters."""

from typing import NamedTuple

from ewa_frames._jit import Floats, Indices, costs
from ewa_frames._kernels.rows import Inputs, read_row
from ewa_frames._statistics.quantile import is_outweighed
from ewa_frames._statistics.recurrence import Rule, fade, observe


class Observed(NamedTuple):
    """Rows as `observe` leaves them. A missing one has the value 0, weight 0 and decay 1."""

    values: Floats
    weights: Floats
    decays: Floats  # since the observation before


class Kept(NamedTuple):
    """The rows that later results need, group after group."""

    rows: Indices
    decays: Floats  # since the kept row before
    lengths: Indices  # of the groups


@costs(row=3e-6)
def observe_rows(rule: Rule, inputs: Inputs, start: int, pending: float, out: Observed) -> float:
    """Fills `out` with the rows from `start` on. Returns the decay that is then pending."""
    for i in range(len(out.values)):
        seen, pending = observe(pending, read_row(inputs, rule, start, start, i), rule)
        out.values[i] = seen.x + 0.0  # one zero, so that it does not matter which sorts first
        out.weights[i] = seen.weight
        out.decays[i] = seen.decay
    return pending


def decay_of_each(rule: Rule, inputs: Inputs, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = read_row(inputs, rule, 0, 0, i).decay


@costs(row=3e-6)
def horizon(rule: Rule, inputs: Inputs, heaviest: float, first: int, stop: int) -> int:
    """The first of these rows that any result needs which includes the last of them.

    No row weighs more than `heaviest` as it arrives.
    """
    since = 1.0  # the decay from the row at hand to the last observation
    greatest = 0.0
    count = 0
    for i in range(stop - 1, first - 1, -1):
        seen, waiting = observe(1.0, read_row(inputs, rule, 0, 0, i), rule)
        if seen.weight > 0.0:
            count += 1
            greatest = max(greatest, seen.weight * since)
        if count:
            since = fade(since, seen.decay * waiting)
        if count >= rule.min_periods and is_outweighed(heaviest * since, greatest):
            return i
    return first


@costs(row=6e-6)
def keep(
    rule: Rule, inputs: Inputs, heaviest: float, offsets: Indices, stops: Indices, out: Kept
) -> int:
    """Lists each group's observations from the horizon of its stop on. Returns how many.

    Where rows have decays of their own, a last missing row stays too, to hold what is pending.
    """
    count = 0
    for group in range(len(stops)):
        before = count
        end = offsets[group + 1]
        pending = 1.0
        for i in range(horizon(rule, inputs, heaviest, offsets[group], stops[group]), end):
            seen, pending = observe(pending, read_row(inputs, rule, 0, 0, i), rule)
            holds_pending = i == end - 1 and count > before and len(inputs.decays) > 0
            if seen.weight > 0.0 or holds_pending:
                out.rows[count] = i
                out.decays[count] = seen.decay * pending
                count += 1
        out.lengths[group] = count - before
    return count
