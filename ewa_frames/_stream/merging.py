"""What two streams must have in common to be merged, and what lets one group's states merge."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ewa_frames._engine.plan import Duration
from ewa_frames._options.request import Request
from ewa_frames._options.table import ORDER_MATTERS
from ewa_frames._stream.keys import KeyTable, Match
from ewa_frames._stream.schema import Schema


def obstacle(request: Request) -> str | None:
    """What makes a state depend on the order in which its rows arrived, if anything does."""
    if found := [trait for trait in ORDER_MATTERS if trait in request.traits]:
        return found[0]
    return None if "times" in request.per_row else "no times"


def refuse_shared_group(request: Request, key: object) -> None:
    if found := obstacle(request):
        if "group_by" not in request.per_row:
            shared, way = "the streams have no group_by, so they share their one group", "Feed"
        else:
            shared = f"more than one of the streams has the group {key!r}"
            way = "Drop it from all but one, or feed"
        raise ValueError(
            f"{shared}, and with {found} its state depends on the order in which its rows "
            f"arrived. {way} all its rows to one stream"
        )


class Signature(NamedTuple):
    request: Request
    schema: Schema | None
    options: Mapping[str, object]  # as they were given


def require_same_options(one: Signature, other: Signature) -> None:
    """Two spellings of one thing are the same, as `"1d"` and `"24h"` are."""
    have_rows = one.schema and other.schema  # so that the columns themselves can be compared
    same_columns = have_rows or _columns(one.request) == _columns(other.request)
    if same_columns and _meaning(_essence(one.request)) == _meaning(_essence(other.request)):
        return
    names = [name for name in dict.fromkeys([*one.options, *other.options]) if name != "overlap"]
    shown = [(_shown(name, one.options), _shown(name, other.options)) for name in names]
    differences = "; ".join(f"{own} and {theirs}" for own, theirs in shown if own != theirs)
    raise ValueError(
        f"only streams with the same options can be merged, but these have {differences}. "
        "Stream(**stream.options) starts one with the same"
    )


def require_same_columns(one: Schema, other: Schema) -> None:
    if (one.columns or []) != (other.columns or []) or one.names != other.names:
        raise ValueError(
            f"only streams of the same columns can be merged, but one has the results {one.names} "
            f"and another {other.names}. Give them all the same list as columns="
        )


def matched(groups: KeyTable, theirs: KeyTable) -> Match:
    """All of their groups."""
    try:
        keys, slots, groups = groups.match(theirs.keys())
    except TypeError:
        one, other = (", ".join(map(str, table.types)) for table in (groups, theirs))
        raise TypeError(
            f"one stream has keys of type {one} and another of type {other}, so their groups "
            "cannot be matched. Feed them all keys of the same dtype"
        ) from None
    return Match(keys, slots[: len(theirs)], groups)  # no keys match one group


def _columns(request: Request) -> list[str]:
    """As text, because a selector's `==` makes an expression."""
    is_listed = isinstance(request.columns, list | tuple)
    return [*map(str, request.columns if is_listed else [request.columns])]


def _essence(request: Request) -> object:
    return request.plan, request.suffixes, sorted(request.per_row.items())


def _meaning(value: object) -> object:
    if isinstance(value, Duration):
        return value.size, value.is_number
    if isinstance(value, tuple | list):
        return [_meaning(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _shown(name: str, options: Mapping[str, object]) -> str:
    return f"{name}={options[name]!r}" if name in options else f"no {name}"
