"""What weighted least squares reads from the joint moments of each pair of its variables."""

from math import nan

from ewa_frames._jit.ops import where
from ewa_frames._statistics.joint import Joint
from ewa_frames._statistics.record import Now, Statistic
from ewa_frames._statistics.recurrence import finite

MOST_REGRESSORS = 64


def entries(regressors: int) -> int:
    """Of one fit at one row: the moments of every pair, the means and the deviations."""
    count = regressors + 1
    return count * (count + 1) // 2 + 2 * count


def read_moment(state: Joint, now: Now) -> float:
    return state.xy


def read_centre(state: Joint, now: Now) -> float:
    return state.x.anchor + state.x.offset


def read_deviation(state: Joint, now: Now) -> float:
    return where(finite(now.x), (now.x - state.x.anchor) - state.x.offset, nan)


REGRESS = Statistic("regress", Joint(), read_moment, merges=True, inputs=("on",), starts=("first",))
PARTS = read_moment, read_centre, read_deviation  # what `solve` takes
