"""Refusals for calls whose defaults would give plausible but wrong numbers."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from ewa_frames._call.host import Host
from ewa_frames._columns import clocks
from ewa_frames._engine import arrays
from ewa_frames._engine.grouping import Grouping
from ewa_frames._engine.rows import filled
from ewa_frames._engine.timeline import only_falls

# A number as people write it, or else a mark for a missing one, which counts for neither side.
_NUMBER = r"""(?xi)\s*(?:(?P<number>
        (?!0\d|(?:19|20)\d\d[01]\d[0-3]\d$)  # not a padded code, nor a date
        [-+−($€£¥\s]*
        (?:(?:\d{1,3}(?:(?:,\d\d)*[,.'\u2019\s]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?
        [-%)$€£¥\s]*(?:°[CF]?)?
    )|[-+]?(?:nan|inf|infinity)|n/?a|null|none|\#[a-z/0]+[!?]?|[-\u2013\u2014.?]*)\s*"""


def refuse_newest_first(host: Host, groups: Grouping | None = None) -> None:
    """Rows whose own times only fall, in the whole or within every group, would read the future."""
    if (found := host.dates(groups is not None)) is None:
        return
    try:
        clock, absent = clocks.to_clock(found[0], "the index")
    except (TypeError, ValueError):  # so it is no index of times
        return
    ticks, whole = arrays.ticks(clock.values), Grouping(host.size)
    for each in (whole, groups) if groups and groups.count > 1 else (whole,):
        rows = None if absent is None else np.flatnonzero(~absent)
        if only_falls(ticks, each) if rows is None else only_falls(ticks[rows], each.take(rows)):
            order = "data.index" if found[1] is None else repr(found[1])
            raise ValueError(
                "the index runs newest first, so each result would use later rows. Give "
                f"order_by={order}, or call .sort_index() first. To run backwards on purpose, call "
                ".reset_index(drop=True) first"
            )


def refuse_labels(host: Host, positions: list[int]) -> None:
    """Integers beside floats may be a year or an id, which must not be replaced unasked."""
    if len(positions) < 2:
        return
    kinds = [*map(host.holds, positions)]
    if "integers" in kinds and len(set(kinds)) > 1:
        labels = [host.labels[position] for position in positions]
        integers = [label for label, kind in zip(labels, kinds, strict=True) if kind == "integers"]
        others = [p for p, kind in zip(positions, kinds, strict=True) if kind != "integers"]
        if host.size and all(np.isnan(filled(host.block(p))).all() for p in others):
            return  # readers give a blank column as floats
        floats = [host.labels[position] for position in others]
        raise ValueError(
            f"the integer columns {_listed(integers)} may be labels, such as a year or an id. Give "
            f"columns={_listed(floats)} to leave them out, or columns={_listed(labels)} to "
            "smooth them too"
        )


def text_columns(host: Host, taken: Collection[int]) -> list[int]:
    """The positions, apart from those taken, of the columns whose type can hold text."""
    rest = sorted(set(range(len(host.labels))).difference(taken))
    return [position for position in rest if host.holds(position) == "text"]


def refuse_numbers_as_text(host: Host, texts: list[int], smoothed: list[int]) -> None:
    """Such a column would come back raw among smoothed ones."""
    for position in texts:
        values = map(str, host.sample(position))
        matches = [(v, re.fullmatch(_NUMBER, v) if len(v) < 40 else None) for v in values]
        numbers = [value for value, match in matches if match and match["number"]]
        if len(numbers) > sum(match is None for _, match in matches):
            odd = [value for value, match in matches if not (match and match["number"])]
            raise ValueError(
                f"column {host.labels[position]!r} holds numbers as text, such as "
                f"{numbers[0]!r}{f' beside {odd[0]!r}' if odd else ''}, so it would not be "
                f"smoothed. Convert it with {host.to_numbers}, or tell the file's reader its "
                "separators and missing-value marks. To leave it out, give "
                f"columns={_listed([host.labels[p] for p in smoothed])}"
            )


def _listed(labels: list[Any]) -> str:
    return repr([label.item() if isinstance(label, np.generic) else label for label in labels])
