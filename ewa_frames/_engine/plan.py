"""What the engine is asked to do, after every option has been checked."""

import functools
import math
import sys
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np

from ewa_frames._kernels.rows import Formula
from ewa_frames._statistics import STATISTICS
from ewa_frames._statistics.regression import PARTS, read_deviation

_SEE_THE_ROW = {read_deviation, *(s.read for s in STATISTICS.values() if s.scores_row)}


class Duration(NamedTuple):
    """A span of time: a number for numeric times, and otherwise so many nanoseconds."""

    option: str
    given: Any
    size: Fraction
    is_number: bool

    def in_ticks(self, clock: np.dtype[Any]) -> Fraction:
        """The span in the unit of these times, exactly."""
        if self.is_number == (clock.kind in "mM"):
            wanted = (
                "dates or durations, so it must be a duration such as '3d'"
                if self.is_number
                else "numbers, so it must be a number"
            )
            raise TypeError(f"got {self.option}={self.given!r}, but the times are {wanted}")
        return self.size if self.is_number else self.size / nanoseconds(clock)


@functools.cache
def nanoseconds(clock: np.dtype[Any]) -> int:
    unit, count = np.datetime_data(clock)
    return int(np.timedelta64(count, unit) // np.timedelta64(1, "ns"))  # type: ignore[call-overload]


class Walk(NamedTuple):
    """One pass over a column: one state under one decay, and all that is read from it."""

    formula: Formula
    per: Duration | None = None  # the time over which the past decays by beta
    shift: int = 0
    steady: bool = True  # see `Statistic.steady`
    paired: bool = False  # whether it reads `other`, whose gaps are then its own
    unit: Duration | Literal["halflife"] | None = None  # of its distances, if not a row
    seeded: bool = False  # whether each group has its own start
    centred: bool = False
    merges: bool = True  # see `Statistic.merges`
    own_rates: bool = False  # whether each row has a decay for each `per`: see `rates`
    quantiles: tuple[float, ...] = ()  # read from its rows, in place of a state and its readers

    @property
    def in_half_lives(self) -> bool:
        return self.unit == "halflife"

    @property
    def ages(self) -> bool:
        """Whether a result depends on the time since the last row that it takes in."""
        return self.per is not None and not self.steady

    @property
    def keeps_earlier(self) -> bool:
        """Whether, with no window, a history holds its shift as a track rather than as results."""
        return self.shift == 1 and self.per is not None and not self.own_rates

    @property
    def keeps_row(self) -> bool:
        """Whether, with no window, a history needs the last row's value to read results anew."""
        return self.per is not None and not _SEE_THE_ROW.isdisjoint(self.formula.readers)

    def formula_for(self, clock: np.dtype[Any]) -> Formula:
        if self.per is None and self.unit is None:
            return self.formula
        initial, rule, readers, empties = self.formula
        rate, pace = _rate(rule.beta, rule.alpha, self.per, clock), rule.pace
        if self.unit == "halflife":
            pace = min(-rate, 1e200)  # far enough below `FAR` that distances still differ
        elif self.unit:
            pace = 1 / float(self.unit.in_ticks(clock))
        return Formula(initial, rule._replace(rate=rate, pace=pace), readers, empties)


@functools.lru_cache(maxsize=256)
def _rate(beta: float, alpha: float, per: Duration | None, clock: np.dtype[Any]) -> float:
    ticks = float(per.in_ticks(clock)) if per else 1.0
    if not beta:
        return -sys.float_info.max  # finite, so that no time at all decays nothing
    return (math.log1p(-alpha) / math.log(2) if alpha < 0.5 else math.log2(beta)) / ticks


class Source(NamedTuple):
    walk: int
    reader: int


class Result(NamedTuple):
    """One result for each column."""

    source: Source
    weight: Source | None = None  # what `min_count` is held against


class Pairing(NamedTuple):
    """Columns are walked in pairs: with each other or, if there are any, with the regressors."""

    regressors: int = 0
    intercept: bool = True


class Plan(NamedTuple):
    walks: tuple[Walk, ...]
    results: tuple[Result, ...]
    window: int | Duration | None = None
    keep_missing: bool = False
    min_count: float = 0.0
    centred: bool = False  # whether any walk is
    pairing: Pairing | None = None

    @property
    def regressors(self) -> int:
        return self.pairing.regressors if self.pairing else 0

    @property
    def every_pair(self) -> bool:
        return self.pairing is not None and not self.pairing.regressors

    @property
    def results_for_each_column(self) -> int:
        if not (self.pairing and self.pairing.regressors):
            return len(self.results)
        return len(self.results) // len(PARTS) * (sum(self.pairing) + 1)

    def durations(self) -> list[Duration]:
        spans = (self.window, *(span for walk in self.walks for span in (walk.per, walk.unit)))
        return [span for span in spans if isinstance(span, Duration)]

    def shifts(self) -> set[int]:
        return {walk.shift for walk in self.walks} - {0}

    def unpaired(self) -> "Plan":
        """For columns that are laid out in pairs already."""
        return self._replace(pairing=None)

    def unshifted(self) -> "Plan":
        walks = tuple(walk._replace(shift=0) for walk in self.walks)
        return self._replace(walks=walks, keep_missing=False)
