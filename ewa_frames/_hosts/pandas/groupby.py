"""pandas groupby objects, as the same call with `group_by`."""

import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ewa_frames._call import direction, doubts
from ewa_frames._call.call import (
    Used,
    apply,
    in_memory,
    placing_columns,
    resolve,
    select,
    selected_from,
)
from ewa_frames._call.host import Host, Label, host_for
from ewa_frames._columns import Coded, Column, Selection
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._hosts.pandas import private
from ewa_frames._hosts.pandas.columns import from_pandas
from ewa_frames._hosts.pandas.frame import PandasData
from ewa_frames._hosts.pandas.private import Grouped
from ewa_frames._jit import Indices
from ewa_frames._options.refusals import refusal_of
from ewa_frames._options.request import NO_DOUBT, Request
from ewa_frames._stream.tables import Naming, tabulate

_FRAME = "_ewa_frame"
_select = DataFrameGroupBy.__getitem__


@functools.wraps(_select)
def _select_and_remember(grouped: Any, key: Label) -> object:
    """Options may name any column, but pandas keeps no sure way from a selection to its frame."""
    selection = _select(grouped, key)
    if isinstance(selection, SeriesGroupBy):
        vars(selection)[_FRAME] = private.data_if_known(grouped)
    return selection


DataFrameGroupBy.__getitem__ = _select_and_remember  # type: ignore[method-assign, assignment]


def _whole(grouped: Grouped) -> PandasData:
    frame: PandasData | None = vars(grouped).get(_FRAME)
    return private.data_of(grouped) if frame is None else frame


selected_from.register(SeriesGroupBy | DataFrameGroupBy, _whole)


@apply.register(SeriesGroupBy | DataFrameGroupBy)
def _each_row(grouped: Grouped, request: Request) -> object:
    return apply(*ungroup(grouped, request))


@tabulate.register(SeriesGroupBy | DataFrameGroupBy)
def _table(grouped: Grouped, request: Request, where: object) -> object:
    """A table shows the keys themselves, where other calls need only their codes."""
    data, plain = ungroup(grouped, request)
    codes = plain.per_row["group_by"][0].codes + 1  # 0 for the rows that are in no group
    occurs = np.bincount(codes) > 0
    occurs[:1] = False
    places = (np.cumsum(occurs) - 1)[codes]  # among the groups that have rows
    sizes = private.group_sizes(grouped)
    levels = [sizes.index.get_level_values(n)[sizes > 0] for n in range(sizes.index.nlevels)]

    def key(level: pd.Index) -> Coded:
        return Coded(places, False, lambda rows: from_pandas(level.take(places[rows])))

    naming = Naming.of(request.per_row | {"group_by": levels}, _whole(grouped))
    per_row = plain.per_row | {"group_by": [*map(key, levels)]}
    return tabulate(data, plain._replace(per_row=per_row), where, naming)


class _Rows(NamedTuple):
    """A groupby's rows, in the order that the caller had them in."""

    data: PandasData
    whole: PandasData  # with the columns that a selection leaves out, which options may name
    codes: Indices  # -1 for a row that is in no group


def _rows_of(grouped: Grouped) -> _Rows:
    rows = _Rows(private.data_of(grouped), _whole(grouped), private.group_numbers(grouped))
    sorter = private.sorter_of(grouped)
    if sorter is None:
        return rows
    order = np.argsort(sorter)
    return _Rows(rows.data.take(order), rows.whole.take(order), rows.codes[order])


def _key(grouped: Grouped, codes: Indices) -> Coded:
    def names(rows: Selection) -> Column:
        numbers = private.group_numbers(grouped)
        by_code = {numbers[at[0]]: key for key, at in grouped.indices.items() if len(at)}
        return np.array([str(by_code.get(code)) for code in codes[rows]])

    return Coded(codes, False, names)


@in_memory.register(SeriesGroupBy | DataFrameGroupBy)
def ungroup(grouped: Grouped, request: Request) -> tuple[PandasData, Request]:
    if "group_by" in request.per_row:
        raise refusal_of("a groupby", "group_by")
    data, whole, codes = _rows_of(grouped)
    host = host_for(whole)
    per_row, used = resolve(host, request.per_row)
    groups = Grouping(len(codes), grouped.ngroups + 1, codes + 1)
    selection = private.selection_of(grouped) if data.ndim == 2 else None
    is_selection = data.ndim == 1 or selection is not None
    is_ordered = "times" in per_row or "order_by" in per_row
    if is_selection and not (is_ordered or request.plan.centred):
        direction.refuse_newest_first(host, groups, columns=True)
    keys = host.labels_at(placing_columns(host, request)) if request.plan.every_pair else []
    columns = request.columns
    if isinstance(data, pd.DataFrame):
        own_keys = private.key_columns(grouped)
        keys += own_keys
        spares = {host.names()[p]: spared for p, spared in used.items()}
        spares |= dict.fromkeys(own_keys, True)
        if selection is not None:
            data = data[selection]
            host = host_for(data)
        columns = _columns(host, request, spares, groups, is_selection)
    per_row["group_by"] = [_key(grouped, codes)]
    absent = codes < 0 if codes.min(initial=0) < 0 else None
    return data, request._replace(
        per_row=per_row, columns=columns, absent=absent, doubts=NO_DOUBT, keys=tuple(keys)
    )


def _columns(
    host: Host, request: Request, spares: dict[Label, bool], groups: Grouping, is_selection: bool
) -> list[Label] | None:
    """Which to smooth. `spares` is as `Used`, but by label."""
    used: Used = {p: spared for label, spared in spares.items() for p in host.find(label)}
    positions = select(host, request, used, selected=is_selection)
    if is_selection:  # which is a choice of what to replace
        request = request._replace(doubts=request.doubts - {"labels", "time"})
    if request.doubts and positions:
        doubts.refuse_guesses(host, request, positions, used, groups)
    return host.labels_at(positions) or None
