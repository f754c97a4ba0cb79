"""Puts keys, times and results together as a frame of the caller's library."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ewa_frames._call.host import FRAME_MAKERS, Host, Matrices, as_cubes, host_for
from ewa_frames._engine.history import History, last_time
from ewa_frames._engine.reading import latest
from ewa_frames._engine.rows import Clock, Outputs
from ewa_frames._jit import Flags
from ewa_frames._options.request import Request
from ewa_frames._stream.schema import Schema
from ewa_frames._stream.tables.naming import Naming


def current(
    request: Request, schema: Schema, naming: Naming, keys: list[pa.Array], history: History
) -> object:
    """A row for each group: its keys, its latest results and its last time."""
    outputs = latest.current(request.plan, history, schema.width(request))
    lasts = [
        times(Clock(history.fields[last_time(number)], zone))
        for number, zone in enumerate(schema.zones)
    ]
    key_labels = naming.labelled("group_by", len(keys))
    time_labels = naming.labelled("times", len(lasts)) + naming.labelled("order_by", len(lasts))
    if not request.plan.every_pair:
        labels = [*key_labels, *schema.names, *time_labels]
        return frame(schema.kind, labels, [*keys, *floats(outputs), *lasts])
    table = matrices(
        [*key_labels, *time_labels], [*keys, *lasts], schema, outputs, bool(key_labels)
    )
    return table if key_labels else _only_matrix(table)


def _only_matrix(table: object) -> object:
    """One matrix needs no row to tell it from others."""
    if isinstance(table, np.ndarray) and len(table):
        return table[0]
    if isinstance(table, pd.DataFrame) and len(table):
        return table.droplevel(0)
    return table


def times(clock: Clock, absent: Flags | None = None) -> pa.Array:
    array = pa.array(clock.values, mask=absent)
    return array.cast(pa.timestamp(array.type.unit, clock.zone)) if clock.zone else array


def floats(outputs: Outputs) -> list[pa.Array]:
    return [pa.array(out.values, from_pandas=True) for columns in outputs for out in columns]


def frame(library: str, labels: Sequence[Hashable], columns: list[pa.Array]) -> object:
    distinct: dict[Hashable, None] = {}
    for label in labels:
        while label in distinct:  # a key may be smoothed too
            label = f"{label}_"
        distinct[label] = None
    return FRAME_MAKERS[library](pa.table(columns, [*map(str, distinct)]), [*distinct])


def matrices(
    labels: list[Hashable], columns: list[pa.Array], schema: Schema, outputs: Outputs, keyed: bool
) -> object:
    """After these columns. Those of a plain array come as an array, unless they need keys."""
    if schema.columns is None and not keyed:
        return as_cubes([output.values for (output,) in outputs])
    if labels:
        beside = frame(schema.kind, labels, columns)
    else:
        size = len(outputs[0][0].values) * len(outputs) // len(schema.names)
        beside = frame(schema.kind, ["row"], [pa.array(range(size), pa.int64())])
    return matrices_beside(host_for(beside), len(labels), schema, outputs)


def matrices_beside(host: Host, kept: int, schema: Schema, outputs: Outputs) -> object:
    """Beside the first so many columns of a frame."""
    names = schema.columns or schema.names[: len(schema.names) // len(outputs)]
    new = Matrices(names, schema.names, [output.values for (output,) in outputs])
    return host.matrices(new, [*range(kept)])
