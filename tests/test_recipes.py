"""The recipes of docs/coming-from-ewm.md, run from the page itself."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ewa_frames

PAGE = Path(__file__).parent.parent / "docs/coming-from-ewm.md"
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
