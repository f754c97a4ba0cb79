"""A statistic of data that arrives piece by piece."""

import copy
import os
import pickle
import threading
from collections.abc import Callable, Collection, Mapping, MappingView, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self, TypeVar, Unpack, overload

from numpy.typing import NDArray

from ewa_frames._call.host import is_label
from ewa_frames._engine.history import Overlap
from ewa_frames._options.declared import AnyOptions, Beta, Listed, Series, documented
from ewa_frames._options.parse import parse, require_moments
from ewa_frames._stream import tables
from ewa_frames._stream.saving import file as state_file
from ewa_frames._stream.state import StreamState, require_names
from ewa_frames._stream.tables import lookup

Chunk = TypeVar("Chunk")
Started = TypeVar("Started")


class Stream:
    """Any statistic, resumed from chunk to chunk, with the numbers of one whole call.

    A chunk may be unsorted inside, but chunks must arrive in order. Give per-row options by name.
    Threads that share a stream take turns, and a copy is independent.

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
        """
        if overlap not in ("raise", "skip", "ties"):
            raise ValueError(f'overlap must be "raise", "skip" or "ties"; got {overlap!r}')
        given = {name: _owned(v) for name, v in {"beta": beta, "other": other, **options}.items()}
        if bias_correct is not True:
            given["bias_correct"] = bias_correct
        request = parse(statistic, given)
        require_names(request.per_row, "Stream takes column or index-level names")
        request.refuse_in_chunks("a Stream")
        if request.streaming:
            raise TypeError("a Stream always streams: leave out streaming=True")
        if overlap == "skip" and not {"times", "order_by"} & request.per_row.keys():
            raise ValueError(
                'overlap="skip" needs times or order_by, to know which rows it has seen'
            )
        self._options = {"statistic": _owned(statistic), "overlap": overlap, **given}
        self._state = StreamState(request, overlap)
        self._naming = tables.Naming.of(request.per_row)
        self._locks: dict[int, AbstractContextManager[bool]] = {}

    documented(__init__, ["at", "center", "streaming"])

    @property
    def _turn(self) -> AbstractContextManager[bool]:
        """A lock for each process, because a forked child lacks the thread that held its parent's.

        With a plain lock, a signal handler that saves would hang.
        """
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())

    @overload
    def update(self, chunk: Listed) -> NDArray[Any]: ...
    @overload
    def update(self, chunk: Series[Any]) -> Any: ...  # a frame, with a list of decays
    @overload
    def update(self, chunk: Chunk) -> Chunk: ...
    def update(self, chunk: object) -> Any:
        """The result for this chunk, in its own kind. If this fails, the state stays as it was."""
        with self._turn:
            return self._state.advance(chunk)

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

        A frame comes back in its own kind, and `at` names its column of times if `times` does not.
        No time may be before its group's last one.

        >>> import pandas as pd
        >>> stream = Stream(halflife=1, times="t", statistic="count")
        >>> _ = stream.update(pd.DataFrame({"t": [0, 1]}))
        >>> stream.asof([1, 3])["count"].tolist()
        [1.5, 0.375]
        """
        require_moments(self._state.request, self._state.request.per_row, "asof")
        with self._turn:
            return tables.of_state(self._state, where, self._naming, at)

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
        return self._state.skipped

    @property
    def options(self) -> Mapping[str, Any]:
        """The arguments, read-only. `Stream(**stream.options)` starts afresh."""
        return MappingProxyType({k: _owned(v) for k, v in self._options.items() if v is not None})

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        count = len(self._state.groups)
        groups = "1 group" if count == 1 else f"{count} groups"
        return f"<{type(self).__name__}({options}) with {groups}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the options and the state to one Parquet file, all at once or not at all."""
        with self._turn:  # held to the end, so that an older state never replaces a newer one
            options = self._options
            schema = self._state.schema
            if schema and options.get("columns") is not None and not is_label(options["columns"]):
                options = options | {"columns": schema.columns}  # what a selector chose
            state_file.save(Path(path), state_file.Content(options, self._state), _blank_state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, overlap: Overlap | None = None) -> Self:
        """The stream that `save` wrote, with another `overlap` if given. A file holds no code."""
        options, state = state_file.load(Path(path), _blank_state)
        stream = _started(cls, options if overlap is None else {**options, "overlap": overlap})
        stream._state.adopt(state, state.skipped)
        return stream

    def __getstate__(self) -> dict[str, object]:
        """A snapshot, because pickle and copy go on reading it after the turn is over."""
        with self._turn:
            return vars(self) | {"_state": pickle.dumps(self._state), "_locks": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _state=pickle.loads(saved["_state"]), _locks={})


def _started(kind: Callable[..., Started], options: Mapping[str, object]) -> Started:
    return kind(**options)


def _blank_state(options: Mapping[str, object]) -> StreamState:
    return _started(Stream, options)._state


def _owned(option: object) -> object:
    """An option that the caller can no longer change."""
    if not isinstance(option, Collection):
        return option
    return list(option) if isinstance(option, MappingView) else copy.deepcopy(option)
