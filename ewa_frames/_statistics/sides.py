"""The two sides of a centred mean. Distances are in half-lives.

A walk backwards gives each row its later side, which has the row itself. A walk forwards sees that
in `Now`, as a mean in `x`, a weight in `y` and a `distance`, and adds the earlier side.
"""

from math import nan
from typing import NamedTuple, Self

from ewa_frames._jit.ops import everywhere, minimum, where
from ewa_frames._statistics.record import Now
from ewa_frames._statistics.recurrence import FAR, Mix, Row, blend, exponential, finite, mix


class Side(NamedTuple):
    weight: float = 0.0
    mean: float = 0.0
    since: float = 0.0  # the distance from the latest observation; a decay could round to 0
    past_weight: float = 0.0  # these two leave out the latest row
    past_mean: float = 0.0

    def single(self, row: Row) -> "Side":
        return Side(row.weight, row.x, row.distance, 0.0, 0.0)

    def merge(self, by: Mix, new: Self) -> "Side":
        """`new` is one row."""
        since = where(new.weight > 0.0, 0.0, self.since + new.since)
        return Side(by.total, blend(self.mean, new.mean, by), since, by.kept * by.total, self.mean)

    def gap_floor(self) -> float:
        return 0.0


def read_side(state: Side, now: Now) -> tuple[float, float, float]:
    return state.mean, state.weight, state.since


def read_gapless_mean(state: Side, now: Now) -> float:
    return where(finite(now.x), state.mean, nan)


def read_settled_mean(state: Side, now: Now) -> float:
    """As `read_centred_mean`, where the later side weighs as much as this one."""
    return blend(state.past_mean, now.x, mix(state.past_weight, state.weight, False))


def read_centred_mean(state: Side, now: Now) -> float:
    earlier, later = state.past_weight, now.y
    if not everywhere(state.since == now.distance):
        # Only the ratio of the weights matters, so the nearer side need not decay.
        lead = where(later > 0.0, now.distance, FAR) - where(earlier > 0.0, state.since, FAR)
        earlier = earlier * exponential(minimum(lead, 0.0))[0]
        later = later * exponential(minimum(-lead, 0.0))[0]
    by = mix(earlier, later, False)
    return where(by.total > 0.0, blend(state.past_mean, now.x, by), nan)


def read_centred_count(state: Side, now: Now) -> float:
    return state.past_weight * exponential(-state.since)[0] + now.y * exponential(-now.distance)[0]
