"""Arrow arrays, record batches and tables."""

import json
from collections.abc import Collection, Hashable, Sequence

import pyarrow as pa

from ewa_frames._call.host import (
    FRAME_MAKERS,
    Cells,
    Content,
    Host,
    Indexed,
    Matrices,
    NewColumns,
    each_new,
    host_for,
    to_column,
)
from ewa_frames._columns import Coded, Column, Selection, looked_up, numbers, unpacked
from ewa_frames._engine.rows import Output

_KINDS: dict[Content, list[pa.DataType]] = {
    "integers": [pa.type_for_alias(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)],
    "booleans": [pa.bool_()],
    "dates": [pa.timestamp("s"), pa.date32(), pa.date64()],
    "text": [pa.string(), pa.large_string(), pa.string_view()],
}
# By a type's number, which leaves out units and zones. An extension type may have no hash.
_CONTENTS = {kind.id: content for content, kinds in _KINDS.items() for kind in kinds}


@to_column.register(pa.Array | pa.ChunkedArray)
def from_arrow(values: pa.Array | pa.ChunkedArray, option: str = "") -> Column:
    column = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
    kind = column.type
    if pa.types.is_dictionary(kind):
        if not kind.ordered:
            return from_arrow(looked_up(column))

        def decode(rows: Selection) -> Column:
            values = looked_up(column)
            return from_arrow(values[rows] if isinstance(rows, slice) else values.take(rows))

        return Coded(column, True, decode)
    if getattr(kind, "extension_name", "") in ("pandas.period", "pandas.interval"):
        return to_column(column.to_pandas(), option)
    return unpacked(column)


def to_arrow(output: Output, like: pa.DataType | None) -> pa.Array:
    return numbers.to_arrow(output, like == pa.float32())


def content_of(kind: pa.DataType) -> Content:
    return _CONTENTS.get(kind.id, "other")


def _inherited(old: pa.Field) -> dict[bytes, bytes] | None:
    """The metadata that results keep when they take a field's place. Its type they do not keep."""
    items = (old.metadata or {}).items()
    return {key: value for key, value in items if not key.startswith(b"ARROW:extension:")} or None


def _metadata_with(schema: pa.Schema, changed: set[str]) -> dict[bytes, bytes] | None:
    """A schema's metadata once some fields have new types. `to_pandas` would cast them back."""
    metadata: dict[bytes, bytes] | None = schema.metadata
    if not (changed and metadata and (pandas := schema.pandas_metadata)):
        return metadata
    for entry in pandas["columns"]:
        if entry["field_name"] in changed:
            entry.update(pandas_type="float64", numpy_type="float64", metadata=None)
    return metadata | {b"pandas": json.dumps(pandas).encode()}


FRAME_MAKERS["arrow"] = lambda table, labels: table


@host_for.register(pa.Array | pa.ChunkedArray)
class Array(Host):
    library = "arrow"
    labels = (None,)

    def __init__(self, data: pa.Array | pa.ChunkedArray) -> None:
        self.data = data
        self.size = len(data)

    def column(self, position: int) -> Column:
        return from_arrow(self.data)

    def series(self, output: Output) -> pa.Array | pa.ChunkedArray:
        array = to_arrow(output, self.data.type)
        return array if isinstance(self.data, pa.Array) else pa.chunked_array([array])

    def frame(self, new: list[NewColumns]) -> pa.Table:
        like = self.data.type
        return pa.table({label: to_arrow(out, like) for _, label, out in each_new(new)})


@host_for.register(pa.Table | pa.RecordBatch)
class Table(Host):
    library = "arrow"
    is_frame = True

    def __init__(self, data: pa.Table | pa.RecordBatch) -> None:
        self.data = data
        self.size = data.num_rows
        self.labels = data.column_names

    def column(self, position: int) -> Column:
        return from_arrow(self.data.column(position))

    def numeric(self) -> list[int]:
        schema = self.data.schema
        # A table from pandas keeps its index among the columns.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        return [
            i for i, f in enumerate(schema) if numbers.is_numeric(f.type) and f.name not in index
        ]

    def contents(self) -> tuple[Content, ...]:
        return tuple(map(content_of, self.data.schema.types))

    def cells(self, position: int) -> Cells:
        return Indexed(self.data.column(position))

    def code_for(self, positions: Collection[int], keys: Sequence[Hashable]) -> str:
        return f"data.drop_columns({self.other_labels(positions)}).column_names"

    def frame(self, new: list[NewColumns]) -> pa.Table | pa.RecordBatch:
        fields = list(self.data.schema)
        columns = list(self.data.columns)
        changed = set()
        for source, label, output in each_new(new):
            old = self.data.field(source)
            array = to_arrow(output, old.type)
            if label is None:
                fields[source] = pa.field(old.name, array.type, metadata=_inherited(old))
                columns[source] = array
                if array.type != old.type:
                    changed.add(old.name)
            else:
                fields.append(pa.field(label, array.type))
                columns.append(array)
        schema = pa.schema(fields, _metadata_with(self.data.schema, changed))
        return type(self.data).from_arrays(columns, schema=schema)

    def appended(self, labels: list[Hashable], outputs: list[Output]) -> pa.Table | pa.RecordBatch:
        data = self.data
        for label, output in zip(labels, outputs, strict=True):
            data = data.append_column(str(label), to_arrow(output, pa.float64()))
        return data

    def matrices(self, new: Matrices, kept: list[int]) -> pa.Table | pa.RecordBatch:
        data = self.data
        rows, numbers = new.places()
        columns = {self.labels[position]: data.column(position).take(rows) for position in kept}
        columns["column"] = pa.array(map(str, new.names), pa.string()).take(numbers)
        for label, output, source in new.columns(self.labels_at(kept)):
            columns[label] = to_arrow(output, None if source is None else data.field(source).type)
        return type(data).from_pydict(columns)
