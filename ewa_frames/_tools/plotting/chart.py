"""Decides what a plot shows: which panels, on which axis, and which numbers on each."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_frames._call import call
from ewa_frames._call.host import Host, host_for, names_of
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.rows import Rows, each_column
from ewa_frames._jit import Flags, Floats
from ewa_frames._options.request import Request
from ewa_frames._tools.plotting import axis as x_axis
from ewa_frames._tools.plotting.axis import Axis
from ewa_frames._tools.plotting.curves import Curve, Curves
from ewa_frames._tools.plotting.groups import Group, first_groups

MOST_PANELS = 12  # for groups, or for columns
MOST_ACROSS = 4  # columns, when each group has a row of panels

Places = NDArray[np.generic]  # along the x axis, ascending


class Panel(NamedTuple):
    title: str
    y_label: str
    # Panels with equal numbers here share that axis.
    x_scale: int
    y_scale: int


class Trace(NamedTuple):
    """One group's rows of one column, on one panel."""

    panel: int
    x: Places
    observed: Floats
    curves: list[Curve]
    joined: list[Flags]  # for each curve, the rows that its line goes through
    rival: int | None = None  # its number among those that are overlaid


class Chart(NamedTuple):
    panels: list[Panel]
    across: int | None  # how many panels make a row, if the rows mean something
    traces: Iterator[Trace]  # worked out a column at a time, to bound the memory
    axis: Axis
    rivals: int  # how many traces each panel overlays; 0 without `overlay`
    shows_points: bool
    band: float | None
    note: str  # on what is left out


class _Column(NamedTuple):
    name: str
    values: Floats


def decide(data: object, curves: Curves, x: object, overlay: bool) -> Chart:
    request = _with_x(data, curves.request, x)
    in_memory, resolved = call.in_memory(data, request)
    host = host_for(in_memory)
    prepared = call.read(host, resolved)
    axis_names = _names(request, ("x", "times", "order_by"), in_memory)
    axis = x_axis.choose(host, prepared.rows, resolved.per_row.get("x", ()), axis_names)
    key_names = _names(request, ("group_by",), in_memory) or resolved.keys
    groups, count = first_groups(prepared, axis, key_names, None if overlay else MOST_PANELS)
    subject = _Subject(curves, prepared.rows, axis, groups, count, _columns(host, prepared))
    if not overlay:
        return subject.side_by_side()
    return subject.overlaid_groups() if prepared.keys else subject.overlaid_columns()


def _with_x(data: object, request: Request, x: object) -> Request:
    """As a per-row option, `x` is not smoothed, and may name a column that a groupby leaves out."""
    has_clock = "times" in request.per_row or "order_by" in request.per_row
    if x is None and not has_clock and (frame := call.selected_from(data)) is not None:
        dates, _ = x_axis.only_dates(host_for(frame)) or (None, None)
        if dates and dates.place == "column":
            x = dates.label
    if x is None:
        return request
    return request._replace(per_row=request.per_row | {"x": [x]})


def _names(request: Request, options: tuple[str, ...], data: object) -> list[Hashable]:
    """Of the columns of the first of these options that was given."""
    specs = next(filter(None, map(request.per_row.get, options)), [])
    return [name for spec in specs for name in names_of(spec, data)]


def _columns(host: Host, prepared: call.Prepared) -> list[_Column]:
    columns = each_column(*prepared.blocks)
    labels = host.labels_at(prepared.positions) or [None]
    if len(labels) < len(columns):  # an array's own
        labels = [f"column {number}" for number in range(len(columns))]
    return [_Column(_as_name(label), values) for label, values in zip(labels, columns, strict=True)]


def _as_name(label: Hashable) -> str:
    if isinstance(label, tuple):
        return ", ".join(str(level) for level in label if level != "")
    return "" if label is None else str(label)


class _Subject(NamedTuple):
    """All that could be drawn, with a method for each way to arrange it."""

    curves: Curves
    rows: Rows
    axis: Axis
    groups: list[Group]
    group_count: int
    columns: list[_Column]

    def side_by_side(self) -> Chart:
        """A panel for each group and column, with a curve for each decay."""
        is_grid = len(self.groups) > 1 and len(self.columns) > 1
        columns = self._first_columns(len(self.groups))
        shares_x = self._groups_span_alike()
        panels: list[Panel] = []
        for row, group in enumerate(self.groups):
            for column in columns:
                y_label = self.curves.y_label(column.name)
                panels.append(Panel(group.name, y_label, 0 if shares_x else row, len(panels)))

        def traces() -> Iterator[Trace]:
            for place, column in enumerate(columns):
                curves = self.curves.of(column.values, self.rows)
                for row, group in enumerate(self.groups):
                    yield self._trace(row * len(columns) + place, column, group, curves)

        across = len(columns) if is_grid else None
        return self._chart(panels, across, traces(), self.axis, 0, len(columns))

    def overlaid_groups(self) -> Chart:
        """A panel for each decay and column, with a curve for each group."""
        decays = self.curves.names
        columns = self._first_columns(len(decays))
        panels = [
            Panel(decay, self.curves.y_label(column.name), 0, place)
            for decay in decays
            for place, column in enumerate(columns)
        ]

        def traces() -> Iterator[Trace]:
            for place, column in enumerate(columns):
                for decay, curve in enumerate(self.curves.of(column.values, self.rows)):
                    panel = decay * len(columns) + place
                    for rival, group in enumerate(self.groups):
                        named = Curve(group.name, curve.values, curve.band)
                        yield self._trace(panel, column, group, [named], rival)

        axis = self.axis
        if axis.counts_rows:
            axis = Axis(axis.clock, "row in its group", counts_rows=True)
        across = len(columns) if len(decays) > 1 and len(columns) > 1 else None
        return self._chart(panels, across, traces(), axis, len(self.groups), len(columns))

    def overlaid_columns(self) -> Chart:
        """A panel for each decay, with a curve for each column."""
        [everything] = self.groups
        panels = [Panel(decay, self.curves.y_label(""), 0, 0) for decay in self.curves.names]

        def traces() -> Iterator[Trace]:
            for rival, column in enumerate(self.columns):
                for decay, curve in enumerate(self.curves.of(column.values, self.rows)):
                    named = Curve(column.name, curve.values, curve.band)
                    yield self._trace(decay, column, everything, [named], rival)

        count = len(self.columns)
        return self._chart(panels, None, traces(), self.axis, count, count)

    def _first_columns(self, panels_for_each: int) -> list[_Column]:
        """As many as fit in a list of panels, or else across a grid."""
        return self.columns[: max(MOST_PANELS // panels_for_each, MOST_ACROSS)]

    def _groups_span_alike(self) -> bool:
        """Whether a typical group would fill half of an axis that they all shared."""
        if len(self.groups) == 1:
            return True
        if self.axis.counts_rows:
            return False
        places = arrays.ticks(self.axis.clock.values)
        ends = np.array([places[group.rows][[0, -1]] for group in self.groups], float)
        return bool(2 * np.median(np.ptp(ends, axis=1)) >= np.ptp(ends))

    def _trace(
        self,
        panel: int,
        column: _Column,
        group: Group,
        curves: list[Curve],
        rival: int | None = None,
    ) -> Trace:
        x = self.axis.clock.values[group.rows]
        if rival is not None and self.axis.counts_rows and len(self.groups) > 1:
            x = np.arange(len(x))  # so that runs that are stacked in a frame start together
        observed = column.values[group.rows]
        own = [curve.at(group.rows) for curve in curves]
        return Trace(panel, x, observed, own, [self._joined(observed, c) for c in own], rival)

    def _joined(self, observed: Floats, curve: Curve) -> Flags:
        """The observations and, for a result that moves in a gap as a count does, the gaps."""
        present = np.isfinite(observed)
        if self.curves.is_level or self.curves.statistic.steady:
            return present
        before_the_end = np.logical_or.accumulate(present[::-1])[::-1]
        moving: Flags = before_the_end & ~np.isnan(curve.values)
        return present | moving

    def _chart(
        self,
        panels: list[Panel],
        across: int | None,
        traces: Iterator[Trace],
        axis: Axis,
        rivals: int,
        columns: int,
    ) -> Chart:
        shares = []
        if len(self.groups) < self.group_count:
            shares.append(f"{len(self.groups)} of {self.group_count:,} groups")
        if columns < len(self.columns):
            shares.append(f"{columns} of {len(self.columns):,} columns")
        note = f"the first {' and '.join(shares)}" if shares else ""
        curves = self.curves
        return Chart(panels, across, traces, axis, rivals, curves.is_level, curves.band, note)
