"""What a stream's chunks look like, and the checks that each new one looks the same."""

from collections.abc import Hashable
from typing import NamedTuple

from ewa_frames._call import call
from ewa_frames._call.host import Host
from ewa_frames._engine.rows import width
from ewa_frames._options.request import Request
from ewa_frames._stream.records import Records


class Schema(NamedTuple):
    """A state file has these fields under these names."""

    kind: str  # the `Host.library` of the latest chunk
    columns: list[Hashable] | None  # the smoothed columns of a frame
    names: list[Hashable]  # of the results, by the plan's result and then by column
    zones: list[str | None]  # of the times or order keys

    @classmethod
    def of(cls, host: Host, prepared: call.Prepared, names: list[Hashable]) -> "Schema":
        columns = host.labels_at(prepared.positions) if host.is_frame else None
        return cls(host.library, columns, names, [clock.zone for clock in prepared.rows.clocks])

    @classmethod
    def in_advance(cls, request: Request) -> "Schema":
        """Of a stream with times that has seen no row."""
        columns = ["count"] if request.counts_rows else request.columns
        if isinstance(columns, str):
            columns = [columns]
        if not isinstance(columns, list | tuple):
            raise ValueError("the stream has seen no rows yet, so name its results with columns=")
        names = [
            f"{name}{suffix}" if suffix else name for suffix in request.suffixes for name in columns
        ]
        return cls("pandas", list(columns), names, [None])

    def width(self, request: Request) -> int:
        """How many columns are smoothed."""
        return len(self.names) // len(request.suffixes)


def read_chunk(
    host: Host, request: Request, before: Schema | None, each_row: bool
) -> tuple[call.Prepared, Schema]:
    """The first chunk with rows chooses the columns, and later ones must have them."""
    if before and before.columns and host.is_frame:
        pinned = request.pinned(before.columns, ["text"])
        prepared = call.read(host, pinned, chunked=True, each_row=each_row)
        if request.columns is None:
            _refuse_new_numbers(host, prepared)
    else:
        prepared = call.read(host, request, chunked=True, each_row=each_row)
    if before is None:
        schema = Schema.of(host, prepared, call.table_labels(host, request, prepared))
    else:
        schema = Schema.of(host, prepared, before.names)
        if isinstance(host, Records):  # which have no library, nor a zone for all their times
            schema = Schema(before.kind, schema.columns, before.names, before.zones)
        if host.size and width(*prepared.blocks) != before.width(request):
            raise ValueError(
                f"this chunk has {width(*prepared.blocks)} columns to smooth, but the stream has "
                f"{before.width(request)}"
            )
    _refuse_namesakes(schema.columns or [])
    return prepared, schema


def _refuse_new_numbers(host: Host, prepared: call.Prepared) -> None:
    if new := set(host.numeric()).difference(prepared.used, prepared.positions):
        raise ValueError(
            f"column {host.labels[min(new)]!r} is numeric in this chunk, but was not in the "
            "first, which chose the columns to smooth. Name them with columns="
        )


def _refuse_namesakes(columns: list[Hashable]) -> None:
    if len(set(columns)) < len(columns):
        raise ValueError(
            f"a stream tells columns apart by name, but {columns} has one twice; rename it"
        )
