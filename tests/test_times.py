import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ewa_frames

X, RIGHT = [8, 4, 5, 2], [8, 16 / 3, np.nan, 32 / 11]
TEXT = ["2024-01-01", "2024-01-02", None, "2024-01-04"]
STAMPS = pd.to_datetime(TEXT)


@pytest.mark.parametrize(
    "times",
    [
        TEXT,
        np.array(TEXT, "M8[D]"),
        ["2024-01-01T00:00Z", "2024-01-02 01:00:00+01:00", "", "2024-01-03T19:00-05:00"],
        ["1659-01-01", "1659-01-02", None, "1659-01-04"] if hasattr(pd, "col") else TEXT,
        np.array(TEXT, "M8[m]"),
        np.ma.array(STAMPS.fillna(STAMPS[0]).to_numpy("M8[ns]"), mask=STAMPS.isna()),
        STAMPS,
        STAMPS.as_unit("s").tz_localize("Asia/Tokyo"),
        STAMPS.to_period("D"),
        STAMPS - STAMPS[0],
        list(STAMPS),
        list((STAMPS - STAMPS[0]).to_pytimedelta()),
        [dt.date(2024, 1, 1), dt.datetime(2024, 1, 2), None, "2024-01-04"],
        pd.Categorical(TEXT),
        pd.array(TEXT, "string"),
        pa.array(STAMPS).cast(pa.date64()),
        pl.Series(TEXT),
        pl.Series(TEXT).str.to_date(),
        pl.Series(TEXT).str.to_datetime(time_unit="ms", time_zone="Europe/Oslo"),
    ],
)
def test_kinds_of_time(times):
    np.testing.assert_allclose(ewa_frames.mean(X, halflife="1d", times=times), RIGHT)


def test_numbers_and_times_of_day():
    big = 2**62
    for times in (
        [0, 1, None, 3],
        [0.5, 1.5, np.inf, 3.5],
        pl.Series([big, big + 1, None, big + 3]),
    ):
        np.testing.assert_allclose(ewa_frames.mean(X, halflife=1, times=times), RIGHT)
    times = [dt.time(1), dt.time(2), None, dt.time(4)]
    np.testing.assert_allclose(ewa_frames.mean(X, halflife="1h", times=times), RIGHT)


@pytest.mark.parametrize(
    "day",
    [
        "1d",
        "1D",
        "1 day",
        "24h",
        "23h60m",
        "1440min",
        "86400s",
        "P1D",
        dt.timedelta(1),
        pd.Timedelta(days=1),
        np.timedelta64(1, "D"),
        pd.offsets.Hour(24),
    ],
    ids=str,
)
def test_spellings_of_a_duration(day):
    np.testing.assert_allclose(ewa_frames.mean(X, 0.5, per=day, times=STAMPS), RIGHT)


def test_daylight_saving_counts_the_time_that_passed(run):
    noons = pd.to_datetime(["2024-03-30 12:00", "2024-03-31 12:00"]).tz_localize("Europe/London")
    assert run("mean", [8, 2], halflife="23h", times=noons)[1] == pytest.approx(4, 1e-14)


def test_the_windows_edge_is_exact_in_nanoseconds(run):
    day = 86_400 * 10**9
    times = np.datetime64("2024", "ns") + np.array([0, 1, 400 * day])
    assert run("mean", [8, 4, 2], beta=1, times=times, window="400d")[2] == 3


def test_a_window_finer_than_the_unit(run):
    times = np.array([0, 1, 2], "M8[s]")
    assert run("mean", [8, 4, 2], beta=1, times=times, window="1500ms").tolist() == [8, 6, 3]


def test_times_further_apart_than_an_int64():
    times = [-(2**62) * 3 // 2, 2**62 * 3 // 2]
    assert ewa_frames.mean([8, 2], halflife=3 * 2**62, times=times)[1] == pytest.approx(4)
    assert ewa_frames.mean([8, 2], 1, times=times, window=5)[1] == 2


def test_a_start_refuses_only_tied_observations_of_one_group():
    options = {"beta": 0.5, "per": 1, "times": [0, 0, 0, 1]}
    result = ewa_frames.mean([8, None, 3, 2], group_by=np.array([*"aaba"]), init="first", **options)
    assert result.tolist() == [8, 8, 3, 5]
    assert ewa_frames.mean([8, 4, 3, 1], init="sma", min_periods=3, **options)[3] == 3
    # A nanosecond is too little to decay by, but it is not a tie.
    times = np.array([0, 1], "M8[ns]")
    assert ewa_frames.mean([8, 2], halflife="9000d", times=times, init="first")[1] == pytest.approx(
        8
    )


def test_a_beta_very_near_one_keeps_its_digits():
    wanted = ewa_frames.mean(X, halflife=30 * np.log(2), times=[0, 1, None, 3])
    result = ewa_frames.mean(X, effective_window=30 * 86400e9, per="1ns", times=STAMPS)
    np.testing.assert_allclose(result, wanted, 1e-12)
