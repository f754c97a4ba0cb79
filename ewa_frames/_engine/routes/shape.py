"""The few facts about a call's data that its route depends on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import Field, History, Kind
from ewa_frames._engine.machine import threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes import needs
from ewa_frames._engine.routes.needs import Needs
from ewa_frames._engine.rows import Block, Rows, filled, width, width_of
from ewa_frames._jit import NO_INDICES, Indices, worth_compiling
from ewa_frames._kernels import indexing, mixed
from ewa_frames._statistics.joint import Joint
from ewa_frames._tuning import thresholds

_WINDOW = Field(Kind.WINDOW)


class Shape(NamedTuple):
    needs: Needs
    rows: int = 0  # with any that a history keeps for a window
    columns: int = 1
    widest: int = 1  # columns in the widest block
    groups: int = 1
    threads: int = 1  # that a loop without lanes would be worth
    crowded: bool = False  # see `Grouping.crowded`
    lengths: Indices = NO_INDICES  # each group's rows, for a window of rows over long data
    moments: int = 0  # times to read at
    remembered: bool = False  # whether later calls will use the route without setting it up again


def of_call(
    plan: Plan, rows: Rows, blocks: Sequence[Block], history: History | None = None, *more: str
) -> Shape:
    """For a result at each row, unless `more` needs say otherwise."""
    found = [*needs.of_rows(rows), *more]
    if history:
        found.append("history")
        if history.tail(_WINDOW).middles:
            found.append("middles")
    if not (rows.groups.in_runs or _repays_group_loops(plan, rows, blocks)):
        found.append("few calls")
    all_needs = needs.of_plan(plan)
    if found:
        all_needs = all_needs.union(found)
    widths = list(map(width_of, blocks))
    return _measure(plan, all_needs, rows.groups, sum(widths), max(widths or [1]), history)


def of_latest(plan: Plan, rows: Rows, blocks: Sequence[Block]) -> Shape:
    """For each group's result after its last row."""
    return of_call(plan, rows, blocks, None, "latest", *_for_products(plan, rows, blocks))


def of_moments(plan: Plan, rows: Rows, blocks: Sequence[Block], moments: Rows) -> Shape:
    """For a result at each of some times."""
    more = ["moments"]
    if moments.foreign:
        more += ["foreign", *_for_products(plan, rows, blocks)]
    if plan.pairing and (moments.absent is not None or moments.groups.codes.any()):
        more.append("moments without rows")
    return of_call(plan, rows, blocks, None, *more)._replace(moments=moments.size)


def once_ordered(shape: Shape, plan: Plan, line: Timeline, history: History | None) -> Shape:
    """With what only ordering the rows can show: that some tie, or have been moved."""
    found = {"ordered", *shape.needs} - {"mixed groups"}
    if not line.groups.in_runs:
        found.add("mixed groups")
    if line.moves_rows:
        found.add("moved")
    if line.has_ties:
        found.add("ties")
    return _measure(plan, frozenset(found), line.groups, shape.columns, shape.widest, history)


def _measure(
    plan: Plan, found: Needs, groups: Grouping, columns: int, widest: int, history: History | None
) -> Shape:
    kept = NO_INDICES
    if history and plan.window:
        kept = history.tail(_WINDOW).groups
    rows = groups.size + len(kept)
    if groups.count == 1 or rows < thresholds.LANES_FROM:  # so nothing else changes the route
        return Shape(found, rows, columns, widest, groups.count)
    lengths = NO_INDICES
    if isinstance(plan.window, int) and not plan.pairing:
        lengths = groups.lengths + np.bincount(kept, minlength=groups.count)
    crowded = plan.window is None and groups.crowded
    workers = threads.count(groups.size * thresholds.ONE_LANE_COST)
    return Shape(found, rows, columns, widest, groups.count, workers, crowded, lengths)


def _repays_group_loops(plan: Plan, rows: Rows, blocks: Sequence[Block]) -> bool:
    """The faster routes for mixed groups save milliseconds, and take a second more to compile."""
    if not thresholds.LANES_FROM <= rows.size < thresholds.GROUP_LOOPS_FROM:
        return True
    loss = rows.size * width(*blocks) * len(plan.walks) * thresholds.ONE_LANE_LOSS
    return worth_compiling((mixed.scan_groups_in_lanes, indexing.collect), loss)


def _for_products(plan: Plan, rows: Rows, blocks: Sequence[Block]) -> list[str]:
    """Matrix products give joint moments, of rows that each weigh alike in all their pairs."""
    if not plan.every_pair:
        return []
    if not all(isinstance(walk.formula.initial, Joint) for walk in plan.walks):
        return ["another state"]
    if not rows.any_take_part():
        return ["no rows"]
    if needs.of_plan(plan).isdisjoint(("started", "ignore_na")):
        return []
    gapless = all(np.isfinite(filled(block)).all() for block in blocks)
    return [] if gapless and (rows.weights > 0).all() else ["gaps that move weights"]
