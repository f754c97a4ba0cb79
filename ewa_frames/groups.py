"""The groups of a stream, matched by key value from chunk to chunk."""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames.kernels import Indices


class Match(NamedTuple):
    keys: list[pa.Array]
    slots: Indices  # 0 for a group not seen before
    types: list[pa.DataType]


class Groups:
    """Numbers groups from 1, in the order in which they are added. No keys make one group."""

    def __init__(self) -> None:
        self._slots: dict[Any, int] = {}
        self._latest = Match([], np.zeros(1, np.int64), [])

    def __len__(self) -> int:
        return len(self._slots)

    def match(self, keys: list[pa.Array]) -> Match:
        latest = self._latest
        if len(keys) == len(latest.keys) and all(map(pa.Array.equals, keys, latest.keys)):
            return latest._replace(slots=latest.slots.copy())  # chunks often hold the same groups
        before = latest.types or [pa.null()] * len(keys)
        types = [_common_type(old, key) for old, key in zip(before, keys, strict=True)]
        if self._slots and (types != before or types != [key.type for key in keys]):
            self._check_fit(keys, types)
        slots = np.fromiter(
            map(self._slots.get, _hashable(keys), repeat(0)), np.int64, len(keys[0])
        )
        return Match(keys, slots, types)

    def _check_fit(self, keys: list[pa.Array], types: list[pa.DataType]) -> None:
        """Keys of two types must fit their common one, or they could never be saved."""
        stored = self.keys() if types != self._latest.types else []
        try:
            for number, key in [*enumerate(keys), *enumerate(stored)]:
                key.cast(types[number])
        except pa.ArrowInvalid as error:
            raise TypeError(
                "this chunk's group keys differ in dtype from the earlier ones, and would lose "
                f"digits ({error}). Read every chunk with the same dtype"
            ) from None

    def add(self, match: Match, wanted: Any) -> Indices:
        """Gives slots to the wanted groups that have none, and returns all the slots."""
        new = np.flatnonzero(wanted & (match.slots == 0))
        if len(new):
            match.slots[new] = len(self) + 1 + np.arange(len(new))
            names = _hashable([key.take(new) for key in match.keys])
            self._slots.update(zip(names, match.slots[new].tolist(), strict=True))
        self._latest = match
        return match.slots

    def keys(self) -> list[pa.Array]:
        types = self._latest.types
        columns = (
            [self._slots]
            if len(types) == 1
            else [[key[n] for key in self._slots] for n in range(len(types))]
        )
        return [pa.array(list(column), kind) for column, kind in zip(columns, types, strict=True)]


def _hashable(keys: list[pa.Array]) -> list[Any]:
    # Python's own equality makes 1, 1.0 and a 32-bit 1 the same key.
    if len(keys) == 1:
        return list(keys[0].to_pylist())
    return list(zip(*(key.to_pylist() for key in keys), strict=True)) if keys else [()]


def _common_type(old: pa.DataType, key: pa.Array) -> pa.DataType:
    if key.type == old:
        return old
    if pa.types.is_nested(key.type) or isinstance(key.type, pa.BaseExtensionType):
        raise TypeError(
            f"a stream's group keys must be text, numbers or times; got {key.type}. Convert them "
            "first"
        )
    try:
        schemas = [pa.schema({"key": kind}) for kind in (old, key.type)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        raise TypeError(
            f"a group key is {key.type} in this chunk, but was {old} before, so no group would "
            "match. Read every chunk with the same dtype"
        ) from None
