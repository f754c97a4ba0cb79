"""The table of routes: what each can do, and when it pays. The first that does both is taken.

docs/architecture.md says what each does. `needs` says what each need means.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes import pays
from ewa_frames._engine.routes.needs import ARITHMETIC, Scope, named
from ewa_frames._engine.routes.route import Arrangement, Loop, Runner
from ewa_frames._engine.routes.shape import Shape


class Offer(NamedTuple):
    name: str
    scope: Scope
    pays: Callable[[Plan, Shape], bool] = pays.always
    runner: Runner = Runner.PIPELINE
    arrangement: Arrangement = Arrangement.AS_THEY_ARE
    loop: Loop = Loop.ONE_LANE  # one with lanes is taken only from `thresholds.LANES_FROM` values
    shortcuts: Mapping[str, Scope] = {}  # by the field of `Shortcuts`


# Needs that tend to go together.
_READERS = named("not steady", "not merges", "not unbiased", "paired", "several results")
_TIME = named("clocks", "timed", "per", "absent")
_GROUPS = named("groups", "mixed groups")
_MASKS = named("keep_missing", "min_count")
_SHIFTS = named("shift", "long shift")
_WINDOWS = named("window", "time window", "middles")
_COLUMNS = named("weights", "other", "decays", "own_rates", "seeds", "seeded")
_ORDERED = named("ordered", "moved", "ties")
_MOMENTS = named("moments", "foreign")
_ANY_SCAN = (
    ARITHMETIC
    | _READERS
    | _TIME
    | _GROUPS
    | _MASKS
    | _SHIFTS
    | _COLUMNS
    | _ORDERED
    | _MOMENTS
    | named("unit", "centred", "history", "few calls")
)
_ANY_WINDOW = _ANY_SCAN - named("centred", "not merges") | _WINDOWS
_ROW_WINDOWS = _ANY_WINDOW - _MOMENTS - named("time window", "middles")

_COMMON_LOOP = Scope(_ANY_SCAN | named("window")).without(
    "started", "ignore_na", "min_periods", "weights", "decays"
)

# Each shortcut of a scan needs the one before it.
_SHIFT_IN_SCAN = Scope(
    _ANY_SCAN - named("history"),
    never_together=(
        named("shift", "ties"),  # tied rows are one step, and the loop shifts by rows
        named("long shift", "mixed groups"),  # a table holds only each group's latest track
        named("long shift", "not steady", "per"),  # the loop knows only the latest gap in time
        named("shift", "not steady", "own_rates"),  # that gap ages at the earlier row's rate
    ),
)
_BLOCKS_IN_SCAN = _SHIFT_IN_SCAN.without("moved", "centred", *_MOMENTS)
_OF_A_SCAN = {
    "shift_in_loop": _SHIFT_IN_SCAN,
    "whole_blocks": _BLOCKS_IN_SCAN,
    "null_flags": _BLOCKS_IN_SCAN.without("mixed groups", "not steady", "keep_missing", "ties"),
    "common_loop": _COMMON_LOOP,
}
_STAGES = (*_TIME, "unit", "min_count", "several results", "decays", "seeds", "seeded")
_DIRECT = _BLOCKS_IN_SCAN.without(*_STAGES)
# The direct calls whose setting up can be remembered. Segments look at the values for some.
REPEATED = Scope(ARITHMETIC | _READERS | named("keep_missing")).without("several results")
REPEATED_IN_LANES = REPEATED.without("ignore_na", "min_periods")
_OF_A_SCAN_IN_PLACE = _OF_A_SCAN | {"direct": _DIRECT}

_SHIFT_IN_WINDOW = Scope(_ANY_WINDOW - named("history"), never_together=(named("shift", "ties"),))
_BLOCKS_IN_WINDOW = _SHIFT_IN_WINDOW.without("moved", "started", *_GROUPS, *_TIME)
_OF_EVEN_WINDOWS = {
    "shift_in_loop": _SHIFT_IN_WINDOW,
    "whole_blocks": _BLOCKS_IN_WINDOW,
    "direct": _BLOCKS_IN_WINDOW.without(*_STAGES),
    "common_loop": _COMMON_LOOP,
}

# Other statistics may share the call, and they are scanned.
_SHIFT_IN_RANKS = Scope(
    _SHIFT_IN_SCAN.takes | _WINDOWS, named("quantiles"), _SHIFT_IN_SCAN.never_together
)

_PRODUCTS = (
    _READERS
    | _TIME
    | named("weights", "keep_missing", "min_periods", "started", "warm_up", "ignore_na")
)
_STARTED_IN_TIME = (named("started", "timed"),)  # whose weights are no plain power of β

OFFERS = (
    Offer(
        "products",
        Scope(
            _PRODUCTS | _GROUPS | named("window", "min_count", "few calls"),
            requires=named("latest", "pairing"),
            never_together=_STARTED_IN_TIME,
        ),
        pays.products,
        Runner.PRODUCTS,
    ),
    Offer(
        "products at a few times",
        Scope(
            _PRODUCTS | named("shift"),
            requires=_MOMENTS | named("pairing"),
            never_together=_STARTED_IN_TIME,
        ),
        pays.products_at_times,
        Runner.PRODUCTS,
    ),
    Offer(
        "matrices in place",
        Scope(ARITHMETIC | _READERS | named("weights", "groups"), requires=named("pairing")),
        pays.in_place,
        Runner.IN_PLACE,
        shortcuts={"common_loop": Scope(_COMMON_LOOP.takes | named("pairing"))},
    ),
    Offer(
        "regression in pieces",
        Scope(
            _ANY_WINDOW | named("on", "moments without rows"),
            requires=named("pairing", "regressors"),
        ),
        pays.regression_in_pieces,
        Runner.PIECES,
    ),
    Offer(
        "latest in pieces",
        Scope(_ANY_SCAN | _WINDOWS, requires=named("latest")),
        pays.latest_in_pieces,
        Runner.PIECES,
    ),
    Offer(
        # A start, a window and a shift each make a row's weight depend on the rows before it.
        # A summary also lacks the distance from them.
        "summaries",
        Scope(
            (_READERS - named("not merges"))
            | _MASKS
            | named("timed", "per", "min_periods", "ignore_na", "varies", "by_alpha"),
            requires=named("summary"),
        ),
        runner=Runner.SUMMARIES,
    ),
    Offer(
        "tracks read ahead",
        Scope(
            ARITHMETIC | _READERS | _MASKS | _SHIFTS | named("per", "unit", "seeded", "quantiles"),
            requires=named("ahead"),
        ),
        runner=Runner.TRACKS,
    ),
    Offer(
        "one row",
        Scope(
            (ARITHMETIC - named("varies", "by_alpha")) | _READERS | _MASKS | named("per", "unit"),
            requires=named("one row"),
        ),
        runner=Runner.ONE_ROW,
    ),
    Offer(
        "ranks",
        Scope(_ANY_SCAN | _WINDOWS, requires=named("quantiles")),
        shortcuts={"shift_in_loop": _SHIFT_IN_RANKS},
    ),
    Offer(
        "window lanes",
        Scope(_ROW_WINDOWS, requires=named("window")),
        pays.long_groups,
        loop=Loop.WINDOW_LANES,
        shortcuts=_OF_EVEN_WINDOWS,
    ),
    Offer(
        "padded windows",
        Scope(_ROW_WINDOWS, requires=named("window", "groups")),
        pays.padding,
        arrangement=Arrangement.PADDED,
        loop=Loop.WINDOW_LANES,
        shortcuts=_OF_EVEN_WINDOWS,
    ),
    Offer(
        "even windows",
        Scope(_ROW_WINDOWS - _GROUPS, requires=named("window")),
        loop=Loop.EVEN_WINDOWS,
        shortcuts=_OF_EVEN_WINDOWS,
    ),
    Offer(
        "windows by range",
        Scope(_ANY_WINDOW, requires=named("window")),
        shortcuts={"shift_in_loop": _SHIFT_IN_WINDOW},
    ),
    Offer(
        "settled sides",
        Scope(
            named("not steady", "not merges", "unit", "pace", "min_periods", "ignore_na")
            | named("keep_missing", "clocks", "absent", *_ORDERED),
            requires=named("centred"),
        ),
        pays.settled_sides,
        loop=Loop.SETTLED_SIDES,
        shortcuts={"common_loop": _COMMON_LOOP},
    ),
    Offer(
        "dealt",
        Scope(
            _ANY_SCAN - named("history", "few calls"),
            requires=named("groups"),
            never_together=(named("ordered", "mixed groups"),),  # it is too late to deal them
        ),
        pays.dealing,
        arrangement=Arrangement.DEALT,
        loop=Loop.SEGMENTS,
        shortcuts=_OF_A_SCAN,
    ),
    Offer(
        "segments",
        # Each group of a history has a track to go on from, and segments start theirs afresh.
        Scope(_ANY_SCAN - named("mixed groups"), never_together=(named("history", "groups"),)),
        loop=Loop.SEGMENTS,
        shortcuts=_OF_A_SCAN_IN_PLACE,
    ),
    Offer(
        "group lanes",
        Scope(_ANY_SCAN - named("few calls"), requires=_GROUPS),
        pays.uncrowded,
        loop=Loop.GROUP_LANES,
        shortcuts=_OF_A_SCAN_IN_PLACE,
    ),
    Offer("one lane", Scope(_ANY_SCAN), shortcuts=_OF_A_SCAN_IN_PLACE),
)
# It takes any call, so it has no scope to keep up to date.
GENERAL = Offer("general", Scope(named()))
