"""The second moment of one series."""

from math import nan
from typing import NamedTuple, Self

from ewa_frames._jit.ops import maximum, multiply_add, sqrt, where
from ewa_frames._statistics.record import Now, Statistic
from ewa_frames._statistics.recurrence import DUST, Mix, Row, blend

LEAST_DECAY = 2.0**-500  # an unbiased variance needs some of the past, however long the gap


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


def unbias(moment: float, pairs: float, now: Now) -> float:
    return where(pairs > 0.0, moment / pairs, nan) if now.unbiased else moment


class Spread(NamedTuple):
    weight: float = 0.0
    pairs: float = 0.0
    x: Centre = Centre()
    xx: float = 0.0

    def single(self, row: Row) -> "Spread":
        return Spread(row.weight, 0.0, Centre(row.x, 0.0), 0.0)

    def merge(self, by: Mix, new: Self) -> "Spread":
        x, gap = recentre(self.x, new.x, by)
        xx = pool(self.xx, new.xx, gap, gap, by)
        return Spread(by.total, pool_pairs(self.pairs, new.pairs, by), x, xx)

    def gap_floor(self) -> float:
        return LEAST_DECAY


def read_var(state: Spread, now: Now) -> float:
    return unbias(state.xx, state.pairs, now)


def read_std(state: Spread, now: Now) -> float:
    return sqrt(unbias(state.xx, state.pairs, now))


def about_zero(moment: float, x: Centre, y: Centre) -> float:
    return multiply_add(x.anchor + x.offset, y.anchor + y.offset, moment)


def read_raw_var(state: Spread, now: Now) -> float:
    return about_zero(state.xx, state.x, state.x)


def read_raw_std(state: Spread, now: Now) -> float:
    return sqrt(about_zero(state.xx, state.x, state.x))


def read_zscore(state: Spread, now: Now) -> float:
    gap = now.x - (state.x.anchor + state.x.offset)
    pairs = state.pairs if now.unbiased else where(state.pairs > 0.0, 1.0, 0.0)
    gap = multiply_add(now.x, 0.0, gap)  # NaN for an infinite value, at less than a test's cost
    # A departure from a flat past is infinite, unless it is so small that its square would have
    # counted as zero too: then the spread has only faded sooner than the mean.
    departs = maximum(abs(gap), state.xx * 2.0**522) > 2.0**-500  # or xx is above 2⁻¹⁰²²
    fits = state.xx < pairs * 2.0**1023  # whether the variance is finite
    return where(departs & fits, gap, nan) * sqrt(pairs / state.xx)  # 1/std saves a division


VAR = Statistic(
    "var",
    Spread(),
    read_var,
    merges=True,
    starts=("first",),
    bias="reader",
    steady=True,
    about_zero=read_raw_var,
)
STD = VAR._replace(name="std", read=read_std, about_zero=read_raw_std)
ZSCORE = Statistic(
    "zscore",
    Spread(),
    read_zscore,
    merges=True,
    starts=("first",),
    bias="reader",
    default_shift=1,
    scores_row=True,
)
