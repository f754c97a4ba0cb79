"""The average of one number, or one array, at a time."""

import math
from collections.abc import Callable
from typing import Any, Literal, Never, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ewa_frames import arrays, threads
from ewa_frames.columns import numbers
from ewa_frames.decay import Decay
from ewa_frames.engine import scan
from ewa_frames.engine.job import Job, track_fields
from ewa_frames.hosts.base import narrowed
from ewa_frames.hosts.numpy import as_array
from ewa_frames.kernels import NO_FLOATS, Floats, call, compiled, loops
from ewa_frames.kernels.recurrence import Mean
from ewa_frames.options import parse

_NUMBERS = (float, int)
_FIELDS = track_fields(Mean())  # pending decay, count, weight, mean


class RunningAverage:
    """The average of floats, or of arrays of one shape such as gradients, in constant memory.

    The options, and the rule for missing values, are those of `ewa_frames.mean`.

    >>> average = RunningAverage(0.5)
    >>> [round(average.update(x), 2) for x in (8.0, 4.0, 2.0)]
    [8.0, 5.33, 3.43]
    """

    __slots__ = ("_means", "_options", "_rule", "_shape", "_single", "_step", "_tracks")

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
        plan = parse("mean", self._options | unknown).plan
        if unknown:
            raise TypeError(f"RunningAverage does not take {', '.join(unknown)}; Stream does")
        if plan.paces[0].label is not None:
            raise TypeError("RunningAverage takes one decay, not a list: make one for each")
        self._rule = plan.paces[0].rule
        self._shape: tuple[int, ...] | None = None
        self._single = False
        # Until a value is missing, all elements share one track's weights and differ in `_means`.
        self._tracks = scan.blank_tracks(plan.blank, 1).ravel()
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
        if self._shape is None:
            self._shape = array.shape
            self._means = np.full(array.size, self._tracks[-1]) if array.ndim else NO_FLOATS
        elif array.shape != self._shape:
            raise ValueError(
                f"x must keep the shape of the first update, {self._shape}; got {array.shape}"
            )
        if not array.ndim:
            self._step = compiled(loops.step_one, (self._rule, self._tracks, 0.0))
            return self._step(self._rule, self._tracks, values[0])
        self._single = array.dtype == np.float32
        return narrowed(self._update_elements(values), self._single).reshape(self._shape)

    def _update_elements(self, values: Floats) -> Floats:
        size, means, rule = len(values), self._means, self._rule
        if len(means):
            out = arrays.allocate(size)

            def move(part: slice) -> bool:
                return call(
                    loops.step_alike, rule, self._tracks, means[part], values[part], out[part]
                )

            if all(threads.split(move, size)):
                if math.isnan(call(loops.step_one, rule, self._tracks, 0.0)):
                    out[:] = np.nan
                return out
            self._tracks = np.tile(self._tracks, size)
        job = Job(Mean(), rule, values)
        scan.run(job, np.arange(size), size, self._tracks.reshape(size, _FIELDS))
        if len(means):  # that step gave each element its own weights; the means had moved already
            self._tracks[_FIELDS - 1 :: _FIELDS], self._means = means, NO_FLOATS
            return np.where(np.isnan(job.out), np.nan, means)
        return job.out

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
