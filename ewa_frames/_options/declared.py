"""The options as type checkers see them. A test holds their names to the table's."""

import datetime as dt
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from ewa_frames.decay import Decay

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
    effective_window: Numbers | TimeSpan | Sequence[TimeSpan]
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
    q: Numbers


class OneDecay(Settings, total=False):
    """The options of a call that has one result for each column."""

    effective_window: TimeSpan | None
    alpha: float | str | PerRow | None
    span: float | None
    com: float | None
    halflife: TimeSpan | None
