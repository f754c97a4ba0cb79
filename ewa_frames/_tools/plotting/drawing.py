"""Draws a chart with Matplotlib: the figure, its labels, and the colours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import matplotlib as mpl
import numpy as np
from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.typing import ColorType
from numpy.typing import NDArray

from ewa_frames._tools.plotting import marks, ticks
from ewa_frames._tools.plotting.chart import Chart, Trace
from ewa_frames.decay import is_number

MOST_STACKED = 5  # panels in one column
MOST_WITH_POINTS = 10  # overlaid curves that keep their raw points
MOST_NAMED = 20  # overlaid curves that colours can tell apart
MOST_INSIDE = 6  # entries of a legend that lies on a panel; more go beside it
GREY, ALARM = "0.45", "crimson"


@dataclass(frozen=True)
class Look:
    """The options that change no number, spelled as in pandas."""

    title: str | None
    figsize: tuple[float, float] | None
    logy: bool | Literal["sym"]
    ylim: tuple[float | None, float | None] | None

    def __post_init__(self) -> None:
        if self.logy not in (True, False, "sym"):
            raise ValueError(f'logy must be True, False or "sym"; got {self.logy!r}')
        for name, pair, example in (
            ("figsize", self.figsize, "(8, 3), in inches"),
            ("ylim", self.ylim, "(0, 10) or (0, None)"),
        ):
            if pair is not None and not _is_pair(pair):
                raise ValueError(f"{name} is a pair of numbers, like {example}; got {pair!r}")


def _is_pair(value: object) -> bool:
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != 2:
        return False
    return all(end is None or is_number(end) for end in value)


def draw(chart: Chart, look: Look, given: object) -> Axes | NDArray[np.object_]:
    """On the `given` axes, or else on a new figure."""
    axes = _new_axes(chart) if given is None else _given_axes(given, len(chart.panels))
    panels: list[Axes] = axes.ravel().tolist()
    if look.figsize is not None:
        panels[0].figure.figure.set_size_inches(look.figsize)
    _set_scales(panels, chart, look)
    for trace in chart.traces:
        _draw_trace(panels[trace.panel], trace, chart)
    if look.ylim is not None:  # again, now that an end that is None can follow the data
        for panel in panels:
            panel.set_ylim(*look.ylim)
    is_own = given is None
    _name_panels(panels, chart, is_own)
    _label_x(panels, chart, is_own)
    _add_legend(panels, chart, is_own)
    _add_title(panels, chart, look.title)
    return panels[0] if len(panels) == 1 else axes


def _literal(text: str) -> str:
    """Matplotlib leaves a name that starts with an underscore out of a legend, and reads what lies
    between two dollar signs as a formula."""
    if text.startswith("_"):
        text = f" {text}"
    return text.replace("$", r"\$") if text.count("$") > 1 else text


def _across(chart: Chart) -> int:
    count = len(chart.panels)
    if chart.across:
        return chart.across
    if count <= MOST_STACKED:
        return 1
    return 2 if count in (6, 7, 8, 10) else 3


def _new_axes(chart: Chart) -> NDArray[np.object_]:
    across = _across(chart)
    down = math.ceil(len(chart.panels) / across)
    size = max(10, 4 * across), max(4, 1 + 1.8 * down)
    figure = pyplot.figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(down, across)
    x_scales: dict[int, Axes] = {}
    y_scales: dict[int, Axes] = {}
    axes = np.empty(len(chart.panels), object)
    for number, planned in enumerate(chart.panels):
        sharex, sharey = x_scales.get(planned.x_scale), y_scales.get(planned.y_scale)
        axes[number] = figure.add_subplot(grid[number], sharex=sharex, sharey=sharey)
        x_scales.setdefault(planned.x_scale, axes[number])
        y_scales.setdefault(planned.y_scale, axes[number])
    return axes


def _given_axes(given: object, count: int) -> NDArray[np.object_]:
    axes = np.atleast_1d(np.asarray(given, object))
    if not all(isinstance(panel, Axes) for panel in axes.flat):
        raise TypeError(f"ax takes Matplotlib axes; got {type(given).__name__}")
    if axes.size != count:
        raise ValueError(
            f"ax must hold {count} axes, one for each panel; got {axes.size}. To draw several "
            "groups or columns on one, give overlay=True"
        )
    return axes


def _set_scales(panels: Sequence[Axes], chart: Chart, look: Look) -> None:
    """Before the points, which are thinned to what will be in view."""
    kind = ticks.kind_of(chart.axis.clock)
    for panel in panels:
        if look.logy:
            panel.set_yscale("symlog" if look.logy == "sym" else "log")
        if look.ylim is not None and None not in look.ylim:
            panel.set_ylim(*look.ylim)
        if kind == "i":
            ticks.of_whole_numbers(panel)
        elif kind == "M":
            ticks.of_dates(panel, chart.axis.clock.zone)


def _draw_trace(panel: Axes, trace: Trace, chart: Chart) -> None:
    own_color = None if trace.rival is None else _rival_color(trace.rival, chart.rivals)
    if chart.shows_points and chart.rivals <= MOST_WITH_POINTS:
        marks.points(panel, trace.x, trace.observed, own_color or GREY, faint=chart.rivals > 1)
    is_crowd = chart.rivals > MOST_NAMED
    for curve, joined in zip(trace.curves, trace.joined, strict=True):
        x, shown = trace.x[joined], curve.at(np.flatnonzero(joined))
        color = marks.line(panel, x, shown.values, _literal(curve.name), own_color, faint=is_crowd)
        marks.infinities(panel, trace.x, curve.values, color)
        if shown.band:
            label = f"± {chart.band:g} std"
            marks.band(panel, x, shown.band.low, shown.band.high, color, label)
            outside = shown.band.outside
            is_alone = own_color is None and len(trace.curves) == 1
            y = trace.observed[joined][outside]
            marks.outliers(panel, x[outside], y, ALARM if is_alone else color)
    marks.infinities(panel, trace.x, trace.observed, own_color or ALARM)


def _rival_color(number: int, count: int) -> ColorType:
    if count <= len(mpl.rcParams["axes.prop_cycle"]):
        return f"C{number}"
    if count <= MOST_NAMED:  # the ten dark ones, and then the ten light ones
        return mpl.colormaps["tab20"](2 * number % 20 + number // 10)
    return mpl.colormaps["viridis"](0.9 * number / count)


def _name_panels(panels: Sequence[Axes], chart: Chart, is_own: bool) -> None:
    is_small = is_own and _across(chart) > 1
    for panel, planned in zip(panels, chart.panels, strict=True):
        if planned.title:
            panel.set_title(_literal(planned.title))
        if is_small and not planned.title:  # a long name has more room on top
            panel.set_title(_literal(planned.y_label))
        else:
            panel.set_ylabel(_literal(planned.y_label))


def _label_x(panels: Sequence[Axes], chart: Chart, is_own: bool) -> None:
    """Along the bottom. A panel needs no ticks of its own above another with the same."""
    across = _across(chart) if is_own else 1
    for panel in panels[-across:]:
        panel.set_xlabel(_literal(chart.axis.label))
    if not is_own:
        return
    for panel, planned, below in zip(panels, chart.panels, chart.panels[across:], strict=False):
        if planned.x_scale == below.x_scale:
            panel.tick_params(labelbottom=False)


def _add_legend(panels: Sequence[Axes], chart: Chart, is_own: bool) -> None:
    """One for all the panels, with each name once, and the curves before what goes with them."""
    if chart.rivals > MOST_NAMED:
        return
    named: dict[str, Artist] = {}
    for panel in panels:
        for artist, label in zip(*panel.get_legend_handles_labels(), strict=True):
            named.setdefault(label, artist)
    labels = sorted(named, key=lambda label: (label == marks.OUTSIDE, label.startswith("± ")))
    handles = [named[label] for label in labels]
    if not labels:
        return
    first = panels[0]
    if len(labels) <= MOST_INSIDE or not is_own:
        first.legend(handles, labels, fontsize="small")
    elif len(panels) == 1:
        first.legend(handles, labels, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    else:
        first.figure.legend(handles, labels, fontsize="small", loc="outside right center")


def _add_title(panels: Sequence[Axes], chart: Chart, title: str | None) -> None:
    remarks = [chart.note]
    if len(panels) == 1:
        remarks.insert(0, _literal(chart.panels[0].title))
    if chart.rivals > MOST_NAMED:
        remarks.append(f"{chart.rivals:,} curves")
    remark = ", ".join(filter(None, remarks))
    text = f"{title} ({remark})" if title and remark else title or remark
    if text and len(panels) == 1:
        panels[0].set_title(text)
    elif text:
        panels[0].figure.suptitle(text)
