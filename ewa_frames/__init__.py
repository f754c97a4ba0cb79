"""Exponentially weighted statistics. Importing this adds `.ewa` to pandas and Polars objects."""

import pandas as pd
import polars as pl
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

# Importing these registers their kinds of data with `call.apply`.
from ewa_frames import accessor, expression, groupby, lazy, pandas_expression  # noqa: F401
from ewa_frames.decay import Decay
from ewa_frames.functions import corr, cov, mean, std, sum, var, zscore  # noqa: A004
from ewa_frames.hosts.pandas import EXPRESSIONS
from ewa_frames.running import RunningAverage
from ewa_frames.stream import Stream

__all__ = [
    "Decay",
    "RunningAverage",
    "Stream",
    "corr",
    "cov",
    "mean",
    "std",
    "sum",
    "var",
    "zscore",
]
__version__ = "0.1.0"

accessor.register(pd.Series, pd.DataFrame, SeriesGroupBy, DataFrameGroupBy, *EXPRESSIONS)
accessor.register(pl.Series, pl.DataFrame, pl.LazyFrame, pl.Expr)
