"""Curves for several decays or groups, over the raw points."""

import functools
from itertools import product
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ewa_frames._call import call
from ewa_frames._call.host import Host, host_for
from ewa_frames._columns import clocks, keys
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.sorting import argsort
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import Clock, Rows, each_column
from ewa_frames._engine.running import pipeline
from ewa_frames._jit import Floats
from ewa_frames._options.declared import Beta, Options, documented
from ewa_frames._options.durations import DURATIONS, as_text
from ewa_frames._options.parse import parse
from ewa_frames._options.request import Request
from ewa_frames._statistics import STATISTICS
from ewa_frames._statistics.record import Statistic
from ewa_frames._tools import marks
from ewa_frames._tools.extras import require
from ewa_frames.decay import SPELLINGS, Decay, is_finite, is_number, only_spelling

MOST_PANELS = 12


def plot(
    data: Any,
    beta: Beta = None,
    bias_correct: bool = True,
    *,
    statistic: str = "mean",
    other: Any = None,
    band: float | None = None,
    overlay: bool = False,
    title: str | None = None,
    ax: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Draws a statistic for each decay, over the raw points if it is on their scale.

    Each group and column gets a panel. With `overlay`, the groups share one, and each decay gets
    its own. `band` shades so many standard deviations on each side. The default decays are 0.5,
    0.9 and 0.98, or 0.9 alone with `overlay` or `band`. Returns the Matplotlib axes, as an array
    if there are several; `ax` gives the same number to draw on.

    >>> import pandas as pd
    >>> ax = pd.Series([3, 5, 4, 6, 5, 7]).ewa.plot(halflife=[1, 7])
    >>> ax.get_legend().get_texts()[-1].get_text()
    'half-life 7'
    """
    pyplot = require("matplotlib.pyplot", "notebook")
    given: dict[str, Any] = {"beta": beta, "other": other, **options}
    if bias_correct is not True:
        given["bias_correct"] = bias_correct
    if all(given.get(name) is None for name in SPELLINGS):
        given["beta"] = 0.9 if overlay or band else [0.5, 0.9, 0.98]
    request = _request(statistic, given, band)
    level = _is_level(request.statistics[0])
    data, request = call.in_memory(data, request)
    host = host_for(data)
    prepared = call.read(host, request)
    groups, columns = _groups(prepared), each_column(*prepared.blocks)
    if overlay and not prepared.keys:
        raise ValueError("overlay draws groups on one axis: give group_by, or leave it out")
    decays = _decay_names(given, statistic if level else "mean")
    axes = _axes(pyplot, ax, len(decays if overlay else groups), len(columns))
    clock, x_label = _axis(host, request, prepared, overlay)
    for panel in axes.flat:
        _set_ticks(pyplot, panel, clock)
    members = [_in_order(clock.values, belongs, prepared.rows.absent) for _, belongs in groups]
    for number, column in enumerate(columns):
        panels = axes.flat[number :: len(columns)]
        curves = _results(request.plan, prepared.rows, column)
        spreads = _spreads(statistic, given, prepared.rows, column, curves) if band else []
        for (group, rows), (decay, curve) in product(enumerate(members), enumerate(curves)):
            panel, name = panels[decay if overlay else group], groups[group][0]
            x, y, result = clock.values[rows], column[rows], curve[rows]
            color = f"C{group}" if overlay else None
            if level and (overlay or not decay):
                marks.points(panel, x, y, color or "0.45")
            shown = np.isfinite(y)
            if not (level or request.statistics[0].steady):  # it moves in a gap, as a count does
                shown |= np.logical_or.accumulate(shown[::-1])[::-1] & ~np.isnan(result)
            style = {"label": name if overlay else decays[decay], "color": color}
            if overlay and group >= len(pyplot.rcParams["axes.prop_cycle"]):
                style["linestyle"] = "--"  # the colours have come round again
            color = marks.line(panel, x[shown], result[shown], **style)
            if band:
                middle, reach = result[shown], band * spreads[decay][rows][shown]
                last = group == len(groups) - 1 if overlay else decay == len(curves) - 1
                style = {"color": color, "label": f"± {band:g} std" if last else None}
                marks.band(panel, x[shown], middle - reach, middle + reach, **style)
            marks.infinities(panel, x, result, color)
            if overlay or decay == len(curves) - 1:
                marks.infinities(panel, x, y, color if overlay else "crimson")
            if heading := decays[decay] if overlay else name:
                panel.set_title(heading)
        for panel in panels:
            unit = _per(given) if request.statistics[0].needs_unit else ""
            panel.set_ylabel(_y_label(host, prepared, number, "" if level else statistic) + unit)
    axes.flat[0].legend(fontsize="small")
    axes.flat[-1].set_xlabel(x_label)
    if title is not None and axes.size == 1:
        axes.item().set_title(f"{title} ({heading})" if heading else title)
    elif title is not None:
        axes.flat[0].figure.suptitle(title)
    return axes.item() if axes.size == 1 else axes


documented(plot, ["at"])


def _request(statistic: str, given: dict[str, Any], band: Any) -> Request:
    if not isinstance(statistic, str):
        raise TypeError(
            f"plot draws one statistic; got {statistic!r}. Call it for each, with ax= to share axes"
        )
    if statistic in STATISTICS and "on" in STATISTICS[statistic].inputs:
        raise ValueError(
            f"plot draws one result, and {statistic} gives several: call {statistic}, and plot its "
            "columns"
        )
    request = parse(statistic, given)
    if "at" in request.per_row:
        raise TypeError("plot draws each result at its own row: leave out at")
    if request.plan.every_pair:
        raise TypeError(f"plot draws no matrices: give {statistic} its second series as other")
    if band is not None and not (is_number(band) and is_finite(band) and band > 0):
        raise ValueError(f"band is a positive number of standard deviations, like 2; got {band!r}")
    if band and not _is_level(request.statistics[0]):
        raise ValueError(f"a band is on the data's scale, and {statistic} is not: leave out band")
    # A plot replaces no column, so integers need no guard.
    return request if request.appends else request._replace(suffixes=("",), several=True)


@functools.cache
def _is_level(statistic: Statistic) -> bool:
    """Whether a statistic is on the data's scale, which shows in its giving a constant back."""
    constant = np.full(3, 7.0)
    request = parse(statistic.name, {"beta": 0.5, **dict.fromkeys(statistic.inputs, constant)})
    return bool(np.isclose(call.apply(constant, request)[-1], 7))


def _results(plan: Plan, rows: Rows, column: Floats) -> list[Floats]:
    return [outputs[0].values for outputs in pipeline.outputs(plan, rows, [column])]


def _spreads(
    statistic: str, given: dict[str, Any], rows: Rows, column: Floats, curves: list[Floats]
) -> list[Floats]:
    """The standard deviation about each curve."""
    if statistic == "mean" and not (given.get("center") or given.get("interpolation")):
        return _results(parse(["mean", "std"], given).plan, rows, column)[len(curves) :]
    # `std` is about the plain mean. Any other curve gets its own root mean square residual.
    unit = {} if given.get("halflife") is None else {"per": None}  # which only a line takes
    plan = parse("mean", given | unit | {"init": None, "bias_correct": True}).plan
    with np.errstate(over="ignore"):
        squares = [(column - curve) ** 2 for curve in curves]
    return [np.sqrt(_results(plan, rows, square)[decay]) for decay, square in enumerate(squares)]


def _decay_names(given: dict[str, Any], statistic: str) -> list[str]:
    """Each decay as it was spelled, after what tells its curve from a plain mean's."""
    spelling, value = only_spelling(given)
    word = {"beta": "β", "alpha": "α", "halflife": "half-life"}.get(spelling, spelling)
    kind = "centred, " if given.get("center") else "" if statistic == "mean" else f"{statistic}, "
    per = "" if spelling == "halflife" else _per(given)  # there it is only a slope's unit

    def text(decay: Any) -> str:
        decay = decay.beta if isinstance(decay, Decay) else decay
        if spelling == "halflife" and isinstance(decay, DURATIONS):
            return as_text(decay)
        return f"{'= ' * (len(word) == 1)}{decay:.8g}{per}" if is_number(decay) else "for each row"

    listed = isinstance(value, list | tuple | range | np.ndarray)
    return [f"{kind}{word.replace('_', ' ')} {text(d)}" for d in (value if listed else [value])]


def _per(given: dict[str, Any]) -> str:
    return "" if given.get("per") is None else f" per {as_text(given['per'])}"


def _y_label(host: Host, prepared: call.Prepared, number: int, statistic: str) -> str:
    label = host.labels[prepared.positions[number * host.is_frame]] if prepared.positions else None
    return " of ".join(filter(None, [statistic, "" if label is None else str(label)]))


def _set_ticks(pyplot: Any, panel: Any, clock: Clock) -> None:
    if clock.values.dtype.kind == "i" and isinstance(
        panel.xaxis.get_major_locator(), pyplot.MaxNLocator
    ):
        panel.locator_params("x", integer=True)
    elif clock.values.dtype.kind == "M":
        dates, zone = require("matplotlib.dates", "notebook"), pd.Timestamp(0, tz=clock.zone).tzinfo
        panel.xaxis.axis_date(zone)
        locator = panel.xaxis.get_major_locator()
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))


def _groups(prepared: call.Prepared) -> list[tuple[str, Any]]:
    """Each group's title, and which rows are in it."""
    rows = prepared.rows
    if not prepared.keys:
        return [("", None)]
    taking_part = np.arange(rows.size) if rows.absent is None else np.flatnonzero(~rows.absent)
    last = rows.groups.take(taking_part).end_rows()
    examples = taking_part[last[last >= 0]]
    if len(examples) > MOST_PANELS:
        raise ValueError(
            f"the data has {len(examples)} groups, and at most {MOST_PANELS} stay readable. "
            "Filter it to the groups of interest first"
        )
    titles = zip(*(keys.values_at(key, examples).to_pylist() for key in prepared.keys), strict=True)
    codes = rows.groups.codes
    named = [
        (", ".join(map(str, title)), codes == codes[row] if len(codes) else None)
        for title, row in zip(titles, examples, strict=True)
    ]
    named.sort(key=lambda group: (len(group[0]) * group[0].isdigit(), group[0]))
    return named or [("", None)]


def _axes(pyplot: Any, given: Any, each: int, columns: int) -> NDArray[Any]:
    count = each * columns
    if count > MOST_PANELS:
        raise ValueError(
            f"the plot needs {count} panels, {each} for each column, and at most {MOST_PANELS} "
            "stay readable. Choose with columns=, or give fewer groups or decays"
        )
    if given is None:
        size = (10, 2 + 2 * count)
        given = pyplot.subplots(count, sharex=True, figsize=size, layout="constrained")[1]
    axes = np.atleast_1d(np.asarray(given, object))
    if axes.size != count:
        raise ValueError(f"ax must hold {count} axes, {each} for each column; got {axes.size}")
    return axes


def _axis(
    host: Host, request: Request, prepared: call.Prepared, overlay: bool
) -> tuple[Clock, str]:
    """What runs along the bottom: the times or order, a pandas index of such, or the row number."""
    if len(prepared.rows.clocks) == 1:
        spec = (request.per_row.get("times") or request.per_row["order_by"])[0]
        clock, label = prepared.rows.clocks[0], spec if isinstance(spec, str) else ""
    elif scale := host.scale():
        column, label = scale
        clock, _ = clocks.to_clock(column, "the index")
    else:
        clock, label = Clock(np.arange(host.size)), "row"
    numbered = not prepared.rows.clocks and label in ("", "row") and clock.values.dtype.kind == "i"
    # Runs that are stacked in a frame start together. An index that repeats is their own steps.
    if overlay and numbered and pd.Index(clock.values).is_unique:
        groups = prepared.rows.groups
        codes = groups.codes if len(groups.codes) else np.zeros(host.size)
        return Clock(pd.Series(codes).groupby(codes).cumcount().to_numpy()), "row in its group"
    if clock.values.dtype.kind == "m":  # Matplotlib has no axis for durations
        return Clock(clock.values / np.timedelta64(1, "s")), f"{label} (seconds)".strip()
    return clock, label


def _in_order(x: NDArray[Any], belongs: Any, absent: Any) -> Any:
    """A panel's rows from left to right."""
    if absent is not None:
        belongs = ~absent if belongs is None else belongs & ~absent
    rows: Any = slice(None) if belongs is None else np.flatnonzero(belongs)
    if (x[rows][1:] >= x[rows][:-1]).all():
        return rows
    return np.arange(len(x))[rows][argsort(arrays.ticks(x[rows]))]
