"""What a chunk's groups remember of the rows before it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

import numpy as np

from ewa_frames._engine.rows import Clock
from ewa_frames._jit import NO_INDICES, Array, Flags, Indices

Overlap = Literal["raise", "skip", "ties"]


class Kind(Enum):
    __hash__ = object.__hash__  # Enum's own is a call in Python

    # One entry for each group:
    TRACK = auto()  # a walk's track in a column
    VALUE = auto()  # the current result of a walk's reader in a column
    LAST = auto()  # the last value of a clock
    EARLIER = auto()  # the track before the last step, and its distance: see `_kernels.steps`
    ROW = auto()  # the last row's value, for a walk whose results show it
    IDLE = auto()  # see `merging.idle`
    BLIND = auto()  # 1 if the rows exactly one window before the last time are unknown
    # The tails, and their fields:
    WINDOW = auto()  # the rows in the latest window
    HORIZON = auto()  # with no window, the observations that a walk's quantiles need in a column
    SHIFT = auto()  # the last rows of the latest steps, for one size of shift
    TIME = auto()
    VALUES = auto()
    WEIGHTS = auto()
    OTHER = auto()
    DECAYS = auto()  # also for each group, if rows have their own rates: the last row's
    SHARES = auto()
    RESULT = auto()  # of a walk's reader or, unless the walk is steady, one field of its track


class Field(NamedTuple):
    kind: Kind
    walk: int = 0
    column: int = 0
    number: int = 0  # of the reader, the clock, or the steps in a shift


Fields = dict[Field, Array]


class Middle(NamedTuple):
    """Rows of one group's long tail that stay in the store, since no result starts among them."""

    after: int  # how many of the group's rows in the tail come before them
    start: int  # this and `stop` are their places in `fields`
    stop: int
    fields: Fields
    memory: dict[Hashable, object]  # what has been worked out of them, which lasts between chunks

    @property
    def size(self) -> int:
        return self.stop - self.start


class Tail(NamedTuple):
    """Earlier rows that later results still need, by group and then oldest first."""

    groups: Indices
    fields: Fields
    middles: Mapping[int, Middle] = {}  # by group


@dataclass
class History:
    """A pipeline brings it up to date."""

    overlap: Overlap
    known: Flags  # whether each group has had a row
    fields: Fields = field(default_factory=dict)
    tails: dict[Field, Tail] = field(default_factory=dict)
    final: bool = False  # whether no chunk will follow, so that only the results need be kept
    taken: int = 0  # rows that have taken part since it was read

    def update(self, name: Field, values: Array, changed: Flags) -> None:
        self.fields[name] = np.where(changed, values, self.fields.get(name, values))

    def advance(self, clocks: tuple[Clock, ...], last_rows: Indices, changed: Flags) -> None:
        """Notes the last row of each group that had any."""
        for number, clock in enumerate(clocks):
            self.update(last_time(number), clock.values[last_rows], changed)
        self.known = self.known | changed

    def tail(self, name: Field) -> Tail:
        return self.tails.get(name) or Tail(NO_INDICES, {})


def last_time(clock: int) -> Field:
    return Field(Kind.LAST, number=clock)
