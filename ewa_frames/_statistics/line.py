"""The least-squares line through the observations, against their rows or times.

Places are held as distances back from the latest row, so that no origin costs digits.
"""

from math import nan
from typing import NamedTuple, Self

from ewa_frames._jit.ops import multiply_add, where
from ewa_frames._statistics.record import Now, Statistic
from ewa_frames._statistics.recurrence import Mix, Row, blend
from ewa_frames._statistics.spread import LEAST_DECAY, Centre, pool, recentre


class Line(NamedTuple):
    weight: float = 0.0
    length: float = 0.0  # the distance that a span covers. A track needs none, so it can settle
    lag: float = 0.0  # from the observations' mean place to the latest row
    x: Centre = Centre()
    tt: float = 0.0
    tx: float = 0.0

    def single(self, row: Row) -> "Line":
        return Line(row.weight, row.distance, 0.0, Centre(row.x, 0.0), 0.0, 0.0)

    def merge(self, by: Mix, new: Self) -> "Line":
        lag = self.lag + new.length
        x, x_gap = recentre(self.x, new.x, by)
        t_gap = lag - new.lag
        tt, tx = pool(self.tt, new.tt, t_gap, t_gap, by), pool(self.tx, new.tx, t_gap, x_gap, by)
        length = self.length + new.length if by.of_spans else self.length
        return Line(by.total, length, blend(lag, new.lag, by), x, tt, tx)

    def gap_floor(self) -> float:
        return LEAST_DECAY


def read_slope(state: Line, now: Now) -> float:
    return where(state.tt > 0.0, state.tx / state.tt, nan)


def read_trend(state: Line, now: Now) -> float:
    slope = where(state.tt > 0.0, state.tx / state.tt, 0.0)
    return state.x.anchor + multiply_add(slope, state.lag + now.distance, state.x.offset)


TREND = Statistic("trend", Line(), read_trend, merges=True, measures="per")
SLOPE = Statistic(
    "slope", Line(), read_slope, merges=True, measures="per", needs_unit=True, steady=True
)
