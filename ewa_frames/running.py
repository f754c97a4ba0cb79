"""The average of one number, or one array, at a time."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, Never, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ewa_frames._columns import numbers
from ewa_frames._columns.numbers import narrowed
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.running import scan
from ewa_frames._engine.tracks import fresh_track, fresh_tracks
from ewa_frames._hosts.numpy import as_array
from ewa_frames._jit import NO_FLOATS, Floats, loaded, run_kernel, runnable
from ewa_frames._kernels import running
from ewa_frames._kernels.rows import Inputs, Queries
from ewa_frames._options.declared import DEFAULTS
from ewa_frames._options.parse import parse
from ewa_frames._statistics.mean import Mean
from ewa_frames.decay import Decay, only_spelling

__all__ = ["RunningAverage"]
_NUMBERS = (float, int)
_FIELDS = len(fresh_track(Mean()))  # pending decay, count, weight, mean
# Other libraries' names for options that this class has. `parse` translates them.
_FOREIGN = ("adjust", "bias", "ignore_nulls", "min_samples", "timeperiod")


class RunningAverage:
    """The average of floats, or of arrays of one shape such as gradients, in constant memory.

    The options, and the rule for missing values, are those of `ewa_frames.mean`. It is for one
    thread at a time. An update that fails or is interrupted counts wholly or not at all.

    >>> average = RunningAverage(0.5)
    >>> [round(average.update(x), 2) for x in (8.0, 4.0, 2.0)]
    [8.0, 5.33, 3.43]
    """

    __slots__ = ("_formula", "_means", "_options", "_rule", "_shape", "_single", "_step", "_tracks")

    def __init__(
        self,
        beta: float | Decay | None = None,
        bias_correct: bool = True,
        *,
        effective_window: float | None = None,
        alpha: float | None = None,
        span: float | None = None,
        com: float | None = None,
        halflife: float | None = None,
        init: float | Literal["first", "sma"] | None = None,
        min_periods: int | None = None,
        ignore_na: bool = False,
        **unknown: Never,
    ) -> None:
        self._options = {
            name: value for name, value in locals().items() if name not in ("self", "unknown")
        }
        _check(self._options, unknown)
        request = parse("mean", self._options | unknown)
        if request.per_row:
            raise ValueError(f'init must be a finite number, "first" or "sma"; got {init!r}')
        self._formula = request.plan.walks[0].formula
        self._rule = self._formula.rule
        self._shape: tuple[int, ...] | None = None
        self._single = False
        # Until a value is missing, all elements share one track's weights and differ in `_means`.
        self._tracks = fresh_tracks(self._formula.initial, 1).ravel()
        self._means: Floats = NO_FLOATS
        self._step: Callable[..., float] | None = None

    @overload
    def update(self, x: float | None) -> float: ...
    @overload
    def update(self, x: ArrayLike) -> NDArray[Any]: ...
    def update(self, x: Any) -> Any:
        """Takes in one observation, and returns the current average."""
        step = self._step
        if step is not None and isinstance(x, _NUMBERS):
            return step(self._rule, self._tracks, x)
        array = as_array(x)
        values = numbers.to_floats(array.ravel(), "x")
        if self._shape not in (None, array.shape):
            raise ValueError(
                f"x must keep the shape of the first update, {self._shape}; got {array.shape}"
            )
        # The work is done on copies. Python handles no signal between the stores that keep them.
        shape, single, tracks = array.shape, array.dtype == np.float32, self._tracks.copy()
        if not shape:
            arguments = self._rule, tracks, values[0]
            result = float(runnable(running.step_one, arguments, ())(*arguments))
            step = loaded(running.step_one, ())
            self._shape, self._tracks, self._step = shape, tracks, step
            return result
        means = np.full(array.size, tracks[-1]) if self._shape is None else self._means
        out, tracks, means = self._advanced(values, tracks, means)
        result = narrowed(out, single).reshape(shape)
        self._shape, self._single, self._tracks, self._means = shape, single, tracks, means
        return result

    def _advanced(
        self, values: Floats, tracks: Floats, before: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The result, the tracks and the means after one array. `before` stays as it is."""
        size, rule = len(values), self._rule
        if len(before):
            out, means = arrays.allocate(size), arrays.allocate(size)

            def move(part: slice) -> bool:
                parts = before[part], values[part], means[part], out[part]
                return run_kernel(running.step_alike, rule, tracks, *parts)

            if all(threads.split(move, size)):
                if math.isnan(run_kernel(running.step_one, rule, tracks, 0.0)):
                    out[:] = np.nan
                return out, tracks, means
            tracks = np.tile(tracks, size)
        each = Grouping(size, size, np.arange(size)), tracks.reshape(size, _FIELDS)
        out = scan.run(self._formula, Inputs(values), Queries(), *each)[0].values
        if len(before):  # that step gave each element its own weights; the means had moved already
            tracks[_FIELDS - 1 :: _FIELDS] = means
            return np.where(np.isnan(out), np.nan, means), tracks, NO_FLOATS
        return out, tracks, NO_FLOATS

    @property
    def value(self) -> Any:
        """The current average; NaN until there is one."""
        _, count, _, mean = self._tracks.reshape(-1, _FIELDS).T
        value = np.where(
            count >= self._rule.min_periods, self._means if len(self._means) else mean, np.nan
        )
        if not self._shape:
            return float(value[0])
        return narrowed(value[: math.prod(self._shape)], self._single).reshape(self._shape)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: getattr(self, f"_{name}") for name in ("options", "shape", "single")}
        return {**state, "version": 1, "tracks": self._tracks.copy(), "means": self._means.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        RunningAverage.__init__(self, **state["options"])
        self._shape, self._single = state["shape"], state["single"]
        self._tracks, self._means = np.array(state["tracks"]), np.array(state["means"])


def _check(options: dict[str, Any], unknown: Mapping[str, Any]) -> None:
    """Refuses first whatever `parse` would answer by naming options that this class lacks."""
    for name in unknown:
        if name not in _FOREIGN:
            elsewhere = (
                "; Stream does"
                if name in DEFAULTS and name not in ("streaming", "center", "at")
                else ""
            )
            raise TypeError(
                f"RunningAverage does not take {name}{elsewhere}. Its options are "
                f"{', '.join(options)}"
            )
    if unknown:
        return
    if not isinstance(flag := options["bias_correct"], bool | np.bool_):
        raise TypeError(f"bias_correct must be True or False; got {flag!r}")
    spelling, value = only_spelling(options)
    if np.ndim(value):
        raise TypeError("RunningAverage takes one decay, not a list: make one for each")
    if (value if isinstance(value, Decay) else Decay(**{spelling: value})).beta == 1:
        raise ValueError(f"{spelling}={value!r} never forgets: beta must be below 1")
