"""Tells the options that are data from the rest, which can be checked once and remembered."""

from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ewa_frames._options.regressors import named_regressors
from ewa_frames._options.table import PER_ROW, SEVERAL, VARYING
from ewa_frames._options.values import EACH_ROW
from ewa_frames.decay import SPELLINGS

MOST_LISTED = 32  # a longer list of decays that matches the rows was probably meant for them
NUMBERS = frozenset({type(None), bool, int, float, np.float64})
PerRowOptions = dict[str, list[Any]]  # a list, even for an option that takes only one column


def take_per_row(options: dict[str, object], data: object) -> tuple[PerRowOptions, tuple[str, ...]]:
    """Moves the per-row options out of `options`. Gives them, and the names of any regressors."""
    per_row: PerRowOptions = {}
    regressors: tuple[str, ...] = ()
    for name in PER_ROW:
        if name not in options or (spec := options.pop(name)) is None:
            continue
        if name == "on":
            named = named_regressors(spec)
            regressors = tuple(named)
            per_row[name] = list(named.values())
        else:
            per_row[name] = _items(name, spec)
    _refuse_a_name_beside_the_decay(options)
    for name in VARYING:
        value = options.get(name)
        if type(value) not in NUMBERS and is_column(name, value, data):
            per_row[name] = [value]
            options[name] = EACH_ROW
    return per_row, regressors


def _refuse_a_name_beside_the_decay(options: dict[str, object]) -> None:
    """As in `df.ewa("price", span=12)`, where the name stands in the place of beta."""
    name = options.get("beta")
    if not isinstance(name, str):
        return
    for spelling in SPELLINGS:
        if spelling != "beta" and options.get(spelling) is not None:
            raise ValueError(
                f"give exactly one decay; got {spelling}, and {name!r} in the place of beta. To "
                f"choose a frame's column, give columns={name!r}"
            )


def _items(option: str, spec: object) -> list[object]:
    """A tuple of keys is a list of them, unless it may be one column's label."""
    if option == "other" and isinstance(spec, float):
        raise TypeError(f"other is a second series, and the decay is beta; got other={spec!r}")
    if option not in SEVERAL or not isinstance(spec, (list, tuple)):
        return [spec]
    if not spec:
        raise ValueError(f"{option} takes at least one key; got {spec!r}")
    if isinstance(spec, tuple) and all(map(np.isscalar, spec)):
        return [spec]
    return list(spec)


def is_column(option: str, value: object, data: object = None) -> bool:
    """Whether one of the `VARYING` options has a value for each row."""
    if isinstance(value, str):
        return option != "init" or value not in ("first", "sma")
    if isinstance(value, (list, tuple, range)) or (type(value) is np.ndarray and value.ndim):
        if option != "init":
            _refuse_a_decay_for_each_row(option, len(value), data)
        return option == "init"
    is_series = hasattr(type(value), "ewa")
    return is_series or isinstance(value, pd.Index | pa.Array | pa.ChunkedArray)


def _refuse_a_decay_for_each_row(option: str, count: int, data: object) -> None:
    if count <= MOST_LISTED:
        return
    if isinstance(data, DataFrameGroupBy | SeriesGroupBy):
        data = data.ngroup()  # which has its rows
    if isinstance(data, Sized) and not hasattr(data, "dask") and len(data) == count:
        alphas = "(1 - np.array(values))" if option == "beta" else "np.array(values)"
        raise ValueError(
            f"{option} lists {count} decays, as many as there are rows, and each would get a "
            f"column. For a decay for each row, give {option}=pd.Index(values) or a column's name. "
            f"For a column for each decay, give effective_window=1 / {alphas}"
        )
