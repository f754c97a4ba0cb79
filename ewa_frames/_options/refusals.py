"""Turns the rows of the table into errors."""

import functools
from collections.abc import Mapping, Set
from typing import NamedTuple

from ewa_frames._options import traits
from ewa_frames._options.index_clock import IndexAsClock, first_span
from ewa_frames._options.settings import Settings
from ewa_frames._options.table import DEFAULTS, FOREIGN, OPTIONS, REFUSALS, Refusal
from ewa_frames._statistics import STATISTICS
from ewa_frames._statistics.record import Statistic


class Breach(NamedTuple):
    refusal: Refusal
    beside: str  # which of the row's `beside` is there, if it lists any


def refuse_unknown(given: Mapping[str, object], statistics: tuple[Statistic, ...]) -> None:
    for name, value in given.items():
        if name not in OPTIONS:
            advice = _advice_for_unknown(name, statistics)
            raise TypeError(f"{name}={value!r} is not an option: {advice}")


def _advice_for_unknown(name: str, statistics: tuple[Statistic, ...]) -> str:
    import difflib  # only a mistake pays for this

    if foreign := FOREIGN.get(name):
        if foreign.helps is None or foreign.helps in traits.of_statistics(statistics):
            return foreign.advice
        return "leave it out"
    if name in STATISTICS:
        return f"it is a call of its own, .ewa.{name}(...)"
    if close := difflib.get_close_matches(name, OPTIONS, 1):
        return f"did you mean {close[0]}?"
    return f"the options are {', '.join(OPTIONS)}"


def refuse_clashes(settings: Settings, present: frozenset[str], *more: str) -> None:
    """Raises the error of the first row that applies to all these traits."""
    if breach := _first_breach(present, more):
        refusal, beside = breach
        named = {"subject": _shown(refusal.subject, settings), "beside": _shown(beside, settings)}
        words = {**DEFAULTS, **settings.given, **_words(settings), **named}
        raise refusal.error(refusal.why.format_map(words))


@functools.lru_cache(maxsize=1024)
def _first_breach(present: frozenset[str], more: tuple[str, ...]) -> Breach | None:
    present = present.union(more)
    for refusal in REFUSALS:
        if present.isdisjoint(refusal.unless) and (breach := breach_of(refusal, present)):
            return breach
    return None


def refusal_of(subject: str, beside: str) -> Exception:
    """The error of one row that quotes nothing, for code that has seen for itself that it holds."""
    row = next(row for row in REFUSALS if row.subject == subject and beside in row.beside)
    return row.error(row.why)


def lack_of_times(clock: IndexAsClock, advice: str = "") -> Exception:
    """The error for data whose index turned out to be no clock."""
    subject = "per" if clock.option == "per" else "a span of time"
    row = next(row for row in REFUSALS if row.subject == subject and "times" in row.unless)
    return row.error(row.why.format(span=clock, per=clock.span) + advice)


def breach_of(refusal: Refusal, present: Set[str]) -> Breach | None:
    """How these traits meet a row, whatever its `unless` says."""
    if refusal.subject not in present:
        return None
    if not refusal.beside:
        return Breach(refusal, "")
    return next((Breach(refusal, trait) for trait in refusal.beside if trait in present), None)


def _shown(trait: str, settings: Settings) -> str:
    """A trait as a message names it."""
    if holds := traits.OF_STATISTICS.get(trait):
        return " and ".join(statistic.name for statistic in settings.statistics if holds(statistic))
    if trait in OPTIONS and DEFAULTS[trait] is False:
        return f"{trait}=True"
    return trait


def _words(settings: Settings) -> dict[str, object]:
    """What a message can quote, beside the options."""
    statistics = settings.statistics
    starts = dict.fromkeys(start for statistic in statistics for start in statistic.starts)
    paired = [name for name, statistic in STATISTICS.items() if "other" in statistic.inputs]
    start = "a column" if "init" in settings.data_options else repr(settings.given.get("init"))
    return {
        "statistics": " and ".join(statistic.name for statistic in statistics),
        "paired": " and ".join(sorted(paired, reverse=True)),
        "spelling": settings.spelling,
        "decay": settings.given[settings.spelling],
        "span": first_span(settings.given),
        "start": start,
        "starts": " or ".join(f'init="{start}"' for start in starts),
    }
