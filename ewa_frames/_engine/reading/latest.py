"""Each group's current results, as a history holds them."""

import numpy as np

from ewa_frames._engine.history import Field, History, Kind
from ewa_frames._engine.matrices.every_pair import Matrices
from ewa_frames._engine.matrices.fits import Fits
from ewa_frames._engine.matrices.pairs import pairs_of
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Output, Outputs, Rows
from ewa_frames._engine.running import masks
from ewa_frames._jit import Floats, Indices


def first_rows(rows: Rows) -> Indices:
    """Each group's first row that takes part, or -1."""
    if rows.absent is not None:
        present = np.flatnonzero(~rows.absent)
        return np.append(present, -1)[first_rows(Rows(rows.groups.take(present)))]
    if not rows.size:
        return np.full(rows.groups.count, -1)
    return rows.groups.end_rows(last=False)


def current(plan: Plan, history: History, columns: int) -> Outputs:
    """For each result and column, a value for each group. Those not `known` mean nothing."""
    size = len(history.known)
    if not plan.pairing:
        blank = np.full(size, np.nan)
        by_column = [_of_a_column(plan, history, column, blank) for column in range(columns)]
        return [[found[number] for found in by_column] for number in range(len(plan.results))]
    blank = np.full((size, pairs_of(plan, columns).shape[1]), np.nan)
    of_pairs = _of_a_column(plan, history, 0, blank)
    results = Fits(plan, columns, size) if plan.regressors else Matrices(plan, columns, size)
    results.receive(slice(None), [output.values.T for output in of_pairs])
    return results.outputs()


def _of_a_column(plan: Plan, history: History, column: int, blank: Floats) -> list[Output]:
    by_walk = []
    for number, walk in enumerate(plan.walks):
        names = [Field(Kind.VALUE, number, column, n) for n in range(len(walk.formula.empties))]
        by_walk.append([Output(history.fields.get(name, blank)) for name in names])
    return [masks.combine(plan, result, by_walk) for result in plan.results]
