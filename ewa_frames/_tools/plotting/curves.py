"""The numbers that a plot shows: a curve for each decay, and perhaps a band about it."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ewa_frames._call import call
from ewa_frames._engine import execute
from ewa_frames._engine.rows import Rows
from ewa_frames._jit import Flags, Floats, Indices
from ewa_frames._options.durations import DURATIONS, as_text
from ewa_frames._options.parse import parse
from ewa_frames._options.request import Request
from ewa_frames._statistics.record import Quantile, Statistic
from ewa_frames.decay import Decay, is_finite, is_number, only_spelling

Selection = slice | Indices  # some of the rows

_WORDS = {
    "beta": "β =",
    "alpha": "α =",
    "halflife": "half-life",
    "effective_window": "effective window",
}


class Band(NamedTuple):
    low: Floats
    high: Floats
    outside: Flags  # the rows whose values lie beyond it


class Curve(NamedTuple):
    name: str
    values: Floats
    band: Band | None

    def at(self, rows: Selection) -> "Curve":
        if self.band is None:
            return Curve(self.name, self.values[rows], None)
        low, high, outside = self.band
        return Curve(self.name, self.values[rows], Band(low[rows], high[rows], outside[rows]))


class Curves:
    """One statistic with its options, checked, and ready for any column of the data."""

    def __init__(
        self, data: object, statistic: str, given: Mapping[str, object], band: float | None
    ) -> None:
        self._data = data
        self._given = dict(given)
        self.request = _request(data, statistic, self._given)
        self.statistic = self.request.statistics[0]
        self.is_level = _is_level(self.statistic)
        self.names = self._names()
        self.band = band
        if band is not None:
            self._check_band(band)

    def of(self, column: Floats, rows: Rows) -> list[Curve]:
        curves = _results(self.request, rows, column)
        if self.band is None:
            return [Curve(*named, None) for named in zip(self.names, curves, strict=True)]
        is_shaped = self._given.get("center") or self._given.get("interpolation")
        with np.errstate(over="ignore", invalid="ignore"):
            if self.statistic.name == "mean" and not is_shaped:
                bands = self._zscore_bands(self.band, column, rows)
            else:
                bands = self._residual_bands(self.band, column, rows, curves)
        return [Curve(*parts) for parts in zip(self.names, curves, bands, strict=True)]

    def y_label(self, column: str) -> str:
        if self.is_level:
            return column
        label = f"{self.statistic.name} of {column}" if column else self.statistic.name
        return label + self._per() if self.statistic.needs_unit else label

    def _check_band(self, band: float) -> None:
        if not (is_number(band) and is_finite(band) and band > 0):
            raise ValueError(
                f"band is a positive number of standard deviations, like 2; got {band!r}"
            )
        if not self.is_level:
            raise ValueError(
                f"a band is on the data's scale, and {self.statistic.name} is not: leave out band"
            )

    def _zscore_bands(self, width: float, column: Floats, rows: Rows) -> list[Band]:
        """From the mean and the standard deviation that `zscore` holds each row against."""
        options = {"shift": 1, **self._given, "init": None}
        start = self._given.get("init")
        if isinstance(start, str) and start == "first":  # the only one that zscore takes
            options["init"] = start
        means = self._results("mean", options | {"bias_correct": True}, rows, column)
        stds = self._results("std", options, rows, column)
        scores = self._results("zscore", options, rows, column)
        return [
            Band(mean - width * std, mean + width * std, np.abs(score) > width)
            for mean, std, score in zip(means, stds, scores, strict=True)
        ]

    def _residual_bands(
        self, width: float, column: Floats, rows: Rows, curves: list[Floats]
    ) -> list[Band]:
        """`std` is about the plain mean, so any other curve gets its root mean square residual."""
        options = self._given | {"init": None, "bias_correct": True, "q": None}
        if options.get("halflife") is not None:
            options["per"] = None  # which only a line takes beside it
        if not options.get("center"):
            options.setdefault("shift", 1)
        bands = []
        for number, curve in enumerate(curves):
            decay = number % len(self.request.settings.decays)
            distances = np.abs(column - curve)
            reach = width * np.sqrt(self._results("mean", options, rows, distances**2)[decay])
            bands.append(Band(curve - reach, curve + reach, distances > reach))
        return bands

    def _results(
        self, statistic: str, options: dict[str, object], rows: Rows, column: Floats
    ) -> list[Floats]:
        return _results(parse(statistic, options, self._data), rows, column)

    def _names(self) -> list[str]:
        """Each decay as it was spelled, after what tells its curve from a plain mean's."""
        spelling, value = only_spelling(self._given)
        decays = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
        names = [self._decay_name(spelling, decay) for decay in decays]
        return [kind + name for kind in self._kinds() for name in names]

    def _kinds(self) -> list[str]:
        if shares := self.request.settings.shares:
            return [f"quantile {q}, " for q in shares]
        if self._given.get("center"):
            return ["centred, "]
        if self.is_level and self.statistic.name != "mean":
            return [f"{self.statistic.name}, "]
        return [""]

    def _decay_name(self, spelling: str, decay: object) -> str:
        word = _WORDS.get(spelling, spelling)
        if spelling in self.request.per_row:
            return f"{word.removesuffix(' =')} for each row"
        if isinstance(decay, DURATIONS):
            return f"{word} {as_text(decay)}"
        if isinstance(decay, Decay):
            decay = decay.beta
        if spelling == "halflife":  # beside it, `per` is only a slope's unit
            return f"{word} {decay:.8g}"
        return f"{word} {decay:.8g}{self._per()}"

    def _per(self) -> str:
        per = self._given.get("per")
        return "" if per is None else f" per {as_text(per)}"


def _request(data: object, statistic: str, given: dict[str, object]) -> Request:
    if not isinstance(statistic, str):
        raise TypeError(
            f"plot draws one statistic; got {statistic!r}. Call it for each, with ax= to share axes"
        )
    request = parse(statistic, given, data, "plot")
    # A plot replaces no column, so integers need no guard.
    return request if request.appends else request._replace(suffixes=("",), several=True)


@functools.cache
def _is_level(statistic: Statistic) -> bool:
    """Whether a statistic is on the data's scale, which shows in its giving a constant back."""
    if isinstance(statistic.read, Quantile):
        return True
    constant = np.full(3, 7.0)
    request = parse(statistic.name, {"beta": 0.5, **dict.fromkeys(statistic.inputs, constant)})
    return bool(np.isclose(call.apply(constant, request)[-1], 7))


def _results(request: Request, rows: Rows, column: Floats) -> list[Floats]:
    return [outputs[0].values for outputs in execute.results(request.plan, rows, [column])]
