"""Format 1 did not keep the rows on the far edge of a shifted window of time. Until a group from
such a file moves on from its last time, its results at that time are unknown.
"""

from collections.abc import Sequence

import numpy as np

from ewa_frames._engine import execute
from ewa_frames._engine.history import Field, History, Kind, last_time
from ewa_frames._engine.merging import histories
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Block, Output, Outputs, Rows

_BLIND = Field(Kind.BLIND)


def results(plan: Plan, rows: Rows, blocks: Sequence[Block], history: History) -> Outputs:
    """As `execute.results`, with those results missing."""
    if _BLIND not in history.fields:
        return execute.results(plan, rows, blocks, history)
    blind = history.fields[_BLIND] > 0
    last = history.fields[last_time(0)]
    groups = rows.groups.code_of_each_row()
    unknown = blind[groups] & (rows.clocks[0].values == last[groups])
    outputs = execute.results(plan, rows, blocks, history)
    history.fields[_BLIND] = np.where(blind & (history.fields[last_time(0)] == last), 1.0, 0.0)
    return [[Output(np.where(unknown, np.nan, o.values)) for o in result] for result in outputs]


def merged(plan: Plan, one: History, other: History) -> History:
    """As `histories.merged`. A group stays blind unless the other has taken it further."""
    both = histories.merged(plan, one, other)
    last = both.fields[last_time(0)]
    for side in (one, other):
        if _BLIND in side.fields:
            still = np.where(side.fields[last_time(0)] == last, side.fields[_BLIND], 0.0)
            both.fields[_BLIND] = np.maximum(both.fields.get(_BLIND, 0.0), still)
    return both
