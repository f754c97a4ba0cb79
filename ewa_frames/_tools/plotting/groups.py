"""The groups that a plot shows, with their names and their rows."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ewa_frames._call.call import Prepared
from ewa_frames._columns import Coded, Column, keys
from ewa_frames._engine.rows import either
from ewa_frames._jit import Indices
from ewa_frames._tools.plotting.axis import Axis
from ewa_frames._tools.plotting.curves import Selection


class Group(NamedTuple):
    name: str
    rows: Selection  # from left to right


def first_groups(
    prepared: Prepared, axis: Axis, key_names: Sequence[Hashable], most: int | None
) -> tuple[list[Group], int]:
    """The first so many groups to appear, in the order of their keys, and how many there are."""
    rows = prepared.rows
    left_out = either(rows.absent, axis.blank)
    if not prepared.keys and left_out is None:
        return [Group("", _left_to_right(axis, slice(None)))], 1
    drawn = np.arange(rows.size) if left_out is None else np.flatnonzero(~left_out)
    if not (prepared.keys and len(drawn)):
        return [Group("", _left_to_right(axis, drawn))], 1
    codes = rows.groups.codes[drawn] if rows.groups.count > 1 else np.zeros(len(drawn))
    order = np.argsort(codes, kind="stable")
    members = np.split(drawn[order], np.flatnonzero(np.diff(codes[order])) + 1)
    chosen = sorted(members, key=lambda own: own[0])[:most]
    examples = np.array([own[0] for own in chosen])
    names = _names(prepared.keys, key_names, examples)
    ranks = list(zip(*(_ranks(key, examples) for key in prepared.keys), strict=True))
    by_key = sorted(range(len(chosen)), key=ranks.__getitem__)
    return [Group(names[n], _left_to_right(axis, chosen[n])) for n in by_key], len(members)


def _left_to_right(axis: Axis, rows: Selection) -> Selection:
    x = axis.clock.values[rows]
    if (x[1:] >= x[:-1]).all():
        return rows
    order = np.argsort(x, kind="stable")
    return order if isinstance(rows, slice) else rows[order]


def _ranks(key: Column, examples: Indices) -> list[tuple[bool, object]]:
    """Categories keep their own order, and a missing key comes last."""
    if isinstance(key, Coded) and isinstance(key.codes, np.ndarray):
        return [(code < 0, code) for code in key.codes[examples].tolist()]
    return [(value is None, value) for value in keys.values_at(key, examples).to_pylist()]


def _names(columns: list[Column], key_names: Sequence[Hashable], examples: Indices) -> list[str]:
    if len(key_names) != len(columns):
        key_names = [None] * len(columns)
    parts = [
        [_name(value, name) for value in keys.values_at(key, examples).to_pylist()]
        for key, name in zip(columns, key_names, strict=True)
    ]
    return [", ".join(names) for names in zip(*parts, strict=True)]


def _name(value: object, key_name: Hashable) -> str:
    """A word speaks for itself, and a number needs its key's name."""
    text = "missing" if value is None else str(value).removesuffix(" 00:00:00")
    is_word = value is not None and text not in ("True", "False") and any(map(str.isalpha, text))
    return text if is_word or key_name is None else f"{key_name} = {text}"
