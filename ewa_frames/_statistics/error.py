"""The standard error of the mean."""

from typing import NamedTuple, Self

from ewa_frames._jit.ops import multiply_add, sqrt
from ewa_frames._statistics.record import Now, Statistic
from ewa_frames._statistics.recurrence import Mix, Row
from ewa_frames._statistics.spread import (
    LEAST_DECAY,
    Centre,
    about_zero,
    pool,
    pool_pairs,
    recentre,
    unbias,
)


class Noise(NamedTuple):
    """A `Spread`, and Σw²/W². As 1 − `pairs`, that would lose its digits in a long memory."""

    weight: float = 0.0
    pairs: float = 0.0
    x: Centre = Centre()
    xx: float = 0.0
    squares: float = 0.0

    def single(self, row: Row) -> "Noise":
        return Noise(row.weight, 0.0, Centre(row.x, 0.0), 0.0, 1.0)

    def merge(self, by: Mix, new: Self) -> "Noise":
        x, gap = recentre(self.x, new.x, by)
        xx = pool(self.xx, new.xx, gap, gap, by)
        squares = multiply_add(by.kept * by.kept, self.squares, by.share * by.share * new.squares)
        return Noise(by.total, pool_pairs(self.pairs, new.pairs, by), x, xx, squares)

    def gap_floor(self) -> float:
        return LEAST_DECAY


def read_sem(state: Noise, now: Now) -> float:
    return sqrt(unbias(state.xx, state.pairs, now) * state.squares)


def read_raw_sem(state: Noise, now: Now) -> float:
    return sqrt(about_zero(state.xx, state.x, state.x) * state.squares)


SEM = Statistic(
    "sem",
    Noise(),
    read_sem,
    merges=True,
    starts=("first",),
    bias="reader",
    steady=True,
    about_zero=read_raw_sem,
)
