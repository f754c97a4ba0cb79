"""Every route, forced on small inputs, gives the oracle's values and the general route's bits."""

from typing import NamedTuple
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ewa_frames
import ewa_frames.dask
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Walk
from ewa_frames._engine.routes import choice, needs, offers, shape
from ewa_frames._engine.routes.route import Folding, Shortcuts
from ewa_frames._engine.rows import Rows
from ewa_frames._options.parse import parse
from tests import oracle, routes
from tests.hosts import HOSTS, PER_ROW, split_options
from tests.strategies import assert_close, calls

pytestmark = pytest.mark.usefixtures("uncompiled")
on_numpy = HOSTS["numpy-series"]
CHECKED = set()


def checks(*names):
    CHECKED.update(names)
    return pytest.mark.parametrize("name", names)


def hold_to_the_general_route(name, strategy, run, right=None, exact=True):
    """`run` and `right` take a drawn call. A fair share of the calls must take the route."""
    took = []

    @given(strategy, st.sampled_from([0.5, 64]))  # a short run-in guesses wrong, and needs repair
    def check(call, run_in):
        with routes.forced(name, FORGET=run_in) as taken:
            found = run(*call)
        took.append(any(route.name == name for route in taken))
        with routes.forced("general"):
            general = run(*call)
        if exact:
            assert_array_equal(found, general)
        else:
            assert_allclose(found, general, rtol=1e-9, atol=1e-7)
        if right:
            assert_close(found, right(*call), call[0])

    check()
    assert sum(took) >= len(took) / 4


def without(*names):
    return lambda call: (*call[:2], {o: v for o, v in call[2].items() if o not in names})


def having(*names):
    return lambda call: all(name in call[2] for name in names)


def no_window(call):
    return "window" not in call[2]


def row_window(call):
    return "window" in call[2] and "times" not in call[2]


def with_no_groups(strategy):
    return strategy.map(without("group_by"))


def expected(statistic, x, options):
    return oracle.expected(statistic, x, **options)


ROW_ROUTES = {
    "ranks": calls(statistics=["median"]),
    "one lane": calls().filter(no_window),
    "segments": with_no_groups(calls().filter(no_window)),
    "dealt": calls().filter(no_window).filter(having("group_by")),
    "even windows": with_no_groups(calls().filter(row_window)),
    "window lanes": calls().filter(row_window),
    "padded windows": calls().filter(row_window).filter(having("group_by")),
    "windows by range": calls().filter(having("window")),
}


@checks(*ROW_ROUTES)
def test_a_result_for_each_row(name):
    def run(statistic, x, options):
        return on_numpy(statistic, x, **options)

    hold_to_the_general_route(name, ROW_ROUTES[name], run, expected)


@checks("group lanes")
def test_many_groups_among_each_other(name):
    copies = 12

    def run(statistic, x, options):
        size = len(x)
        keys = pd.factorize(pd.Series(options.get("group_by", [0] * size)), use_na_sentinel=False)
        each = {o: [v for v in options[o] for _ in range(copies)] for o in PER_ROW if o in options}
        each["group_by"] = np.add.outer(keys[0] * copies, np.arange(copies)).ravel()
        found = on_numpy(statistic, [v for v in x for _ in range(copies)], **options | each)
        return found.reshape(size, copies)

    def right(*call):
        return np.repeat(expected(*call)[:, None], copies, axis=1)

    hold_to_the_general_route(name, calls().filter(no_window), run, right)


@checks("segments", "one lane", "window lanes", "windows by range")
def test_a_stream(name):
    def run(statistic, x, options):
        table, named = split_options(x, options)
        stream = ewa_frames.Stream(statistic=statistic, columns="x", overlap="ties", **named)
        frame = table.to_pandas()
        return pd.concat([stream.update(frame[:5]), stream.update(frame[5:])])["x"].to_numpy()

    strategy = calls(in_order=True).filter(row_window if "window" in name else no_window)
    strategy = with_no_groups(strategy) if name == "segments" else strategy
    hold_to_the_general_route(name, strategy, run, expected, exact="window" not in name)


@checks("segments", "even windows", "window lanes")
@pytest.mark.parametrize("order", "CF")
def test_a_block_of_columns(name, order):
    def run(statistic, x, options):
        column = np.array(x, float)
        block = np.array([column, column[::-1], -column]).T.copy(order)
        per_row = {o: np.array(options[o], float) for o in PER_ROW if o in options}
        return getattr(ewa_frames, statistic)(block, **options | per_row)

    strategy = with_no_groups(calls().filter(row_window if "window" in name else no_window))
    hold_to_the_general_route(name, strategy, run)


@checks("settled sides")
def test_a_centred_mean(name):
    def run(x, beta):
        return ewa_frames.mean(np.resize(x, 150), beta, center=True)

    values = st.lists(st.floats(-100, 100) | st.just(np.nan), min_size=1, max_size=3)
    hold_to_the_general_route(name, st.tuples(values, st.sampled_from([0.0, 0.1, 0.5])), run)


def as_table(call, more=()):
    """The two series of a call as the columns x and other, with a third."""
    _, x, options = call
    table, named = split_options(x, options)
    frame = table.to_pandas().assign(third=np.arange(len(x)) % 3.0)
    return frame, {o: v for o, v in named.items() if o not in ("other", *more)}


PAIRS = calls(statistics=["cov", "corr"])
NAMES = ["x", "other", "third"]
STAGES = ["window", "shift", "keep_missing", "min_count", "times", "per", "order_by", "group_by"]


@checks("matrices in place")
def test_a_matrix_for_each_row(name):
    def run(*call):
        frame, named = as_table(call)
        matrices = getattr(frame.ewa, call[0])(columns=NAMES, **named)
        return matrices["other"].to_numpy()[::3]

    strategy = PAIRS.filter(lambda call: call[2]["beta"] < 1).map(without(*STAGES))
    hold_to_the_general_route(name, strategy, run, expected)


@checks("products")
def test_the_latest_matrix(name):
    def run(*call):
        frame, named = as_table(call, ["shift", "keep_missing"])
        return frame.ewa.last(statistic=call[0], columns=NAMES, **named)[NAMES].to_numpy()

    hold_to_the_general_route(name, PAIRS, run, exact=False)


@checks("products at a few times")
def test_matrices_at_some_times(name):
    def run(*call):
        frame, named = as_table(call, ["shift", "keep_missing", "group_by", "min_count"])
        matrices = frame.ewa.asof([0, 3, 50], statistic=call[0], columns=NAMES, **named)
        return matrices[NAMES].to_numpy()

    strategy = PAIRS.filter(having("times")).filter(no_window)
    hold_to_the_general_route(name, strategy, run, exact=False)


@checks("regression in pieces")
def test_a_regression(name):
    def run(*call):
        frame, named = as_table(call, ["bias_correct"])
        fit = frame.ewa.regress(["other"], columns="x", **named)
        return fit[["x_intercept", "x_other", "x_residual"]].to_numpy()

    moderate = PAIRS.filter(lambda call: call[2]["beta"] >= 0.3)
    hold_to_the_general_route(name, moderate, run, exact=False)


@checks("latest in pieces")
def test_the_latest_result(name):
    def run(statistic, x, options):
        table, named = split_options(x, without("shift", "keep_missing")((0, 0, options))[2])
        last = ewa_frames.last(table.to_pandas(), statistic=statistic, columns="x", **named)
        return last["x"].to_numpy()

    strategy = calls().filter(lambda call: call[0] != "zscore")
    hold_to_the_general_route(name, strategy, run, exact=False)


@checks("tracks read ahead")
def test_a_stream_read_at_a_later_time(name):
    def run(statistic, x, options):
        table, named = split_options(x, without("shift", "keep_missing")((0, 0, options))[2])
        stream = ewa_frames.Stream(statistic=statistic, columns="x", **named)
        stream.update(table.to_pandas())
        return stream.asof([61, 70])["x"].to_numpy()

    strategy = calls().filter(lambda call: call[0] != "zscore" and "times" in call[2])
    hold_to_the_general_route(name, strategy, run, exact=False)


@checks("one row")
def test_a_stream_of_records(name):
    def run(statistic, x, options):
        table, named = split_options(x, options)
        stream = ewa_frames.Stream(statistic=statistic, columns="x", overlap="ties", **named)
        return np.array([stream.update(record)["x"] for record in table.to_pylist()], float)

    strategy = calls(in_order=True).filter(no_window)
    hold_to_the_general_route(name, strategy, run, expected)


@checks("summaries")
def test_partitions(name):
    def run(statistic, x, options):
        table, named = split_options(x, options)
        rows = table.to_pandas()
        if rows.get("times", rows["x"]).dtype == object:  # all None, which Dask would make text
            rows["times"] = np.nan
        frame = dd.from_pandas(rows, npartitions=3)
        lazy = getattr(frame.ewa, statistic)(columns="x", **named)
        return lazy.compute(scheduler="sync")["x"].to_numpy()

    strategy = calls(in_order=True).filter(no_window).map(without("shift"))
    hold_to_the_general_route(name, strategy, run, expected, exact=False)


def test_every_route_is_forced_above():
    assert set(routes.NAMES) == CHECKED


SIZE = 600_000
ROWS = np.arange(SIZE)
X = np.cos(ROWS)
WIDE = pd.DataFrame(X.reshape(-1, 20), columns=list("abcdefghijklmnopqrst"))
SHORT = pd.DataFrame({"x": X[:100], "t": ROWS[:100]})


def served():
    stream = ewa_frames.Stream(halflife=2, times="t")
    stream.update(SHORT)
    return stream.asof([200])


PUBLIC_CALLS = {
    "ranks": lambda: SHORT["x"].ewa.median(0.9),
    "products": lambda: WIDE.ewa.last(0.9, statistic="cov"),
    "products at a few times": lambda: WIDE.ewa.asof(
        [50], 0.9, statistic="cov", times=ROWS[: len(WIDE)], per=1
    ),
    "matrices in place": lambda: WIDE[:1000].ewa.corr(0.9),
    "regression in pieces": lambda: pd.concat([WIDE] * 3).ewa.regress(list(WIDE)[1:], 0.9),
    "latest in pieces": lambda: ewa_frames.last(X, 0.9, window=5),
    "summaries": lambda: dd.from_pandas(SHORT[["x"]], npartitions=3).ewa(0.9).compute(),
    "one row": lambda: ewa_frames.Stream(0.9).update({"x": 1}),
    "tracks read ahead": served,
    "window lanes": lambda: ewa_frames.mean(X, 0.9, window=5),
    "padded windows": lambda: ewa_frames.mean(X, 0.9, window=5, group_by=ROWS % 999),
    "even windows": lambda: SHORT["x"].ewa(0.9, window=5),
    "windows by range": lambda: SHORT.ewa(halflife=2, times="t", window=5),
    "settled sides": lambda: ewa_frames.mean(X, 0.9, center=True),
    "dealt": lambda: ewa_frames.std(X, 0.9, group_by=ROWS % 3),
    "segments": lambda: ewa_frames.mean(X, 0.9),
    "group lanes": lambda: ewa_frames.mean(X, 0.9, group_by=ROWS % 9999),
    "one lane": lambda: SHORT["x"].ewa(0.9),
}


class Taken(Exception):
    pass


@pytest.mark.parametrize("name", routes.NAMES)
def test_a_public_call_reaches_each_route(name, use_threads, monkeypatch):
    def stop_there(plan, shape, choose=choice.choose):
        route = choose(plan, shape)
        if route.name == name:
            raise Taken
        return route

    use_threads(2)
    monkeypatch.setenv("EWA_FRAMES_COMPILE", "always")  # as once the loops are hot
    with routes.watched(), mock.patch.object(choice, "choose", stop_there), pytest.raises(Taken):
        PUBLIC_CALLS[name]()


@pytest.mark.parametrize("shortcut", Shortcuts._fields)
def test_a_public_call_takes_each_shortcut(shortcut):
    with routes.watched() as taken:
        pl.Series([1.0, None]).ewa(0.9, shift=1)
    assert getattr(taken[0].shortcuts, shortcut)


@settings(max_examples=3 * settings().max_examples)
@given(calls())
def test_no_call_of_today_needs_the_general_route(call):
    statistic, x, options = call
    with routes.watched() as taken:
        on_numpy(statistic, x, **options)
    assert taken
    assert "general" not in {route.name for route in taken}


def test_an_option_that_no_route_lists_takes_the_general_one():
    class NewWalk(NamedTuple("NewWalk", [*Walk.__annotations__.items(), ("clip", float)])):
        _field_defaults = Walk._field_defaults | {"clip": 0.0}

    plan = parse("mean", {"beta": 0.9}).plan

    def route(clip):
        new = plan._replace(walks=(NewWalk(*plan.walks[0], clip),))
        return choice.choose(new, shape.of_call(new, Rows(Grouping(SIZE)), [X]))

    assert route(clip=0.0).name == "segments"
    assert route(clip=3.0).name == offers.GENERAL.name
    assert route(clip=3.0).shortcuts == Shortcuts()
    assert route(clip=3.0).folding is Folding.NONE


def test_a_route_is_chosen_from_the_shape_alone():
    plan = parse("std", {"beta": 0.9}).plan
    mixed = needs.of_plan(plan) | {"groups", "mixed groups"}

    def name(**facts):
        return choice.choose(plan, shape.Shape(mixed, **facts)).name

    assert name(rows=100, groups=5) == "one lane"
    assert name(rows=10**7, groups=5, threads=4) == "dealt"
    assert name(rows=10**7, groups=10**6, threads=4) == "group lanes"
    assert name(rows=10**7, groups=10**6, threads=4, crowded=True) == "one lane"
