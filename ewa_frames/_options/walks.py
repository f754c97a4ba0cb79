"""The walk for one statistic under one decay, and the sharing of walks."""

import itertools
import math
from collections.abc import Hashable
from typing import Literal

from ewa_frames._engine.plan import Duration, Source, Walk
from ewa_frames._kernels.rows import Formula
from ewa_frames._options.decays import Fading
from ewa_frames._options.durations import parse_duration
from ewa_frames._options.settings import Settings
from ewa_frames._options.values import EACH_ROW
from ewa_frames._statistics.mean import Seeded
from ewa_frames._statistics.path import interpolated
from ewa_frames._statistics.record import Quantile, Reader, Statistic
from ewa_frames._statistics.recurrence import Row, Rule, State
from ewa_frames.decay import Decay, is_number

Start = float | str | None


def walk_for(statistic: Statistic, fading: Fading, settings: Settings) -> Walk:
    start = settings.start_of(statistic)
    centred = statistic.shapes and settings.center
    # The count for `min_count`, which has no starts, is of the observations and not of a path.
    if settings.interpolation and statistic.shapes and statistic.starts:
        statistic = interpolated(statistic.name, settings.interpolation, start == "first")
        start = None
    min_periods = _min_periods(settings, start, fading)
    initial = _initial(statistic, start)
    rule = _rule(statistic, fading.decay, settings, start, min_periods)
    empty = math.nan if min_periods else statistic.empty
    readers, quantiles = _read_by(statistic)
    return Walk(
        formula=Formula(initial, rule, readers, (empty,)),
        per=_per(statistic, fading, settings),
        shift=settings.shift_of(statistic),
        steady=statistic.steady and math.isnan(empty) and not centred,
        paired=bool(statistic.inputs),
        unit="halflife" if centred else _unit(statistic, fading, settings),
        seeded=start == EACH_ROW,
        centred=centred,
        own_rates=settings.decay_varies and settings.timed,
        merges=statistic.merges and not centred,
        quantiles=quantiles,
    )


def _read_by(statistic: Statistic) -> tuple[tuple[Reader, ...], tuple[float, ...]]:
    """Its reader or else its q, as a walk lists them."""
    if not isinstance(statistic.read, Quantile):
        return (statistic.read,), ()
    assert statistic.read.q is not None
    return (), (statistic.read.q,)


def _rule(
    statistic: Statistic, decay: Decay, settings: Settings, start: Start, min_periods: int
) -> Rule:
    measures = statistic.measures or (statistic.shapes and settings.center)
    return Rule(
        beta=decay.beta,
        alpha=decay.alpha,
        rate=0.0,
        least_decay=statistic.initial.gap_floor() if decay.beta else 0.0,
        min_periods=float(max(min_periods, 1)),
        warm_up=_warm_up(start, min_periods),
        started=start is not None,
        timed=settings.timed,
        ignore_na=settings.ignore_na and not settings.timed,  # time passes regardless
        unbiased=settings.bias_correct or statistic.bias != "reader",
        pace=1.0 if measures else 0.0,
        varies=settings.decay_varies,
        by_alpha="alpha" in settings.data_options and not settings.timed,
    )


def _initial(statistic: Statistic, start: Start) -> State:
    if start == EACH_ROW:
        return Seeded()
    if isinstance(start, float):
        weightless = Row(decay=1.0, weight=0.0, x=start, y=0.0, alpha=0.0, distance=0.0)
        return statistic.initial.single(weightless)
    return statistic.initial


def _warm_up(start: Start, min_periods: int) -> float:
    if start == "sma":
        return float(max(min_periods, 1))
    return 1.0 if start == "first" else 0.0


def _min_periods(settings: Settings, start: Start, fading: Fading) -> int:
    asked = settings.min_periods
    if settings.regressors:
        coefficients = len(settings.regressors) + int(settings.intercept)
        return max(asked or 0, coefficients)
    if asked is not None or start != "sma":
        return asked or 0
    rows = fading.written
    if settings.spelling in ("span", "effective_window") and is_number(rows) and rows % 1 == 0:
        return int(rows)
    raise ValueError(
        'init="sma" starts from the plain mean of min_periods values: give min_periods, or a '
        f"whole span or effective_window; got {settings.spelling}={rows!r}"
    )


def _per(statistic: Statistic, fading: Fading, settings: Settings) -> Duration | None:
    if fading.per is None and settings.timed and statistic.measures == "per":
        return parse_duration("window", settings.window)  # β is 1 over any span
    return fading.per


def _unit(
    statistic: Statistic, fading: Fading, settings: Settings
) -> Duration | Literal["halflife"] | None:
    """Of the distances. It is never a tick of dates, which a later chunk may make finer."""
    if statistic.measures != "per":
        return statistic.measures
    per = _per(statistic, fading, settings)
    if per is None:
        return None
    if settings.per is not None:
        return parse_duration("per", settings.per)
    if per.is_number:
        return parse_duration("per", 1)
    if statistic.needs_unit:
        raise ValueError(f"with dates or durations, {statistic.name} needs a unit: give per='1d'")
    return per


class SharedWalks:
    """The walks of one plan. Statistics that differ only in their readers share one."""

    def __init__(self) -> None:
        self.walks: list[Walk] = []
        self._numbers: dict[Hashable, int] = {}

    def add(self, new: Walk, reuse: bool = False) -> Source:
        """Where the result of this walk will be. With `reuse`, an equal result serves."""
        if new.quantiles:
            return self._add_quantile(new)
        initial, rule, (reader,), (empty,) = new.formula
        bare = new._replace(formula=Formula(initial, rule, (), ()), steady=False)
        without_readers = type(initial), bare  # states of different types can be equal tuples
        for copy in itertools.count():
            number = self._numbers.setdefault((without_readers, copy), len(self.walks))
            if number == len(self.walks):
                self.walks.append(new)
                return Source(number, 0)
            walk = self.walks[number]
            readers = walk.formula.readers
            if reader not in readers:
                both = Formula(initial, rule, (*readers, reader), (*walk.formula.empties, empty))
                self.walks[number] = walk._replace(formula=both, steady=walk.steady and new.steady)
                return Source(number, len(readers))
            if reuse:
                break
        return Source(number, readers.index(reader))

    def _add_quantile(self, new: Walk) -> Source:
        """Quantiles that differ only in their q share their rows."""
        number = self._numbers.setdefault(new._replace(quantiles=()), len(self.walks))
        if number == len(self.walks):
            self.walks.append(new)
            return Source(number, 0)
        walk = self.walks[number]
        initial, rule, _, empties = walk.formula
        both = Formula(initial, rule, (), empties + new.formula.empties)
        self.walks[number] = walk._replace(formula=both, quantiles=walk.quantiles + new.quantiles)
        return Source(number, len(walk.quantiles))
