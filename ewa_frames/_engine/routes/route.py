"""The decision: all that the code which runs a call is told about how to run it."""

from enum import Enum, auto
from typing import NamedTuple

from ewa_frames._engine.routes.shape import Shape


class Runner(Enum):
    """Who takes the call."""

    PIPELINE = auto()  # through `matrices.pairs`, if columns are walked in pairs
    PRODUCTS = auto()  # `matrices.products`
    IN_PLACE = auto()  # `matrices.every_pair.in_place`
    PIECES = auto()  # a pipeline for each piece of the rows
    SUMMARIES = auto()  # `running.summary`
    ONE_ROW = auto()  # `running.single`
    TRACKS = auto()  # `reading.asof.read_ahead`


class Arrangement(Enum):
    """How groups lie for the loop."""

    AS_THEY_ARE = auto()
    DEALT = auto()  # moved into runs, unless they are in runs already
    PADDED = auto()  # in runs, with so many missing rows between that no window spans two


class Loop(Enum):
    ONE_LANE = auto()  # row after row; for a window, each result over its own range of rows
    SEGMENTS = auto()  # stretches of a column side by side in lanes
    SETTLED_SIDES = auto()  # the same for a centred mean, with only means handed between its scans
    GROUP_LANES = auto()  # neighbouring rows of different groups side by side
    EVEN_WINDOWS = auto()  # each window is the last so many rows
    WINDOW_LANES = auto()  # the same, in stretches side by side

    @property
    def has_lanes(self) -> bool:
        return self not in (Loop.ONE_LANE, Loop.EVEN_WINDOWS)


class Folding(Enum):
    """Which options the loop is compiled for (see `ops.fold`). Each answer costs a compilation."""

    NONE = auto()  # all of them, but for a decay for each row
    COMMON = auto()  # none of the rare ones
    OWN = auto()  # only the call's own


class Shortcuts(NamedTuple):
    shift_in_loop: bool = False  # rather than moving the results afterwards
    whole_blocks: bool = False  # rather than column by column
    null_flags: bool = False  # the loop reads Arrow's flags, rather than a copy with NaN
    direct: bool = False  # there is nothing to do but run the loop, so no pipeline is set up
    common_loop: bool = False  # the call has no rare option


class Route(NamedTuple):
    name: str
    runner: Runner
    arrangement: Arrangement
    loop: Loop
    folding: Folding
    shortcuts: Shortcuts
    shape: Shape  # that it was chosen for
