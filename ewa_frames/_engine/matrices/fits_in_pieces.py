"""With many regressors the moments far outnumber the results, so the rows go in pieces."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from ewa_frames._engine.history import History
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.matrices import fits
from ewa_frames._engine.order import timeline
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes import pays
from ewa_frames._engine.rows import Block, Clock, Output, Outputs, Rows, each_column
from ewa_frames._jit import Floats, Indices


def walked(
    plan: Plan, rows: Rows, blocks: Sequence[Block], history: History | None, moments: Rows | None
) -> Outputs:
    """As `fits.walked`."""
    columns = each_column(*blocks)
    size = (moments or rows).size
    most = pays.rows_of_a_regression(plan, len(columns), size)
    out = arrays.allocate(size * plan.results_for_each_column * len(columns))
    out = out.reshape(plan.results_for_each_column, len(columns), size)
    out[:] = np.nan
    if moments:
        _fit_at_moments(plan, rows, columns, moments, most, out)
    else:
        for _, own_rows, outputs in _fit_pieces(plan, rows, columns, history, most):
            for result, by_column in zip(out, outputs, strict=True):
                result[:, own_rows] = [output.values for output in by_column]
    return [[Output(values) for values in result] for result in out]


def _fit_at_moments(
    plan: Plan, rows: Rows, columns: list[Floats], moments: Rows, most: int, out: Floats
) -> None:
    both, doubled = _with_moments_as_rows(rows, columns, moments)
    unmasked = plan._replace(keep_missing=False)
    for piece, _, outputs in _fit_pieces(unmasked, both, doubled, None, most):
        is_moment = piece >= rows.size
        places = piece[is_moment] - rows.size
        for result, by_column in zip(out, outputs, strict=True):
            result[:, places] = [output.values[is_moment] for output in by_column]
    if plan.keep_missing:
        for column, hidden in enumerate(_unobserved(rows, columns)):
            out[:, column, hidden] = np.nan


def _fit_pieces(
    plan: Plan, rows: Rows, columns: list[Floats], history: History | None, most: int
) -> Iterator[tuple[Indices, Indices | slice, Outputs]]:
    """Each piece's rows, the same as a slice if they are adjacent, and their results."""
    for piece, groups, own in _pieces(rows, history, most):
        is_stretch = (np.diff(piece) == 1).all()  # which needs no copy
        own_rows = slice(piece[0], piece[-1] + 1) if is_stretch else piece
        some = [column[own_rows] for column in columns]
        yield piece, own_rows, fits.walked(plan, rows.part(own_rows, groups), some, own, None)


def _pieces(
    rows: Rows, history: History | None, most: int
) -> Iterator[tuple[Indices, Grouping | None, History | None]]:
    """The rows that take part, in order. Each piece may have groups and a history of its own."""
    line = timeline.build(rows, history, timeline.Wanted(runs=not history))
    order = line.original(np.arange(line.size))
    if history:
        overlap, history.overlap = history.overlap, "ties"  # the timeline has judged the late rows
        yield from ((piece, None, history) for piece in _in_turn(order, history, most))
        history.overlap = overlap
        return
    offsets, first = line.groups.offsets, 0
    while line.size and first < len(offsets) - 1:
        stop = int(np.searchsorted(offsets, offsets[first] + most, "right")) - 1
        if stop > first:  # whole groups, which need no history
            groups = Grouping.from_offsets(offsets[first : stop + 1] - offsets[first])
            yield order[offsets[first] : offsets[stop]], groups, None
        else:
            stop, own = first + 1, History("ties", np.zeros(1, bool))
            for piece in _in_turn(order[offsets[first] : offsets[stop]], own, most):
                yield piece, Grouping(len(piece)), own
        first = stop


def _in_turn(order: Indices, history: History, most: int) -> Iterator[Indices]:
    """A piece is never shorter than the history, which is copied for each."""
    while len(order):
        size = max(most, len(history.known), *(len(t.groups) for t in history.tails.values()))
        yield order[:size]
        order = order[size:]


def _with_moments_as_rows(
    rows: Rows, columns: Sequence[Floats], moments: Rows
) -> tuple[Rows, list[Floats]]:
    """Each moment becomes a row with no weight, after any others at its time."""

    def doubled(values: Floats) -> Floats:
        return np.concatenate(
            [values, np.full(moments.size, np.nan) if moments.foreign else values]
        )

    both = rows, moments
    codes = [r.groups.code_of_each_row() for r in both]
    absent = [np.zeros(r.size, bool) if r.absent is None else r.absent for r in both]
    times = [r.clocks[0].values for r in both]
    if not rows.any_take_part() or not moments.any_take_part():  # whose times have no true type
        times[0] = np.zeros(rows.size, times[1].dtype)
    weights = rows.weights if len(rows.weights) else np.ones(rows.size)
    joined = Rows(
        Grouping(rows.size + moments.size, moments.groups.count, np.concatenate(codes)),
        (Clock(np.concatenate(times), moments.clocks[0].zone),),
        np.concatenate(absent),
        np.concatenate([weights, np.zeros(moments.size)]),
        on=tuple(map(doubled, rows.on)),
    )
    return joined, [*map(doubled, columns)]


def _unobserved(rows: Rows, columns: Sequence[Floats]) -> list[Indices]:
    """For each column, the rows that are no observation."""
    known = functools.reduce(np.logical_and, map(np.isfinite, rows.on))
    if len(rows.weights):
        known &= rows.weights > 0
    return [np.flatnonzero(~(known & np.isfinite(column))) for column in columns]
