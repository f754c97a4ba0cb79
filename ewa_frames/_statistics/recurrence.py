"""The recurrence V ← βV + (1−β)x, in the form that every statistic and loop is built on.

A state is a summary of some observations: their total weight, their mean, and perhaps more. Each
`step` multiplies the old weight by β, and then merges in the new observation. The mean moves by the
new observation's share of the total weight, which is 1 − β once the start is forgotten, and more
before that: this is the bias correction. `blend` is the only place where a mean moves.

A missing row is an observation with decay 1 and weight 0, which changes nothing. Its ageing waits
in `pending` until the next observation. Choices that depend on data go through `where`, so that
the same code runs on one float or on eight lanes at once (see `ops`).
"""

from collections.abc import Hashable
from math import factorial, inf, log
from typing import NamedTuple, Protocol, Self

from ewa_frames._jit.ops import (
    between,
    everywhere,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
    surely,
    where,
)

# Over a long run of gaps or equal values, a decaying quantity would stall among the subnormal
# numbers, which are slow. A decay below TINY, and a difference below DUST, count as zero.
TINY = 2.0**-1000
DUST = 2.0**-1050
FAR = 1e250  # the longest distance, so that sums of distances stay finite
LN2 = log(2)
_SERIES = tuple(LN2**n / factorial(n) for n in range(14))  # of 2^x, for |x| ≤ 1/2


class Rule(NamedTuple):
    """The options that reach the arithmetic."""

    beta: float
    alpha: float
    rate: float  # with times, log₂ of the decay for each tick
    least_decay: float  # see `State.gap_floor`
    min_periods: float = 1.0  # at least 1
    warm_up: float = 0.0  # started forms take the plain mean of this many observations first
    started: bool = False  # whether the weights sum to one from the outset, as the plain V does
    timed: bool = False
    ignore_na: bool = False
    unbiased: bool = True
    pace: float = 0.0  # the distance for each row or tick; 0 unless `Statistic.measures`
    varies: bool = False  # whether each row has its own decay
    by_alpha: bool = False  # whether that is given as 1 − β


class Row(NamedTuple):
    """One row. `decay` is how much the past ages from the row before to this one."""

    decay: float
    weight: float
    x: float
    y: float  # the other series, or 0
    alpha: float  # 1 − β for this row alone
    distance: float  # from the row before


class Mix(NamedTuple):
    """How an older and a newer weight divide their total."""

    total: float
    kept: float
    share: float
    move: float  # the smaller of the two, which is the exact one; negative if it is `kept`
    mostly_old: bool
    of_spans: bool  # whether both sides are spans, rather than a track and a row


class State(Hashable, Protocol):
    """A named tuple of floats, or of such tuples, whose weight is 0 before any observation."""

    @property
    def weight(self) -> float:
        """The total weight, as of the latest observation."""

    def single(self, row: Row) -> Self:
        """The state of one observation alone."""

    def merge(self, by: Mix, new: Self) -> Self:
        """The state of these observations and the newer ones together."""

    def gap_floor(self) -> float:
        """How much of the past must outlive any one gap."""


class Track(NamedTuple):
    """All that one group carries from row to row."""

    pending: float  # the decay since the latest observation
    observations: float  # counted no further than needed, so that two tracks can become equal
    state: State


class Span(NamedTuple):
    """The summary of some adjacent rows, in a form that joins to its neighbours."""

    decay: float  # of whatever came before
    observations: float
    state: State


def step(track: Track, row: Row, rule: Rule) -> Track:
    """Takes in one row."""
    pending, count, state = track
    seen, pending = observe(pending, row, rule)
    state = state.merge(weigh(state.weight, count, seen, rule), state.single(seen))
    if not surely(count >= rule.min_periods):
        count = where(seen.weight > 0.0, one_more(count, rule), count)
    return Track(pending, count, state)


def one_more(count: float, rule: Rule) -> float:
    return 1.0 if rule.min_periods == 1.0 else minimum(count + 1.0, rule.min_periods)


def weigh(past: float, count: float, seen: Row, rule: Rule) -> Mix:
    """How an observation divides the weight with the `count` before it, which weigh `past`."""
    old, new = past * seen.decay, seen.weight
    if rule.started:
        # The past weighs 1, and a start value stands one step before the first observation.
        decay = where(count > 0.0, seen.decay, 1.0 - seen.alpha if rule.varies else rule.beta)
        share = 1.0 - decay if rule.timed else seen.alpha
        warm = count >= rule.warm_up
        old, new = where(warm, decay, count), where(warm, new * share, new)
    return mix(old, new, False)


def mix(old: float, new: float, of_spans: bool) -> Mix:
    total = old + new
    mostly_old = new <= old
    # A tiny divisor in place of 0 would be subnormal, which is several times slower.
    move = where(mostly_old, new, 0.0 - old) / where(total > 0.0, total, 1.0)
    kept, share = where(mostly_old, 1.0 - move, 0.0 - move), where(mostly_old, move, 1.0 + move)
    return Mix(total, kept, share, move, mostly_old, of_spans)


def blend(old: float, new: float, by: Mix) -> float:
    """kept·old + share·new, as a move away from the heavier side, so a constant stays exact."""
    gap, heavy = new - old, where(by.mostly_old, old, new)
    mean = multiply_add(by.move, gap, heavy)
    ordinary = between(DUST, gap, inf) | (gap == 0.0)
    if everywhere(ordinary):
        return mean
    # Rare: the gap is next to nothing, or it overflowed. Reading only `move` here spares a mean's
    # loop from working out `kept` and `share` for every row.
    mean = where(ordinary | (by.mostly_old & (by.move == 0.0)), mean, new)
    light, lesser = where(by.mostly_old, new, old), abs(by.move)
    return where(finite(gap), mean, (1.0 - lesser) * heavy + lesser * light)


def finite(value: float) -> bool:
    return abs(value) < inf


def is_observation(row: Row) -> bool:
    return finite(row.x) & finite(row.y) & (row.weight > 0.0)


def observe(pending: float, row: Row, rule: Rule) -> tuple[Row, float]:
    """The row with the decay since the last observation, and the decay left pending after it."""
    present = is_observation(row)
    if surely(present):
        return Row(pending * row.decay, row.weight, row.x, row.y, row.alpha, row.distance), 1.0
    observation = Row(
        where(present, pending * row.decay, 1.0),
        where(present, row.weight, 0.0),
        where(present, row.x, 0.0),
        where(present, row.y, 0.0),
        row.alpha,
        where(present, row.distance, 0.0) if rule.ignore_na else row.distance,
    )
    waiting = age(pending, row.decay, rule)
    if rule.ignore_na:  # but a row's own decay of 0 still starts afresh
        waiting = where((row.decay == 0.0) & (rule.beta > 0.0), waiting, pending)
    return observation, where(present, 1.0, waiting)


def age(decay: float, more: float, rule: Rule) -> float:
    product = decay * more
    least = rule.least_decay
    floor = where(product > 0.0, least, 0.0) if rule.varies else least  # a β of 0 starts afresh
    return where(product > maximum(least, TINY), product, floor)


def fade(decay: float, more: float) -> float:
    """As `age`, over several gaps: a floor here would give unequal observations equal weight."""
    return where(decay * more > TINY, decay * more, 0.0)


def decay_over(elapsed: float, rule: Rule) -> float:
    return maximum(exponential(elapsed * rule.rate)[0], rule.least_decay)


def exponential(exponent: float) -> tuple[float, float]:
    """2^x for x ≤ 0 and, if x > −1/2, (2^x − 1 − x ln 2)/x².

    A library's `exp2` has no lanes, or none with the same bits.
    """
    exponent = minimum(maximum(exponent, -1023.0), 0.0)
    rounded = exponent + 1.5 * 2.0**52 - 1.5 * 2.0**52
    x, c = exponent - rounded, _SERIES
    square = x * x
    fourth = square * square
    # Three short chains, rather than one long one.
    high = _cubic(x, square, c[10], c[11], c[12], c[13])
    high = multiply_add(high, fourth, _cubic(x, square, c[6], c[7], c[8], c[9]))
    high = multiply_add(high, fourth, _cubic(x, square, c[2], c[3], c[4], c[5]))
    power = multiply_add(multiply_add(high, x, c[1]), x, 1.0)
    return power * power_of_two(rounded), high


def _cubic(x: float, square: float, a: float, b: float, c: float, d: float) -> float:
    return multiply_add(multiply_add(d, x, c), square, multiply_add(b, x, a))


def span_of(state: State, seen: Row) -> Span:
    return Span(seen.decay, where(seen.weight > 0.0, 1.0, 0.0), state.single(seen))


def join(older: Span, newer: Span) -> Span:
    """Two adjacent spans as one."""
    state = older.state.merge(
        mix(older.state.weight * newer.decay, newer.state.weight, True), newer.state
    )
    return Span(fade(older.decay, newer.decay), older.observations + newer.observations, state)
