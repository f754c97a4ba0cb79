"""A decay for each row, with times.

Such a row's β comes as its halvings, −log₂ β: how often the past halves in each `per`. The walk's
own β is one half, so time multiplied by the halvings decays as the row's β says.
"""

import numpy as np

from ewa_frames._jit import NO_FLOATS, Floats, Indices
from ewa_frames._kernels.rows import AFRESH, Queries
from ewa_frames._statistics.recurrence import FAR, LN2, Rule

BARRIER = 1e4  # half-lives that nothing outlasts
_LEAST = 1e-290  # for a β of 1. Zero times the endless gap before a first row would be NaN


def halvings_of(decays: Floats, by_alpha: bool) -> Floats:
    with np.errstate(divide="ignore"):
        halvings: Floats = np.log1p(-decays) if by_alpha else np.log2(decays)
    halvings *= -1 / LN2 if by_alpha else -1
    return halvings.clip(_LEAST, AFRESH, out=halvings)


def continued(halvings: Floats) -> Floats:
    """For later times that are no rows: they go on at the same rate, but start nothing afresh."""
    return halvings.clip(_LEAST, AFRESH / 2)


def stretched(elapsed: Floats, halvings: Floats, rule: Rule) -> Floats:
    """Gaps over which the walk's own β decays as much as the rows' own."""
    barrier = BARRIER / -rule.rate
    with np.errstate(over="ignore"):
        gaps = np.where(halvings < AFRESH, np.minimum(elapsed * halvings, barrier), barrier)
    return np.where(elapsed < np.inf, gaps, np.inf)


def read_later(queries: Queries, halvings: Floats, rows: Indices, pace: float) -> Queries:
    """Has each result age at the rate of the last row that it takes in.

    With a `pace`, its distance still goes by the time itself.
    """
    with np.errstate(over="ignore"):
        distances = np.minimum(queries.ages * pace, FAR) if pace else NO_FLOATS
        return queries._replace(ages=queries.ages * halvings[rows], distances=distances)
