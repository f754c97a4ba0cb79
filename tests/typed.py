"""The public types. `test_help.py` has mypy check this file, and runs it."""

from typing import Any, assert_type

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

import ewa_frames
from ewa_frames import RunningAverage, Stream

series: "pd.Series[float]" = pd.Series([8.0, 4.0, 2.0], name="x")
frame, column, keys = series.to_frame(), pl.Series("x", [8.0, 4.0]), np.array([0, 0, 1])

assert_type(ewa_frames.mean(series, 0.5), "pd.Series[float]")
assert_type(ewa_frames.mean(series, [0.5, 0.9]), pd.DataFrame)
assert_type(ewa_frames.trend(series, alpha=series / 10), "pd.Series[float]")
assert_type(ewa_frames.mean(column, column / 10, init=column, center=False), pl.Series)
assert_type(ewa_frames.std(series, span=[3, 9]), pd.DataFrame)
assert_type(ewa_frames.cov(series, [1.0, 2.0, 4.0], 0.5), "pd.Series[float]")
assert_type(ewa_frames.corr(series, [1.0, 2.0, 4.0], [0.5, 0.9]), pd.DataFrame)
assert_type(ewa_frames.mean(frame, [0.5, 0.9]), pd.DataFrame)
assert_type(ewa_frames.mean(series.groupby(keys), 0.5), "pd.Series[float]")
assert_type(ewa_frames.mean(series.groupby(keys), [0.5, 0.9]), pd.DataFrame)
assert_type(ewa_frames.mean(frame.groupby(keys), [0.5, 0.9]), pd.DataFrame)
assert_type(ewa_frames.sum(column, halflife="1d", times=["2024-01-01", "2024-01-02"]), pl.Series)
assert_type(ewa_frames.sum(column, effective_window="7d", times=["2024-01-01"] * 2), pl.Series)
assert_type(ewa_frames.sum(column, halflife=[1, 2]), pl.DataFrame)
assert_type(ewa_frames.var(column.to_frame().lazy(), [0.5, 0.9]), pl.LazyFrame)
assert_type(ewa_frames.zscore(pl.col("x"), 0.5), pl.Expr)
assert_type(ewa_frames.mean([8, 2], 0.5), NDArray[Any])
assert_type(ewa_frames.count(series, 0.5, min_count=1.0), "pd.Series[float]")
assert_type(ewa_frames.agg(series, ["mean", "std"], 0.5), pd.DataFrame)
assert_type(ewa_frames.agg(pl.col("x"), ["mean", "std"], 0.5), pl.Expr)
assert_type(ewa_frames.last(series.groupby(keys), 0.5, statistic="std"), pd.DataFrame)
assert_type(ewa_frames.last(column.to_frame().lazy(), 0.5), pl.LazyFrame)
assert_type(ewa_frames.asof(column, [1, 2], halflife=1, times=[0, 1]), pl.DataFrame)
assert_type(ewa_frames.regress(series, series, 0.5, intercept=False), pd.DataFrame)
assert_type(ewa_frames.cov(frame, 0.5, demean=False), pd.DataFrame)
assert_type(Stream(0.5).update([8.0, 2.0]), NDArray[Any])
assert_type(Stream(0.5).update(frame), pd.DataFrame)
assert_type(RunningAverage(0.5).update(8.0), float)
assert_type(RunningAverage(0.5).update([8.0]), NDArray[Any])
assert_type(RunningAverage(0.5).update({"loss": 8.0}, beta=0.1), dict[str, Any])
assert_type(ewa_frames.fit_beta(series, statistic="trend"), float)
assert_type(ewa_frames.fit_beta(series, per_group=True), Any)
assert_type(ewa_frames.reference.ewa([8, 2], 0.5), list[float])
ewa_frames.plot(series, [0.5, 0.9])


def refused() -> None:
    """Strict mypy reports an ignore that is not needed."""
    ewa_frames.sum(series, 0.5, bias_correct=False)  # type: ignore[call-overload]
    ewa_frames.mean(series, 0.5, windw=3)  # type: ignore[call-overload]
    ewa_frames.fit_beta(series, span=3)  # type: ignore[call-overload]
