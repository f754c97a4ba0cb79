"""pandas groupby objects, as the same call with `group_by`."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ewa_frames._call import direction, doubts
from ewa_frames._call.call import apply, in_memory, placing_columns, resolve, select, selected_from
from ewa_frames._call.host import host_for
from ewa_frames._columns import Coded, Column
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._hosts.pandas.frame import from_pandas
from ewa_frames._options.request import NO_DOUBT, Request
from ewa_frames._stream.tables import Naming, tabulate

_select = DataFrameGroupBy.__getitem__


@functools.wraps(_select)
def _select_and_remember(grouped: Any, key: Any) -> Any:
    """Options may name any column, but pandas keeps no sure way from a selection to its frame."""
    selection = _select(grouped, key)
    if isinstance(selection, SeriesGroupBy):
        vars(selection)["_ewa_frame"] = grouped.obj
    return selection


DataFrameGroupBy.__getitem__ = _select_and_remember  # type: ignore[method-assign]


@selected_from.register(SeriesGroupBy | DataFrameGroupBy)
def _whole_frame(grouped: Any) -> Any:
    return vars(grouped).get("_ewa_frame", grouped.obj)


@apply.register(SeriesGroupBy | DataFrameGroupBy)
def _(grouped: Any, request: Request) -> Any:
    return apply(*ungroup(grouped, request))


@tabulate.register(SeriesGroupBy | DataFrameGroupBy)
def _(grouped: Any, request: Request, where: Any) -> Any:
    """A table shows the keys themselves, where other calls need only their codes."""
    data, plain = ungroup(grouped, request)
    codes, sizes = plain.per_row["group_by"][0].codes + 1, grouped._grouper.size()
    places = (np.cumsum(np.bincount(codes) > 0) - 1 - (plain.absent is not None))[codes]
    levels = [sizes.index.get_level_values(n)[sizes > 0] for n in range(sizes.index.nlevels)]

    def key(level: Any) -> Coded:
        return Coded(places, False, lambda rows: from_pandas(level.take(places[rows])))

    source = _whole_frame(grouped)
    naming = Naming.of(request.per_row | {"group_by": levels}, source)
    per_row = plain.per_row | {"group_by": [*map(key, levels)]}
    return tabulate(data, plain._replace(per_row=per_row), where, naming)


@in_memory.register(SeriesGroupBy | DataFrameGroupBy)
def ungroup(grouped: Any, request: Request) -> tuple[Any, Request]:
    if "group_by" in request.per_row:
        raise ValueError(
            "the data is already grouped: leave out group_by, or add its keys to groupby()"
        )
    data, numbers = grouped.obj, grouped.ngroup().to_numpy()
    codes = binned = (
        numbers if numbers.dtype.kind == "i" else np.nan_to_num(numbers, nan=-1).astype(int)
    )
    source = _whole_frame(grouped)
    if (sorter := _sorter(grouped)) is not None:
        unsorter = np.argsort(sorter)
        source, data, codes = source.take(unsorter), data.take(unsorter), codes[unsorter]

    def names(rows: Any) -> Column:
        by_code = {binned[at[0]]: key for key, at in grouped.indices.items() if len(at)}
        return np.array([str(by_code.get(code)) for code in codes[rows]])

    # Options may name columns that the selection leaves out.
    host = host_for(source)
    per_row, used = resolve(host, request.per_row)
    columns, groups = request.columns, Grouping(len(codes), grouped.ngroups + 1, codes + 1)
    is_selection = data.ndim == 1 or grouped._selection is not None
    if is_selection and not (request.plan.centred or {"times", "order_by"} & per_row.keys()):
        direction.refuse_newest_first(host, groups, columns=True)
    keys = host.labels_at(placing_columns(host, request)) if request.plan.every_pair else []
    if data.ndim == 2:
        spares = {host.labels[position]: spared for position, spared in used.items()}
        spares |= dict.fromkeys(grouped.exclusions, True)
        data = data if grouped._selection is None else data[grouped._selection]
        host = host_for(data)
        used = {p: spared for label, spared in spares.items() for p in host.find(label)}
        positions = select(host, request, used, selected=is_selection)
        if is_selection:  # which is a choice of what to replace
            request = request._replace(doubts=request.doubts - {"labels", "time"})
        if request.doubts and positions:
            doubts.refuse_guesses(host, request, positions, used, groups)
        columns = [host.labels[position] for position in positions] or None
    per_row["group_by"] = [Coded(codes, False, names)]
    absent = codes < 0 if codes.min(initial=0) < 0 else None
    request = request._replace(keys=(*keys, *grouped.exclusions))
    return data, request._replace(per_row=per_row, columns=columns, absent=absent, doubts=NO_DOUBT)


def _sorter(grouped: Any) -> Any:
    """The order into which a `pd.Grouper` has put the rows, if it has moved them."""
    for key in grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]:
        sorter = getattr(key, "_indexer_deprecated", None) if type(key) is pd.Grouper else None
        if sorter is None:
            continue
        # A Grouper recalls only its latest sort, which may be of another frame if it was used
        # twice. In a list, pandas sorts its key but not the rows, and so mixes up the groups.
        once = key._indexer is None and len(sorter) == len(grouped.obj)
        if key is grouped.keys and (once or np.array_equal(sorter, grouped.obj.index)):
            return sorter
        raise ValueError(
            "pd.Grouper(sort=True) loses the rows' order when it is reused or in a list. Leave out "
            "sort=True: results stay in their own rows either way"
        )
    return getattr(grouped._grouper, "indexer", None)  # of a lone Grouper(freq=...)
