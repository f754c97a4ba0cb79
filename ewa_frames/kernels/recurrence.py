"""The recurrence V ← βV + (1−β)x, and every statistic built on it.

A state sums up some observations as of the latest of them. Two states `merge` when the older is
scaled by a decay, and a `step` merges in a state of one observation. The mean is carried with its
total weight, which is the bias correction, and `blend` is the only place where it moves.

A missing row is an observation with decay 1 and weight 0, which changes nothing. Its ageing waits
in `pending` until the next observation. Choices that depend on data go through `where`, so that
the same code runs on one float or on eight lanes at once (see `ops`).
"""

from math import inf, nan
from typing import NamedTuple, Self, TypeVar

from ewa_frames.kernels.ops import (
    between,
    everywhere,
    maximum,
    minimum,
    multiply_add,
    sqrt,
    surely,
    where,
)

# Over a long run of gaps or equal values, a decaying quantity would stall among the subnormal
# numbers, which are slow. A decay below TINY, and a difference below DUST, count as zero.
TINY = 2.0**-1000
DUST = 2.0**-1050

# What to read from a state. SHARE is the share that the row's own observation took.
MEAN, SUM, UNCORRECTED, MOMENT, STD, CORR, SHARE = range(7)


class Rule(NamedTuple):
    """The options that reach the arithmetic."""

    beta: float
    alpha: float
    least_decay: float  # keeps the past alive over a long gap: an unbiased variance needs it
    min_periods: float  # at least 1
    warm_up: float  # started forms take the plain mean of this many observations first
    started: bool
    timed: bool
    ignore_na: bool
    unbiased: bool
    reading: int


class Mix(NamedTuple):
    """How an older and a newer weight divide their total."""

    total: float
    kept: float
    share: float
    lesser: float  # the smaller of the two shares, which is the exact one
    mostly_old: bool


def mix(old: float, new: float) -> Mix:
    total = old + new
    mostly_old = new <= old
    lesser = where(mostly_old, new, old) / maximum(total, 5e-324)  # 0 where both are
    kept = where(mostly_old, 1.0 - lesser, lesser)
    return Mix(total, kept, where(mostly_old, lesser, 1.0 - lesser), lesser, mostly_old)


def blend(old: float, new: float, by: Mix) -> float:
    """kept·old + share·new, as a move away from the heavier side, so a constant stays exact."""
    gap = new - old
    move = where(by.mostly_old, by.lesser, -by.lesser)
    mean = multiply_add(move, gap, where(by.mostly_old, old, new))
    if everywhere(between(DUST, gap, inf)):
        return mean
    # Rare: the gap is next to nothing, or it overflowed.
    mean = where((abs(gap) > DUST) | (by.share == 0.0), mean, new)
    return where(finite(gap), mean, by.kept * old + by.share * new)


def finite(value: float) -> bool:
    return abs(value) < inf


class Mean(NamedTuple):
    """The state of `mean` and `sum`."""

    weight: float = 0.0
    mean: float = 0.0

    def accepts(self, x: float, y: float) -> bool:
        return finite(x)

    def single(self, weight: float, x: float, y: float) -> "Mean":
        return Mean(weight, x)

    def merge(self, by: Mix, new: Self) -> "Mean":
        return Mean(by.total, blend(self.mean, new.mean, by))

    def read(self, pending: float, rule: Rule) -> float:
        if rule.reading == MEAN:
            return self.mean
        total = self.mean * self.weight  # as it is, the uncorrected mean of a window
        return total * pending if rule.reading == SUM else total


class Centre(NamedTuple):
    """A mean held as a recent value plus an offset, so that the data's level costs no digits."""

    anchor: float = 0.0
    offset: float = 0.0


def recentre(old: Centre, new: Centre, by: Mix) -> tuple[Centre, float]:
    """The merged centre, and the distance between the two means."""
    # A spike with next to no weight would make a bad anchor.
    anchor = where(by.share > 2.0**-26, new.anchor, old.anchor)
    before, after = old.offset + (old.anchor - anchor), new.offset + (new.anchor - anchor)
    return Centre(anchor, blend(before, after, by)), after - before


def pool(old: float, new: float, x_gap: float, y_gap: float, by: Mix) -> float:
    """The centred second moment of two parts whose means lie these gaps apart."""
    apart = (by.kept * x_gap) * (by.share * y_gap)
    moment = multiply_add(by.kept, old, multiply_add(by.share, new, apart))
    return where((abs(moment) > DUST) | (moment != moment), moment, 0.0)


def pool_pairs(old: float, new: float, by: Mix) -> float:
    """The unbiasing term 2Σᵢ<ⱼwᵢwⱼ/W². As 1 − Σw²/W² it would cancel after a gap."""
    rest = by.share * multiply_add(by.share, new, 2.0 * by.kept)
    return multiply_add(by.kept * by.kept, old, rest)


def unbias(moment: float, pairs: float, rule: Rule) -> float:
    return where(pairs > 0.0, moment / pairs, nan) if rule.unbiased else moment


class Spread(NamedTuple):
    """The state of `var`, `std` and `zscore`."""

    weight: float = 0.0
    pairs: float = 0.0
    x: Centre = Centre()
    xx: float = 0.0

    def accepts(self, x: float, y: float) -> bool:
        return finite(x)

    def single(self, weight: float, x: float, y: float) -> "Spread":
        return Spread(weight, 0.0, Centre(x, 0.0), 0.0)

    def merge(self, by: Mix, new: Self) -> "Spread":
        x, gap = recentre(self.x, new.x, by)
        xx = pool(self.xx, new.xx, gap, gap, by)
        return Spread(by.total, pool_pairs(self.pairs, new.pairs, by), x, xx)

    def read(self, pending: float, rule: Rule) -> float:
        if rule.reading == MEAN:
            return self.x.anchor + self.x.offset
        variance = unbias(self.xx, self.pairs, rule)
        return sqrt(variance) if rule.reading == STD else variance


class Joint(NamedTuple):
    """The state of `cov` and `corr`."""

    weight: float = 0.0
    pairs: float = 0.0
    x: Centre = Centre()
    y: Centre = Centre()
    xx: float = 0.0
    yy: float = 0.0
    xy: float = 0.0

    def accepts(self, x: float, y: float) -> bool:
        return finite(x) & finite(y)

    def single(self, weight: float, x: float, y: float) -> "Joint":
        return Joint(weight, 0.0, Centre(x, 0.0), Centre(y, 0.0), 0.0, 0.0, 0.0)

    def merge(self, by: Mix, new: Self) -> "Joint":
        x, x_gap = recentre(self.x, new.x, by)
        y, y_gap = recentre(self.y, new.y, by)
        xx = pool(self.xx, new.xx, x_gap, x_gap, by)
        yy = pool(self.yy, new.yy, y_gap, y_gap, by)
        xy = pool(self.xy, new.xy, x_gap, y_gap, by)
        return Joint(by.total, pool_pairs(self.pairs, new.pairs, by), x, y, xx, yy, xy)

    def read(self, pending: float, rule: Rule) -> float:
        if rule.reading == MOMENT:
            return unbias(self.xy, self.pairs, rule)
        # The product of the two slopes neither overflows nor misses 1 for a series and itself.
        size = minimum(1.0, sqrt((self.xy / self.xx) * (self.xy / self.yy)))
        defined = between(TINY, self.xx, inf) & between(TINY, self.yy, inf)
        return where(defined, where(self.xy < 0.0, -size, size), nan)


State = TypeVar("State", Mean, Spread, Joint)
MEAN_FIELDS = len(Mean._fields)  # how compiled code tells this state from the others


class Row(NamedTuple):
    """One row. `decay` is how much the past ages from the row before to this one."""

    decay: float
    weight: float
    x: float
    y: float


def age(decay: float, more: float, rule: Rule) -> float:
    product = decay * more
    return where(product > maximum(rule.least_decay, TINY), product, rule.least_decay)


def fade(decay: float, more: float) -> float:
    """As `age`, over several gaps: a floor here would give unequal observations equal weight."""
    return where(decay * more > TINY, decay * more, 0.0)


def is_observation(state: State, row: Row) -> bool:
    return state.accepts(row.x, row.y) & (row.weight > 0.0)


def observe(present: bool, pending: float, row: Row, rule: Rule) -> tuple[Row, float]:
    """The row with the decay since the last observation, and the decay left pending after it."""
    if surely(present):
        return Row(pending * row.decay, row.weight, row.x, row.y), 1.0
    observation = Row(
        where(present, pending * row.decay, 1.0),
        where(present, row.weight, 0.0),
        where(present, row.x, 0.0),
        where(present, row.y, 0.0),
    )
    waiting = pending if rule.ignore_na else age(pending, row.decay, rule)
    return observation, where(present, 1.0, waiting)


def weigh(past: float, count: float, seen: Row, rule: Rule) -> Mix:
    """How an observation divides the weight with the `count` before it, which weigh `past`."""
    if not rule.started:
        return mix(past * seen.decay, seen.weight)
    # The past weighs 1, and a start value stands one step before the first observation.
    decay = where(count > 0.0, seen.decay, rule.beta)
    share = 1.0 - decay if rule.timed else rule.alpha
    warm = count >= rule.warm_up
    return mix(where(warm, decay, count), where(warm, seen.weight * share, seen.weight))


def result(state: State, count: float, pending: float, rule: Rule) -> float:
    return where(count >= rule.min_periods, state.read(pending, rule), nan)


def step(
    track: tuple[float, float, State], row: Row, rule: Rule
) -> tuple[tuple[float, float, State], float]:
    """Takes one row into a track (pending decay, observations so far, state); gives its result."""
    pending, count, state = track
    present = is_observation(state, row)
    seen, pending = observe(present, pending, row, rule)
    by = weigh(state.weight, count, seen, rule)
    state = state.merge(by, state.single(seen.weight, seen.x, seen.y))
    # Counting no further than needed lets two tracks with different starts become equal.
    if not everywhere(count >= rule.min_periods):
        count = minimum(count + where(present, 1.0, 0.0), rule.min_periods)
    if rule.reading == SHARE:
        return (pending, count, state), where(present, by.share, nan)
    return (pending, count, state), result(state, count, pending, rule)


def span_of(state: State, seen: Row) -> tuple[float, float, State]:
    """One observation as a span: (decay of whatever came before, observations, state)."""
    return seen.decay, where(seen.weight > 0.0, 1.0, 0.0), state.single(seen.weight, seen.x, seen.y)


def join(
    older: tuple[float, float, State], newer: tuple[float, float, State]
) -> tuple[float, float, State]:
    """Two adjacent spans as one."""
    by = mix(older[2].weight * newer[0], newer[2].weight)
    return fade(older[0], newer[0]), older[1] + newer[1], older[2].merge(by, newer[2])
