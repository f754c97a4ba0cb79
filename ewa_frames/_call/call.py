"""One call on data in memory: read the columns, run the engine, write the result."""

import functools
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ewa_frames._call import direction, doubts, memory
from ewa_frames._call.host import HIDDEN, Host, Label, Matrices, NewColumns, host_for, to_column
from ewa_frames._columns import (
    Coded,
    Column,
    clocks,
    describe,
    is_blank,
    keys,
    length,
    numbers,
    written,
)
from ewa_frames._engine import execute
from ewa_frames._engine.order import rates
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.rows import Block, Clock, Outputs, Rows, either, side_by_side, width
from ewa_frames._jit import NO_FLOATS, Flags, Floats
from ewa_frames._options.refusals import refusal_of
from ewa_frames._options.request import Request
from ewa_frames._options.table import PARTNERS, SEVERAL

# The positions of the columns that options use, and whether that spares each from smoothing.
Used = dict[int, bool]
PerRow = dict[str, list[Column]]  # the columns of each per-row option


class Prepared(NamedTuple):
    """All that a call has read from its data."""

    positions: list[int]  # of the columns to smooth; none if the rows themselves are counted
    blocks: list[Block]  # their values
    rows: Rows
    keys: list[Column]
    used: set[int]  # the positions that per-row options use
    moments: Rows | None = None  # the same rows, with `at` as their clock


@functools.singledispatch
def apply(data: object, request: Request) -> Any:
    """Lazy and grouped kinds of data register their own way."""
    host = host_for(data)
    if request.plain and not (host.is_frame or request.per_row):
        memory.require_room(request.plan, host.size, "rows", host.width([0]))
        direction.refuse_newest_first(host, None, columns=True)
        return host.series(execute.result_of_a_series(request.plan, host.block(0)))
    prepared = read(host, request)
    if prepared.moments:
        outputs = execute.results_at(request.plan, prepared.rows, prepared.blocks, prepared.moments)
    else:
        outputs = execute.results(request.plan, prepared.rows, prepared.blocks)
    return write(host, request, prepared, outputs)


@functools.singledispatch
def in_memory(data: object, request: Request) -> tuple[Any, Request]:
    """The same call on a plain series or frame, for what needs all the data at hand."""
    return data, request


@functools.singledispatch
def selected_from(data: object) -> object | None:
    """For a groupby object, the whole frame, whose other columns its options may name."""
    return None


def rehearse(empty: object, request: Request) -> tuple[Any, Prepared]:
    """The call on no rows, which tells lazy code its result's types and raises errors early."""
    prepared = read(host_for(empty), request)
    for rows in filter(None, (prepared.rows, prepared.moments)):
        if rows.absent is None:  # or else the times' type is not known yet
            for duration in request.plan.durations():
                duration.in_ticks(rows.clocks[0].values.dtype)
    return apply(empty, request), prepared


def read(host: Host, request: Request, chunked: bool = False, each_row: bool = True) -> Prepared:
    """`chunked` says that the data is one chunk among several, and `each_row` that every row is
    to get a result."""
    if request.streaming:
        raise refusal_of("streaming", "data in memory")
    columns, used = resolve(host, request.per_row)
    positions = select(host, request, used)
    if each_row:
        memory.require_room(request.plan, host.size, "rows", host.width(positions))
    is_empty_chunk = chunked and not host.size  # readers give an empty file's columns any type
    if is_empty_chunk:
        columns = _without_types(columns)
    rows = to_rows(host.size, columns, request.absent, chunked)
    _refuse_wrong_defaults(host, request, positions, used, rows, chunked)
    moments = None
    if "at" in columns:
        clock, absent = clocks.to_clock(columns["at"][0], "at")
        moments = Rows(rows.groups, (clock,), either(absent, request.absent))
        rows, moments = on_one_clock(rows, moments, "at")
    if is_empty_chunk and host.is_frame:
        blocks: list[Block] = [NO_FLOATS] * max(len(positions), 1)
    else:
        blocks = _blocks(host, request, positions)
    if request.plan.pairing:
        _check_pairing(host, request, blocks, rows)
    return Prepared(positions, blocks, rows, columns.get("group_by", []), {*used}, moments)


def _without_types(columns: PerRow) -> PerRow:
    return {
        option: found if option == "group_by" else [NO_FLOATS] * len(found)
        for option, found in columns.items()
    }


def _refuse_wrong_defaults(
    host: Host, request: Request, positions: list[int], used: Used, rows: Rows, chunked: bool
) -> None:
    if request.doubts and host.is_frame and positions:
        doubts.refuse_guesses(host, request, positions, used, rows.groups)
    if not rows.clocks:
        either_way = request.plan.centred and all(walk.centred for walk in request.plan.walks)
        direction.refuse_newest_first(host, rows.groups, columns=not (chunked or either_way))


def _blocks(host: Host, request: Request, positions: list[int]) -> list[Block]:
    if request.needs_values:
        return host.blocks(positions)
    return [*map(host.presence, positions)] or [np.ones(host.size)]


def _check_pairing(host: Host, request: Request, blocks: list[Block], rows: Rows) -> None:
    if rows.on and len(rows.on) != request.plan.regressors:
        raise ValueError("each regressor must be one column: list them in on, one by one")
    is_table = host.is_frame or (isinstance(host.data, np.ndarray) and host.data.ndim == 2)
    if request.plan.every_pair and not (is_table and width(*blocks)):
        raise TypeError(
            f"on a series, {request.statistics[0].name} takes the other series first, and then the "
            "decay. For every pair, call it on a frame, or an array with a column for each series"
        )


def on_one_clock(rows: Rows, moments: Rows, option: str) -> tuple[Rows, Rows]:
    """Rows, and the moments to read them at, with times that compare exactly."""
    if not (rows.any_take_part() and moments.any_take_part()):
        return rows, moments  # a blank column has no true type
    problem = option + " has {}, but times has {}"
    asked, clock = clocks.alike(moments.clocks[0], rows.clocks[0], problem)
    return rows._replace(clocks=(clock,)), moments._replace(clocks=(asked,))


def resolve(host: Host, per_row: Mapping[str, Sequence[object]]) -> tuple[PerRow, Used]:
    """The columns of each per-row option, and the positions of the input's own among them."""
    columns: PerRow = {}
    used: Used = {}
    for option, specs in per_row.items():
        if option in SEVERAL:
            specs = [key for spec in specs for key in host.unpack(spec)]
        found = columns[option] = []
        for spec in specs:
            resolved, positions = host.resolve(option, spec)
            for column in resolved:
                found += _fields(column)
            for position in positions:
                used[position] = used.get(position, False) or option not in PARTNERS
        _check_shape(option, found, host.size)
    return columns, used


def _check_shape(option: str, columns: list[Column], size: int) -> None:
    takes_several = option in SEVERAL or option == "on"
    if not columns or (len(columns) > 1 and not takes_several):
        wanted = "at least one key" if option in SEVERAL else "one column"
        raise ValueError(f"{option} takes {wanted}; got {len(columns)}")
    for column in columns:
        if length(column) != size:
            raise ValueError(
                f"{option} needs one value for each of the {size} rows; got {length(column)}"
            )


def _fields(column: Column) -> list[Column]:
    """A struct stands for its fields."""
    if isinstance(column, pa.ChunkedArray) and pa.types.is_struct(column.type):
        return [leaf for field in column.flatten() for leaf in _fields(to_column(field, ""))]
    return [column]


def select(host: Host, request: Request, used: Used, selected: bool = False) -> list[int]:
    """`selected` says that the caller has picked the frame's columns already."""
    if not host.is_frame:
        named = request.appends and not request.several
        if named or request.columns is not None:
            raise refusal_of("a series", "columns")
        return [0]
    if request.columns is not None:
        positions = host.select(request.columns)
        if not positions:
            raise ValueError(f"columns={request.columns!r} selects nothing among {host.listing()}")
        return positions
    if request.counts_rows:
        return [p for p in range(len(host.labels)) if p not in used] if selected else []
    return _by_default(host, used)


def _by_default(host: Host, used: Used) -> list[int]:
    spared = {p for p, spare in used.items() if spare or str(host.names()[p]).startswith(HIDDEN)}
    positions = [position for position in host.numeric() if position not in spared]
    if not positions:
        rest = {p: host.column(p) for p in range(len(host.labels)) if p not in spared}
        positions = [position for position, column in rest.items() if is_blank(column)]
    if not positions:
        raise ValueError(_nothing_to_smooth(host, rest))
    return positions


def _nothing_to_smooth(host: Host, columns: dict[int, Column]) -> str:
    problem = "the frame has no numeric column that no option uses"
    if misread := host.misreading():
        return f"{problem}. {misread}"
    ways = {p: written.way_to_numbers(columns[p]) for p in list(columns)[:99]}
    for position, way in ways.items():
        label, content = host.labels[position], host.contents()[position]
        if content == "booleans":
            return f"{problem}. To smooth booleans, name them, as in columns=[{label!r}]"
        if content != "dates" and way != written.ONLY_COUNT:
            return f"{problem}. Column {label!r} is {describe(columns[position])}: {way}"
    found = "".join(f"; {host.labels[p]!r} is {describe(columns[p])}" for p in list(columns)[:3])
    return f"{problem}{found}. Name one with columns=, or use count"


def to_rows(size: int, columns: PerRow, absent: Flags | None, chunked: bool) -> Rows:
    if not columns:
        return Rows(Grouping(size), (), absent)
    groups = keys.to_groups(columns["group_by"], size) if "group_by" in columns else Grouping(size)
    found = []
    for option in ("times", "order_by"):
        for column in columns.get(option, ()):
            clock, missing = _to_clock(column, option, chunked)
            found.append(clock)
            absent = either(absent, missing)
    weights = other = decays = seeds = NO_FLOATS
    on: tuple[Floats, ...] = ()
    for option, (column, *rest) in columns.items():
        if option == "weights":
            weights = numbers.to_weights(column)
        elif option == "other":
            other = numbers.to_floats(column, option)
        elif option == "on":
            on = tuple(numbers.to_floats(regressor, option) for regressor in (column, *rest))
        elif option in ("beta", "alpha"):
            decays, missing = numbers.to_decays(column, option)
            absent = either(absent, missing)
            if "times" in columns:
                decays = rates.halvings_of(decays, by_alpha=option == "alpha")
        elif option == "init":
            seeds = numbers.to_seeds(column)
    return Rows(groups, tuple(found), absent, weights, other, decays, seeds, on)


def _to_clock(column: Column, option: str, chunked: bool) -> tuple[Clock, Flags | None]:
    if option == "order_by" and isinstance(column, Coded) and column.ordered:
        if chunked:
            raise TypeError(
                "order_by is an ordered categorical, whose ranks can differ from chunk to "
                "chunk. Order by a column of its codes (.cat.codes.replace(-1, np.nan) or "
                ".to_physical()), with the same categories in every chunk"
            )
        column = column.codes
    return clocks.to_clock(column, option)


def write(host: Host, request: Request, prepared: Prepared, outputs: Outputs) -> Any:
    if request.plan.pairing and request.plan.every_pair:
        return _write_matrices(host, request, prepared, outputs)
    if not host.is_frame:
        return _write_series(host, request, outputs)
    if not prepared.positions:
        return appended(host, result_labels(host, request, []), outputs)
    labels = []
    if request.appends:
        labels = result_labels(host, request, prepared.positions)
        _refuse_taken(host, labels)
    sources = prepared.positions * len(outputs)
    new = []
    start = 0
    for output in chain.from_iterable(outputs):
        stop = start + (1 if output.values.ndim == 1 else output.values.shape[1])
        new.append(NewColumns(sources[start:stop], output, labels[start:stop] or None))
        start = stop
    return host.frame(new)


def _write_series(host: Host, request: Request, outputs: Outputs) -> object:
    if not request.appends:
        return host.series(side_by_side(outputs[0]))
    results = zip(result_labels(host, request, [0]), outputs, strict=True)
    return host.frame([NewColumns([0], side_by_side(parts), [label]) for label, parts in results])


def placing_columns(host: Host, request: Request) -> list[int]:
    """The positions of the keys and times, which say whose matrix a row is in."""
    return [*resolve(host, {o: s for o, s in request.per_row.items() if o != "weights"})[1]]


def _write_matrices(host: Host, request: Request, prepared: Prepared, outputs: Outputs) -> object:
    keys = {*placing_columns(host, request), *(p for key in request.keys for p in host.find(key))}
    positions = prepared.positions
    kept = sorted(keys if request.appends else keys.difference(positions))
    names = host.labels_at(positions)
    labels = result_labels(host, request, positions)
    return host.matrices(Matrices(names, labels, [o.values for (o,) in outputs], positions), kept)


def appended(host: Host, labels: list[Label], outputs: Outputs) -> Any:
    _refuse_taken(host, labels)
    return host.appended(labels, [*chain.from_iterable(outputs)])


def _refuse_taken(host: Host, labels: list[Label]) -> None:
    seen = set()
    for label in labels:
        if label in seen or host.find(label):
            raise ValueError(
                f"a result would have the name {label!r}, which is taken; choose another suffix, "
                "or rename that column"
            )
        seen.add(label)


def result_labels(host: Host, request: Request, positions: list[int]) -> list[Label]:
    """By the plan's result, and then by column."""
    suffixes = [suffix or "" for suffix in request.suffixes]
    if not positions:
        return [request.statistics[0].name + suffix for suffix in suffixes]
    if request.plan.regressors and not host.is_frame:
        return [suffix.removeprefix("_") for suffix in suffixes]
    if not request.appends:
        return host.labels_at(positions)
    return [host.renamed(position, suffix) for suffix in suffixes for position in positions]


def table_labels(host: Host, request: Request, prepared: Prepared) -> list[Label]:
    """The same in a table of groups, where results of data with no name need one."""
    count = width(*prepared.blocks)
    named = host.is_frame or host.labels[0] not in (None, "")
    if named or (request.plan.regressors and count == 1):
        return result_labels(host, request, prepared.positions)
    stems = ["value"] if count == 1 else [f"value_{column}" for column in range(count)]
    return [f"{stem}{suffix or ''}" for suffix in request.suffixes for stem in stems]
