"""Calls on Dask series and frames."""

from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import dask.dataframe as dd
import pandas as pd

from ewa_frames._call.call import apply, in_memory, rehearse
from ewa_frames._call.host import HIDDEN
from ewa_frames._hosts.dask import private
from ewa_frames._hosts.dask.private import Collection, no_rows
from ewa_frames._hosts.dask.tasks import Smoothing
from ewa_frames._hosts.pandas.frame import align
from ewa_frames._options.refusals import refusal_of
from ewa_frames._options.request import Request
from ewa_frames._stream.state import require_names
from ewa_frames._stream.tables import LAST, tabulate

_VALUES = f"{HIDDEN}values"
_GROUPED = dd.from_pandas(pd.DataFrame({"key": [0], "x": [0]}), npartitions=1).groupby("key")
_GROUPBYS = type(_GROUPED), type(_GROUPED["x"])  # which Dask gives no public name
CLASSES: dict[type, tuple[str, ...]] = {
    dd.Series: ("Dask", "a series"),
    **dict.fromkeys((dd.DataFrame, *_GROUPBYS), ("Dask",)),
}


@in_memory.register(Collection)
def _refuse_all_at_once(data: Collection, request: Request) -> NoReturn:
    raise refusal_of("Dask", "asof")


def _refuse_groupby(grouped: object, *call: object) -> NoReturn:
    raise TypeError(
        "with Dask, give the keys to .ewa rather than to groupby: ddf.ewa(..., group_by=...)"
    )


for _groupby in _GROUPBYS:
    apply.register(_groupby, _refuse_groupby)
    tabulate.register(_groupby, _refuse_groupby)


@dataclass
class _Assign:
    """Adds options to a partition, under these names."""

    names: list[str]

    def __call__(self, frame: pd.DataFrame, *options: pd.Series) -> pd.DataFrame:
        way = "call .reset_index(drop=True) on both, with partitions of the same lengths"
        aligned = [align(option, frame.index, "a per-row option", way).array for option in options]
        return frame.assign(**dict(zip(self.names, aligned, strict=True)))


class _ByName(NamedTuple):
    """A call whose options all name columns."""

    data: Collection
    request: Request
    hidden: list[str]  # the last columns, in which the options that were Dask series travel


def _by_name(data: Collection, request: Request) -> _ByName:
    request.refuse_for("Dask")
    hidden: dict[str, dd.Series] = {}

    def named(option: str, spec: object) -> list[object]:
        if not isinstance(spec, dd.Series):
            return [spec]
        if _is_column_of(data, spec):
            return [spec.name]
        name = f"{HIDDEN}{len(hidden)}"
        hidden[name] = spec
        return [name]

    request = request.converted(named)
    require_names(request.per_row, "Dask takes names or Dask series")
    if not hidden:
        return _ByName(data, request, [])
    if data.ndim == 1:
        data = data.to_frame(_VALUES)
        request = request.pinned([_VALUES], ())
    frame = private.attached(data, _Assign([*hidden]), [*hidden.values()])
    return _ByName(frame, request, [*hidden])


def _is_column_of(data: Collection, series: dd.Series) -> bool:
    if data.ndim == 1 or series.name not in data.columns:
        return False
    return private.are_the_same(data[series.name], series)


def _without_rows(option: str, spec: object) -> list[object]:
    return [no_rows(spec) if isinstance(spec, dd.Series) else spec]


@tabulate.register(Collection)
def _last(data: Collection, request: Request, where: object) -> dd.DataFrame:
    if where is not LAST:
        _refuse_all_at_once(data, request)
    frame, named, _ = _by_name(data, request)
    meta = tabulate(no_rows(data), request.converted(_without_rows), LAST)
    _, prepared = rehearse(no_rows(frame), named)
    if frame.ndim == 2:
        named = named.pinned([frame.columns[position] for position in prepared.positions])
    if named.columns and not named.doubts:  # so that no other column is read
        frame = frame[list(frame.columns[sorted({*prepared.positions, *prepared.used})])]
    return private.in_one_partition(frame, Smoothing(named, each_row=False), meta)


@apply.register(Collection)
def _each_row(data: Collection, request: Request) -> Collection:
    frame, named, hidden = _by_name(data, request)
    result = _smoothed(frame, named)
    if not hidden:
        return result
    if data.ndim == 2:
        return result.drop(columns=hidden)
    meta = apply(no_rows(data), request._replace(per_row={}))
    if meta.ndim == 1:
        return result[_VALUES].rename(meta.name)
    new = result.columns[1 + len(hidden) :]
    return result[list(new)].rename(columns=dict(zip(new, meta.columns, strict=True)))


def _smoothed(data: Collection, request: Request) -> Collection:
    meta, prepared = rehearse(no_rows(data), request)
    if data.ndim == 2:  # every partition smooths the columns that the metadata promises
        request = request.pinned([data.columns[position] for position in prepared.positions])
    return private.for_each_row(data, Smoothing(request, each_row=True), meta)
