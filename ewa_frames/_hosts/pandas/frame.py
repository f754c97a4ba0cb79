"""pandas series and frames."""

import functools
from collections.abc import Collection, Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from ewa_frames._call.host import (
    Cells,
    Content,
    Dates,
    Host,
    Label,
    Matrices,
    NewColumns,
    each_new,
    host_for,
    is_label,
)
from ewa_frames._columns import Column
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.rows import Block, Output
from ewa_frames._hosts import numpy
from ewa_frames._hosts.pandas import assembly, private
from ewa_frames._hosts.pandas.columns import (
    Level,
    cells_of,
    content_of,
    from_pandas,
    from_values,
    holds_numbers,
    to_values,
)
from ewa_frames._hosts.pandas.private import EXPRESSIONS, Values
from ewa_frames._tuning import thresholds

PandasData = pd.Series | pd.DataFrame

_WIDE = {np.dtype(code) for code in "dlqihb?"}  # some of the dtypes that give float64
_KIND = attrgetter("kind")


def align(
    spec: pd.Series, index: pd.Index, option: str, way: str = "pass .set_axis(data.index)"
) -> pd.Series:
    if spec.index is index or spec.index.equals(index):
        return spec
    problem = "has repeated labels"
    if spec.index.is_unique and index.is_unique:
        comparable = spec.index.nlevels == index.nlevels
        rows = spec.index.get_indexer(index) if comparable else np.full(len(index), -1)
        if rows.min(initial=0) >= 0:
            return spec.take(rows)
        problem = f"lacks the label {index[[int(rows.argmin())]].tolist()[0]!r}"
    raise ValueError(
        f"{option} cannot be aligned one to one with the data: its index differs, and {problem}. "
        f"To match rows by position, {way}"
    )


class _Watched:
    """Stands in for a frame, to learn which columns an expression reads."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self.columns = frame.columns
        self.read: list[Hashable] = []

    def __getitem__(self, label: Hashable) -> object:
        self.read.append(label)
        return self._frame[label]


class Pandas(Host):
    """What an index brings to a series or a frame."""

    def resolve(self, option: str, spec: object) -> tuple[list[Column], list[int]]:
        if is_label(spec):
            if spec in self.data.index.names and not self._prefers_column(option, spec):
                return [self._level(option, spec)], []
        elif isinstance(spec, pd.Series):
            return self._resolve_series(option, spec)
        elif isinstance(spec, pd.MultiIndex):
            return [from_pandas(spec.get_level_values(level)) for level in range(spec.nlevels)], []
        elif isinstance(spec, EXPRESSIONS) and self.is_frame:
            return self._resolve_expression(option, spec)
        return super().resolve(option, spec)

    def _resolve_series(self, option: str, spec: pd.Series) -> tuple[list[Column], list[int]]:
        spec = align(spec, self.data.index, option)
        used = [i for i in self.find(spec.name) if self.data.iloc[:, i].equals(spec)]
        return [from_pandas(spec)], used

    def _resolve_expression(self, option: str, spec: object) -> tuple[list[Column], list[int]]:
        frame = _Watched(self.data)
        columns, _ = self.resolve(option, private.evaluate(spec, frame))
        return columns, [position for label in frame.read for position in self.find(label)]

    def _prefers_column(self, option: str, name: object) -> bool:
        """Whether a column has an index level's name. It must then have its values too."""
        found = self.find(name)
        if not found:
            return False
        index = self.data.index
        level = index.get_level_values(index.names.index(name))
        if not pd.Index(self.data.iloc[:, found[0]]).equals(level):
            raise ValueError(
                f"{option}={name!r} names both a column and an index level, which differ; "
                "rename one"
            )
        return True

    def _level(self, option: str, name: object) -> Column:
        index = self.data.index
        number = index.names.index(name)
        if option == "group_by" and isinstance(index, pd.MultiIndex):
            return Level(index, number).as_key()
        return from_pandas(index.get_level_values(number))

    def unknown(self, option: str, label: object) -> ValueError:
        levels = [name for name in self.data.index.names if name is not None]
        error = super().unknown(option, label)
        if levels and option != "columns":
            return ValueError(f"{error}; the index levels are {levels}")
        return error

    def dates(self, columns: bool) -> list[Dates]:
        index = self.data.index
        found = super().dates(columns) if self.is_frame else []
        if type(index) is pd.RangeIndex:
            return found
        if isinstance(index, pd.MultiIndex):
            return _dates_in_levels(index) + found if columns else found
        values = private.values_of(index)
        content = content_of(values)
        if content in ("dates", "text"):
            found.insert(0, Dates(cells_of(values), [index.name], 0, content == "dates", "index"))
        return found

    def index_of_times(self) -> Column | None:
        index = self.data.index
        is_clock = index.dtype.kind in "mM" or isinstance(index, pd.PeriodIndex)
        return from_pandas(index) if is_clock else None

    def scale(self) -> tuple[Column, str] | None:
        index = self.data.index
        ordered = index.dtype.kind in "mMfiu" or index.inferred_type in ("period", "date")
        if ordered and not index.hasnans:
            return from_pandas(index), str(index.name or "")
        return None


def _dates_in_levels(index: pd.MultiIndex) -> list[Dates]:
    found = []
    for number in range(index.nlevels):
        level = Level(index, number)
        content = content_of(level.distinct)
        if content in ("dates", "text"):
            found.append(Dates(level, index.names, number, content == "dates", "index level"))
    return found


@host_for.register(pd.Series)
class Series(Pandas):
    data: pd.Series

    def __init__(self, data: pd.Series) -> None:
        self.data = data
        self.labels = (data.name,)
        self._values = private.values_of(data)
        self.size = len(self._values)

    def column(self, position: int) -> Column:
        return from_values(self._values)

    def series(self, output: Output) -> pd.Series:
        return private.series_like(self.data, to_values(output, self._values.dtype))

    def frame(self, new: list[NewColumns]) -> pd.DataFrame:
        data = self.data
        columns = {label: to_values(out, data.dtype) for _, label, out in each_new(new)}
        out = private.frame_maker(data)(columns, index=data.index, copy=False)
        return private.finalized(out, data)


class _Kinds(NamedTuple):
    """What the kinds of a frame's dtypes show."""

    contents: tuple[Content, ...]
    numeric: list[int]
    objects: list[int]  # the positions of which they show nothing


@functools.lru_cache(maxsize=64)
def _read_kinds(kinds: tuple[str, ...]) -> _Kinds:
    return _Kinds(
        contents=tuple(numpy.CONTENTS.get(kind, "other") for kind in kinds),
        numeric=[position for position, kind in enumerate(kinds) if kind in "fiu"],
        objects=[position for position, kind in enumerate(kinds) if kind == "O"],
    )


@host_for.register(pd.DataFrame)
class Frame(Pandas):
    is_frame = True
    data: pd.DataFrame
    _contents: tuple[Content, ...] = ()

    def __init__(self, data: pd.DataFrame) -> None:
        self.data = data
        self.size = len(data.index)
        self.labels = data.columns  # type: ignore[assignment]
        self._dtypes = private.dtypes_of(data)
        self._kinds = _read_kinds(tuple(map(_KIND, self._dtypes)))

    def _values(self, position: int) -> Values:
        return private.values_at(self.data, position)

    def column(self, position: int) -> Column:
        return from_values(self._values(position))

    def cells(self, position: int) -> Cells:
        return cells_of(self._values(position))

    def numeric(self) -> list[int]:
        unsure = [p for p in self._kinds.objects if not isinstance(self._dtypes[p], pd.StringDtype)]
        return sorted(self._kinds.numeric + [p for p in unsure if holds_numbers(self._values(p))])

    def _listed(self) -> tuple[Hashable, ...]:
        labels = self.data.columns
        if labels.nlevels == 1:
            values = private.values_of(labels)
            if isinstance(values, pd.arrays.ArrowStringArray):  # which pandas is slow to list
                texts = values.__arrow_array__()
                if not texts.null_count:
                    return tuple(texts.to_pylist())
        return tuple(labels.tolist())

    def contents(self) -> tuple[Content, ...]:
        if not self._kinds.objects:
            return self._kinds.contents
        if not self._contents:
            contents = list(self._kinds.contents)
            for position in self._kinds.objects:
                is_text = isinstance(self._dtypes[position], pd.StringDtype)
                contents[position] = "text" if is_text else content_of(self._values(position))
            self._contents = tuple(contents)
        return self._contents

    def code_for(self, positions: Collection[int], keys: Sequence[Hashable]) -> str:
        return f"data.columns.drop({self.other_labels(positions)})"

    def find(self, label: Label) -> list[int]:
        labels = self.data.columns
        unhashable = isinstance(label, tuple) and not all(map(is_label, label))
        if label is None or unhashable or label not in labels:
            return []
        if not labels.is_unique and label in self.positions():  # pandas would search them all
            return self.positions()[label]
        found = labels.get_loc(label)
        if isinstance(found, int):
            return [found]
        return list(np.atleast_1d(np.arange(len(labels))[found]).tolist())

    def blocks(self, positions: list[int]) -> list[Block]:
        if len(positions) == 1 or not self._are_alike(positions):
            return super().blocks(positions)
        is_short = self.size < thresholds.SHORT_COLUMN
        if not (is_short or self._share_an_array(positions[0], positions[-1])):
            return super().blocks(positions)
        if positions == list(range(len(self._dtypes))):
            return [arrays.convert(self.data.to_numpy(), np.float64)]
        if is_short and len(positions) <= thresholds.FEW_STACKED:
            return [self.side_by_side(positions)]
        return [arrays.convert(self.data.iloc[:, positions].to_numpy(), np.float64)]

    def _are_alike(self, positions: list[int]) -> bool:
        """Whether these columns have one numeric dtype of NumPy's."""
        dtype, *others = {self._dtypes[position] for position in positions}
        return not others and isinstance(dtype, np.dtype) and dtype.kind in "fiu"

    def _share_an_array(self, first: int, last: int) -> bool:
        """Such columns come as a view of it."""
        base = np.asarray(self._values(first)).base
        return base is not None and base is np.asarray(self._values(last)).base

    def renamed(self, position: int, suffix: str) -> Label:
        if self.data.columns.nlevels == 1:
            return super().renamed(position, suffix)
        label = self.labels[position]
        return (*label[:-1], f"{label[-1]}{suffix}")

    def frame(self, new: list[NewColumns]) -> pd.DataFrame:
        pieces = self._pieces(new)
        if new[0].labels is None:
            return assembly.replaced(self.data, pieces)
        labels = [label for columns in new for label in columns.labels or ()]
        return assembly.joined(self.data, labels, [values for _, values in pieces])

    def appended(self, labels: list[Label], outputs: list[Output]) -> pd.DataFrame:
        blanks = ("",) * (self.data.columns.nlevels - 1)
        labels = [(n, *blanks) if blanks and not isinstance(n, tuple) else n for n in labels]
        return assembly.joined(self.data, labels, [output.values for output in outputs])

    def matrices(self, new: Matrices, kept: list[int]) -> pd.DataFrame:
        blocks: Sequence[Values] = new.values
        if new.sources:
            results = [NewColumns([*new.sources], Output(values), None) for values in new.values]
            blocks = [values for _, values in self._pieces(results)]
        return assembly.of_matrices(self.data, new, blocks, kept)

    def _pieces(self, new: list[NewColumns]) -> list[assembly.Piece]:
        """Results in their final dtypes, by source: whole blocks where the dtypes allow."""
        pieces: list[assembly.Piece] = []
        for columns in new:
            if len(columns.sources) > 1:
                dtypes = {self._dtypes[source] for source in columns.sources}
                if dtypes <= _WIDE or dtypes == {numpy.SINGLE}:
                    block = to_values(columns.output, dtypes.pop())
                    pieces.append((np.array(columns.sources), block))
                    continue
            for source, _, output in each_new([columns]):
                pieces.append((source, to_values(output, self._dtypes[source])))
        return pieces
