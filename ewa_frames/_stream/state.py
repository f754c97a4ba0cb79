"""What a stream remembers between chunks, and how a chunk changes it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames._call import call, memory
from ewa_frames._call.host import host_for, is_label
from ewa_frames._columns import clocks as times
from ewa_frames._columns import keys
from ewa_frames._engine import execute
from ewa_frames._engine.history import History, Overlap, last_time
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.late import OutOfOrder
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.reading.latest import first_rows
from ewa_frames._engine.rows import Clock, Rows, width
from ewa_frames._engine.running import summary
from ewa_frames._jit import Indices
from ewa_frames._options.request import Request
from ewa_frames._stream import blind
from ewa_frames._stream.keys import KeyTable, Match, locate
from ewa_frames._stream.schema import Schema, read_chunk
from ewa_frames._stream.store import Store


class Contents(NamedTuple):
    schema: Schema | None
    groups: KeyTable
    store: Store
    skipped: int = 0  # rows that overlap="skip" has passed over


class ChunkSummary(NamedTuple):
    schema: Schema
    keys: list[pa.Array]
    found: summary.Summary


def require_names(per_row: Mapping[str, Sequence[object]], rule: str) -> None:
    for option, specs in per_row.items():
        for spec in filterfalse(is_label, specs):
            raise TypeError(
                f"{rule}, because each chunk has its own rows; {option} is a "
                f"{type(spec).__name__}: use a frame with that column, and give its name"
            )


@contextlib.contextmanager
def _naming_groups(key_values: list[pa.Array]) -> Iterator[None]:
    """The engine knows a late row's group only by its number."""
    try:
        yield
    except OutOfOrder as error:
        if not key_values:
            raise
        key = tuple(values[error.group].as_py() for values in key_values)
        raise error.naming(key if len(key) > 1 else key[0]) from None


def _present_groups(prepared: call.Prepared) -> tuple[Rows, list[pa.Array]]:
    """The rows with no gaps among their groups' codes, and the key of each group."""
    rows = prepared.rows
    last = rows.groups.end_rows()
    present = np.flatnonzero(last >= 0)
    if len(present) < rows.groups.count:
        codes = arrays.take(np.cumsum(last >= 0) - 1, rows.groups.codes)
        rows = rows._replace(groups=Grouping(rows.size, len(present), codes))
    return rows, [keys.values_at(key, last[present]) for key in prepared.keys]


class StreamState:
    """An update takes effect in one assignment, so no interruption can leave half of one."""

    def __init__(self, request: Request, overlap: Overlap) -> None:
        self.request = request
        self.overlap = overlap
        self._now = Contents(None, KeyTable(), Store())

    @property
    def schema(self) -> Schema | None:
        return self._now.schema

    @property
    def groups(self) -> KeyTable:
        return self._now.groups

    @property
    def store(self) -> Store:
        return self._now.store

    @property
    def skipped(self) -> int:
        return self._now.skipped

    def adopt(self, source: "StreamState", skipped: int) -> None:
        self._now = source._now._replace(skipped=skipped)

    def advance(
        self,
        chunk: object,
        keep: bool = True,
        earlier: Sequence["StreamState"] = (),
        results: bool = True,
    ) -> Any:
        """The chunk's result. Nothing changes until nothing can fail, nor without `keep`.

        A blank state can start from `earlier` ones, and takes only the chunk's groups from them.
        Without `results` none is made, and the plan must have no shift.
        """
        host = host_for(chunk)
        prepared, schema = read_chunk(host, self.request, self.schema, results)
        rows = prepared.rows
        if not rows.any_take_part():
            outputs = execute.results(self.request.plan, rows, prepared.blocks)
            return call.write(host, self.request, prepared, outputs) if results else None
        rows, key_values = _present_groups(prepared)
        if earlier:
            self.recall(earlier, key_values)
        match = self.groups.match(key_values)
        memory.require_room(self.request.plan, rows.groups.count, "groups", width(*prepared.blocks))
        history = self.store.read_fields(match.slots, self.overlap)
        rows = rows._replace(clocks=self._continue_clocks(rows.clocks, history))
        history.tails = self.store.read_tails(match.slots, self.request.plan, rows)
        with _naming_groups(key_values):
            result = None
            if results:
                outputs = blind.results(self.request.plan, rows, prepared.blocks, history)
                result = call.write(host, self.request, prepared, outputs)
            else:
                execute.advance(self.request.plan, rows, prepared.blocks, history)
        if keep:
            absent = 0 if rows.absent is None else int(np.count_nonzero(rows.absent))
            self.commit(schema, match, history, rows, rows.size - absent - history.taken)
        return result

    def summarise(self, chunk: object) -> ChunkSummary | None:
        """What `absorb` needs to pass over a chunk, found without the chunks before it."""
        prepared, schema = read_chunk(host_for(chunk), self.request, self.schema, each_row=False)
        if not prepared.rows.any_take_part():
            return None
        found, rows = summary.summarise(self.request.plan, prepared.rows, prepared.blocks)
        return ChunkSummary(schema, [keys.values_at(key, rows) for key in prepared.keys], found)

    def absorb(self, chunk: ChunkSummary) -> None:
        schema, key_values, found = chunk
        match = self.groups.match(key_values)
        history = self.store.read(match.slots, self.overlap)
        firsts, lasts = (self._continue_clocks(c, history) for c in (found.firsts, found.lasts))
        with _naming_groups(key_values):
            summary.absorb(self.request.plan, summary.Summary(firsts, lasts, found.spans), history)
        self.commit(schema, match, history)

    def commit(
        self,
        schema: Schema,
        match: Match,
        history: History,
        rows: Rows | None = None,
        skipped: int = 0,
    ) -> None:
        """New groups are numbered as they first appear in `rows`, or else as they were matched."""
        new = (history.known & (match.slots == 0)).nonzero()[0]
        if rows and len(new) > 1:
            new = new[argsort(first_rows(rows)[new])]
        groups, slots = match.groups.added(match, new)
        self._now = Contents(
            schema, groups, self.store.written(slots, history), self.skipped + skipped
        )
        self.store.settle()

    def drop(self, slots: Indices) -> None:
        """Forgets these groups and frees their memory. The others keep their order."""
        kept = np.setdiff1d(self.slots(), slots, assume_unique=True)
        rest = StreamState(self.request, self.overlap)
        rest.copy_groups(self, kept)
        self.adopt(rest, self.skipped)

    def copy_groups(self, source: "StreamState", slots: Indices) -> None:
        """Takes over some groups of another state, with its chunks and its dtypes."""
        if source.schema:
            match = self.groups.match(source.groups.keys(slots))
            match = match._replace(slots=match.slots[: len(slots)])  # no keys match one group
            history = source.store.read(slots, self.overlap)
            for name in map(last_time, range(len(source.schema.zones))):
                if self.schema:  # raises unless every group's time fits
                    times.refined(self.store.fields[name], history.fields[name].dtype)
            self.commit(source.schema, match, history)

    def recall(self, earlier: Sequence["StreamState"], key_values: list[pa.Array]) -> None:
        """Copies each of these groups from the last of the earlier states that has it."""
        found = locate([state.groups for state in earlier], key_values)
        for state, slots in zip(earlier, found, strict=True):
            if len(slots) or state is earlier[-1]:  # which has the finest dtypes
                self.copy_groups(state, slots)

    def _continue_clocks(self, clocks: tuple[Clock, ...], history: History) -> tuple[Clock, ...]:
        """Brings the chunk's clocks and the history's to the finer of their two units."""
        if self.schema is None:
            return clocks
        continued = []
        for number, (clock, zone) in enumerate(zip(clocks, self.schema.zones, strict=True)):
            name = last_time(number)
            problem = "this chunk is ordered by {}, but earlier ones by {}"
            clock, last = times.alike(clock, Clock(history.fields[name], zone), problem)
            times.refined(self.store.fields[name], last.values.dtype)  # every group's must fit
            history.fields[name] = last.values
            continued.append(clock)
        return tuple(continued)

    def slots(self) -> Indices:
        return np.arange(1, len(self.groups) + 1)
