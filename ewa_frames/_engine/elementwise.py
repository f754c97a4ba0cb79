"""The average of each element of an array, from one update to the next."""

import math
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import NO_FLOATS, Floats, run_kernel, runnable
from ewa_frames._kernels import elementwise
from ewa_frames._kernels.elementwise import Reals
from ewa_frames._statistics.mean import Mean
from ewa_frames._statistics.recurrence import Rule, State

_FIELDS = len(fresh_track(Mean()))  # pending decay, count, weight, mean


class Ageing(NamedTuple):
    """How one update ages the past."""

    rule: Rule
    beta: float
    alpha: float


class Averages(NamedTuple):
    """An update makes a new one of these, so that it can fail and leave the old one whole."""

    shape: tuple[int, ...] | None  # None until the first value
    single: bool  # whether results are float32
    # Until a value is missing, all elements share one track's weights and differ in `means`.
    tracks: Floats
    means: Floats

    @classmethod
    def fresh(cls, initial: State) -> "Averages":
        return cls(None, False, fresh_track(initial), NO_FLOATS)

    def value(self, rule: Rule) -> Reals | float:
        _, counts, _, means = self.tracks.reshape(-1, _FIELDS).T
        values = np.where(
            counts >= rule.min_periods, self.means if len(self.means) else means, np.nan
        )
        if not self.shape:
            return float(values[0])
        values = arrays.convert(
            values[: math.prod(self.shape)], np.float32 if self.single else float
        )
        return values.reshape(self.shape)

    def after(self, x: Reals | None, ageing: Ageing) -> tuple["Averages", Reals | float]:
        """With the result. `x` is contiguous, and None is missing in every element."""
        if x is None:
            aged = self._aged(ageing)
            return aged, aged.value(ageing.rule)
        if not x.ndim:
            track = self.tracks.copy()
            result = _step_one(track, float(x), ageing)
            return Averages((), False, track, NO_FLOATS), result
        out = arrays.allocate(x.size, x.dtype)
        tracks, means = self._step(x.ravel(), ageing, out)
        return Averages(x.shape, x.itemsize == 4, tracks, means), out.reshape(x.shape)

    def _aged(self, ageing: Ageing) -> "Averages":
        gaps = np.full(len(self.tracks) // _FIELDS, np.nan)
        tracks = self.tracks.copy()
        _step_each(tracks, gaps, ageing, np.empty_like(gaps))
        return Averages(self.shape, self.single, tracks, self.means)

    def _step(self, xs: Reals, ageing: Ageing, out: Reals) -> tuple[Floats, Floats]:
        """The new tracks and means."""
        before = np.full(len(xs), self.tracks[-1]) if self.shape is None else self.means
        if not len(before):
            tracks = self.tracks.copy()
        elif (shared := self._step_alike(before, xs, ageing, out)) is not None:
            return shared
        else:
            tracks = np.tile(self.tracks, len(xs))
            tracks[_FIELDS - 1 :: _FIELDS] = before
        _step_each(tracks, xs, ageing, out)
        return tracks, NO_FLOATS

    def _step_alike(
        self, before: Floats, xs: Reals, ageing: Ageing, out: Reals
    ) -> tuple[Floats, Floats] | None:
        """None if a value is missing."""
        means = arrays.allocate(len(xs))
        whole = *ageing, self.tracks, before, xs, means, out
        step = runnable(elementwise.step_alike, whole, (xs.dtype,))

        def move(part: slice) -> bool:
            return step(*ageing, self.tracks, before[part], xs[part], means[part], out[part])

        if not all(threads.split(move, len(xs))):
            return None
        track = self.tracks.copy()
        if math.isnan(_step_one(track, 0.0, ageing)):
            out[:] = np.nan  # too few observations
        return track, means


def _step_one(track: Floats, x: float, ageing: Ageing) -> float:
    arguments = *ageing, track, x
    return float(runnable(elementwise.step_one, arguments, (), rows=1)(*arguments))


def _step_each(tracks: Floats, xs: Reals, ageing: Ageing, out: Reals) -> None:
    def step(part: slice) -> None:
        own = tracks[part.start * _FIELDS : part.stop * _FIELDS]
        run_kernel(elementwise.step_each, *ageing, own, xs[part], out[part], rows=len(xs))

    threads.split(step, len(xs))
