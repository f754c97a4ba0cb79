"""The recipes of docs/recipes.md, run from the page itself."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ewa_frames

PAGE = Path(__file__).parent.parent / "docs/recipes.md"
RECIPES = {}
for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S):
    exec(block, RECIPES)

_ = np.nan
SHORT = pd.Series([10.0, 12, 11, 15, 14, 18, 17, 20])
WALK = 100 + np.random.default_rng(0).integers(-8, 9, 400).cumsum() / 4
PRICES = {
    "a walk": WALK,
    "listed late": np.r_[[_] * 7, WALK],
    "halted": np.r_[[WALK[0]] * 40, WALK[:100], [WALK[100]] * 50, WALK[100:]],
    "too short": WALK[:10],
}
# What TA-Lib gives for SHORT.
KNOWN = [
    ("ema", (3,), [_, _, 11.0, 13.0, 13.5, 15.75, 16.375, 18.1875]),
    (
        "macd",
        (2, 4, 3),
        [
            [_, _, _, _, _, 1.675556, 1.123852, 1.513817],
            [_, _, _, _, _, 1.180741, 1.152296, 1.333057],
            [_, _, _, _, _, 0.494815, -0.028444, 0.18076],
        ],
    ),
    ("dema", (3,), [_, _, _, _, 14.5, 17.375, 17.5, 19.65625]),
    ("kama", (3,), [_, _, _, 11.97861, 12.120812, 13.790119, 14.015929, 15.610021]),
    ("rsi", (3,), [_, _, _, 85.714286, 70.588235, 85.714286, 71.856287, 83.708839]),
]


def assert_same(got, wanted, atol=1e-10):
    np.testing.assert_allclose(np.array(got, float), wanted, rtol=0, atol=atol)


@pytest.mark.parametrize(("name", "periods", "wanted"), KNOWN)
def test_known_values(name, periods, wanted):
    assert_same(RECIPES[name](SHORT, *periods), wanted, atol=1e-6)


@pytest.mark.parametrize("prices", PRICES)
@pytest.mark.parametrize(("name", "periods"), [case[:2] for case in KNOWN])
def test_against_ta_lib(name, periods, prices):
    theirs = getattr(pytest.importorskip("talib"), name.upper())
    close = pd.Series(PRICES[prices])
    for given in (periods, (20,) if name == "ema" else ()):
        assert_same(RECIPES[name](close, *given), theirs(PRICES[prices], *given))


def test_the_macd_line_starts_its_fast_average_late():
    line = RECIPES["macd"](SHORT, 2, 4, 1)[0]
    assert_same(line, [_, _, _, 1, 0.866667, 1.675556, 1.123852, 1.513817], atol=1e-6)


def test_macd_takes_its_spans_in_either_order():
    assert_same(RECIPES["macd"](SHORT, 4, 2, 3), KNOWN[1][2], atol=1e-6)


def test_trend_converges_to_dema():
    close = pd.Series(WALK)
    assert_same(close.ewa.trend(span=10)[200:], RECIPES["dema"](close, 10)[200:])


def test_tensorboard_counts_only_finite_points():
    logged = pd.Series([_, 8, np.inf, _, 2, -np.inf, 11], index=[0, 1, 2, 5, 100, 101, 900])
    assert_same(RECIPES["tensorboard"](logged, 0.5), [_, 8, np.inf, _, 4, -np.inf, 8])
    smoothed = RECIPES["tensorboard"](pd.Series(WALK), 0.6)
    assert_same(smoothed, ewa_frames.reference.ewa(WALK, 0.6))


def test_riskmetrics():
    volatility = RECIPES["riskmetrics"](pd.Series([2.0, -4, 6, 100]), 0.75)
    assert_same(volatility**2, [_, 4, 7, 14.25])


def test_a_control_chart_has_the_limits_of_its_average():
    """The limit is three standard deviations of the average, which is a weighted sum of values."""
    chart = RECIPES["control_chart"](pd.Series([12.0, _, 8, 14]), target=10, sigma=2, beta=0.5)
    assert_same(chart["average"], [11, 11, 9.5, 11.75])
    shares = [[0.5], [0.5], [0.5, 0.25], [0.5, 0.25, 0.125]]
    assert_same(chart["limit"], [3 * 2 * np.linalg.norm(each) for each in shares])


def test_training_load_counts_rest_days_as_zero():
    days = pd.to_datetime(["2025-03-01", "2025-03-02", "2025-03-09", "2025-03-20"])
    workouts = pd.Series([70, 50, 90, 30], days)
    daily = workouts.asfreq("D", fill_value=0)
    wanted = ewa_frames.reference.ewa(daily, 1 - 1 / 42, bias_correct=False)
    assert_same(RECIPES["training_load"](workouts, 42), pd.Series(wanted, daily.index)[days])


def test_a_mean_angle_turns_with_its_data():
    hours = pd.Series([11.0, 13, 12.5, 10])
    at_noon = RECIPES["mean_angle"](hours, 0.8, period=24)
    assert_same(at_noon, hours.ewa(0.8), atol=0.02)
    assert_same(RECIPES["mean_angle"]((hours + 12) % 24, 0.8, period=24), (at_noon + 12) % 24)


def test_business_days_in_polars():
    dates = pl.Series(["2025-07-03", "2025-07-04", "2025-07-07"]).str.to_date()
    frame = pl.DataFrame({"date": dates, "x": [8.0, 4, 2]})
    business_day = pl.business_day_count(pl.col("date").min(), "date")
    assert_same(frame.ewa(halflife=1, times=business_day)["x"], frame["x"].ewa(0.5))


@pytest.mark.parametrize("name", ["covariance", "blended", "valid", "repaired"])
def test_a_risk_matrix_is_valid(name):
    assert np.linalg.eigvalsh(RECIPES[name]).min() > 0


def test_tied_times_as_in_polars():
    x, times = pl.Series([1.0, 2, 9, 4]), pl.Series([0, 1, 1, 4])
    ours = x.ewa(halflife=3, times=times, init="first", interpolation="next")
    assert_same(ours, x.ewm_mean_by(times, half_life="3i"))


@pytest.mark.skipif(not hasattr(pl.Series, "ewm_sum_by"), reason="this Polars has no such sums")
def test_the_sums_of_polars():
    x, times = pl.Series([1.0, None, 3, 4]), pl.Series([0, 1, 1, 4])
    assert_same(x.ewa.sum(alpha=0.1, keep_missing=True), x.ewm_sum(alpha=0.1))
    ours = x.ewa.sum(halflife=3, times=times, keep_missing=True)
    assert_same(ours, x.ewm_sum_by(times, half_life="3i"))
