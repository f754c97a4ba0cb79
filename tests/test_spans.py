"""Spans of time: the index as the clock, `effective_window`, and spans that have no length."""

import datetime as dt
import re
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ewa_frames
import ewa_frames.dask
from ewa_frames import Stream
from tests.hosts import HOSTS

DAYS = pd.DatetimeIndex(["2024-01-01", "2024-01-02", "2024-01-04"], name="day")
DATED = pd.DataFrame({"x": [8.0, 4.0, 2.0], "k": "a"}, DAYS)
MEAN = [8, 5.333333, 2.909091]
INDEXES = {
    "dates": DAYS,
    "unnamed": DAYS.rename(None),
    "zoned": DAYS.tz_localize("Asia/Tokyo"),
    "periods": DAYS.to_period("D"),
    "durations": DAYS - DAYS[0],
    "arrow": DAYS.astype("timestamp[us][pyarrow]"),
}


def assert_right(result, expected):
    assert_allclose(np.asarray(result, float), expected, atol=1e-6)


def resumed(frame, path, **options):
    stream = Stream(**options)
    first = stream.update(frame[:2])
    stream.save(path)
    return pd.concat([first, Stream.load(path).update(frame[2:])])["x"]


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize(
    "options",
    [
        {"halflife": "1D"},
        {"halflife": dt.timedelta(1)},
        {"beta": 0.5, "per": "1d"},
        {"effective_window": "2d", "per": "1d"},
    ],
    ids=str,
)
def test_the_index_is_the_clock(index, options, tmp_path):
    frame = DATED.set_axis(INDEXES[index])
    assert_right(frame["x"].ewa(**options), MEAN)
    assert_right(frame.ewa(**options)["x"], MEAN)
    assert_right(frame[::-1].ewa(**options)["x"], MEAN[::-1])
    assert_right(frame.groupby("k").ewa(**options)["x"], MEAN)
    assert_right(frame.groupby("k")["x"].ewa(**options), MEAN)
    assert_right(resumed(frame, tmp_path / "state", group_by="k", **options), MEAN)
    if hasattr(pd, "col"):
        assert_right(frame.assign(y=pd.col("x").ewa(**options))["y"], MEAN)


def test_the_index_of_dask_is_the_clock():
    frame = dd.from_pandas(DATED, 2)
    assert_right(frame.ewa(halflife="1D").compute()["x"], MEAN)
    assert_right(frame["x"].ewa(halflife="1D", weights=frame["x"] * 0 + 1).compute(), MEAN)
    assert_right(frame.ewa.last(halflife="1D").compute()["x"], MEAN[2:])


def test_a_window_alone_takes_the_index_as_rolling_does():
    assert_right(DATED["x"].ewa(1, window="2D"), DATED["x"].rolling("2D").mean())
    with pytest.raises(TypeError, match="such as per='1d'"):
        DATED["x"].ewa(0.5, window="2D")
    assert_right(DATED["x"].ewa(0.5, window="2D", per="1d"), [8, 5.333333, 2])


def test_a_number_still_counts_rows_and_times_come_before_the_index():
    by_rows = [8, 5.333333, 3.428571]
    assert_right(DATED["x"].ewa(halflife=1), by_rows)
    assert_right(DATED["x"].ewa(halflife="1D", times=pd.date_range("2020", periods=3)), by_rows)


def test_tables_and_tools_take_the_index():
    last = DATED.ewa.last(halflife="1D", group_by="k")
    assert last.columns.tolist() == ["k", "x", "day"]
    assert last["day"].tolist() == [DAYS[2]]
    stream = Stream(halflife="1D", statistic="sum")
    stream.update(DATED)
    later = DAYS[2:] + pd.Timedelta("1D")
    for where in (later, pd.DataFrame(index=later)):
        assert_right(DATED.ewa.asof(where, halflife="1D", statistic="sum")["x"], [2])
        assert_right(stream.asof(where)["x"], [2])
    asked = pd.DataFrame({"day": later, "when": later})
    assert_right(DATED.ewa.asof(asked, halflife="1D", statistic="sum")["x"], [2])
    with pytest.raises(ValueError, match="at="):
        stream.asof(asked)
    assert_right(stream.asof(asked, at="when")["x"], [2])
    assert_right(DATED["x"].ewa(halflife="1D", at=DAYS, shift=1), [np.nan, *MEAN[:2]])
    assert_right(DATED.ewa.plot(halflife="1D").lines[-1].get_ydata(), MEAN)
    series = pd.Series([3.0, 5, 4, 6, 5, 7, 6, 8], pd.date_range("2024", periods=8, freq="2D"))
    assert series.ewa.fit_beta(per="1d") == series.ewa.fit_beta(per="1d", times=series.index)


@pytest.mark.parametrize(
    "frame",
    [
        DATED.reset_index(),
        DATED.reset_index().astype({"day": str}),
        DATED.reset_index().assign(day=DAYS.date),
        DATED.set_index("k", append=True),
        DATED.reset_index().groupby("k"),
        pl.from_pandas(DATED.reset_index()),
        pl.from_pandas(DATED.reset_index()).lazy(),
        DATED.reset_index().to_records(index=False),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("options", [{"halflife": "1D"}, {"beta": 0.5, "per": "1D"}], ids=str)
def test_the_only_column_of_dates_is_offered(frame, options):
    with pytest.raises((TypeError, ValueError), match=r"give times='day'$"):
        ewa_frames.mean(frame, **options)
    result = ewa_frames.mean(frame, **options, times="day")
    assert_right((result.collect() if isinstance(result, pl.LazyFrame) else result)["x"], MEAN)


def test_other_data_without_a_clock():
    for data in (DATED.reset_index().assign(end=DAYS), [1.0], pl.col("x"), pl.Series([1.0])):
        with pytest.raises(TypeError, match=r"needs times.*a number of rows$"):
            ewa_frames.mean(data, effective_window="7d")
    with pytest.raises(TypeError, match="needs times in place of order_by"):
        DATED.ewa(halflife="1D", order_by="day")
    text = DATED["x"].set_axis(DAYS.astype(str))
    with pytest.raises(TypeError, match=r"parse it with pd\.to_datetime"):
        text.ewa(halflife="1D")
    assert_right(text.set_axis(pd.to_datetime(text.index)).ewa(halflife="1D"), MEAN)


LOAD_DAYS = np.array(["2024-01-01", "2024-01-02", "2024-01-09"], "M8[us]")
LOADS = [({"per": "1d"}, [10, 18.571429, 16.312738]), ({}, [10, 18.668779, 16.867860])]


@pytest.mark.parametrize(("per", "expected"), LOADS)
@pytest.mark.parametrize("host", HOSTS)
def test_an_effective_window_of_time(host, per, expected):
    options = {"effective_window": "7d", "times": LOAD_DAYS, **per}
    assert_right(HOSTS[host]("sum", np.full(3, 70.0), **options) / 7, expected)


@pytest.mark.parametrize(("per", "expected"), LOADS)
@pytest.mark.parametrize("span", [dt.timedelta(7), pd.Timedelta("168h"), np.timedelta64(1, "W")])
def test_an_effective_window_of_time_is_saved(span, per, expected, tmp_path):
    frame = pd.DataFrame({"x": 70.0, "t": LOAD_DAYS})
    options = {"statistic": "sum", "effective_window": span, "times": "t", **per}
    assert_right(resumed(frame, tmp_path / "state", **options) / 7, expected)


def test_effective_windows_in_lists_lines_and_legends():
    both = DATED["x"].ewa(effective_window=["1d", dt.timedelta(2)], per="1d")
    assert both.columns.tolist() == ["x_ewa_1d", "x_ewa_2d"]
    assert_right(both.T, [DATED["x"], MEAN])
    ramp = pd.Series([1.0, 2.0, 4.0], DAYS)
    assert_right(ramp.ewa.trend(effective_window="7d"), ramp)
    assert_right(ramp.ewa.slope(effective_window="7d", per="12h"), [np.nan, 0.5, 0.5])
    legend = ramp.ewa.plot(effective_window="7d", band=2).get_legend()
    assert "effective window 7d" in [text.get_text() for text in legend.get_texts()]


def test_a_numeric_effective_window_counts_pers():
    assert_right(ewa_frames.mean([8, 4, 2], effective_window=2, per=2, times=[0, 2, 6]), MEAN)


@pytest.mark.parametrize(
    ("mistake", "says", "mended", "expected"),
    [
        ({"effective_window": "2d", "per": "3d"}, "a shorter per", {"per": "1d"}, MEAN),
        ({"effective_window": "2d", "per": 1}, "per='1d'", {"per": "1d"}, MEAN),
        ({"effective_window": "2d", "init": 0}, "per='1d'", {"per": "1d"}, [4, 4, 2.5]),
        ({"span": "1d"}, "halflife='1d'", {"span": None, "halflife": "1d"}, MEAN),
        ({"beta": "1d"}, "halflife='1d'", {"beta": None, "halflife": "1d"}, MEAN),
        (
            {"effective_window": "2d", "per": "1d", "init": "sma"},
            "give min_periods",
            {"min_periods": 1},
            [8, 6, 3],
        ),
    ],
)
def test_ways_out_of_a_wrong_span(mistake, says, mended, expected):
    with pytest.raises((TypeError, ValueError), match=says):
        DATED["x"].ewa(**mistake)
    assert_right(DATED["x"].ewa(**mistake | mended), expected)


MONTHS = ["3mo", "1M", "2ME", "1BMS", "1y", pd.offsets.MonthEnd(3), pd.DateOffset(months=3)]
BUSINESS_DAYS = ["5B", "5bd", "5 business days", pd.offsets.BDay(5), pd.offsets.CDay(5)]


@pytest.mark.parametrize(
    ("recipe", "spans"),
    [("Months", [*MONTHS, np.timedelta64(3, "M")]), ("Business days", BUSINESS_DAYS)],
)
@pytest.mark.parametrize("option", ["halflife", "effective_window", "per", "window"])
def test_a_span_of_no_fixed_length_points_to_its_recipe(option, recipe, spans):
    decay = {"beta": 0.5} if option in ("per", "window") else {}
    for span in spans:
        with pytest.raises(ValueError, match=f'"{recipe}" in docs/recipes.md'):
            DATED["x"].ewa(**decay, **{option: span})
    page = (Path(__file__).parents[1] / "docs/recipes.md").read_text("utf-8")
    assert re.search(f"^## {recipe}$", page, re.M)
