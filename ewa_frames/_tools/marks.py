"""What a plot draws on a panel, thinned to its pixels. Every x ascends."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_frames._engine.machine import arrays
from ewa_frames._jit import Floats

COLUMNS, ROWS = 1200, 300  # about a panel's pixels: finer detail than this is not drawn
MANY = 20 * COLUMNS


def points(panel: Any, x: NDArray[Any], y: Floats, color: Any) -> None:
    """Of many points, one for each pixel that has any, so that no outlier is lost."""
    finite = np.isfinite(y)
    x, y = x[finite], y[finite]
    if many := len(x) > MANY:
        low, high = y.min() / 2, y.max() / 2  # halves, whose difference cannot overflow
        heights = ((y / 2 - low) / (high - low or 1) * (ROWS - 1)).astype(np.intp)
        pixels = np.full((COLUMNS, ROWS), -1)
        for pixel, rows in zip(pixels, np.split(np.arange(len(x)), _bins(x)[1:]), strict=False):
            pixel[heights[rows]] = rows
        x, y = x[pixels[pixels >= 0]], y[pixels[pixels >= 0]]
    size, alpha = (3, 0.15) if many else (5, 0.3) if len(x) > 50 else (9, 0.6)
    panel.plot(x, y, ".", color=color, alpha=alpha, markersize=size, markeredgewidth=0, zorder=1)


def line(panel: Any, x: NDArray[Any], y: Floats, **style: Any) -> Any:
    """Of many points, the first, lowest, highest and last of each pixel column: the same line.

    Returns its colour.
    """
    y = np.where(np.isfinite(y), y, np.nan)
    if len(x) > MANY:
        first = _bins(x)
        last = np.append(first[1:], len(x)) - 1
        heights = [y[first], np.fmin.reduceat(y, first), np.fmax.reduceat(y, first), y[last]]
        x = x[np.column_stack([first, first, last, last])].ravel()
        y = np.column_stack(heights).ravel()
    gaps = np.isnan(np.pad(y, 1, constant_values=np.nan))
    if (alone := gaps[:-2] & ~gaps[1:-1] & gaps[2:]).any():  # no segment would show these
        style |= {"marker": ".", "markevery": alone}
    return panel.plot(x, y, linewidth=1.4, **style)[0].get_color()


def band(panel: Any, x: NDArray[Any], low: Floats, high: Floats, **style: Any) -> None:
    if len(x) > MANY:
        first = _bins(x)
        x = x[np.column_stack([first, np.append(first[1:], len(x)) - 1])].ravel()
        low, high = np.fmin.reduceat(low, first).repeat(2), np.fmax.reduceat(high, first).repeat(2)
    panel.fill_between(x, low, high, alpha=0.25, linewidth=0, zorder=1.5, **style)


def infinities(panel: Any, x: NDArray[Any], y: Floats, color: Any) -> None:
    """Arrowheads on the top and bottom edges, the first of them named."""
    edges = panel.get_xaxis_transform()
    for value, edge, marker, name in ((np.inf, 1, "^", "+∞"), (-np.inf, 0, "v", "−∞")):
        at = x[y == value]
        if len(at):
            at = at[_bins(at)] if len(at) > COLUMNS else at
            panel.plot(at, [edge] * len(at), marker, color=color, transform=edges, clip_on=False)
            place = {"xytext": (0, 12 - 24 * edge), "textcoords": "offset points", "va": "center"}
            first = (panel.convert_xunits(at[0]), edge)  # an annotation would not convert a date
            panel.annotate(name, first, xycoords=edges, color=color, ha="center", **place)


def _bins(x: NDArray[Any]) -> NDArray[Any]:
    """The first row of each pixel column that has any."""
    numbers = arrays.ticks(x)
    steps = np.linspace(0, numbers[-1] - numbers[0], COLUMNS, endpoint=False)
    return np.unique(np.searchsorted(numbers, numbers[0] + steps.astype(numbers.dtype)))
