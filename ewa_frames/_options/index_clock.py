"""A span of time with no `times` takes the data's index as the clock."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ewa_frames._options.durations import DURATIONS
from ewa_frames._options.values import as_list

_MAY_BE_SPANS = ("halflife", "effective_window", "per", "window")


@dataclass(frozen=True)
class IndexAsClock:
    """Stands as `times` until a host looks for its index. It holds the span that asked for it."""

    option: str
    span: object

    def __str__(self) -> str:
        return f"{self.option}={self.span!r}"


def first_span(given: Mapping[str, object]) -> IndexAsClock | None:
    for option in _MAY_BE_SPANS:
        if (value := given.get(option)) is not None:
            for item in as_list(value) or [value]:
                if isinstance(item, DURATIONS):
                    return IndexAsClock(option, item)
    return None


def index_as_clock(
    given: Mapping[str, object], data_options: Collection[str]
) -> IndexAsClock | None:
    if "times" in data_options or "order_by" in data_options:
        return None
    return first_span(given)
