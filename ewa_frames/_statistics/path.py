"""The mean over time of the path through the observations. Distances are in half-lives."""

from typing import NamedTuple, Self

from ewa_frames._jit.ops import everywhere, maximum, where
from ewa_frames._statistics.record import Now, Statistic
from ewa_frames._statistics.recurrence import LN2, Mix, Row, blend, exponential, mix

# The share that the later observation has in the plain mean of a segment.
LEANS = {"previous": 0.0, "linear": 0.5, "next": 1.0}


class Path(NamedTuple):
    weight: float = 0.0  # of the heaviest row, which only says whether the path has begun
    covered: float = 0.0  # the weight of the path, where one that reaches back for ever has 1
    mean: float = 0.0  # this and `covered` are as of the latest observation
    latest: float = 0.0
    since: float = 0.0
    lean: float = 0.0

    def single(self, row: Row) -> "Path":
        return Path(row.weight, 0.0, row.x, row.x, row.distance, self.lean)

    def merge(self, by: Mix, new: Self) -> "Path":
        """`new` is one row. A segment weighs by its length, so `by` has no say."""
        seen, begun, length = new.weight > 0.0, self.weight > 0.0, self.since + new.since
        decay, weight, late = segment(where(seen & begun, length, 0.0))
        late = where(self.lean == 0.5, late, self.lean)
        value = blend(self.latest, new.latest, Mix(1.0, 1.0 - late, late, late - 1.0, False, False))
        along = mix(self.covered * decay, weight, False)
        mean = blend(self.mean, where(late == 0.0, self.latest, value), along)
        return Path(
            maximum(self.weight, new.weight),
            along.total,
            where(begun, mean, new.mean),
            where(seen, new.latest, self.latest),
            where(seen, 0.0, length),
            self.lean,
        )

    def gap_floor(self) -> float:
        return 0.0


def segment(length: float) -> tuple[float, float, float]:
    """The decay d over a segment, its weight 1 − d, and the later end's share of a straight one.

    That share is 1/(1 − d) + 1/ln d. On a short segment both would cancel, unless taken from the
    series of d with its first terms left off.
    """
    decay, curve = exponential(-length)
    short, rate = length < 0.5, LN2 - length * curve
    weight = where(short, length * rate, 1.0 - decay)
    late = where(short, curve, length * LN2 - weight) / (LN2 * where(short, rate, length * weight))
    return decay, weight, late


def read_path(state: Path, now: Now) -> float:
    """Past the latest observation the path holds its value, unless it waits for the next."""
    held = where(state.lean < 1.0, state.since + now.distance, 0.0)
    if everywhere(held == 0.0):
        return state.mean
    decay, weight, _ = segment(held)
    mean = blend(state.mean, state.latest, mix(state.covered * decay, weight, False))
    return where(held == 0.0, state.mean, mean)


def interpolated(name: str, interpolation: str, endless: bool) -> Statistic:
    """An `endless` path reaches back for ever at its first value."""
    initial = Path(covered=float(endless), lean=LEANS[interpolation])
    return Statistic(name, initial, read_path, merges=False, measures="halflife")
