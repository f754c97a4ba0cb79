"""What a stream remembers between chunks, and how a chunk changes it."""

from collections.abc import Mapping, Sequence
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames._call import call, memory
from ewa_frames._call.host import host_for, is_label
from ewa_frames._columns import clocks as times
from ewa_frames._columns import keys
from ewa_frames._engine import execute
from ewa_frames._engine.history import Field, History, Kind, last_time
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.merging import idle, tracks
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.late import Behind
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.reading.latest import first_rows
from ewa_frames._engine.rows import Block, Clock, Outputs, Rows, width
from ewa_frames._engine.running import summary
from ewa_frames._engine.running.single import Changes, Given
from ewa_frames._jit import NO_INDICES, Indices
from ewa_frames._options.request import Request
from ewa_frames._stream import blind, late, merging
from ewa_frames._stream.keys import KeyTable, Match, locate
from ewa_frames._stream.late import Overlap
from ewa_frames._stream.schema import Schema, read_chunk
from ewa_frames._stream.store import Store
from ewa_frames._tuning import thresholds

_TIME = Field(Kind.TIME)


class Counts(NamedTuple):
    """Of rows."""

    skipped: int = 0  # that overlap="skip" has passed over
    late: int = 0  # that overlap="merge" has taken in

    def plus(self, more: "Counts") -> "Counts":
        return Counts(self.skipped + more.skipped, self.late + more.late)


_NO_ROWS = Counts()


class Contents(NamedTuple):
    schema: Schema | None
    groups: KeyTable
    store: Store
    counts: Counts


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


def _present_groups(prepared: call.Prepared) -> tuple[Rows, list[pa.Array]]:
    """The rows with no gaps among their groups' codes, and the key of each group."""
    rows = prepared.rows
    last = rows.groups.end_rows()
    present = np.flatnonzero(last >= 0)
    if len(present) < rows.groups.count:
        codes = arrays.take(np.cumsum(last >= 0) - 1, rows.groups.codes)
        rows = rows._replace(groups=Grouping(rows.size, len(present), codes))
    return rows, [keys.values_at(key, last[present]) for key in prepared.keys]


def _in_units(history: History, units: list[np.dtype[np.generic]]) -> History:
    for number, unit in enumerate(units):
        history.fields[last_time(number)] = times.refined(history.fields[last_time(number)], unit)
    for tail in history.tails.values():
        if _TIME in tail.fields:
            tail.fields[_TIME] = times.refined(tail.fields[_TIME], units[0])
    return history


class StreamState:
    """An update takes effect in one assignment, so no interruption can leave half of one."""

    def __init__(self, request: Request, overlap: Overlap, may_merge: bool = False) -> None:
        """`may_merge` says that it is a `Stream`'s, whose options let a group's states merge."""
        self.request = request
        self.overlap = overlap
        self.takes_ties = overlap in ("ties", "merge")
        self._may_merge = may_merge
        self._now = Contents(None, KeyTable(), Store(), _NO_ROWS)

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
    def counts(self) -> Counts:
        return self._now.counts

    def slots(self) -> Indices:
        return np.arange(1, len(self.groups) + 1)

    def adopt(self, source: "StreamState", counts: Counts) -> None:
        self._now = Contents(source.schema, source.groups, source.store, counts)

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
        plan = self.request.plan
        prepared, schema = read_chunk(host, self.request, self.schema, results)
        if not prepared.rows.any_take_part():
            outputs = execute.results(plan, prepared.rows, prepared.blocks)
            return call.write(host, self.request, prepared, outputs) if results else None
        rows, key_values = _present_groups(prepared)
        if earlier:
            self.recall(earlier, key_values)
        match = self.groups.match(key_values)
        memory.require_room(plan, rows.groups.count, "groups", width(*prepared.blocks))
        history = self.store.read_fields(match.slots)
        rows = rows._replace(clocks=self._continue_clocks(rows.clocks, history))
        try:
            outputs, counts = self._take_in(rows, prepared.blocks, match.slots, history, results)
        except Behind as row:
            raise late.refusal(row, key_values, self.overlap, self._may_merge) from None
        result = call.write(host, self.request, prepared, outputs) if results else None
        if keep:
            self.commit(schema, match, history, rows, counts)
        return result

    def _take_in(
        self, rows: Rows, blocks: list[Block], slots: Indices, history: History, results: bool
    ) -> tuple[Outputs, Counts]:
        """Brings a copy of the state of the chunk's groups up to date."""
        plan = self.request.plan
        if self.overlap != "merge":
            history.overlap = self.overlap
        elif split := late.split(rows, history):
            history.tails = self.store.read_tails(slots, plan, rows, split.late)
            others = split.arranged(rows, blocks)  # first, as it brings the columns into the cache
            late.take_in(plan, rows, blocks, split.late, history)
            outputs = self._run(*others, history, results)
            return split.restored(outputs, rows.size), Counts(late=len(split.late))
        history.tails = self.store.read_tails(slots, plan, rows)
        outputs = self._run(rows, blocks, history, results)
        absent = 0 if rows.absent is None else int(np.count_nonzero(rows.absent))
        return outputs, Counts(skipped=rows.size - absent - history.taken)

    def _run(self, rows: Rows, blocks: list[Block], history: History, results: bool) -> Outputs:
        plan = self.request.plan
        if not results:
            execute.advance(plan, rows, blocks, history)
            return []
        before = dict(history.fields)
        outputs = blind.results(plan, rows, blocks, history)
        if self._may_merge:
            idle.note(plan, rows, blocks, before, history.fields)
        return outputs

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
        history = self.store.read(match.slots)
        firsts, lasts = (self._continue_clocks(c, history) for c in (found.firsts, found.lasts))
        try:
            summary.absorb(self.request.plan, summary.Summary(firsts, lasts, found.spans), history)
        except Behind as row:
            raise late.refusal(row, key_values, self.overlap, self._may_merge) from None
        self.commit(schema, match, history)

    def merge(self, other: "StreamState") -> None:
        """Takes in all that another state of the same options has seen.

        This alone goes in several steps, so it is for a copy that nobody else has yet.
        """
        if other.schema is None:
            return
        if self.schema:
            merging.require_same_columns(self.schema, other.schema)
        match = merging.matched(self.groups, other.groups)
        [shared] = match.slots.nonzero()
        [new] = (match.slots == 0).nonzero()
        if len(shared):
            merging.refuse_shared_group(self.request, late.key_at(match.keys, int(shared[0])))
        units = self._common_units(other)
        groups, slots = match.groups.added(match, new)
        store = self.store.written(
            slots[new], _in_units(other.store.read(new + 1), units), len(groups)
        )
        store.settle()

        def merged(some: Indices) -> History:
            theirs = _in_units(other.store.read(some + 1), units)
            return blind.merged(self.request.plan, store.read(slots[some]), theirs)

        size = thresholds.MERGED_AT_ONCE
        parts = [shared[start : start + size] for start in range(0, len(shared), size)]
        done = threads.each(merged, parts, len(shared) * thresholds.MERGE_COST)
        for some, history in zip(parts, done, strict=True):
            store = store.written(slots[some], history, len(groups))
        store.settle()
        self._now = Contents(
            self.schema or other.schema, groups, store, self.counts.plus(other.counts)
        )

    def _common_units(self, other: "StreamState") -> list[np.dtype[np.generic]]:
        """For each clock, the dtype that holds the times of both."""
        assert other.schema
        theirs = other.store.read_fields(NO_INDICES).fields
        clocks = [Clock(theirs[last_time(n)], zone) for n, zone in enumerate(other.schema.zones)]
        own = self.store.read_fields(NO_INDICES)
        return [c.values.dtype for c in self._continue_clocks(clocks, own, "one stream", "another")]

    def commit(
        self,
        schema: Schema,
        match: Match,
        history: History,
        rows: Rows | None = None,
        counts: Counts = _NO_ROWS,
    ) -> None:
        """New groups are numbered as they first appear in `rows`, or else as they were matched."""
        new = (history.known & (match.slots == 0)).nonzero()[0]
        if rows and len(new) > 1:
            new = new[argsort(first_rows(rows)[new])]
        groups, slots = match.groups.added(match, new)
        store = self.store.written(slots, history, len(groups))
        self._now = Contents(schema, groups, store, self.counts.plus(counts))
        store.settle()

    def commit_one(self, key: list[object], slot: int, changes: Changes) -> None:
        """As `commit`, for one group whose key is plainly of the others' types."""
        schema, groups, store, counts = self._now
        assert schema
        if slot:
            store = store.changed(slot, changes)
            self._now = Contents(schema, groups, store, counts)
            store.settle()
            return
        fields = {n: np.array([entry], store.fields[n].dtype) for n, entry in changes.items()}
        values = [pa.array([value], kind) for value, kind in zip(key, groups.types, strict=True)]
        match = Match(values, np.zeros(1, np.int64), groups)
        self.commit(schema, match, History("ties", np.ones(1, bool), fields))

    def take_late_row(self, slot: int, row: Given) -> None:
        """Of a group that is there, for a plan that `running.single` can take."""
        schema, groups, store, counts = self._now
        slots = np.array([slot])
        history = store.read_fields(slots)
        *columns, other, weight, age = np.array([*row.values, row.other, row.weight, -row.elapsed])[
            :, None
        ]
        given = tracks.LateRows(columns, other, weight, age, np.zeros(1, np.int64))
        tracks.take_rows(self.request.plan, given, history.fields)
        store = store.written(slots, history, len(groups))
        self._now = Contents(schema, groups, store, counts.plus(Counts(late=1)))
        store.settle()

    def drop(self, slots: Indices) -> None:
        """Forgets these groups and frees their memory. The others keep their order."""
        kept = np.setdiff1d(self.slots(), slots, assume_unique=True)
        rest = StreamState(self.request, self.overlap)
        rest.copy_groups(self, kept)
        self.adopt(rest, self.counts)

    def copy_groups(self, source: "StreamState", slots: Indices) -> None:
        """Takes over some groups of another state, with its chunks and its dtypes."""
        if source.schema:
            match = self.groups.match(source.groups.keys(slots))
            match = match._replace(slots=match.slots[: len(slots)])  # no keys match one group
            history = source.store.read(slots)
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

    def _continue_clocks(
        self,
        clocks: Sequence[Clock],
        history: History,
        new: str = "this chunk",
        old: str = "earlier ones",
    ) -> tuple[Clock, ...]:
        """Brings some clocks and the history's to the finer of their two units."""
        if self.schema is None:
            return tuple(clocks)
        problem = f"{new} is ordered by {{}}, but {old} by {{}}"
        continued = []
        for number, (clock, zone) in enumerate(zip(clocks, self.schema.zones, strict=True)):
            name = last_time(number)
            clock, last = times.alike(clock, Clock(history.fields[name], zone), problem)
            times.refined(self.store.fields[name], last.values.dtype)  # every group's must fit
            history.fields[name] = last.values
            continued.append(clock)
        return tuple(continued)
