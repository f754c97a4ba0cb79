"""What the engine knows of a chunk's rows, and of the rows that came before them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ewa_frames.kernels import NO_FLOATS, NO_INDICES, Floats, Indices

Flags = NDArray[np.bool_]


class Clock(NamedTuple):
    """Times, or one key of `order_by`: int64, float64, datetime64 or timedelta64."""

    values: NDArray[Any]
    zone: str | None = None  # values with a zone are in UTC

    def show(self, row: int) -> str:
        value = self.values[row]
        if self.values.dtype.kind == "M":
            return str(pd.Timestamp(value, tz="UTC").tz_convert(self.zone))
        return str(value)


class Rows(NamedTuple):
    size: int
    groups: Indices = NO_INDICES  # a code below `group_count` for each row
    group_count: int = 1
    clocks: tuple[Clock, ...] = ()
    absent: Flags | None = None  # rows that take no part
    weights: Floats = NO_FLOATS
    other: Floats = NO_FLOATS

    def any_take_part(self) -> bool:
        return self.size > 0 and (self.absent is None or not self.absent.all())


class Output(NamedTuple):
    """The results for a column, or for a block of columns."""

    values: Floats
    whole: bool  # known to hold no missing value


class Tail(NamedTuple):
    """Earlier rows that later results still need, oldest first within each group."""

    groups: Indices
    fields: dict[str, NDArray[Any]]


@dataclass
class Past:
    """The state of a chunk's groups, by name. A run brings it up to date."""

    overlap: str
    known: Flags  # whether each group has had a row
    fields: dict[str, NDArray[Any]] = field(default_factory=dict)  # one entry for each group
    tails: dict[str, Tail] = field(default_factory=dict)

    def update(self, name: str, values: NDArray[Any], changed: Flags) -> None:
        self.fields[name] = np.where(changed, values, self.fields.get(name, values))

    def advance(self, clocks: tuple[Clock, ...], last_rows: Indices, changed: Flags) -> None:
        """Notes the last row of each group that had any."""
        for number, clock in enumerate(clocks):
            self.update(f"last.{number}", clock.values[last_rows], changed)
        self.known = self.known | changed

    def tail(self, name: str) -> Tail:
        return self.tails.get(name) or Tail(NO_INDICES, {})
