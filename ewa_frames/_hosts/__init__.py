"""Each library's objects, with all its quirks. Importing a module registers its kinds of data."""

import pandas as pd
import polars as pl
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy
from polars.dataframe.group_by import GroupBy
from polars.lazyframe.group_by import LazyGroupBy

from ewa_frames._hosts import arrow, arrow_source, numpy  # noqa: F401
from ewa_frames._hosts.pandas import expression as _pandas_expression  # noqa: F401
from ewa_frames._hosts.pandas import groupby  # noqa: F401
from ewa_frames._hosts.pandas.private import EXPRESSIONS
from ewa_frames._hosts.polars import expression, lazy  # noqa: F401

# These get `.ewa`. Each has its `PLACES` in the table of options, which say what it refuses.
CLASSES: dict[type, tuple[str, ...]] = {
    pd.Series: ("data in memory", "a series"),
    pd.DataFrame: ("data in memory",),
    SeriesGroupBy: ("data in memory", "a groupby", "a series"),
    DataFrameGroupBy: ("data in memory", "a groupby"),
    pl.Series: ("data in memory", "a series"),
    pl.DataFrame: ("data in memory",),
    pl.LazyFrame: ("a LazyFrame",),
    **dict.fromkeys((pl.Expr, *EXPRESSIONS), ("an expression",)),
}

# These get no `.ewa`, as Polars has no public way back from them to the frame and its keys.
WITHOUT: dict[type, str] = dict.fromkeys(
    (GroupBy, LazyGroupBy),
    "Polars' group_by has no .ewa: call it on the frame, as in .ewa(0.9, group_by=...)",
)
