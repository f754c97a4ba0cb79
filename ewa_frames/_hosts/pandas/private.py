"""Every private name of pandas' that is used, each with the public way behind it if there is one.

The names are tried at each use, which costs nothing while they exist.
"""

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ewa_frames._columns import Array
from ewa_frames._hosts.versions import Library
from ewa_frames._jit import Flags, Indices

PANDAS = Library("pandas", pd.__version__, oldest="2.2.2", newest="3.1.2")
_GONE = AttributeError, TypeError  # a name is gone, or takes other arguments

Values: TypeAlias = Array | ExtensionArray
Dtype: TypeAlias = np.dtype[Any] | ExtensionDtype
Grouped: TypeAlias = "SeriesGroupBy[Any, Any] | DataFrameGroupBy[Any, Any]"
Made = TypeVar("Made", pd.Series, pd.DataFrame)
Unstubbed: TypeAlias = Any  # one of pandas' objects, with the names that its stubs leave out

# Series and frames. These only save time.


def values_of(data: Unstubbed) -> Values:
    """What a series or an index holds, with no copy."""
    try:
        values: Values = data._values
    except _GONE:
        values = data.to_numpy() if isinstance(data.dtype, np.dtype) else data.array
    return values


def values_at(frame: Unstubbed, position: int) -> Values:
    try:
        values: Values = frame._get_column_array(position)
    except _GONE:
        values = values_of(frame.iloc[:, position])
    return values


def dtypes_of(frame: Unstubbed) -> list[Dtype]:
    try:
        dtypes: list[Dtype] = frame._mgr.get_dtypes().tolist()
    except _GONE:
        dtypes = list(frame.dtypes)
    return dtypes


def data_and_mask(nullable: Unstubbed) -> tuple[Array, Flags]:
    try:
        return nullable._data, nullable._mask
    except _GONE:
        return nullable.to_numpy(nullable.dtype.numpy_dtype, na_value=0), nullable.isna()


def in_utc(datetimes: Unstubbed) -> Array:
    try:
        values: Array = datetimes._ndarray
    except _GONE:
        values = np.asarray(datetimes, f"M8[{datetimes.unit}]")
    return values


def frame_maker(data: Unstubbed) -> Callable[..., pd.DataFrame]:
    """What makes a frame of the same subclass, as a series' `to_frame` or a frame's `copy` does."""
    maker: Callable[..., pd.DataFrame]
    try:
        maker = data._constructor if data.ndim == 2 else data._constructor_expanddim
    except _GONE:
        maker = type(data if data.ndim == 2 else data.to_frame())
    return maker


def finalized(new: Made, old: Unstubbed) -> Made:
    """With the old object's `attrs` and flags, and whatever else its subclass passes on."""
    try:
        return new.__finalize__(old)  # type: ignore[operator, no-any-return]
    except _GONE:
        new.attrs = copy.deepcopy(old.attrs)
        return new.set_flags(allows_duplicate_labels=old.flags.allows_duplicate_labels)


def series_like(series: Unstubbed, values: Values) -> pd.Series:
    """The series with other values, which are not copied."""
    try:
        manager = type(series._mgr).from_array(values, series.index)
        out: pd.Series = series._constructor_from_mgr(manager, manager.axes)
    except _GONE:
        out = type(series)(values, index=series.index, copy=False)
    out = finalized(out, series)
    if out.name is not series.name:  # a subclass may not pass it on
        out.name = series.name
    return out


def replace(frame: Unstubbed, positions: int | Indices, values: Values) -> None:
    try:
        frame._iset_item_mgr(positions, values)
    except _GONE:
        frame.isetitem(positions, values)


def append(frame: Unstubbed, label: Hashable, values: Values) -> None:
    end = len(frame.columns)
    try:
        frame._mgr.insert(end, label, values)
    except _GONE:
        frame.insert(end, label, values)


# Groupby objects.

_BY_OPTION = "call .ewa on the frame with group_by="


def _of_groupby(grouped: Grouped, name: str) -> Unstubbed:
    try:
        return object.__getattribute__(grouped, name)  # or pandas would look for such a column
    except AttributeError:
        raise PANDAS.lacks(f"a groupby's {name}", ".ewa on a groupby", _BY_OPTION) from None


def data_of(grouped: Grouped) -> pd.Series | pd.DataFrame:
    data: pd.Series | pd.DataFrame = _of_groupby(grouped, "obj")
    return data


def data_if_known(grouped: Grouped) -> pd.Series | pd.DataFrame | None:
    """For code that runs in every selection, which must not fail."""
    try:
        return data_of(grouped)
    except ImportError:
        return None


def key_columns(grouped: Grouped) -> frozenset[Hashable]:
    return frozenset(_of_groupby(grouped, "exclusions"))


def selection_of(grouped: Unstubbed) -> Sequence[Hashable] | None:
    """The columns that were selected from a frame's groupby, if any were."""
    selection: Sequence[Hashable] | None
    try:
        selection = grouped._selection
    except _GONE:
        selection = list(grouped.head(0).columns)
        if selection == list(data_of(grouped).columns):
            return None
    return selection


def group_numbers(grouped: Unstubbed) -> Indices:
    """Each row's group, in the order of `group_sizes` but perhaps with gaps; -1 for none."""
    try:
        numbers = grouped._grouper.ids
    except _GONE:
        numbers = grouped.ngroup().to_numpy()
    if numbers.dtype.kind == "f":
        numbers = np.nan_to_num(numbers, nan=-1)
    return np.asarray(numbers, np.int64)


def group_sizes(grouped: Unstubbed) -> pd.Series:
    """With the keys as its index."""
    try:
        sizes = grouped._grouper.size()
    except _GONE:
        sizes = grouped.size()
    if not isinstance(sizes, pd.Series):
        feature = "a table of results from a groupby with as_index=False"
        raise PANDAS.lacks("a groupby's _grouper", feature, "leave out as_index")
    return sizes


def sorter_of(grouped: Unstubbed) -> Indices | None:
    """The order into which a `pd.Grouper` has put the rows, if it has moved them."""
    keys = _of_groupby(grouped, "keys")
    try:
        for key in keys if isinstance(keys, list) else [keys]:
            if type(key) is pd.Grouper and (sorter := _own_sorter(key, grouped)) is not None:
                return sorter
        if isinstance(keys, pd.Grouper) and type(keys) is not pd.Grouper:  # it has a frequency
            return grouped._grouper.indexer  # type: ignore[no-any-return]
    except AttributeError as error:
        feature = ".ewa on a groupby by a pd.Grouper that may sort"
        way_out = "group by a column, or by one of periods such as .dt.to_period gives"
        raise PANDAS.lacks(f"a grouper's {error.name}", feature, way_out) from None
    return None


def _own_sorter(key: Unstubbed, grouped: Grouped) -> Indices | None:
    sorter: Indices | None = key._indexer_deprecated if key.sort else None
    if sorter is None:
        return None
    # A Grouper recalls only its latest sort, which may be of another frame if it was used twice.
    # In a list, pandas sorts its key but not the rows, and so mixes up the groups.
    data = data_of(grouped)
    once = key._indexer is None and len(sorter) == len(data)
    if key is _of_groupby(grouped, "keys") and (once or np.array_equal(sorter, data.index)):
        return sorter
    raise ValueError(
        "pd.Grouper(sort=True) loses the rows' order when it is reused or in a list. Leave out "
        "sort=True: results stay in their own rows either way"
    )


# `pd.col` expressions, which pandas has from version 3. `assign` would evaluate one, but shows
# neither its name nor the columns that it reads.

EXPRESSIONS: tuple[type, ...] = (type(pd.col("")),) if hasattr(pd, "col") else ()
_BY_SERIES = "give the frame's own series in its place"


def evaluate(expression: Unstubbed, frame: object) -> pd.Series:
    try:
        method = type(expression)._eval_expression  # an expression itself would defer any name
    except AttributeError:
        raise PANDAS.lacks("an expression's _eval_expression", "pd.col", _BY_SERIES) from None
    series: pd.Series = method(expression, frame)
    return series


def expression_of(function: Callable[[pd.DataFrame], object], text: str) -> object:
    try:
        return EXPRESSIONS[0](function, text)
    except TypeError:
        raise PANDAS.lacks("an expression's constructor", "pd.col", _BY_SERIES) from None
