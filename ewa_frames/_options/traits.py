"""What the rows of `REFUSALS` can say about a call, beyond which options it uses."""

import functools
from collections.abc import Callable, Iterable

from ewa_frames._options.durations import DURATIONS
from ewa_frames._options.index_clock import first_span
from ewa_frames._options.settings import Settings
from ewa_frames._options.table import DEFAULTS
from ewa_frames._statistics.record import Quantile, Statistic

# A call has one of these if any of its statistics does.
OF_STATISTICS: dict[str, Callable[[Statistic], object]] = {
    "regress": lambda statistic: "on" in statistic.inputs,
    "quantile": lambda statistic: statistic.read == Quantile(None),
    "a statistic of one series": lambda statistic: not statistic.inputs,
    "a statistic of two series": lambda statistic: "other" in statistic.inputs,
    "a statistic with a bias": lambda statistic: statistic.bias,
    "a variance": lambda statistic: statistic.bias == "reader",
    "a statistic with a start": lambda statistic: statistic.starts,
    "a statistic with a shape": lambda statistic: statistic.shapes,
    "a statistic about zero": lambda statistic: statistic.about_zero,
    "a line": lambda statistic: statistic.measures,
    "a statistic that does not merge": lambda statistic: not statistic.merges,
    "a score": lambda statistic: statistic.scores_row,
}


def _pairs_every_column(settings: Settings) -> bool:
    for statistic in settings.statistics:
        if "other" in statistic.inputs:
            return "other" not in settings.data_options
    return False


def _starts(settings: Settings) -> list[float | str]:
    if settings.init is None and settings.bias_correct:
        return []
    starts = map(settings.start_of, settings.statistics)
    return [start for start in starts if start is not None]


def _starts_at_a_number(settings: Settings) -> bool:
    return not {"first", "sma"}.issuperset(_starts(settings))


def _has_a_time_constant(settings: Settings) -> bool:
    if settings.spelling != "effective_window" or settings.per is not None:
        return False
    return any(isinstance(decay, DURATIONS) for decay in settings.decays)


OF_SETTINGS: dict[str, Callable[[Settings], object]] = {
    "several statistics": lambda settings: len(settings.statistics) > 1,
    "a list of statistics": lambda settings: settings.lists_statistics,
    "every pair": _pairs_every_column,
    "a list of decays": lambda settings: settings.lists_decays,
    "a list of q": lambda settings: isinstance(settings.q, tuple),
    "a decay for each row": lambda settings: settings.decay_varies,
    "a half-life of time": lambda settings: settings.spelling == "halflife" and settings.timed,
    "a time constant": _has_a_time_constant,
    "a span of time": lambda settings: first_span(settings.given),
    "bias_correct=False": lambda settings: not settings.bias_correct,
    "a start": _starts,
    "a numeric start": _starts_at_a_number,
    "this init": lambda settings: settings.init not in (None, "first"),
    "a shift above 1": lambda settings: settings.shift > 1,
}


def of_statistics(statistics: Iterable[Statistic]) -> set[str]:
    return set().union(*map(_of_statistic, statistics))


@functools.cache
def _of_statistic(statistic: Statistic) -> list[str]:
    return [trait for trait, holds in OF_STATISTICS.items() if holds(statistic)]


def of_settings(settings: Settings, call: str | None) -> frozenset[str]:
    """The call, the options in use, and every trait that holds."""
    traits = of_statistics(settings.statistics)
    traits.update(settings.data_options)
    if call:
        traits.add(call)
    for name, value in settings.given.items():
        checked = getattr(settings, name, value)
        # True is in use even as a default: it claims something that a statistic may not do.
        if checked is True or _differs(checked, DEFAULTS[name]):
            traits.add(name)
    for trait, holds in OF_SETTINGS.items():
        if holds(settings):
            traits.add(trait)
    return frozenset(traits)


def _differs(value: object, default: object) -> bool:
    return value is not None if default is None else value != default
