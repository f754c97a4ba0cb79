"""Each group's current results, with none made for the rows on the way."""

from collections.abc import Sequence

import numpy as np

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import Field, History, Kind
from ewa_frames._engine.matrices import products
from ewa_frames._engine.matrices.every_pair import Results, pipeline_for, results_at
from ewa_frames._engine.matrices.fits import Fits
from ewa_frames._engine.matrices.pairs import pairs_of
from ewa_frames._engine.order.timeline import OutOfOrder
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Block, Output, Rows, each_column, width
from ewa_frames._engine.running.pipeline import combine
from ewa_frames._jit import Indices


def history_after(plan: Plan, rows: Rows, blocks: Sequence[Block]) -> History:
    """What a stream with no shift would hold after these rows."""
    plan = plan.unshifted()
    if products.suits(plan, rows, blocks):
        return products.latest(plan, rows, blocks)
    columns, count = each_column(*blocks), rows.groups.count
    in_pieces = (rows.clocks or plan.window or rows.absent is not None) and not plan.pairing
    depth = plan.window if isinstance(plan.window, int) else 1  # rows that each group carries on
    piece = max(thresholds.LAST_PIECE, 8 * count * depth) if in_pieces else rows.size + 1

    def advanced(size: int) -> History:
        history = History("ties", np.zeros(count, bool), final=size >= rows.size)
        for start in range(0, rows.size, size):
            part = slice(start, start + size)
            some = rows if size >= rows.size else rows.part(part)
            pipeline_for(plan, some, history).advance([column[part] for column in columns])
        return history

    try:
        return advanced(piece)
    except OutOfOrder:  # so all the rows must be sorted together
        return advanced(rows.size)


def at_times(plan: Plan, rows: Rows, blocks: Sequence[Block], moments: Rows) -> list[list[Output]]:
    """As `results_at`. Each of a few matrices is found as the latest one of the rows until then."""
    few = 0 < moments.size * thresholds.ROWS_FOR_A_PRODUCT <= min(rows.size, 1 << 14)
    expires = plan.window or plan.min_count  # such results change after the last row
    in_group = rows.groups.count == 1 and moments.absent is None and not moments.groups.codes.any()
    if expires or not (few and in_group and products.suits(plan, rows, blocks)):
        return results_at(plan, rows, blocks, moments)
    results = Results(plan, width(*blocks), moments.size)
    for number, time in enumerate(moments.clocks[0].values):
        later = (np.greater_equal if plan.shifts() else np.greater)(rows.clocks[0].values, time)
        known = rows._replace(absent=later if rows.absent is None else later | rows.absent)
        found = current(plan, history_after(plan, known, blocks), results.columns)
        for matrices, (output,) in zip(results.matrices, found, strict=True):
            matrices[:, number] = output.values
    return results.outputs()


def first_rows(rows: Rows) -> Indices:
    """Each group's first row that takes part, or -1."""
    if rows.absent is None:
        return rows.groups.end_rows(last=False) if rows.size else np.full(rows.groups.count, -1)
    present = np.flatnonzero(~rows.absent)
    return np.append(present, -1)[first_rows(Rows(rows.groups.take(present)))]


def current(plan: Plan, history: History, columns: int) -> list[list[Output]]:
    """For each result and column, a value for each group. Those not `known` mean nothing."""
    size = len(history.known)
    blank = np.full((size, pairs_of(plan, columns).shape[1]) if plan.pairing else size, np.nan)
    by_column = [
        [
            [
                Output(history.fields.get(Field(Kind.VALUE, number, column, reader), blank))
                for reader in range(len(walk.formula.empties))
            ]
            for number, walk in enumerate(plan.walks)
        ]
        for column in range(1 if plan.pairing else columns)
    ]
    outputs = [[combine(plan, result, walks) for walks in by_column] for result in plan.results]
    if not plan.pairing:
        return outputs
    results = (Fits if plan.regressors else Results)(plan, columns, size)
    results.receive(slice(None), [output.values.T for (output,) in outputs])
    return results.outputs()
