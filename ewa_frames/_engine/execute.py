"""The ways into the engine. Each asks for a route, and hands the call to the one who runs it."""

import contextlib
import functools
from collections.abc import Sequence
from typing import cast

import numpy as np

from ewa_frames._engine.history import History
from ewa_frames._engine.matrices import every_pair, fits, fits_in_pieces, products
from ewa_frames._engine.matrices.pairs import Pairs, pairs_of
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.late import Behind
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.reading import asof, latest
from ewa_frames._engine.routes import choice, needs, offers, pays, shape
from ewa_frames._engine.routes.route import Route, Runner
from ewa_frames._engine.rows import (
    Block,
    Output,
    Outputs,
    Rows,
    each_column,
    either,
    side_by_side,
    width,
)
from ewa_frames._engine.running import direct
from ewa_frames._engine.running.pipeline import Pipeline, routed
from ewa_frames._jit import Floats
from ewa_frames._tuning import thresholds


def results(
    plan: Plan, rows: Rows, blocks: Sequence[Block], history: History | None = None
) -> Outputs:
    """At each row: for each of the plan's results, outputs that cover the blocks' columns in order.

    A history is brought up to date.
    """
    if history is None and len(blocks) == 1 and rows.are_bare():
        repeated = _repeated_for(plan, blocks[0])
        if repeated:
            return [[repeated(cast("Floats", blocks[0]))]]
    route = choice.choose(plan, shape.of_call(plan, rows, blocks, history))
    if route.shortcuts.direct:
        return direct.results(route, plan, rows, blocks)
    if route.runner is Runner.IN_PLACE:
        return every_pair.in_place(route, plan, rows, blocks)
    if plan.pairing:
        return _in_pairs(route, plan, rows, blocks, history, None)
    return Pipeline(route, plan, rows, history).results(blocks)


def result_of_a_series(plan: Plan, block: Block) -> Output:
    """As `results`, for a plan with one result and no per-row option."""
    repeated = _repeated_for(plan, block)
    if repeated:
        return repeated(cast("Floats", block))
    size = len(block) if isinstance(block, np.ndarray) else len(block.values)
    [outputs] = results(plan, Rows(Grouping(size)), [block])
    return side_by_side(outputs)


def _repeated_for(plan: Plan, block: Block) -> direct.Repeated | None:
    """For one column that is too short for threads, if its route can be remembered."""
    if not (isinstance(block, np.ndarray) and block.ndim == 1 and len(block) < thresholds.GRAIN):
        return None
    is_short = len(block) < thresholds.REMEMBERED_LANES_FROM  # and then any size runs alike
    return _repeated(plan, 1 if is_short else len(block))


@functools.lru_cache(maxsize=256)
def _repeated(plan: Plan, size: int) -> direct.Repeated | None:
    wanted = needs.of_plan(plan)
    if not offers.REPEATED.covers(wanted):
        return None
    in_lanes = offers.REPEATED_IN_LANES.covers(wanted)
    route = choice.choose(plan, shape.Shape(wanted, size, remembered=in_lanes))
    if not route.shortcuts.direct or (route.loop.has_lanes and not in_lanes):
        return None
    return direct.Repeated(route, plan, size)


def results_at(plan: Plan, rows: Rows, blocks: Sequence[Block], moments: Rows) -> Outputs:
    """At each of some times, which `asof.read_at` describes."""
    if not plan.pairing:
        return asof.read_at(plan, rows, blocks, moments)
    route = choice.choose(plan, shape.of_moments(plan, rows, blocks, moments))
    if route.runner is Runner.PRODUCTS:
        return _latest_until_each(plan, rows, blocks, moments)
    return _in_pairs(route, plan, rows, blocks, None, moments)


def advance(plan: Plan, rows: Rows, blocks: Sequence[Block], history: History) -> None:
    """Brings a history up to date, and makes no results. Any shift must be 1, with times."""
    if not plan.pairing:
        routed(plan, rows, blocks, history).advance(blocks)
        return
    columns = each_column(*blocks)
    pairs = pairs_of(plan, len(columns))
    if plan.regressors:
        columns = fits.variables(rows, columns)
    Pairs(plan, rows, columns, pairs).advance(history)


def history_after(plan: Plan, rows: Rows, blocks: Sequence[Block]) -> History:
    """The current results that a stream with no shift would hold after these rows."""
    plan = plan.unshifted()
    route = choice.choose(plan, shape.of_latest(plan, rows, blocks))
    if route.runner is Runner.PRODUCTS:
        return products.latest(plan, rows, blocks)
    columns = each_column(*blocks)
    if route.runner is Runner.PIECES:
        with contextlib.suppress(Behind):  # for then all the rows must be sorted together
            return _history_in_pieces(plan, rows, columns)
    history = History("ties", np.zeros(rows.groups.count, bool), final=True)
    if rows.size:
        advance(plan, rows, columns, history)
    return history


def _history_in_pieces(plan: Plan, rows: Rows, columns: list[Floats]) -> History:
    history = History("ties", np.zeros(rows.groups.count, bool))
    size = pays.rows_of_a_piece(plan, rows.groups.count)
    for start in range(0, rows.size, size):
        part = slice(start, start + size)
        advance(plan, rows.part(part), [column[part] for column in columns], history)
    return history


def _in_pairs(
    route: Route,
    plan: Plan,
    rows: Rows,
    blocks: Sequence[Block],
    history: History | None,
    moments: Rows | None,
) -> Outputs:
    if route.runner is Runner.PIECES:
        return fits_in_pieces.walked(plan, rows, blocks, history, moments)
    if plan.regressors:
        return fits.walked(plan, rows, blocks, history, moments)
    return every_pair.walked(plan, rows, blocks, history, moments)


def _latest_until_each(plan: Plan, rows: Rows, blocks: Sequence[Block], moments: Rows) -> Outputs:
    """Each of a few matrices is the latest one of the rows until then."""
    matrices = every_pair.Matrices(plan, width(*blocks), moments.size)
    times = rows.clocks[0].values
    for number, moment in enumerate(moments.clocks[0].values):
        later = times >= moment if plan.shifts() else times > moment
        known = rows._replace(absent=either(rows.absent, later))
        found = latest.current(plan, history_after(plan, known, blocks), matrices.columns)
        for cube, (output,) in zip(matrices.cubes, found, strict=True):
            cube[:, number] = output.values
    return matrices.outputs()
