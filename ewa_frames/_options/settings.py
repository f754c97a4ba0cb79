"""A call's options, each checked alone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ewa_frames._options.index_clock import IndexAsClock, index_as_clock
from ewa_frames._options.table import DEFAULTS, OPTIONS
from ewa_frames._options.values import as_list
from ewa_frames._statistics import STATISTICS
from ewa_frames._statistics.record import Statistic
from ewa_frames.decay import only_spelling


class Settings(NamedTuple):
    statistics: tuple[Statistic, ...]
    lists_statistics: bool  # whether they or q came as a list, even of one
    regressors: tuple[str, ...]  # their names
    data_options: tuple[str, ...]  # the options that were given as data, which is kept apart
    given: Mapping[str, object]  # all the others, as they were written
    index_as_clock: IndexAsClock | None
    spelling: str  # of the decay
    decays: tuple[object, ...]  # each as it was written
    lists_decays: bool
    # From here on, a field for each option.
    bias_correct: bool
    init: float | str | None
    center: bool
    interpolation: str | None
    per: object
    window: object
    min_periods: int | None
    min_count: float | None
    ignore_na: bool
    keep_missing: bool
    shift: int
    suffix: str | None
    streaming: bool
    demean: bool
    intercept: bool
    q: float | tuple[float, ...] | None

    @property
    def timed(self) -> bool:
        return "times" in self.data_options

    @property
    def decay_varies(self) -> bool:
        return self.spelling in self.data_options

    @property
    def shares(self) -> tuple[float, ...]:
        """Each q."""
        if self.q is None:
            return ()
        return self.q if isinstance(self.q, tuple) else (self.q,)

    def start_of(self, statistic: Statistic) -> float | str | None:
        """The start that this statistic takes. The uncorrected mean is a start at zero."""
        kind = self.init if isinstance(self.init, str) else "number"
        if self.init is not None and kind in statistic.starts:
            return self.init
        if statistic.bias == "start" and not self.bias_correct:
            return 0.0
        return None

    def shift_of(self, statistic: Statistic) -> int:
        return self.shift if "shift" in self.given else statistic.default_shift


_FIELDS = {name: DEFAULTS[name] for name in Settings._fields if name in OPTIONS}


def settle(
    statistics: tuple[Statistic, ...],
    lists_statistics: bool,
    regressors: tuple[str, ...],
    data_options: tuple[str, ...],
    given: Mapping[str, object],
) -> Settings:
    checked = dict(_FIELDS)
    for name, value in given.items():
        option = OPTIONS[name]
        if name in checked and value is not option.default:
            checked[name] = option.check(name, value)
    if clock := index_as_clock(given, data_options):
        data_options = (*data_options, "times")
    spelling, decay = only_spelling(given, timed="times" in data_options)
    listed = as_list(decay)
    decays = (decay,) if listed is None else tuple(listed)
    lists_statistics = lists_statistics or isinstance(checked["q"], tuple)
    what = statistics, lists_statistics, regressors, data_options, given, clock
    return Settings(*what, spelling, decays, listed is not None, *checked.values())


def statistics_named(given: str | Sequence[str]) -> tuple[Statistic, ...]:
    names = list(given) if isinstance(given, list | tuple) else [given]
    for name in names:
        if not isinstance(name, str) or name not in STATISTICS:
            raise ValueError(f"statistic must be one of {', '.join(STATISTICS)}; got {name!r}")
    if not names or len(set(names)) < len(names):
        raise ValueError(f"list at least one statistic, and none twice; got {given!r}")
    return tuple(STATISTICS[str(name)] for name in names)
