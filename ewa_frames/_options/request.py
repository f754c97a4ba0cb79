"""A call with its options checked, and no data yet."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ewa_frames._engine.plan import Plan
from ewa_frames._jit import Flags
from ewa_frames._statistics.record import Statistic


class Request(NamedTuple):
    plan: Plan
    statistics: tuple[Statistic, ...]
    suffixes: tuple[str | None, ...]  # for each of the plan's results; None replaces its column
    several: bool = False  # whether decays or statistics came as a list, so a series gives a frame
    aggregates: bool = False  # whether the statistics did, or the one is a regression
    streaming: bool = False
    plain: bool = False  # nothing but one decay's recurrence, and perhaps `keep_missing`
    per_row: dict[str, list[Any]] = {}  # noqa: RUF012  (a list even if it takes only one column)
    columns: Any = None
    absent: Flags | None = None  # rows that take no part
    by_default: bool = False  # whether `columns` was chosen for the caller
    keys: tuple[Any, ...] = ()  # the labels of key columns that `per_row` no longer names

    @property
    def appends(self) -> bool:
        return self.suffixes[0] is not None

    @property
    def needs_values(self) -> bool:
        return self.statistics[0].needs_values or len(self.statistics) > 1

    @property
    def counts_rows(self) -> bool:
        """Whether a frame's rows themselves are the observations."""
        return self.columns is None and not (self.needs_values or self.aggregates)

    def refuse_in_chunks(self, chunked: str) -> None:
        if self.plan.centred:
            raise TypeError(
                f"{chunked} cannot take center=True, which reads later rows. Use it on data in "
                "memory, or use trend, which has no lag and reads only the past"
            )
        if "at" in self.per_row:
            raise TypeError(
                f"{chunked} cannot take at, because a later chunk could change an earlier result. "
                "Use at on data in memory, or serve results with Stream.asof"
            )

    def refuse_every_pair(self, lazy: str) -> None:
        if self.plan.every_pair:
            raise TypeError(
                f"{lazy} cannot give the matrix of every pair. Give the other series first, or use "
                "a frame in memory, or a Stream"
            )

    def converted(self, convert: Callable[[str, Any], list[Any]]) -> "Request":
        """With `convert(option, item)` in place of each item of each per-row option."""
        per_row = {
            option: [new for spec in specs for new in convert(option, spec)]
            for option, specs in self.per_row.items()
        }
        return self._replace(per_row=per_row)

    def pinned(self, columns: list[Any]) -> "Request":
        """The same call on columns that were chosen earlier, still checked if a default did."""
        by_default = self.by_default or self.columns is None
        return self._replace(columns=columns or None, by_default=by_default)
