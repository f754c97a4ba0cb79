"""Agreement with pandas and Polars, wherever they are right."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.strategies import assert_close

RANDOM = np.random.default_rng(1)
X, Y = RANDOM.normal(50, 10, (2, 300))
X[RANDOM.random(300) < 0.15] = np.nan
KEYS = RANDOM.integers(0, 5, 300)
TIMES = np.datetime64("2024-03-01", "us") + RANDOM.integers(1, 9000, 300).cumsum().astype("m8[s]")
SERIES = pd.Series(X)


@pytest.mark.parametrize("decay", [{"alpha": 0.1}, {"span": 7}, {"com": 2.5}, {"halflife": 4}])
@pytest.mark.parametrize("options", [{}, {"ignore_na": True}, {"min_periods": 5}])
def test_mean(run, decay, options):
    assert_close(run("mean", X, **decay, **options), SERIES.ewm(**decay, **options).mean())
    unadjusted = SERIES.ewm(**decay, **options, adjust=False).mean()
    assert_close(run("mean", X, init="first", **decay, **options), unadjusted)


def test_effective_window(run):
    assert_close(run("mean", X, effective_window=8), SERIES.ewm(alpha=1 / 8).mean())


def test_a_start_value_stands_before_the_first_observation(run):
    wanted = (
        pd.Series([7, *SERIES[SERIES.first_valid_index() :]]).ewm(alpha=0.2, adjust=False).mean()
    )
    assert_close(run("mean", X, beta=0.8, init=7)[1 - len(wanted) :], wanted[1:])


def test_groups(run):
    wanted = SERIES.groupby(KEYS).ewm(alpha=0.1).mean().droplevel(0).sort_index()
    assert_close(run("mean", X, beta=0.9, group_by=KEYS), wanted)


def test_a_window_is_ewm_of_its_rows(run):
    wanted = [SERIES[max(i - 11, 0) : i + 1].ewm(alpha=0.1).mean().iloc[-1] for i in range(300)]
    assert_close(run("mean", X, beta=0.9, window=12), wanted)


@pytest.mark.parametrize("statistic", ["sum", "var", "std", "cov", "corr"])
@pytest.mark.parametrize("ignore_na", [False, True])
def test_other_statistics(run, statistic, ignore_na):
    other = {"other": pd.Series(Y)} if statistic in ("cov", "corr") else {}
    ours, theirs = {"alpha": 0.2, "ignore_na": ignore_na}, {}
    forms = [({}, {}, {})]
    if statistic != "sum":
        forms.append(({"init": "first"}, {"adjust": False}, {}))
    if statistic in ("var", "std", "cov"):
        forms.append(({"bias_correct": False}, {}, {"bias": True}))
    for form, theirs, bias in forms:
        wanted = getattr(SERIES.ewm(**ours, **theirs), statistic)(**other, **bias)
        assert_close(run(statistic, X, **other, **ours, **form), wanted, statistic)


def test_times(run):
    wanted = SERIES.ewm(halflife="3h", times=TIMES).mean()
    assert_close(run("mean", X, halflife="3h", times=TIMES), wanted)
    wanted = pl.Series(X, nan_to_null=True).ewm_mean_by(pl.Series(TIMES), half_life="3h")
    assert_close(
        run("mean", X, halflife="3h", times=TIMES, init="first", keep_missing=True), wanted
    )
