"""Each library's objects, with all its quirks. Importing a module registers its kinds of data."""

import pandas as pd
import polars as pl
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ewa_frames._hosts import arrow, arrow_source, numpy  # noqa: F401
from ewa_frames._hosts.pandas import expression as _pandas_expression  # noqa: F401
from ewa_frames._hosts.pandas import groupby  # noqa: F401
from ewa_frames._hosts.pandas.private import EXPRESSIONS
from ewa_frames._hosts.polars import expression, lazy  # noqa: F401

# These get `.ewa`.
CLASSES = pd.Series, pd.DataFrame, SeriesGroupBy, DataFrameGroupBy, *EXPRESSIONS
CLASSES += pl.Series, pl.DataFrame, pl.LazyFrame, pl.Expr
