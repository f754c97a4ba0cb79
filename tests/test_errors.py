"""Bad input gets an error that names the cause and the way out."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ewa_frames

COLUMNS = {
    "city": ["a", "b", "a"],
    "date": [dt.date(2024, 1, 5), dt.date(2024, 1, 5), dt.date(2024, 1, 6)],
    "temp": [1.0, 2.0, 3.0],
    "slashes": ["05/01/2024", "06/01/2024", "07/01/2024"],
}
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "lazy": pl.LazyFrame}


@pytest.mark.parametrize(
    ("arguments", "options", "error", "says"),
    [
        ([10], {}, ValueError, "below 1.*effective_window=10"),
        ([], {"window": 10}, TypeError, "decay is needed.*hard cut-off.*effective_window=10"),
        ([0.9], {"span": 5}, ValueError, "exactly one decay.*beta=0.9 and span=5"),
        ([float("nan")], {}, ValueError, "beta must be a finite number.*nan"),
        ([True], {}, TypeError, "beta must be a number.*True"),
        (["0.9"], {}, ValueError, "not a column.*beta must be a number"),
        ([-0.1], {}, ValueError, "at least 0"),
        ([1], {}, ValueError, "below 1, except with a window"),
        ([1, False], {"window": 3}, ValueError, "bias_correct=True"),
        ([], {"alpha": 1e-20}, ValueError, "never forgets"),
        ([], {"span": 0.5}, ValueError, "span.*at least 1"),
        ([[]], {}, ValueError, "at least one decay"),
        ([[0.5, 0.5]], {}, ValueError, "none twice"),
        ([0.9, 30], {}, TypeError, "bias_correct must be True or False.*window=30"),
        ([0.9], {"adjust": "no"}, TypeError, "adjust must be True or False"),
        ([0.9], {"by": "city"}, TypeError, "group_by.*times"),
        ([], {"halflive": 3}, TypeError, "did you mean halflife"),
        ([0.9], {"times": "date"}, ValueError, "give per.*halflife"),
        ([0.9], {"per": "1d"}, ValueError, "give times too"),
        ([], {"halflife": "3d"}, TypeError, "needs times"),
        ([], {"halflife": "3d", "times": "date", "per": "1d"}, ValueError, "leave out per"),
        ([], {"halflife": "3d", "times": "date", "init": 0}, ValueError, "needs per"),
        ([], {"halflife": "1mo", "times": "date"}, ValueError, "Months and years"),
        ([], {"halflife": "1M", "times": "date"}, ValueError, "Months and years"),
        ([], {"halflife": "2 years", "times": "date"}, ValueError, "Months and years"),
        ([], {"halflife": "3", "times": "date"}, ValueError, "no unit"),
        ([], {"halflife": "soon", "times": "date"}, ValueError, "fixed duration.*'soon'"),
        ([], {"halflife": "1,5d", "times": "date"}, ValueError, "decimal point"),
        ([], {"halflife": "NaT", "times": "date"}, ValueError, "fixed duration"),
        ([], {"span": 10**400}, ValueError, "finite"),
        ([0.9], {"columns": float}, TypeError, "columns takes a name"),
        ([], {"halflife": "-3d", "times": "date"}, ValueError, "above zero"),
        ([], {"halflife": 3, "times": "date"}, TypeError, "halflife=3.*must be a duration"),
        ([], {"halflife": "3d", "times": "temp", "columns": "temp"}, TypeError, "must be a number"),
        ([0.9], {"times": "date", "order_by": "date"}, ValueError, "leave out order_by"),
        ([0.9], {"window": "3d"}, TypeError, "needs times"),
        ([0.9], {"window": 0}, ValueError, "window.*at least 1"),
        ([0.9], {"window": 2.5}, TypeError, "window must be a whole number"),
        ([0.9], {"window": 3, "init": "first"}, ValueError, "window drops the start"),
        ([0.9], {"shift": -1}, ValueError, "shift.*future"),
        ([0.9], {"min_periods": -1}, ValueError, "min_periods"),
        ([0.9], {"ignore_na": "yes"}, TypeError, "ignore_na must be True or False"),
        ([0.9], {"init": "last"}, ValueError, 'init.*"first" or "sma"'),
        ([0.9], {"init": np.inf}, ValueError, "init must be a finite"),
        ([0.9], {"init": "sma"}, ValueError, "give min_periods"),
        ([0.9, False], {"weights": "temp"}, ValueError, "weights need the corrected form"),
        ([0.9], {"other": "temp"}, TypeError, "cov and corr"),
        ([0.9], {"group_by": "City"}, ValueError, "'City'.*columns are 'city', 'date'"),
        ([0.9], {"group_by": []}, ValueError, "at least one key"),
        ([0.9], {"group_by": {"a": 1}}, TypeError, "group_by must be a column name"),
        ([0.9], {"group_by": "temp"}, ValueError, "no numeric column"),
        ([0.9], {"columns": "Temp"}, ValueError, "'Temp'.*columns are"),
        ([0.9], {"columns": []}, ValueError, "selects nothing"),
        ([0.9], {"columns": "comma"}, TypeError, "'comma'.*(text|string).*(decimal=|reader)"),
        ([0.9], {"columns": "date"}, TypeError, "'date'.*dtype"),
        ([0.9], {"suffix": ""}, ValueError, "'temp', which is taken"),
        ([0.9], {"suffix": 1}, TypeError, "suffix must be text"),
    ],
)
@pytest.mark.parametrize("host", FRAMES)
def test_raised_at_the_call_even_in_lazy_code(host, arguments, options, error, says):
    more = {"comma": ["1,5", "2,5", "3"]} if "comma" in str(options) else {}
    with pytest.raises(error, match=says):
        FRAMES[host](COLUMNS | more).ewa(*arguments, **options)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"times": "slashes", "per": "1d"}, "times is text.*05/01/2024.*to_datetime"),
        ({"times": ["2024-01-01", "today", None], "per": "1d"}, "row 1 has 'today'"),
        ({"order_by": "city"}, "order_by is text.*Parse it"),
        ({"weights": [1, -2, 1]}, "row 1 has -2"),
        ({"weights": [1, 1, np.inf]}, "row 2 has inf"),
        ({"weights": [1, 1]}, "each of the 3 rows; got 2"),
        ({"weights": np.ones((3, 2))}, "shape"),
        ({"group_by": np.arange(4)}, "each of the 3 rows; got 4"),
        ({"times": "date", "per": "1d", "init": "first"}, "two observations at 2024-01-05"),
        ({"times": ["2024-01-01T00:00Z", "2024-01-02", None], "per": "1d"}, "some without"),
    ],
)
@pytest.mark.parametrize("host", FRAMES)
def test_raised_once_the_values_are_known(host, options, says):
    frame = FRAMES[host](COLUMNS)
    with pytest.raises(ValueError, match=says):
        frame.ewa(0.9, **options).pipe(lambda out: out.collect() if host == "lazy" else out)
    assert (
        pl.DataFrame(
            frame.collect()
            if host == "lazy"
            else dict(frame.items())
            if host == "pandas"
            else frame
        )["temp"].to_list()
        == COLUMNS["temp"]
    )


@pytest.mark.parametrize(
    ("call", "error", "says"),
    [
        (lambda s: s.ewa.sum(0.9, bias_correct=False), TypeError, "no bias to correct"),
        (lambda s: s.ewa.corr(s, 0.9, bias_correct=True), TypeError, "no bias to correct"),
        (lambda s: s.ewa.sum(0.9, init="first"), TypeError, "no start"),
        (lambda s: s.ewa.var(0.9, init=0), ValueError, 'init="first" and no other'),
        (lambda s: s.ewa.corr(0.9), TypeError, "other series first"),
        (lambda s: ewa_frames.RunningAverage(0.9, bias=True), TypeError, "leave it out"),
        (lambda s: ewa_frames.RunningAverage(0.9, window=3), TypeError, "Stream does"),
        (lambda s: s.ewa(0.9, order_by=np.zeros(2, "M8[ps]")), TypeError, "nanoseconds"),
        (lambda s: s.ewa.cov(None, 0.9), TypeError, "on a series"),
        (lambda s: s.ewa(0.9, suffix="_x"), TypeError, "for frames"),
        (lambda s: s.ewa(0.9, group_by=["a", "b"]), ValueError, "a list is a list of keys"),
        (lambda s: s.ewa(0.9, streaming=True), ValueError, "LazyFrame"),
        (lambda s: s.ewa(0.9, weights=s[:1]), ValueError, "one to one.*lacks the label"),
        (lambda s: s.ewa(0.9, weights=s.iloc[[0, 0]]), ValueError, "one to one.*repeated"),
        (lambda s: s.groupby(s).ewa(0.9, group_by=s), ValueError, "already grouped"),
        (lambda s: s.astype(complex).ewa(0.9), TypeError, "complex128"),
        (lambda s: s.astype("category").ewa(0.9), TypeError, "categorical"),
        (lambda s: s.astype(str).ewa(0.9), TypeError, "text.*'1.0'"),
        (lambda s: s.astype("m8[s]").ewa(0.9), TypeError, "timedelta64"),
        (lambda s: ewa_frames.mean(3.0, 0.9), TypeError, "RunningAverage"),
        (lambda s: ewa_frames.mean([1, "x"], 0.9), TypeError, "text.*'x'"),
        (lambda s: pl.col("x").ewa([0.5, 0.9]), TypeError, "one decay"),
        (lambda s: pl.col("x").ewa(10), ValueError, "effective_window"),
        (lambda s: pl.select(pl.lit("1,5").alias("x").ewa(0.9)), TypeError, "'x'.*text"),
    ],
)
def test_other_calls(call, error, says):
    with pytest.raises(error, match=says):
        call(pd.Series([1.0, 2.0]))


def test_an_equal_value_of_the_wrong_type_is_not_remembered_as_valid():
    ewa_frames.mean([1], 0.5, shift=1)
    with pytest.raises(TypeError, match="shift"):
        ewa_frames.mean([1], 0.5, shift=True)
