"""From a decay as it was written to a β, and the span of time that it is for."""

import math
from typing import NamedTuple

from ewa_frames._engine.plan import Duration
from ewa_frames._options.durations import DURATIONS, as_text, parse_duration
from ewa_frames._options.settings import Settings
from ewa_frames.decay import Decay, spelled

_HALF = Decay(0.5)
_BY_E = Decay(1 / math.e)


class Fading(NamedTuple):
    """The past decays by so much for each `per`, or else for each row."""

    decay: Decay
    per: Duration | None
    written: object


def fadings_of(settings: Settings) -> list[Fading]:
    return [_fading(settings, written) for written in settings.decays]


def decay_labels(settings: Settings) -> list[str]:
    """What each decay adds to the name of a result."""
    if not settings.lists_decays:
        return [""]
    values = (decay.beta if isinstance(decay, Decay) else decay for decay in settings.decays)
    labels = [f"_{as_text(value)}" for value in values]
    if not labels or len(set(labels)) < len(labels):
        given = settings.given[settings.spelling]
        raise ValueError(
            f"{settings.spelling} must list at least one decay, and none twice; got {given!r}"
        )
    return labels


def _fading(settings: Settings, written: object) -> Fading:
    spelling = settings.spelling
    if settings.decay_varies:
        return _for_each_row(settings, written)
    if hasattr(type(written), "ewa"):
        raise TypeError(f"{spelling} takes no column: give a decay for each row as beta or alpha")
    if settings.timed and spelling == "halflife":
        return Fading(_HALF, parse_duration(spelling, written), written)
    if spelling == "effective_window" and isinstance(written, DURATIONS):
        return _over_a_span(settings, written)
    decay = _decay(settings, written)
    if settings.per is not None:
        return Fading(decay, parse_duration("per", settings.per), written)
    if settings.timed and decay.beta != 1:
        raise _lack_of_a_unit(settings, written)
    return Fading(decay, None, written)


def _for_each_row(settings: Settings, written: object) -> Fading:
    """One half stands in for the rows' own decays, which with times count in halvings."""
    if not settings.timed:
        return Fading(_HALF, None, written)
    if settings.per is None:
        raise ValueError(
            f"with times, each row's {settings.spelling} needs a unit: give per, such as per='1d' "
            "(per=1 if the times are numbers)"
        )
    return Fading(_HALF, parse_duration("per", settings.per), written)


def _over_a_span(settings: Settings, written: object) -> Fading:
    """β = 1 − per/effective_window or, without `per`, the limit of that for ever shorter ones."""
    span = parse_duration("effective_window", written)
    if settings.per is None:
        return Fading(_BY_E, span, written)
    per = parse_duration("per", settings.per)
    if per.is_number:
        raise TypeError(
            f"effective_window={written!r} is a span of time, and per={per.given!r} is a number: "
            "with dates give both as spans, such as per='1d', and with numeric times as numbers"
        )
    if span.size < per.size:
        raise ValueError(
            f"effective_window={written!r} must be at least per={per.given!r}: give a shorter per, "
            "or leave it out"
        )
    return Fading(_decay(settings, float(span.size / per.size)), per, written)


def _lack_of_a_unit(settings: Settings, written: object) -> Exception:
    decay = f"{settings.spelling}={written!r}"
    if settings.index_as_clock:
        return TypeError(
            f"{settings.index_as_clock} is a span of time, so it needs times or a pandas index of "
            f"them, and {decay} needs a unit, such as per='1d'. Or give a number of rows"
        )
    return ValueError(
        f"with times, {decay} needs a unit: give per, such as per='1d' (per=1 if the times are "
        "numbers), or a span of time in its place, such as halflife='3d'"
    )


def _decay(settings: Settings, written: object) -> Decay:
    spelling = settings.spelling
    if isinstance(written, DURATIONS):
        raise TypeError(
            f"{spelling} must be a number; got {written!r}. For a span of time, give "
            f"halflife={written!r} or effective_window={written!r}"
        )
    if isinstance(written, Decay) and spelling == "beta":
        decay = written
    else:
        decay = spelled(spelling, written)
    if decay.beta == 1 and not _is_plain_window(settings):
        raise ValueError(
            f"{spelling}={written!r} never forgets: beta must be below 1, except with a window and "
            "bias_correct=True, where 1 is the plain moving average"
        )
    return decay


def _is_plain_window(settings: Settings) -> bool:
    starts = map(settings.start_of, settings.statistics)
    return settings.window is not None and all(start is None for start in starts)
