"""The second moments of two series."""

from math import inf, nan
from typing import NamedTuple, Self

from ewa_frames._jit.ops import between, minimum, sqrt, where
from ewa_frames._statistics.record import Now, Statistic
from ewa_frames._statistics.recurrence import TINY, Mix, Row
from ewa_frames._statistics.spread import (
    LEAST_DECAY,
    Centre,
    about_zero,
    pool,
    pool_pairs,
    recentre,
    unbias,
)


class Joint(NamedTuple):
    weight: float = 0.0
    pairs: float = 0.0
    x: Centre = Centre()
    y: Centre = Centre()
    xx: float = 0.0
    yy: float = 0.0
    xy: float = 0.0

    def single(self, row: Row) -> "Joint":
        return Joint(row.weight, 0.0, Centre(row.x, 0.0), Centre(row.y, 0.0), 0.0, 0.0, 0.0)

    def merge(self, by: Mix, new: Self) -> "Joint":
        x, x_gap = recentre(self.x, new.x, by)
        y, y_gap = recentre(self.y, new.y, by)
        xx = pool(self.xx, new.xx, x_gap, x_gap, by)
        yy = pool(self.yy, new.yy, y_gap, y_gap, by)
        xy = pool(self.xy, new.xy, x_gap, y_gap, by)
        return Joint(by.total, pool_pairs(self.pairs, new.pairs, by), x, y, xx, yy, xy)

    def gap_floor(self) -> float:
        return LEAST_DECAY


def read_cov(state: Joint, now: Now) -> float:
    return unbias(state.xy, state.pairs, now)


def read_raw_cov(state: Joint, now: Now) -> float:
    return about_zero(state.xy, state.x, state.y)


def read_corr(state: Joint, now: Now) -> float:
    return correlation(state.xx, state.yy, state.xy)


def read_raw_corr(state: Joint, now: Now) -> float:
    xx, yy = about_zero(state.xx, state.x, state.x), about_zero(state.yy, state.y, state.y)
    return correlation(xx, yy, about_zero(state.xy, state.x, state.y))


def correlation(xx: float, yy: float, xy: float) -> float:
    # The product of the two slopes neither overflows nor misses 1 for a series and itself.
    size = minimum(1.0, sqrt((xy / xx) * (xy / yy)))
    defined = between(TINY, xx, inf) & between(TINY, yy, inf)
    return where(defined, where(xy < 0.0, -size, size), nan)


CORR = Statistic(
    "corr",
    Joint(),
    read_corr,
    merges=True,
    inputs=("other",),
    starts=("first",),
    steady=True,
    about_zero=read_raw_corr,
)
COV = CORR._replace(name="cov", read=read_cov, bias="reader", about_zero=read_raw_cov)
