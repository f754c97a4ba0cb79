"""Ticks for an x axis of dates or whole numbers, as many as a panel has room for."""

# mypy: allow-untyped-calls
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from ewa_frames._engine.rows import Clock

INCHES_FOR_A_DATE = 0.6
# What ticks of years, months, days, hours, minutes and seconds leave unsaid.
_CONTEXTS = ["", "%Y", "%b %Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"]


class _Dates(ConciseDateFormatter):
    """Gives the first tick's year, month or day below it. Matplotlib gives the last tick's in the
    corner, where February would head a panel of January."""

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        labels: list[str] = super().format_ticks(values[::-1])[::-1]
        context = super().get_offset()
        if context and labels:
            labels[0] = context if context.startswith(labels[0]) else f"{labels[0]}\n{context}"
        return labels

    def get_offset(self) -> str:
        return ""


def kind_of(clock: Clock) -> str:
    """As a dtype's, but floats that are whole, such as a file's years, count as integers."""
    values = clock.values
    if values.dtype.kind == "f" and np.array_equal(values, np.round(values), equal_nan=True):
        return "i"
    return values.dtype.kind


def of_whole_numbers(panel: Axes) -> None:
    if isinstance(panel.xaxis.get_major_locator(), MaxNLocator):
        panel.locator_params("x", integer=True, steps=[1, 2, 5, 10])


def of_dates(panel: Axes, zone_name: str | None) -> None:
    zone = pd.Timestamp(0, tz=zone_name).tzinfo
    panel.xaxis.axis_date(zone)
    inches = panel.bbox.width / panel.figure.dpi
    most = max(int(inches / INCHES_FOR_A_DATE), 6)
    locator = AutoDateLocator(zone, minticks=most // 3, maxticks=most)
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_major_formatter(_Dates(locator, zone, offset_formats=_CONTEXTS))
