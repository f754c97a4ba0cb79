"""What a user of `ewm` types works, or else warns."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from ewa_frames import RunningAverage, Stream

X = pd.Series([8, 2, np.nan, 6, 4, 9, 1], name="x")
FRAME = X.to_frame().assign(k=[*"abababa"])
SORTED = FRAME.sort_values("k")


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("name", ["var", "std"])
def test_pandas_keywords(name, adjust, bias):
    window = X.ewm(span=4, adjust=adjust)
    assert_allclose(X.ewa(span=4, adjust=adjust), window.mean())
    ours = getattr(X.ewa, name)(span=4, adjust=adjust, bias=bias)
    assert_allclose(ours, getattr(window, name)(bias=bias))


@pytest.mark.parametrize("adjust", [True, False])
def test_polars_keywords(adjust):
    options = {"half_life": 2, "min_samples": 2, "ignore_nulls": True, "adjust": adjust}
    x = pl.col("x")
    both = pl.from_pandas(FRAME).select(ours=x.ewa(**options), theirs=x.ewm_mean(**options))
    assert_allclose(both["ours"], both["theirs"].forward_fill())


def test_saved_options_are_in_our_own_words():
    theirs = {"half_life": 2, "adjust": False}
    assert Stream(**theirs).options == Stream(halflife=2, init="first").options
    average = pickle.loads(pickle.dumps(RunningAverage(**theirs)))
    assert_allclose([*map(average.update, X)], X.ewm(halflife=2, adjust=False).mean())


def test_tools_take_the_keywords():
    assert X.ewa.fit_beta(adjust=False) == X.ewa.fit_beta(init="first")
    with pytest.raises(TypeError, match="finds the decay"):
        X.ewa.fit_beta(half_life=2)
    curve = X.dropna().ewa.plot(half_life=2).lines[-1].get_ydata()
    plt.close("all")
    assert_allclose(curve, X.dropna().ewm(halflife=2).mean())


@pytest.mark.parametrize(("name", "arguments"), [("agg", [["mean", "std"]]), ("quantile", [0.9])])
def test_a_statistic_with_arguments_after_the_brackets_warns(name, arguments):
    with pytest.warns(UserWarning, match=rf"write \.ewa\.{name}\(\w+, half_life=\.\.\.\)"):
        eval(f"X.ewa(half_life=2).{name}(*arguments)")
    assert len(getattr(X.ewa, name)(*arguments, half_life=2)) == len(X)


@pytest.mark.parametrize("call", ["ewa(span=3)", "ewa.mean(span=3)"])
@pytest.mark.parametrize("level", ["level=0, drop=True", "0, drop=True", "drop=True, level=0"])
def test_dropping_the_level_that_pandas_adds_warns(call, level):
    expected = SORTED.groupby("k").x.ewm(span=3).mean().reset_index(level=0, drop=True)
    with pytest.warns(UserWarning, match="wrong rows. Leave it out") as caught:
        eval(f"SORTED.groupby('k').x.{call}.reset_index({level})")
    assert caught[0].filename == "<string>"
    pd.testing.assert_series_equal(eval(f"SORTED.groupby('k').x.{call}"), expected)


@pytest.mark.filterwarnings("error")
def test_a_reset_that_is_harmless_or_meant_is_quiet():
    unsorted = FRAME.groupby("k").x.ewa(span=3).reset_index(level=0, drop=True)
    renumbered = SORTED.groupby("k").x.ewa(span=3).reset_index(drop=True)
    keyed = SORTED.set_index("k", append=True).swaplevel()
    without_keys = keyed.groupby("k").x.ewa(span=3).reset_index(level=0, drop=True)
    assert_allclose(renumbered, unsorted[SORTED.index])
    pd.testing.assert_series_equal(without_keys.sort_index(), unsorted)


def test_last_after_grouped_brackets_points_to_the_call():
    grouped = FRAME.groupby("k").x
    warns = pytest.warns(UserWarning, match=r"write \.ewa\.last\(")
    with warns, pytest.raises((AttributeError, TypeError)):
        grouped.ewa(span=3).last()
    assert_allclose(grouped.ewa.last(span=3)["x"], grouped.ewm(span=3).mean().groupby("k").last())
