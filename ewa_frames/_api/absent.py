"""What to write in place of the calls that people look for, and that are not here."""

from collections.abc import Sequence
from typing import NoReturn

from ewa_frames._options.table import FORECAST

_BAND = (
    "a band is .ewa.mean(...) ± 2 * .ewa.std(...). To draw one, use .ewa.plot(band=2), and to "
    "find the rows outside it, .ewa.zscore(...)"
)
_INSTEAD = {
    **dict.fromkeys(("band", "bands", "bollinger", "outliers"), _BAND),
    **dict.fromkeys(("forecast", "predict"), FORECAST),
    **dict.fromkeys(
        ("beta", "ols"), "for the slope on another series, use .ewa.regress(other, ...)"
    ),
    "fit": "to find the decay that forecasts best, use .ewa.fit_beta()",
    "mad": "for a robust spread of s, take (s - s.ewa.median(...)).abs().ewa.median(...)",
    "max": "an extreme does not fade with its weight. Use .ewa.quantile(0.99, ...)",
    "min": "an extreme does not fade with its weight. Use .ewa.quantile(0.01, ...)",
}


def no_such_call(name: str, offered: Sequence[str]) -> AttributeError:
    advice = _INSTEAD.get(name, f"the calls are {', '.join(offered)}")
    return AttributeError(f".ewa has no {name!r}: {advice}")


class NoAccessor:
    """Stands where `.ewa` is looked for in vain, to say where it is."""

    _advice = ""  # for a copy, which is asked for attributes before it has any

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __call__(self, *args: object, **options: object) -> NoReturn:
        raise TypeError(self._advice)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(self._advice)


def no_such_function(name: str) -> NoReturn:
    advice = ": as a function, data.ewa(...) is ewa_frames.mean(data, ...)" if name == "ewa" else ""
    raise AttributeError(f"module 'ewa_frames' has no attribute {name!r}{advice}")
