"""The options, with their types, defaults and help."""

import datetime as dt
import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from ewa_frames._statistics import STATISTICS
from ewa_frames.decay import Decay

Function = TypeVar("Function", bound=Callable[..., Any])
Made = TypeVar("Made", covariant=True)
Listed = list[Any] | tuple[Any, ...] | range | NDArray[Any]  # data whose result is an array


class PerRow(Protocol):
    """A series or an expression: whatever takes arithmetic and has a name."""

    @property
    def name(self) -> Any: ...
    def __mul__(self, other: Any, /) -> Any: ...


OneBeta = float | Decay | str | PerRow | None
Beta = OneBeta | Sequence[float | Decay] | NDArray[Any]
Numbers = float | Sequence[float] | NDArray[Any] | None
TimeSpan = float | str | dt.timedelta | np.timedelta64


class Grouped(Protocol[Made]):
    """A pandas groupby object."""

    def ngroup(self) -> Any: ...
    def ffill(self) -> Made: ...


class Series(Protocol[Made]):
    def to_frame(self) -> Made: ...


class Decays(TypedDict, total=False):
    effective_window: Numbers
    alpha: Numbers | str | PerRow
    span: Numbers
    com: Numbers
    halflife: Numbers | TimeSpan | Sequence[TimeSpan]


class Settings(TypedDict, total=False):
    init: float | str | PerRow | Listed | None
    center: bool
    interpolation: Literal["previous", "linear", "next"] | None
    group_by: Any
    order_by: Any
    times: Any
    at: Any
    per: TimeSpan | None
    window: TimeSpan | None
    weights: Any
    min_periods: int | None
    min_count: float | None
    ignore_na: bool
    keep_missing: bool
    shift: int
    columns: Any
    suffix: str | None
    streaming: bool
    demean: bool


class Options(Decays, Settings):
    pass


class AnyOptions(Options, total=False):
    """For calls that are given a statistic by name."""

    on: Any
    intercept: bool


class OneDecay(Settings, total=False):
    """The options of a call that has one result for each column."""

    effective_window: float | None
    alpha: float | str | PerRow | None
    span: float | None
    com: float | None
    halflife: TimeSpan | None


DEFAULTS: dict[str, Any] = dict.fromkeys(AnyOptions.__annotations__) | {
    "center": False,
    "ignore_na": False,
    "keep_missing": False,
    "shift": 0,
    "streaming": False,
    "demean": True,
    "intercept": True,
}

DOCUMENTATION = """
    Parameters
    ----------
    beta
        The share of the past that each step keeps, from 0 up to but not including 1.
        A list, in this or any other spelling, gives one column for each decay.
        A column name, an expression or a Series, here or as `alpha`, gives each row its own.
    effective_window, alpha, span, com, halflife
        Other spellings of the decay; give exactly one. `effective_window` is 1/(1 - beta),
        and the rest are pandas'.
    init
        A start value: a number, "first" (pandas' `adjust=False`) or "sma" (TA-Lib's).
        Given for each row, it is read at each group's first observation.
    center
        For the mean: weigh later rows as well as earlier ones, which leaves no lag.
    interpolation
        For the mean with `times`: average the path through the observations, which between two
        of them is the "previous" value, a "linear" one or the "next".
    group_by
        A key or a list of keys. Like the other per-row options, it takes a column or index-level
        name, an expression, a Series or an array.
    order_by
        Take each group's rows in this order. Decay still counts rows.
    times, per
        Decay by elapsed time: by beta for each `per`, or by half for each `halflife`.
    at
        Read each row's result at this time of its own, from what `times` had brought by then.
    window
        Use only the last so many rows or, with `times`, this span of time.
    weights
        A weight of 0 or more for each row.
    min_periods
        The fewest observations that give a result.
    min_count
        The least decayed `count` that gives a result, which protects again after a long gap.
    ignore_na
        Whether a missing row leaves the past unaged.
    keep_missing
        Whether a missing row gets a missing result, rather than the last one.
    shift
        Leave out the latest so many rows or distinct times; 1 has not seen its own row.
    columns, suffix
        For frames: what to smooth (by default, the numeric columns, less keys, times and weights),
        and a suffix to append the results under new names, rather than replace the columns.
    streaming
        For a Polars LazyFrame: run in bounded memory.
    demean
        For var, std, cov and corr: False takes moments about zero, as RiskMetrics does.
    on, intercept
        For regress: a regressor or a list of them, and whether to fit a constant as well.
"""

SEVERAL = ("group_by", "order_by")  # these take several columns
PARTNERS = ("other",)  # a column that one of these uses is smoothed all the same
VARYING = ("beta", "alpha", "init")  # per-row options only when they are given as columns
PER_ROW = (*SEVERAL, "times", "at", "weights", "on", *PARTNERS)


def documented(function: Function, leaving_out: Sequence[str] = (), **defaults: Any) -> Function:
    """Spells out `**options` in a function's signature and docstring, for `help` and Jupyter."""

    if statistic := STATISTICS.get(function.__name__):
        defaults["shift"] = statistic.default_shift
    parameters = inspect.signature(function).parameters.values()
    names = {p.name for p in parameters}
    if names.isdisjoint(("statistic", "statistics")):
        leaving_out = [*leaving_out, *{"on", "intercept"} - names]
        leaving_out += [] if statistic and statistic.about_zero else ["demean"]
    own = [p.replace(annotation=p.empty) for p in parameters if p.kind != p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in (DEFAULTS | defaults).items()
        if name not in leaving_out and name not in names
    ]
    function.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    options = _described(frozenset(leaving_out))
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{options}"
    return function


@functools.cache
def _described(leaving_out: frozenset[str]) -> str:
    def shortened(entry: re.Match[str]) -> str:
        kept = [name for name in entry[1].split(", ") if name not in leaving_out]
        return f"\n{', '.join(kept)}{entry[2]}" if kept else ""

    return re.sub(r"\n([\w, ]+)((?:\n    .*)+)", shortened, inspect.cleandoc(DOCUMENTATION))
