"""What every host adapter offers, and the rules that they share."""

import functools
import json
import re
import textwrap
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._columns import Array, Coded, Column, is_missing, numbers
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.rows import Block, Output, each_column
from ewa_frames._jit import Floats
from ewa_frames._options.index_clock import IndexAsClock
from ewa_frames._options.refusals import lack_of_times
from ewa_frames._tuning import thresholds

SAMPLE = 16  # about how many values stand for a column of text or objects
HIDDEN = "__ewa_"  # starts the names of the columns in which lazy code carries options
_SEPARATOR = re.compile(r"[;\t|]")
_UNNAMED = re.compile(r"Unnamed: \d+|_duplicated_\d+|")  # what readers make of a blank header
Label = Any  # of a column: pandas takes whatever can be hashed
Content = Literal["integers", "booleans", "dates", "text", "other"]
# For each `Host.library`, the way to its own frame from an Arrow table and the columns' labels.
FRAME_MAKERS: dict[str, Callable[[pa.Table, list[Label]], Any]] = {}


class NewColumns(NamedTuple):
    """Results for a frame: for each, the position of the column that it came from."""

    sources: list[int]
    output: Output
    labels: list[Label] | None  # None to replace the sources


class Matrices(NamedTuple):
    """Results for every pair of some columns. Each row of the input has a row for each of them."""

    names: list[Label]  # of those columns
    labels: list[Label]  # by result, and then by column
    values: list[Floats]  # a block for each result
    sources: Sequence[int] = ()  # the columns' positions, if they are the input's own

    def columns(self, kept: list[Label]) -> list[tuple[str, Output, int | None]]:
        """(name, results, source) for a frame that has no index, and keeps these columns."""
        names = [*kept, "column", *map(str, self.labels)]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"the matrix would have two columns named {twice!r}; rename one")
        sources: list[int | None] = [*self.sources] * len(self.values)
        sources = sources or [None] * len(self.labels)
        outputs = (Output(column) for block in self.values for column in block.T)
        return list(zip(map(str, self.labels), outputs, sources, strict=True))

    def places(self) -> tuple[Array, Array]:
        """For each row of the results, the input's row and the number of its column."""
        count = len(self.names)
        size = len(self.values[0]) // count
        rows = np.arange(size, dtype=np.uint32).repeat(count)
        return rows, np.tile(np.arange(count, dtype=np.int32), size)


class Cells(Protocol):
    """A column as its own library holds it, which is quick to take one value from."""

    def __len__(self) -> int: ...
    def item(self, row: int, /) -> object: ...


class Indexed:
    """The cells of a column that has no `item` of its own."""

    def __init__(self, column: Any) -> None:
        self.column = column

    def __len__(self) -> int:
        return len(self.column)

    def item(self, row: int) -> object:
        value = self.column[int(row)]
        return value.as_py() if isinstance(value, pa.Scalar) else value


class Dates(NamedTuple):
    """What may say when each row was."""

    cells: Cells
    labels: Sequence[Label]  # of its frame's columns or its index's levels, which are slow to get
    position: int  # among those
    typed: bool  # whether its dtype is one of dates, and not of text or objects
    place: Literal["column", "index", "index level"] = "column"

    @property
    def label(self) -> Hashable:
        return plain(self.labels[self.position])


class Host:
    """One input. A series is a frame of one column, which it does not offer by name."""

    library = "pandas"  # whose frames suit this input
    is_frame = False
    data: Any
    size: int
    labels: Sequence[Label]
    _names: tuple[Hashable, ...] = ()
    _positions: dict[Label, list[int]] | None = None

    def column(self, position: int) -> Column:
        raise NotImplementedError

    def numeric(self) -> list[int]:
        """The positions of the columns that are smoothed by default."""
        raise NotImplementedError

    def names(self) -> tuple[Hashable, ...]:
        """The labels, in a form that is quick to go through."""
        if not self._names:
            self._names = self._listed()
        return self._names

    def _listed(self) -> tuple[Hashable, ...]:
        return tuple(self.labels)

    def contents(self) -> tuple[Content, ...]:
        """What the type of each of a frame's columns allows."""
        raise NotImplementedError

    def cells(self, position: int) -> Cells:
        raise NotImplementedError

    def dates(self, columns: bool) -> list[Dates]:
        """Any index that may hold dates and, if asked, any such `columns`."""
        if not (columns and self.is_frame):
            return []
        contents = self.contents()
        return [
            Dates(self.cells(position), self.labels, position, contents[position] == "dates")
            for position in _maybe_dated(contents)
        ]

    def code_for(self, positions: Collection[int], keys: Sequence[Hashable]) -> str:
        """Code that gives these columns of a wide frame called `data`, by naming the others.

        The frame has the columns in `keys` too, though lazy code may have left them out here.
        """
        raise NotImplementedError

    def other_labels(self, positions: Collection[int]) -> list[Hashable]:
        labels = (label for p, label in enumerate(self.labels) if p not in positions)
        return [label for label in labels if not str(label).startswith(HIDDEN)]

    def width(self, positions: list[int]) -> int:
        """How many columns of values these hold."""
        return max(len(positions), 1)

    def index_of_times(self) -> Column | None:
        return None

    def scale(self) -> tuple[Column, str] | None:
        """The input's own numbers or times for its rows, if it has any, and their name."""
        return None

    def series(self, output: Output) -> object:
        raise NotImplementedError

    def frame(self, new: list[NewColumns]) -> object:
        """The input with these columns; for a series, a frame of them alone."""
        raise NotImplementedError

    def appended(self, labels: list[Label], outputs: list[Output]) -> object:
        """The frame with more columns, of float64, that come from none of its own."""
        raise NotImplementedError

    def matrices(self, new: Matrices, kept: list[int]) -> object:
        """A frame of the matrices, beside these columns of the input."""
        raise NotImplementedError

    def labels_at(self, positions: Sequence[int]) -> list[Label]:
        labels = self.names()
        return [labels[position] for position in positions]

    def find(self, label: object) -> list[int]:
        """The positions of a frame's columns that have this label."""
        if self.is_frame and isinstance(label, str):
            return self.positions().get(label, [])
        return []

    def positions(self) -> dict[Label, list[int]]:
        if self._positions is None:
            positions: dict[Label, list[int]] = {}
            for position, label in enumerate(self.labels):
                positions.setdefault(label, []).append(position)
            self._positions = positions
        return self._positions

    def select(self, spec: object) -> list[int]:
        """The positions that `columns` names."""
        labels: Collection[object]
        if is_label(spec):
            labels = self.unpack(spec)
        elif isinstance(spec, Collection):
            labels = spec
        else:
            raise TypeError(
                f"columns takes a name or a list of names, or a selector with Polars; got {spec!r}"
            )
        positions = []
        for label in labels:
            found = self.find(label) if is_label(label) else []
            if not found:
                raise self.unknown("columns", label)
            positions += found
        return list(dict.fromkeys(positions))

    def unpack(self, spec: object) -> list[object]:
        """A tuple is several names, unless it is a label."""
        return list(spec) if isinstance(spec, tuple) and not self.find(spec) else [spec]

    def resolve(self, option: str, spec: object) -> tuple[list[Column], list[int]]:
        """The columns that a per-row option stands for, and the input's own that it uses."""
        if isinstance(spec, IndexAsClock):
            if (times := self.index_of_times()) is None:
                raise lack_of_times(spec, _way_to_times(self.dates(columns=True)))
            return [times], []
        if is_label(spec):
            found = self.find(spec)
            if len(found) > 1:
                raise ValueError(
                    f"{option}={spec!r} names {len(found)} columns; give them different names"
                )
            if found:
                return [self.column(found[0])], found
            if not isinstance(spec, tuple):
                raise self.unknown(option, spec)
        return [to_column(spec, option)], []

    def listing(self) -> str:
        return textwrap.shorten(", ".join(map(repr, self.labels[:99])), 300, placeholder=" ...")

    def misreading(self) -> str:
        """Advice, if a frame's labels show that its file was read in the wrong way."""
        names = [str(name) for name in self.names()[:99]]
        if len(names) == 1 and (mark := _SEPARATOR.search(names[0])):
            quoted = json.dumps(mark[0])
            return f"Read the file with sep={quoted} (Polars: separator={quoted})"
        if any(map(_UNNAMED.fullmatch, names[1:])) and not self.numeric():
            return "If lines stand above the file's header, give skiprows= (Polars: skip_rows=)"
        return ""

    def unknown(self, option: str, label: object) -> ValueError:
        if self.is_frame:
            known = f"the columns are {self.listing()}"
            if misread := self.misreading():
                return ValueError(
                    f"{option} names {label!r}, which is not a column: {known}. {misread}"
                )
        else:
            known = "a series or array has no other columns, so use a frame with that column"
            known += ", or pass the values themselves"
            if option.endswith("_by"):
                known += " as a Series or an array (a list is a list of keys)"
        if option in ("beta", "alpha", "init"):
            known += f". Otherwise {option} must be a number"
        if option == "init":
            known += ', "first" or "sma"'
        if option == "beta" and re.fullmatch(r"[\d.]+ ?[A-Za-z]+", str(label)):
            known += f". For a span of time, give halflife={label!r} or effective_window={label!r}"
        return ValueError(f"{option} names {label!r}, which is not a column: {known}")

    def block(self, position: int) -> Block:
        def name() -> str:
            label = self.labels[position]
            return "the data" if label is None or label == "" else f"column {label!r}"

        return numbers.to_block(self.column(position), name)

    def presence(self, position: int) -> Block:
        """A block with the gaps of a column of any type."""
        column = self.column(position)
        if isinstance(column, np.ndarray):
            objects = column.dtype == object and numbers.holds_only_numbers(column.ravel())
            numeric = objects or column.dtype.kind in "fiub"
        else:
            numeric = isinstance(column, pa.ChunkedArray) and numbers.is_numeric(column.type)
        return self.block(position) if numeric else np.where(is_missing(column), np.nan, 1.0)

    def blocks(self, positions: list[int]) -> list[Block]:
        """The values of these columns, in order, each alone or side by side with others."""
        if len(positions) < thresholds.FEWEST_JOINED or self.size >= thresholds.SHORT_COLUMN:
            return list(map(self.block, positions))
        return [self.side_by_side(positions)]

    def side_by_side(self, positions: list[int]) -> Floats:
        columns = each_column(*map(self.block, positions))
        block = np.concatenate(columns, out=arrays.allocate(self.size * len(columns)))
        return block.reshape(len(columns), self.size).T

    def renamed(self, position: int, suffix: str) -> Label:
        label = (self._names or self.labels)[position]
        return suffix.lstrip("_") if label is None or label == "" else f"{label}{suffix}"


@functools.lru_cache(maxsize=64)
def _maybe_dated(contents: tuple[Content, ...]) -> list[int]:
    return [position for position, content in enumerate(contents) if content in ("dates", "text")]


def _way_to_times(candidates: list[Dates]) -> str:
    """The `times` to paste, if the data has just one column of dates."""
    match [dates for dates in candidates if dates.typed or _looks_dated(dates.cells)]:
        case [Dates(place="index")]:
            return ". This index holds its dates as text or objects: parse it with pd.to_datetime"
        case [Dates(label=label)] if label is not None:
            return f". Here, give times={label!r}"
    return ""


def _looks_dated(cells: Cells) -> bool:
    return any(re.match(r"\d{4}-\d\d-\d\d", str(cells.item(row))) for row in spread(len(cells)))


def as_cubes(blocks: list[Floats]) -> Floats:
    """Matrices as NumPy gets them: by row, column, column, and result if there are several."""
    cubes = [block.reshape(-1, block.shape[1], block.shape[1]) for block in blocks]
    return cubes[0] if len(cubes) == 1 else np.stack(cubes, axis=-1)


def is_label(spec: object) -> bool:
    """Whether this could name a column, rather than be values or an expression."""
    return isinstance(spec, (str, tuple, IndexAsClock)) or bool(pd.api.types.is_scalar(spec))


def plain(label: Hashable) -> Hashable:
    """As it would be typed, and not as one of NumPy's scalars."""
    return label.item() if isinstance(label, np.generic) else label


def spread(size: int) -> range:
    """A few rows from all along a column."""
    return range(0, size, size // SAMPLE + 1)


def each_new(new: list[NewColumns]) -> list[tuple[int, Label, Output]]:
    """(source, new label or None, results) for each new column."""
    columns = []
    for sources, output, labels in new:
        if output.values.ndim == 1:
            columns.append((sources[0], labels[0] if labels else None, output))
            continue
        for number, values in enumerate(each_column(output.values)):
            own = Output(values, output.complete, output.missing)
            columns.append((sources[number], labels[number] if labels else None, own))
    return columns


@functools.singledispatch
def host_for(data: object) -> Host:
    raise TypeError(
        "the data must be a pandas or Polars series or eager frame, a list, a NumPy array, or an "
        f"Arrow array or table; got {type(data).__module__}.{type(data).__name__}. For single "
        "numbers, use RunningAverage; for Dask, import ewa_frames.dask"
    )


@functools.singledispatch
def to_column(values: object, option: str) -> Column:
    """A per-row option that was given as values, from any library."""
    if isinstance(values, Coded):
        return values
    raise TypeError(
        f"{option} must be a column name or an expression of a frame's own library, or else a "
        f"Series or an array; got {type(values).__name__}"
    )


@to_column.register
def _from_cells(cells: Indexed, option: str) -> Column:
    return to_column(cells.column, option)


@functools.singledispatch
def names_of(spec: object, data: object) -> list[Label]:
    """What a per-row option's columns are called in a table of results; None for no name."""
    return [spec] if is_label(spec) else getattr(spec, "names", [getattr(spec, "name", None)])


@names_of.register
def _name_of_the_index(spec: IndexAsClock, data: object) -> list[Label]:
    return [getattr(getattr(data, "index", None), "name", None)]
