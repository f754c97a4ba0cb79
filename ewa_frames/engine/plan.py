"""What the engine is asked to do, after every option has been checked."""

from typing import Any, NamedTuple

from ewa_frames.durations import Span
from ewa_frames.kernels.recurrence import Rule


class Pace(NamedTuple):
    """One decay, and the rule that it gives."""

    rule: Rule
    per: Span | None  # the time over which the past decays by beta
    label: str | None  # for its columns' names, when the decays came as a list

    def suffix(self, common: str | None) -> str | None:
        return common if self.label is None else f"{common}_{self.label}"


class Plan(NamedTuple):
    statistic: str
    blank: Any  # the statistic's state before any observation, start value included
    paces: tuple[Pace, ...]
    window: int | Span | None
    shift: int
    keep_missing: bool

    def spans(self) -> list[Span]:
        return [s for s in (self.window, *(pace.per for pace in self.paces)) if isinstance(s, Span)]
