"""What works on ten rows works on a million, or fails at import with a message that says why."""

import math
from typing import NamedTuple

import numpy as np
import pytest

from ewa_frames._jit.ops import where
from ewa_frames._statistics import trial
from ewa_frames._statistics.mean import Mean
from ewa_frames._statistics.record import Statistic
from ewa_frames._statistics.recurrence import blend

MISTAKES = {
    "a power": lambda state, now: state.mean**2,
    "an if": lambda state, now: state.mean if state.mean > 0 else 0.0,
    "and": lambda state, now: where(state.mean > 0 and now.x > 0, 1.0, 0.0),
    "max": lambda state, now: max(state.mean, 0.0),
    "math": lambda state, now: math.log(state.mean),
    "numpy": lambda state, now: np.log(state.mean),
    "a remainder": lambda state, now: state.mean % 2.0,
    "an inverted flag": lambda state, now: where(~(state.mean > 0), 1.0, 0.0),
    "a named argument": lambda state, now: where(state.mean > 0, 1.0, otherwise=0.0),
}


@pytest.mark.parametrize("read", MISTAKES.values(), ids=MISTAKES)
def test_what_lanes_cannot_do_is_refused_at_once(read):
    with pytest.raises(TypeError, match=r"odd would fail on long data: .* write x \* x"):
        trial.check(Statistic("odd", Mean(), read, merges=True))


class Clipped(NamedTuple):
    weight: float = 0.0
    mean: float = 0.0

    def single(self, row):
        return Clipped(row.weight, row.x)

    def merge(self, by, new):
        ceiling = where(self.weight > 0.0, self.mean + 1, new.mean)
        return Clipped(by.total, blend(self.mean, where(new.mean < ceiling, new.mean, ceiling), by))

    def gap_floor(self):
        return 0.0


def test_a_state_that_does_not_merge_must_say_so():
    honest = Statistic("clipped", Clipped(), lambda state, now: state.mean, merges=False)
    trial.check(honest)
    with pytest.raises(TypeError, match="Give it merges=False"):
        trial.check(honest._replace(merges=True))
