"""Turns a call's arguments into a request, and remembers the latest ones."""

import datetime as dt
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar, cast

import pandas as pd

from ewa_frames._options import traits
from ewa_frames._options.per_row import NUMBERS, take_per_row
from ewa_frames._options.planning import plan_for, suffixes_for
from ewa_frames._options.refusals import refuse_clashes, refuse_unknown
from ewa_frames._options.request import EVERY_DOUBT, NO_DOUBT, Request
from ewa_frames._options.settings import settle, statistics_named
from ewa_frames._options.synonyms import in_own_words

Value = TypeVar("Value")
# The statistics, the call, the options that are data, and the names of any regressors.
Asked = tuple[str | Sequence[str], str | None, tuple[str, ...], tuple[str, ...]]


def parse(
    statistic: str | Sequence[str],
    options: Mapping[str, object],
    data: object = None,
    call: str | None = None,
) -> Request:
    """Checks all that can be known without reading the data. `call` is one of the table's `CALLS`,
    unless it is the statistic's own."""
    if type(statistic) is str and _HASHABLE.issuperset(map(type, options.values())):
        return _remembered_whole(statistic, call, **options)
    return _with_data(_remembered_if_possible, statistic, call, dict(options), data)


@functools.lru_cache(maxsize=256, typed=True)
def _remembered_whole(statistic: str, call: str | None, /, **options: object) -> Request:
    """For numbers and names alone, where no option holds any data."""
    return _with_data(_request, statistic, call, options, None)


def _with_data(
    make: Callable[[Asked, Mapping[str, object]], Request],
    statistic: str | Sequence[str],
    call: str | None,
    options: dict[str, object],
    data: object,
) -> Request:
    """Sets the data in the options aside while `make` checks the rest."""
    options = in_own_words(statistic, options)
    per_row, regressors = take_per_row(options, data)
    columns = options.pop("columns", None)
    data_options = tuple(per_row) if columns is None else (*per_row, "columns")
    request = make((_frozen(statistic), call, data_options, regressors), options)
    return request.with_data(per_row, columns) if data_options else request


def _request(asked: Asked, given: Mapping[str, object]) -> Request:
    statistic, call, data_options, regressors = asked
    statistics = statistics_named(statistic)
    refuse_unknown(given, statistics)
    settings = settle(statistics, not isinstance(statistic, str), regressors, data_options, given)
    present = traits.of_settings(settings, call)
    refuse_clashes(settings, present)
    plan = plan_for(settings)
    suffixes = suffixes_for(settings)
    aggregates = settings.lists_statistics or bool(regressors)
    one_series = suffixes == (None,) and statistics[0].needs_values and not settings.data_options
    return Request(
        settings=settings,
        traits=present,
        plan=plan,
        statistics=statistics,
        suffixes=suffixes,
        several=aggregates or settings.lists_decays,
        aggregates=aggregates,
        streaming=settings.streaming,
        plain=one_series and not (settings.streaming or plan.centred or plan.pairing),
        per_row={"times": [settings.index_as_clock]} if settings.index_as_clock else {},
        doubts=NO_DOUBT if "columns" in data_options else EVERY_DOUBT,
    )


def _remembered_if_possible(asked: Asked, given: Mapping[str, object]) -> Request:
    if not _HASHABLE.issuperset(map(type, given.values())):
        given = {name: _frozen(value) for name, value in given.items()}
    if _HASHABLE.issuperset(map(type, (asked[0], *given.values()))):
        return _remembered(asked, **given)
    return _request(asked, given)


@functools.lru_cache(maxsize=256, typed=True)
def _remembered(asked: Asked, /, **given: object) -> Request:
    return _request(asked, given)


class _Frozen(list[object]):
    """A list as part of the cache's key. Results are named for 1 and for 1.0 differently."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)


_HASHABLE = NUMBERS | {str, dt.timedelta, pd.Timedelta, _Frozen}


def _frozen(value: Value) -> Value:
    if isinstance(value, list) and _HASHABLE.issuperset(map(type, value)):
        return cast(Value, _Frozen(value))
    return value
