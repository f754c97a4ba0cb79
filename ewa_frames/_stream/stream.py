"""A statistic of data that arrives piece by piece."""

import copy
import json
import os
import pickle
import threading
from collections.abc import Callable, Collection, Mapping, MappingView, Sequence
from contextlib import AbstractContextManager
from types import MappingProxyType
from typing import Any, Self, TypeVar, Unpack, get_args, overload

from numpy.typing import NDArray

from ewa_frames._call.host import is_label
from ewa_frames._options.declared import AnyOptions, Beta, Listed, Series
from ewa_frames._options.help import documented
from ewa_frames._options.parse import parse
from ewa_frames._options.synonyms import in_own_words
from ewa_frames._stream import merging, tables
from ewa_frames._stream.late import Overlap
from ewa_frames._stream.one_record import OneRecord
from ewa_frames._stream.records import Records, are_records
from ewa_frames._stream.saving import file as state_file
from ewa_frames._stream.saving.labels import metadata_as_json
from ewa_frames._stream.state import StreamState, require_names
from ewa_frames._stream.tables import lookup

Chunk = TypeVar("Chunk")
Started = TypeVar("Started")


class Stream:
    """Any statistic, resumed from chunk to chunk, with the numbers of one whole call.

    A chunk may be unsorted inside. Chunks must arrive in order, unless `overlap="merge"`. Give
    per-row options by name. Threads that share a stream take turns, and a copy is independent.

    >>> import pandas as pd
    >>> stream = Stream(0.5, group_by="city")
    >>> _ = stream.update(pd.DataFrame({"city": ["b", "a"], "temp": [8, 1]}))
    >>> stream.update(pd.DataFrame({"city": ["b", "a"], "temp": [2, 7]}))["temp"].tolist()
    [4.0, 5.0]
    """

    def __init__(
        self,
        beta: Beta = None,
        bias_correct: bool = True,
        *,
        statistic: str | Sequence[str] = "mean",
        other: object = None,
        overlap: Overlap = "raise",
        **options: Unpack[AnyOptions],
    ) -> None:
        """`overlap` decides on a row at or before its group's last time from earlier chunks.

        "raise" refuses it, "skip" gives it a missing result, and "ties" accepts an equal time.
        "merge" accepts any time, so that the state is that of all the rows in order.
        """
        if overlap not in get_args(Overlap):
            raise ValueError(f'overlap must be "raise", "skip", "ties" or "merge"; got {overlap!r}')
        given = {name: _owned(v) for name, v in {"beta": beta, "other": other, **options}.items()}
        if bias_correct is not True:
            given["bias_correct"] = bias_correct
        given = in_own_words(statistic, given)
        request = parse(statistic, given, call="a Stream")
        require_names(request.per_row, "Stream takes column or index-level names")
        request.refuse_for(f'overlap="{overlap}"')
        self._options = {"statistic": _owned(statistic), "overlap": overlap, **given}
        self._state = StreamState(request, overlap, may_merge=not merging.obstacle(request))
        self._one_record = OneRecord(request)
        self._metadata = "{}"
        self._naming = tables.Naming.of(request.per_row)
        self._locks: dict[int, AbstractContextManager[bool]] = {}

    documented(__init__)

    @property
    def _turn(self) -> AbstractContextManager[bool]:
        """A lock for each process, because a forked child lacks the thread that held its parent's.

        With a plain lock, a signal handler that saves would hang.
        """
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())

    @overload
    def update(self, chunk: Mapping[str, object]) -> dict[str, Any]: ...
    @overload
    def update(self, chunk: list[dict[str, Any]]) -> list[dict[str, Any]]: ...
    @overload
    def update(self, chunk: Listed) -> NDArray[Any]: ...
    @overload
    def update(self, chunk: Series[Any]) -> Any: ...  # a frame, with a list of decays
    @overload
    def update(self, chunk: Chunk) -> Chunk: ...
    def update(self, chunk: object) -> Any:
        """The result for this chunk, in its own kind. If this fails, the state stays as it was.

        A dict is one record, and a list of dicts is several. In those, a missing result is None.

        >>> Stream(0.5, group_by="city").update({"city": "a", "temp": 8})
        {'city': 'a', 'temp': 8.0}
        """
        with self._turn:
            if type(chunk) is dict and (result := self._one_record.update(self._state, chunk)):
                return result
            if type(chunk) is list and not chunk and self._reads_names:
                return []
            return self._state.advance(Records(chunk) if are_records(chunk) else chunk)

    @property
    def _reads_names(self) -> bool:
        """Whether its chunks have columns, so that an empty list is one of records."""
        request, schema = self._state.request, self._state.schema
        return bool(request.per_row or request.columns is not None or (schema and schema.columns))

    @property
    def value(self) -> Any:
        """A frame with a row for each group: its keys, its current results and its last time.

        The results include the group's last row, whatever `shift` and `keep_missing` say. Groups
        are in order of first appearance. The frame is of the latest chunk's library, and pandas'
        for NumPy.
        """
        with self._turn:
            return tables.of_state(self._state, tables.LAST, self._naming)

    def asof(self, where: object, *, at: object = None) -> Any:
        """The results at some times, as `ewa_frames.asof` gives them. This changes nothing.

        A frame, a dict or a list of dicts comes back in its own kind, and `at` names its column of
        times if `times` does not. No time may be before its group's last one.

        >>> import pandas as pd
        >>> stream = Stream(halflife=1, times="t", statistic="count")
        >>> _ = stream.update(pd.DataFrame({"t": [0, 1]}))
        >>> stream.asof([1, 3])["count"].tolist()
        [1.5, 0.375]
        """
        self._state.request.refuse_for("asof")
        with self._turn:
            if type(where) is dict and (result := self._one_record.asof(self._state, where, at)):
                return result
            if type(where) is list and not where:
                return []
            asked = Records(where) if are_records(where) else where
            return tables.of_state(self._state, asked, self._naming, at)

    def merge(self, *others: "Stream") -> Self:
        """A new stream that has seen the rows of all these, none of which changes.

        Their options must be the same, apart from `overlap`. That, the metadata and the order of
        groups are this stream's. A group that several have needs what `overlap="merge"` needs.

        >>> one, other = (Stream(halflife=1, times="t") for _ in range(2))
        >>> _ = one.update({"t": 1, "x": 2}), other.update({"t": 0, "x": 8})
        >>> one.merge(other).value["x"].tolist()
        [4.0]
        """
        for other in others:
            if not isinstance(other, Stream):
                raise TypeError(
                    f"merge takes streams, one by one; got {type(other).__name__}. For a list, "
                    "call first.merge(*rest), and for a file, Stream.load it first"
                )
            merging.require_same_options(self._signature, other._signature)
        merged = _started(type(self), self._options)
        with self._turn:
            merged._state = copy.deepcopy(self._state)
            merged._metadata = self._metadata
        for other in others:
            with other._turn:  # one lock at a time, so that two merges cannot wait for each other
                merged._state.merge(other._state)
        return merged

    @property
    def _signature(self) -> merging.Signature:
        return merging.Signature(self._state.request, self._state.schema, self.options)

    def drop(self, keys: object = None, *, before: object = None) -> None:
        """Forgets some groups, or those last seen before a time, and frees their memory.

        `keys` is a key, a list of keys (tuples, with several `group_by`) or a frame of them.
        """
        if (keys is None) == (before is None):
            raise TypeError("drop takes either keys or before=. For the missing key, give [None]")
        with self._turn:
            if before is None:
                self._state.drop(lookup.slots_of(self._state.groups, keys, self._naming))
            else:
                self._state.drop(lookup.slots_before(self._state, before))

    @property
    def skipped(self) -> int:
        """How many rows `overlap="skip"` has passed over."""
        return self._state.counts.skipped

    @property
    def late(self) -> int:
        """How many rows `overlap="merge"` has taken in from before their group's last time."""
        return self._state.counts.late

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of what the latest `save` was given, by this stream or the one that was loaded."""
        return dict(json.loads(self._metadata))

    @property
    def options(self) -> Mapping[str, Any]:
        """The arguments, read-only. `Stream(**stream.options)` starts afresh."""
        return MappingProxyType({k: _owned(v) for k, v in self._options.items() if v is not None})

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        count = len(self._state.groups)
        groups = "1 group" if count == 1 else f"{count} groups"
        return f"<{type(self).__name__}({options}) with {groups}>"

    def save(self, path: state_file.Place, *, metadata: dict[str, Any] | None = None) -> None:
        """Writes the options and the state as one Parquet file, to a path or a binary file object.

        A path is replaced all at once or not at all. `metadata` is any JSON of your own, such as a
        queue's offset, which is saved in the same step. Without it, the stream's own is kept.
        """
        with self._turn:  # held to the end, so that an older state never replaces a newer one
            text = self._metadata if metadata is None else metadata_as_json(metadata)
            options = self._options
            schema = self._state.schema
            if schema and options.get("columns") is not None and not is_label(options["columns"]):
                options = options | {"columns": schema.columns}  # what a selector chose
            state_file.save(path, state_file.Content(options, self._state, text), _blank_state)
            self._metadata = text

    @classmethod
    def load(cls, path: state_file.Place, *, overlap: Overlap | None = None) -> Self:
        """The stream that `save` wrote, with another `overlap` if given. A file holds no code."""
        options, state, metadata = state_file.load(path, _blank_state)
        stream = _started(cls, options if overlap is None else {**options, "overlap": overlap})
        stream._state.adopt(state, state.counts)
        stream._metadata = metadata
        return stream

    def __getstate__(self) -> dict[str, object]:
        """A snapshot, because pickle and copy go on reading it after the turn is over."""
        with self._turn:
            return vars(self) | {
                "_state": pickle.dumps(self._state),
                "_locks": None,
                "_one_record": None,
            }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _state=pickle.loads(saved["_state"]), _locks={})
        self._one_record = OneRecord(self._state.request)


def _started(kind: Callable[..., Started], options: Mapping[str, object]) -> Started:
    return kind(**options)


def _blank_state(options: Mapping[str, object]) -> StreamState:
    return _started(Stream, options)._state


def _owned(option: object) -> object:
    """An option that the caller can no longer change."""
    if not isinstance(option, Collection):
        return option
    return list(option) if isinstance(option, MappingView) else copy.deepcopy(option)
