"""Checks a state file of format 1, and brings it up to date."""

import io
import re
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._columns import single_array
from ewa_frames._engine.plan import Duration
from ewa_frames._jit import Floats
from ewa_frames._jit.ops import flatten
from ewa_frames._options.durations import parse_duration
from ewa_frames._options.request import Request
from ewa_frames._statistics.mean import Mean
from ewa_frames._statistics.spread import Centre, Spread
from ewa_frames._stream.saving.columns import Columns, Saved, arrow_schema, require

if TYPE_CHECKING:
    from pyarrow.parquet import ColumnChunkMetaData, FileMetaData

_SPANS = "halflife", "per", "window"


def checksum(header: bytes, columns: Columns) -> bytes:
    crc = zlib.crc32(header)
    for name in sorted(columns):
        crc = zlib.crc32(name.encode() + columns[name].values.tobytes(), crc)
    return str(crc).encode()


def options(saved: Mapping[str, object]) -> dict[str, object]:
    return {name: _as_meant(value) if name in _SPANS else value for name, value in saved.items()}


def _as_meant(span: object) -> object:
    """Duration text keeps the meaning that pandas gave it, which the state was made with."""
    if isinstance(span, list | tuple):
        return [*map(_as_meant, span)]
    if not isinstance(span, str):
        return span
    meant = pd.Timedelta(re.sub(r"(?<![A-Za-z])[dw](?![A-Za-z])", lambda u: u[0].upper(), span))
    try:
        same = parse_duration("", span).size == parse_duration("", meant).size
    except ValueError:
        return meant
    return span if same else meant


def keys(table: pa.Table, footer: "FileMetaData") -> list[pa.Array]:
    """No checksum covers these, but the footer has their types twice, and their extremes."""
    import pyarrow.parquet as pq

    read = table.select([name for name in table.column_names if name.startswith("key.")])
    types = list(arrow_schema(footer.metadata[b"ARROW:schema"]))[: read.num_columns]
    cast = read.cast(pa.schema(types))
    if types and len(cast):
        file = io.BytesIO()
        pq.write_table(cast, file, row_group_size=footer.row_group(0).num_rows)
        again = pq.ParquetFile(file)
        require(again.read().equals(read))
        for group, column in np.ndindex(footer.num_row_groups, again.metadata.num_columns):
            _compare(*(f.row_group(group).column(column) for f in (footer, again.metadata)))
    return [single_array(key) for key in cast.columns]


def _compare(saved: "ColumnChunkMetaData", rewritten: "ColumnChunkMetaData") -> None:
    require(saved.physical_type == rewritten.physical_type)  # or `statistics` aborts the process
    old, new = saved.statistics, rewritten.statistics
    if old and new:
        require(old.null_count == new.null_count)
        if old.has_min_max and new.has_min_max:
            require((old.min_raw, old.max_raw) == (new.min_raw, new.max_raw))


def columns(saved: Columns, request: Request) -> Columns:
    """Under today's names. A shift that kept results now keeps tracks, unless it is steady."""
    outdated = "shift/", "window/decays"
    found = {name: column for name, column in saved.items() if not name.startswith(outdated)}
    for name in saved:
        if name.startswith("value."):  # a walk had only one reader
            found[f"{name}.0"] = found.pop(name)
        if name.startswith("shift/result."):
            found |= _shift(saved, request, name.removeprefix("shift/result."))
    return found


def _shift(saved: Columns, request: Request, task: str) -> Columns:
    """What the shift of one walk over one column now keeps. `task` has their numbers."""
    plan = request.plan
    walk = plan.walks[int(task.split(".")[0])]
    lengths = saved[f"shift/result.{task}"].lengths
    if lengths is None:
        raise ValueError("a shift holds no lists")
    if isinstance(plan.window, Duration):
        return {"blind": Saved(np.ones(len(lengths)))}
    fields = _tracks(saved, request.statistics[0].name, task, timed=bool(walk.per))
    found = {
        f"shift.{walk.shift}/result.{task}.{number}": Saved(field, lengths)
        for number, field in enumerate(fields)
    }
    if len(fields) == 1:
        return found
    if not plan.window:  # the latest step's track is known in full
        tracks = saved[f"track.{task}"].values.reshape(len(lengths), len(fields))
        for field, latest in zip(fields, tracks.T, strict=True):
            field[np.cumsum(lengths) - 1] = latest
    if walk.per:
        times = np.repeat(saved["last.0"].values, lengths)
        found[f"shift.{walk.shift}/time"] = Saved(times, lengths)
    return found


def _tracks(saved: Columns, statistic: str, task: str, timed: bool) -> list[Floats]:
    """The fields of tracks that give the saved results or, for a steady walk, those themselves."""
    results: Any = saved[f"shift/result.{task}"].values  # a state's fields are arrays here
    track: tuple[object, ...] = (results,)
    if statistic == "zscore":
        means: Any = saved[f"shift/mean.{task}"].values
        spread = Spread(1.0, results > 0, Centre(means), results**2)
        track = 1.0, np.where(np.isnan(means), 0, np.inf), spread
    elif statistic == "sum":  # with times, its age is unknown
        track = 1.0, np.where(np.isnan(results) | timed, 0, np.inf), Mean(1.0, results)
    return [np.full(len(results), field, float) for field in flatten(track)]
