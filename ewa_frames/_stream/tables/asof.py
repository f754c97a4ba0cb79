"""The table of results at some times, whether they are read from data or from a stream."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames._call import call, memory
from ewa_frames._call.host import Host
from ewa_frames._columns import clocks
from ewa_frames._engine.rows import Clock, Outputs
from ewa_frames._jit import Flags, Indices
from ewa_frames._options.index_clock import IndexAsClock
from ewa_frames._options.request import Request
from ewa_frames._stream.keys import KeyTable
from ewa_frames._stream.schema import Schema
from ewa_frames._stream.tables import frames, lookup
from ewa_frames._stream.tables.naming import Naming

# Reads the groups in some slots, each at a time. The flags mark times that are missing.
Read = Callable[[Indices, Clock, Flags | None], Outputs]


class Readable(NamedTuple):
    """Some groups, whose results can be had at any time."""

    request: Request
    schema: Schema
    naming: Naming
    groups: KeyTable
    read: Read


@functools.singledispatch
def as_where(where: object) -> object:
    """A lazy frame registers its collection."""
    return where


def table(source: Readable, where: object, at: object) -> object:
    """`at` names the column of times in a frame, if `times` does not."""
    columns = source.schema.width(source.request)
    if source.request.plan.regressors:
        source = _without_residuals(source, columns)
    if host := lookup.as_frame(where):
        memory.require_room(source.request.plan, host.size, "times", columns)
        return _for_each_row(source, host, at)
    if at is not None:
        raise TypeError("at names a column of where, which here holds only times: leave out at")
    return _for_each_group(source, where, columns)


def _without_residuals(source: Readable, columns: int) -> Readable:
    """A time that is no row has no value of its own."""
    request, schema, naming, groups, read_all = source
    assert request.plan.pairing
    terms = sum(request.plan.pairing) + 1

    def is_coefficient(result: int) -> bool:
        return result % terms != terms - 1

    def read(slots: Indices, clock: Clock, absent: Flags | None) -> Outputs:
        outputs = read_all(slots, clock, absent)
        return [output for number, output in enumerate(outputs) if is_coefficient(number)]

    names = [name for number, name in enumerate(schema.names) if is_coefficient(number // columns)]
    return Readable(request, schema._replace(names=names), naming, groups, read)


def _for_each_row(source: Readable, host: Host, at: object) -> object:
    """A frame of keys and times, with the results appended."""
    request, schema, naming, groups, read = source
    if at is None and isinstance(naming.specs["times"][0], IndexAsClock):
        at = _in_place_of_the_index(host, naming.labels["times"][0])
    if at is None:
        columns = naming.find(host, ["group_by", "times"], "where")
    else:
        columns = naming.find(host, ["group_by"], "where")
        columns["times"] = call.resolve(host, {"at": [at]})[0]["at"]
    slots = lookup.look_up(groups, columns.get("group_by", []), host.size, "where")
    outputs = read(slots, *clocks.to_clock(columns["times"][0], "where"))
    if not request.plan.every_pair:
        return call.appended(host, schema.names, outputs)
    if taken := [name for name in schema.names if host.find(name)]:
        raise ValueError(f"where has a column {taken[0]!r} already: drop it, or give a suffix")
    return frames.matrices_beside(host, len(host.labels), schema, outputs)


def _in_place_of_the_index(where: Host, label: object) -> object:
    """The column that is named like the data's index, or None for where's own index."""
    if where.find(label):
        return label
    if where.index_of_times() is None:
        raise ValueError("where has no index of times, so name its column of them with at=")
    return None


def _for_each_group(source: Readable, times: object, columns: int) -> object:
    """A row for every group at every one of the times."""
    request, schema, naming, groups, read = source
    asked, absent = lookup.to_clock(times, "where")
    keyed = "group_by" in naming.labels
    listed = np.arange(1, len(groups) + 1) if keyed else groups.find([])
    size = len(asked.values)
    memory.require_room(request.plan, len(listed) * size, "times", columns)
    slots = np.repeat(listed, size)
    rows = np.tile(np.arange(size), len(listed))
    if absent is not None:
        absent = absent[rows]
    clock = Clock(asked.values[rows], asked.zone and (schema.zones[0] or asked.zone))

    width = len(groups.types) or len(naming.labels.get("group_by", ()))
    labels = [*naming.labelled("group_by", width), *naming.labels["times"]]
    places = [*(groups.keys(slots) or [pa.nulls(0)] * width), frames.times(clock, absent)]
    outputs = read(slots, clock, absent)
    if request.plan.every_pair:
        return frames.matrices(labels, places, schema, outputs, keyed)
    return frames.frame(schema.kind, [*labels, *schema.names], [*places, *frames.floats(outputs)])
