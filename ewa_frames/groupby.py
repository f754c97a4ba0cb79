"""pandas groupby objects, as the same call with `group_by`."""

from typing import Any

import numpy as np
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ewa_frames.call import apply, in_memory, resolve, select
from ewa_frames.columns import Coded, Column
from ewa_frames.hosts import host_for
from ewa_frames.options import Request


@apply.register(SeriesGroupBy | DataFrameGroupBy)
def _(grouped: Any, request: Request) -> Any:
    return apply(*ungroup(grouped, request))


@in_memory.register(SeriesGroupBy | DataFrameGroupBy)
def ungroup(grouped: Any, request: Request) -> tuple[Any, Request]:
    if "group_by" in request.per_row:
        raise ValueError(
            "the data is already grouped: leave out group_by, or add its keys to groupby()"
        )
    data, numbers = grouped.obj, grouped.ngroup().to_numpy()
    dropped = ~(numbers >= 0)
    codes = binned = np.where(dropped, -1, numbers).astype(np.int64) if dropped.any() else numbers
    # A lone Grouper(freq=...) has sorted the rows.
    if (sorter := getattr(grouped._grouper, "indexer", None)) is not None:
        unsorter = np.argsort(sorter)
        data, codes, dropped = data.take(unsorter), codes[unsorter], dropped[unsorter]

    def names(rows: Any) -> Column:
        by_code = {binned[at[0]]: key for key, at in grouped.indices.items() if len(at)}
        return np.array([str(by_code.get(code)) for code in codes[rows]])

    if data.ndim == 2:
        data, request = _selected(grouped, data, request)
    per_row = {**request.per_row, "group_by": Coded(codes, False, names)}
    return data, request._replace(
        per_row=per_row | {"absent": dropped} if dropped.any() else per_row
    )


def _selected(grouped: Any, frame: Any, request: Request) -> tuple[Any, Request]:
    """The frame that a selection leaves, with options resolved before their columns are lost."""
    host = host_for(frame)
    found, used = resolve(host, request.per_row)
    spared = [*grouped.exclusions, *(host.labels[position] for position in used)]
    if grouped._selection is not None:
        frame = frame[grouped._selection]
        host = host_for(frame)
    positions = select(
        host, request, {position for label in spared for position in host.find(label)}
    )
    per_row = {
        option: columns if option == "order_by" else columns[0] for option, columns in found.items()
    }
    return frame, request._replace(per_row=per_row, columns=[host.labels[p] for p in positions])
