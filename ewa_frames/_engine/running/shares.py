"""In a mean with a start, the share of the weight that each observation takes as it arrives.

In a window, each term of such a mean keeps the share that it takes without one.
"""

import numpy as np

from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._engine.rows import Clock
from ewa_frames._engine.running import scan
from ewa_frames._engine.running.task import Task
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import Floats
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._statistics.mean import Share, read_share, read_sum_of_shares
from ewa_frames._statistics.recurrence import TINY


def of_each_row(
    formula: Formula, inputs: Inputs, groups: Grouping, tracks: Floats | None
) -> Floats:
    rule = formula.rule._replace(min_periods=max(formula.rule.warm_up, 1.0))
    formula = Formula(Share(), rule, (read_share,), (np.nan,))
    [output] = scan.run(formula, inputs, Queries(inputs.values, inputs.other), groups, tracks)
    return output.values


def summing(formula: Formula) -> Formula:
    """The formula that sums the rows of `weighing`."""
    rule = formula.rule._replace(started=False, ignore_na=True, by_alpha=False)
    return Formula(formula.initial, rule, (read_sum_of_shares,), formula.empties)


def weighing(shares: Floats, values: Floats) -> Inputs:
    if not shares.all():  # a row whose β is 1 adds nothing, but is still an observation
        values = np.where((shares == 0) & np.isfinite(values), 0.0, values)
        shares = np.maximum(shares, TINY)
    return Inputs(values, weights=shares, decays=1 - shares)


def refuse_ties(task: Task, line: Timeline, clock: Clock, tracks: Floats | None) -> None:
    """An observation that no time separates from the one before would get no share."""
    formula = task.formula._replace(rule=task.formula.rule._replace(rate=-1.0))
    inputs = task.inputs._replace(elapsed=np.sign(line.elapsed))
    if len(inputs.decays):  # only a β of 0 gives a tied row a share
        inputs = inputs._replace(decays=np.maximum(inputs.decays, 1.0))
    if tracks is not None:  # a share needs only the fields that every track begins with
        tracks = tracks[:, : len(fresh_track(Share()))].copy()
    tied = of_each_row(formula, inputs, line.groups, tracks) == 0
    if len(inputs.weights):
        tied &= inputs.weights > 0
    if tied.any():
        [row] = line.original(np.argwhere(tied)[0, :1])
        raise ValueError(
            f"times has two observations at {clock.show(row)}, and with init or "
            "bias_correct=False the later one would get no weight. Use the corrected form, in "
            "which tied rows count equally, or aggregate them first, or add the group_by that "
            "tells them apart. For the mean of a value that holds until the next, give "
            'interpolation="previous" in place of the start'
        )
