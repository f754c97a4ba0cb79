"""A call with its options checked, and no data yet."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, get_args

from ewa_frames._engine.plan import Plan
from ewa_frames._jit import Flags
from ewa_frames._options.refusals import refuse_clashes
from ewa_frames._options.settings import Settings
from ewa_frames._statistics.record import Statistic

# Columns that a default would get wrong: by their names and types, `time` by its values, booleans
# among features, and numbers as text.
Doubt = Literal["labels", "time", "booleans", "text"]
EVERY_DOUBT: frozenset[Doubt] = frozenset(get_args(Doubt))
NO_DOUBT: frozenset[Doubt] = frozenset()


class Request(NamedTuple):
    settings: Settings  # this and `traits` are what the caller wrote, whatever is replaced later
    traits: frozenset[str]
    plan: Plan
    statistics: tuple[Statistic, ...]
    suffixes: tuple[str | None, ...]  # for each of the plan's results; None replaces its column
    several: bool = False  # whether decays or statistics came as a list, so a series gives a frame
    aggregates: bool = False  # whether the statistics did, or the one is a regression
    streaming: bool = False
    plain: bool = False  # whether it is one result that needs nothing of a series but its values
    per_row: dict[str, list[Any]] = {}  # noqa: RUF012  (a list even if it takes only one column)
    columns: Any = None
    absent: Flags | None = None  # rows that take no part
    doubts: frozenset[Doubt] = EVERY_DOUBT  # what to look for among columns that nobody named
    keys: tuple[Any, ...] = ()  # the labels of key columns that `per_row` no longer names
    keeps_columns: bool = True  # whether the result is the input's frame, with all its columns
    read_at: Any = None  # for `asof`: the column of `where` to read at, if not that of `times`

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

    @property
    def keeps_the_rest(self) -> bool:
        """Whether the columns that are not smoothed come back."""
        return self.keeps_columns and not self.plan.every_pair

    @property
    def leaks_the_rest(self) -> bool:
        """Whether they come back among features, which must not know their own row."""
        shifted = self.plan.shifts() and not self.statistics[0].scores_row
        return bool(shifted or "at" in self.per_row) and self.keeps_the_rest and not self.appends

    def refuse_for(self, *more: str) -> None:
        """Raises if the table refuses this request in another of its `CALLS` or `PLACES`."""
        refuse_clashes(self.settings, self.traits, *more)

    def with_data(self, per_row: dict[str, list[Any]], columns: object) -> "Request":
        fields = list(self)  # every call with a per-row option comes here, and `_replace` is slow
        fields[_PER_ROW] = per_row | self.per_row
        fields[_COLUMNS] = columns
        return tuple.__new__(Request, fields)

    def converted(self, convert: Callable[[str, Any], list[Any]]) -> "Request":
        """With `convert(option, item)` in place of each item of each per-row option."""
        per_row = {
            option: [new for spec in specs for new in convert(option, spec)]
            for option, specs in self.per_row.items()
        }
        return self._replace(per_row=per_row)

    def pinned(self, columns: list[Any], doubts: Iterable[Doubt] = ("time", "text")) -> "Request":
        """The same call on columns that were chosen earlier, with the doubts that remain."""
        return self._replace(columns=columns or None, doubts=self.doubts.intersection(doubts))


_PER_ROW, _COLUMNS = map(Request._fields.index, ("per_row", "columns"))
