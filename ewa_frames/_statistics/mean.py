"""The weight and the mean, and the statistics that need no more."""

import sys
from math import nan
from typing import NamedTuple, Self

from ewa_frames._jit.ops import maximum, where
from ewa_frames._statistics.record import Now, Statistic
from ewa_frames._statistics.recurrence import Mix, Row, blend, finite


class Mean(NamedTuple):
    weight: float = 0.0
    mean: float = 0.0

    def single(self, row: Row) -> "Mean":
        return Mean(row.weight, row.x)

    def merge(self, by: Mix, new: Self) -> "Mean":
        return Mean(by.total, blend(self.mean, new.mean, by))

    def gap_floor(self) -> float:
        return 0.0


NO_START = sys.float_info.max  # finite, so that its row is still an observation


class Seeded(NamedTuple):
    """A mean that starts from the `y` of its first observation or, lacking one, from its `x`."""

    weight: float = 0.0
    mean: float = 0.0
    start: float = 0.0
    begun: float = 0.0

    def single(self, row: Row) -> "Seeded":
        return Seeded(row.weight, row.x, where(row.y < NO_START, row.y, row.x), row.weight)

    def merge(self, by: Mix, new: Self) -> "Seeded":
        mean = blend(where(self.begun > 0.0, self.mean, new.start), new.mean, by)
        return Seeded(by.total, mean, self.start, maximum(self.begun, new.begun))

    def gap_floor(self) -> float:
        return 0.0


def read_mean(state: Mean | Seeded, now: Now) -> float:
    return state.mean


def read_sum(state: Mean, now: Now) -> float:
    return state.mean * state.weight * now.decay


def read_count(state: Mean, now: Now) -> float:
    return state.weight * now.decay


MEAN = Statistic(
    "mean",
    Mean(),
    read_mean,
    merges=True,
    starts=("first", "sma", "number", "column"),
    bias="start",
    steady=True,
    shapes=True,
)
SUM = Statistic("sum", Mean(), read_sum, merges=True)
COUNT = Statistic("count", Mean(), read_count, merges=True, empty=0.0, needs_values=False)


class Share(NamedTuple):
    """How much of the total weight the latest row took. A window of the uncorrected mean sums
    its values with these as weights."""

    weight: float = 0.0
    share: float = 0.0

    def single(self, row: Row) -> "Share":
        return Share(row.weight, row.weight)

    def merge(self, by: Mix, new: Self) -> "Share":
        return Share(by.total, by.share)

    def gap_floor(self) -> float:
        return 0.0


def read_share(state: Share, now: Now) -> float:
    return where(finite(now.x) & finite(now.y), state.share, nan)


def read_sum_of_shares(state: Mean, now: Now) -> float:
    return state.mean * state.weight
