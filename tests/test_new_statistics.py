"""What works on ten rows works on a million, or fails at import with a message that says why."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import ewa_frames
from ewa_frames._engine import execute
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.routes import choice, shape
from ewa_frames._engine.rows import Rows
from ewa_frames._jit.ops import where
from ewa_frames._options.parse import parse
from ewa_frames._statistics import STATISTICS, trial
from ewa_frames._statistics.mean import Mean, read_mean
from ewa_frames._statistics.record import Statistic
from ewa_frames._statistics.recurrence import blend
from tests import routes

FACTORS = [2.0]


def added_in_place(value):
    value += 1.0
    return value


def scaled(value, factor=2.0):
    return value * factor


MISTAKES = {
    "a power": lambda state, now: state.mean**2,
    "an if": lambda state, now: state.mean if state.mean > 0 else 0.0,
    "and": lambda state, now: where(state.mean > 0 and now.x > 0, 1.0, 0.0),
    "max": lambda state, now: max(state.mean, 0.0),
    "math": lambda state, now: math.log(state.mean),
    "numpy": lambda state, now: np.log(state.mean),
    "a remainder": lambda state, now: state.mean % 2.0,
    "an inverted flag": lambda state, now: where(~(state.mean > 0), 1.0, 0.0),
    "NumPy's abs": lambda state, now: np.abs(state.mean),
    "NumPy's where": lambda state, now: np.where(state.mean > 0, 1.0, 0.0),
    "a root by a power": lambda state, now: state.mean**0.5,
    "a flag as a number": lambda state, now: (state.mean > 0) * state.weight,
    "a flag as the result": lambda state, now: state.mean > 0,
    "a constant result": lambda state, now: 1.0,
    "adding in place": lambda state, now: added_in_place(state.mean),
    "a helper's default": lambda state, now: scaled(state.mean),
    "a list": lambda state, now: state.mean * FACTORS[0],
    "too few fields": lambda state, now: Mean(state.weight).weight,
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


def test_a_reader_that_sees_the_row_is_not_steady():
    honest = Statistic("miss", Mean(), lambda state, now: now.x - state.mean, merges=True)
    trial.check(honest)
    with pytest.raises(TypeError, match="Give it steady=False"):
        trial.check(honest._replace(steady=True))


class Inverse(NamedTuple):
    weight: float = 0.0
    mean: float = 0.0

    def single(self, row):
        return Inverse(row.weight, row.weight / row.x)

    def merge(self, by, new):
        return Inverse(by.total, by.kept * self.mean + by.share * new.mean)

    def gap_floor(self):
        return 0.0


def test_a_state_must_outlive_a_missing_row():
    with pytest.raises(TypeError, match="after a missing row"):
        trial.check(Statistic("inverse", Inverse(), read_mean, merges=True))


def test_states_with_the_same_numbers_share_no_cached_route():
    plan = parse("mean", {"beta": 0.5}).plan
    [walk] = plan.walks
    other = plan._replace(walks=(walk._replace(formula=walk.formula._replace(initial=Inverse())),))
    x = np.array([4.0, 4.0])
    assert execute.result_of_a_series(plan, x).values.tolist() == [4, 4]
    assert execute.result_of_a_series(other, x).values.tolist() == [0.25, 0.25]


def test_matrix_products_are_only_for_joint_moments():
    plan = parse("cov", {"beta": 0.5}).plan
    [walk] = plan.walks
    other = plan._replace(walks=(walk._replace(formula=walk.formula._replace(initial=Inverse())),))

    def route(plan):
        found = shape.of_latest(plan, Rows(Grouping(99)), [np.ones((99, 20))])
        return choice.choose(plan, found).name

    assert (route(plan), route(other)) == ("products", "general")


@pytest.mark.parametrize("name", [s.name for s in STATISTICS.values() if callable(s.read)])
def test_every_statistic_compiles_for_lanes(name, compiled, monkeypatch):
    """The trial at import is no compiler, so this has the last word."""
    x, y = np.random.default_rng(0).normal(size=(2, 9000))
    first = [y] if STATISTICS[name].inputs else []
    with routes.watched() as taken:
        long = getattr(ewa_frames, name)(x, *first, 0.5)
    monkeypatch.setenv("EWA_FRAMES_COMPILE", "never")
    short = getattr(ewa_frames, name)(x[:300], *[each[:300] for each in first], 0.5)
    np.testing.assert_array_equal(long[:300], short)
    assert "segments" in [route.name for route in taken]
