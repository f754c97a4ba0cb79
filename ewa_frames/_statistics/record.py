"""All that the rest of the package knows about a statistic."""

from collections.abc import Callable
from math import nan
from typing import Any, Literal, NamedTuple

from ewa_frames._statistics.recurrence import State

Start = Literal["first", "sma", "number", "column"]


class Now(NamedTuple):
    """What a reader sees beside the state: the row that its result is for."""

    decay: float  # since the state's latest observation
    observations: float
    x: float
    y: float
    unbiased: bool
    distance: float  # from the latest row that the state has taken in


Reader = Callable[[Any, Now], Any]


class Quantile(NamedTuple):
    """In place of a reader: the result is found among the rows, and not in a state."""

    q: float | None  # None if the call gives it


class Statistic(NamedTuple):
    name: str
    initial: State  # before any observation
    read: Reader | Quantile
    # Whether `merge` can join any two states, and not only a state and one row. Without that there
    # is no window, no merging of streams, and Dask takes its partitions one after another.
    merges: bool
    # The per-row options that it needs. With "other", it must not matter which series is which,
    # because a matrix is one triangle, mirrored.
    inputs: tuple[str, ...] = ()
    starts: tuple[Start, ...] = ()  # the values of `init` that it takes
    # What `bias_correct=False` means, if anything: a start at zero, or `Now.unbiased` being False.
    bias: Literal["start", "reader"] | None = None
    default_shift: int = 0
    empty: float = nan  # the result of no observations
    needs_values: bool = True  # False if it only matters which rows have one
    scores_row: bool = False  # whether the result is about the row's own value
    # True promises that the reader ignores the row and its decay. A shift can then move results.
    steady: bool = False
    # If it reads distances, their unit. Without times, "per" is a row.
    measures: Literal["per", "halflife"] | None = None
    needs_unit: bool = False  # whether its results are in that unit
    shapes: bool = False  # whether it takes `center` and `interpolation`
    about_zero: Reader | None = None  # its reader with `demean=False`, if it takes that


def snapshot(state: State, now: Now) -> tuple[float, float, State]:
    """A reader that gives the whole track, for other readers to read later."""
    return now.decay, now.observations, state
