"""What a quantile is. Its state is not a few floats, but the rows that still weigh anything."""

from ewa_frames._statistics.mean import Mean
from ewa_frames._statistics.record import Quantile, Statistic
from ewa_frames._statistics.recurrence import finite

MARGIN = 1e-9


def shares_around(q: float) -> tuple[float, float]:
    """A quantile lies midway between those at these two shares, so rounding flips no tie."""
    margin = min(MARGIN, q / 2, (1.0 - q) / 2)
    return q - margin, q + margin


def midpoint(low: float, high: float) -> float:
    middle = (low + high) / 2
    return middle if finite(middle) else low / 2 + high / 2


def is_outweighed(weight: float, later: float) -> bool:
    """Whether an observation may be dropped, beside a later one that weighs this much."""
    return weight * 2.0**53 < later


# The mean's state gives them its weights, and their count for `min_count`.
MEDIAN = Statistic("median", Mean(), Quantile(0.5), merges=True, steady=True)
QUANTILE = Statistic("quantile", Mean(), Quantile(None), merges=True, steady=True)
