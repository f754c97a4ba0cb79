"""What a plot draws on a panel, thinned to its pixels. Every x ascends."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from ewa_frames._engine.machine import arrays
from ewa_frames._jit import Floats, Indices
from ewa_frames._tools.plotting.chart import Places

COLUMNS, ROWS = 1200, 300  # about a panel's pixels: finer detail than this is not drawn
MANY = 20 * COLUMNS
OUTSIDE = "outside the band"
# For up to so many raw points, their size and opacity.
_POINTS = {50: (9, 0.6), 400: (6, 0.45), 4000: (5, 0.3), np.inf: (3, 0.15)}
# The value, its edge, its marker, its name, and how many points above the edge that stands.
_INFINITIES = (np.inf, 1, "^", "+∞", -12), (-np.inf, 0, "v", "−∞", 12)


def points(panel: Axes, x: Places, y: Floats, color: ColorType, faint: bool) -> None:
    finite = np.isfinite(y)
    count = np.count_nonzero(finite)
    size, alpha = next(style for most, style in _POINTS.items() if count <= most)
    if faint:
        alpha /= 2
    x, y = _one_for_each_pixel(panel, x[finite], y[finite])
    panel.plot(x, y, ".", color=color, alpha=alpha, markersize=size, markeredgewidth=0, zorder=1)


def outliers(panel: Axes, x: Places, y: Floats, color: ColorType) -> None:
    if len(x):
        size = 4 if len(x) < 200 else 2
        x, y = _one_for_each_pixel(panel, x, y)
        panel.plot(x, y, "o", color=color, markersize=size, markeredgewidth=0, label=OUTSIDE)


def _one_for_each_pixel(panel: Axes, x: Places, y: Floats) -> tuple[Places, Floats]:
    """Of many points, one for each pixel that has any, so that no outlier is lost."""
    if len(x) <= MANY:
        return x, y
    heights = _heights(panel, y)
    pixels = np.full((COLUMNS, ROWS), -1)
    for pixel, rows in zip(pixels, np.split(np.arange(len(x)), _bins(x)[1:]), strict=False):
        pixel[heights[rows]] = rows
    kept = pixels[pixels >= 0]
    return x[kept], y[kept]


def _heights(panel: Axes, y: Floats) -> Indices:
    """The row of pixels that each value falls in, on the panel's scale and within its limits."""
    if not panel.get_autoscaley_on():
        y = y.clip(min(panel.get_ylim()), max(panel.get_ylim()))
    if panel.get_yscale() == "log":
        y = y.clip(y.min(initial=np.finfo(float).max, where=y > 0))
    halves = panel.yaxis.get_transform().transform(y) / 2  # whose difference cannot overflow
    low, high = halves.min(), halves.max()
    heights: Floats = (halves - low) / (high - low or 1) * (ROWS - 1)
    return heights.astype(np.int64)


def line(
    panel: Axes, x: Places, y: Floats, label: str, color: ColorType | None, faint: bool
) -> ColorType:
    """Of many points, the first, lowest, highest and last of each pixel column: the same line.

    Returns its colour, which is the panel's next if none is given.
    """
    y = np.where(np.isfinite(y), y, np.nan)
    if len(x) > MANY:
        first, last = _bin_ends(x)
        heights = [y[first], np.fmin.reduceat(y, first), np.fmax.reduceat(y, first), y[last]]
        x = x[np.column_stack([first, first, last, last])].ravel()
        y = np.column_stack(heights).ravel()
    [drawn] = panel.plot(x, y, linewidth=1.4, label=label, color=color)
    if faint:
        drawn.set(linewidth=0.8, alpha=0.5)
    gaps = np.isnan(np.pad(y, 1, constant_values=np.nan))
    alone = gaps[:-2] & ~gaps[1:-1] & gaps[2:]
    if alone.any():  # no segment would show these
        drawn.set(marker=".", markevery=alone)
    return drawn.get_color()


def band(panel: Axes, x: Places, low: Floats, high: Floats, color: ColorType, label: str) -> None:
    if len(x) > MANY:
        first, last = _bin_ends(x)
        x = x[np.column_stack([first, last])].ravel()
        low = np.fmin.reduceat(low, first).repeat(2)
        high = np.fmax.reduceat(high, first).repeat(2)
    panel.fill_between(x, low, high, color=color, label=label, alpha=0.2, linewidth=0, zorder=0.9)


def infinities(panel: Axes, x: Places, y: Floats, color: ColorType) -> None:
    """Arrowheads on the top and bottom edges, the first of them named."""
    edges = panel.get_xaxis_transform()
    for value, edge, marker, name, lift in _INFINITIES:
        at = x[y == value]
        if not len(at):
            continue
        if len(at) > COLUMNS:
            at = at[_bins(at)]
        panel.plot(at, [edge] * len(at), marker, color=color, transform=edges, clip_on=False)
        first = panel.xaxis.convert_units(at[0]), edge  # type: ignore[no-untyped-call]
        panel.annotate(
            name, first, (0, lift), edges, "offset points", color=color, ha="center", va="center"
        )


def _bins(x: Places) -> Indices:
    """The first row of each pixel column that has any."""
    numbers = arrays.ticks(x)
    steps = np.linspace(0, numbers[-1] - numbers[0], COLUMNS, endpoint=False)
    return np.unique(np.searchsorted(numbers, numbers[0] + steps.astype(numbers.dtype)))


def _bin_ends(x: Places) -> tuple[Indices, Indices]:
    first = _bins(x)
    return first, np.append(first[1:], len(x)) - 1
