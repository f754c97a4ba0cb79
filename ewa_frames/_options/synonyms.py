"""The keywords of pandas' and Polars' `ewm`, which every call takes as they are."""

from collections.abc import Sequence
from typing import Any

from ewa_frames._options import values
from ewa_frames._options.settings import statistics_named
from ewa_frames._options.table import DEFAULTS

_RENAMED = {"half_life": "halflife", "min_samples": "min_periods", "ignore_nulls": "ignore_na"}
SYNONYMS = frozenset({*_RENAMED, "adjust", "bias"})


def in_own_words(statistic: str | Sequence[str], given: dict[str, Any]) -> dict[str, Any]:
    """A synonym that these statistics cannot honour stays, to be refused as an unknown option."""
    if SYNONYMS.isdisjoint(given):
        return given
    own = dict(given)
    for synonym in sorted(SYNONYMS.intersection(given)):
        if meaning := _meaning(statistic, synonym, given[synonym]):
            name, value = meaning
            if own.get(name, DEFAULTS[name]) is not DEFAULTS[name]:
                raise TypeError(f"{synonym} and {name} set the same thing: leave out {synonym}")
            del own[synonym]
            if value is not DEFAULTS[name]:
                own[name] = value
    return own


def _meaning(
    statistic: str | Sequence[str], synonym: str, value: object
) -> tuple[str, object] | None:
    if synonym in _RENAMED:
        return _RENAMED[synonym], value
    statistics = statistics_named(statistic)
    is_on = values.flag(synonym, value)
    if synonym == "adjust":
        if is_on:
            return "init", None
        return ("init", "first") if any(each.starts for each in statistics) else None
    biases = {each.bias for each in statistics}
    # Beside a mean, bias_correct=False would also start that at zero.
    if is_on and ("start" in biases or "reader" not in biases):
        return None
    return "bias_correct", not is_on
