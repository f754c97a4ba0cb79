"""From checked settings to the engine's plan, and the names of its results."""

from ewa_frames._engine.plan import Duration, Pairing, Plan, Result
from ewa_frames._options.decays import Fading, decay_labels, fadings_of
from ewa_frames._options.durations import parse_duration
from ewa_frames._options.settings import Settings
from ewa_frames._options.values import whole_number
from ewa_frames._options.walks import SharedWalks, walk_for
from ewa_frames._statistics.mean import read_count
from ewa_frames._statistics.record import Quantile, Statistic
from ewa_frames._statistics.regression import PARTS, REGRESS


def plan_for(settings: Settings) -> Plan:
    window = _window(settings)
    wanted = _wanted(settings)
    shared = SharedWalks()
    sources = [shared.add(walk_for(statistic, fading, settings)) for statistic, fading in wanted]
    if settings.min_count:
        counts = [walk_for(_count_of(statistic), fading, settings) for statistic, fading in wanted]
        weights = [shared.add(count, reuse=True) for count in counts]
        results = map(Result, sources, weights)
    else:
        results = map(Result, sources)
    return Plan(
        walks=tuple(shared.walks),
        results=tuple(results),
        window=window,
        keep_missing=settings.keep_missing,
        min_count=settings.min_count or 0.0,
        centred=settings.center,
        pairing=_pairing(settings),
    )


def _wanted(settings: Settings) -> list[tuple[Statistic, Fading]]:
    """What each result is, in order."""
    fadings = fadings_of(settings)
    if settings.regressors:  # the parts of one fit stay together
        parts = [REGRESS._replace(read=reader) for reader in PARTS]
        return [(part, fading) for fading in fadings for part in parts]
    statistics = _each_statistic(settings)
    if not settings.demean:
        statistics = tuple(map(_about_zero, statistics))
    return [(statistic, fading) for statistic in statistics for fading in fadings]


def _each_statistic(settings: Settings) -> tuple[Statistic, ...]:
    """With one for each q, named after it, in the place of quantile."""
    found = []
    for statistic in settings.statistics:
        if statistic.read != Quantile(None):
            found.append(statistic)
            continue
        for q in settings.shares:
            found.append(statistic._replace(name=f"q{q}", read=Quantile(q)))
    return tuple(found)


def _about_zero(statistic: Statistic) -> Statistic:
    return statistic._replace(read=statistic.about_zero or statistic.read)


def _count_of(statistic: Statistic) -> Statistic:
    """The count of a statistic's own observations, which no start adds to."""
    bias = statistic.bias if statistic.bias == "reader" else None
    return statistic._replace(read=read_count, starts=(), bias=bias, empty=0.0, steady=False)


def _window(settings: Settings) -> int | Duration | None:
    if settings.window is None:
        return None
    if settings.timed:
        return parse_duration("window", settings.window)
    return whole_number("window", settings.window, least=1)


def _pairing(settings: Settings) -> Pairing | None:
    if settings.regressors:
        return Pairing(len(settings.regressors), settings.intercept)
    if "other" in settings.statistics[0].inputs and "other" not in settings.data_options:
        return Pairing()
    return None


def suffixes_for(settings: Settings) -> tuple[str | None, ...]:
    """What each result adds to its column's name; None if it replaces the column."""
    decays = decay_labels(settings)
    if settings.regressors or settings.lists_statistics:
        return tuple((settings.suffix or "") + label for label in _labels(settings, decays))
    if settings.suffix is not None:
        return tuple(settings.suffix + decay for decay in decays)
    if settings.lists_decays:
        return tuple(f"_ewa{decay}" for decay in decays)
    return (None,)


def _labels(settings: Settings, decays: list[str]) -> list[str]:
    """For the terms of a regression, or for a list of statistics."""
    if settings.regressors:
        constant = ["intercept"] if settings.intercept else []
        terms = [*constant, *settings.regressors, "residual"]
        return [f"_{term}{decay}" for decay in decays for term in terms]
    statistics = _each_statistic(settings)
    return [f"_{statistic.name}{decay}" for statistic in statistics for decay in decays]
