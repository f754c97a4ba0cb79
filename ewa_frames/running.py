"""The average of one number, array or dict of those at a time."""

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal, Never, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ewa_frames._columns import numbers
from ewa_frames._engine.elementwise import Ageing, Averages
from ewa_frames._engine.machine import threads
from ewa_frames._hosts.numpy import as_array
from ewa_frames._jit import loaded
from ewa_frames._kernels import elementwise
from ewa_frames._kernels.elementwise import Reals
from ewa_frames._options.parse import parse
from ewa_frames._options.synonyms import in_own_words
from ewa_frames._options.table import DEFAULTS
from ewa_frames._statistics.recurrence import Rule
from ewa_frames.decay import Decay, is_number, only_spelling

__all__ = ["RunningAverage"]
_NUMBERS = (float, int)
Key = TypeVar("Key", bound=Hashable)
# Other libraries' options for which `parse` has advice that holds here too.
_FOREIGN = ("bias", "timeperiod")


class RunningAverage:
    """The average of floats, of arrays of one shape, or of a dict of either, in constant memory.

    The options, and the rule for missing values, are those of `ewa_frames.mean`. It is for one
    thread at a time. An update that fails or is interrupted counts wholly or not at all.

    >>> average = RunningAverage(0.5)
    >>> [round(average.update(x), 2) for x in (8.0, 4.0, 2.0)]
    [8.0, 5.33, 3.43]
    >>> metrics = RunningAverage(0.5)
    >>> _ = metrics.update({"loss": 8})
    >>> metrics.update({"loss": 2, "accuracy": 0.5})
    {'loss': 4.0, 'accuracy': 0.5}
    """

    __slots__ = ("_ageing", "_fresh", "_options", "_state", "_step")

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
        own = {name: value for name, value in locals().items() if name not in ("self", "unknown")}
        given = in_own_words("mean", own | unknown)
        self._options = {name: given.pop(name) for name in own}
        _check(self._options, unknown=given)
        request = parse("mean", self._options | given)
        if request.per_row:
            raise ValueError(f'init must be a finite number, "first" or "sma"; got {init!r}')
        initial, rule, _, _ = request.plan.walks[0].formula
        self._ageing = Ageing(rule, rule.beta, rule.alpha)
        self._fresh = Averages.fresh(initial)
        self._state: Averages | dict[Hashable, Averages] = self._fresh
        self._step: Callable[[float], float] | None = None  # the short way for one number

    @property
    def beta(self) -> float:
        """The decay of an update that gives none of its own, however it was spelled."""
        return self._ageing.beta

    @overload
    def update(self, x: float | None, beta: float | None = None) -> float: ...
    @overload
    def update(self, x: Mapping[Key, object], beta: float | None = None) -> dict[Key, Any]: ...
    @overload
    def update(self, x: ArrayLike, beta: float | None = None) -> NDArray[Any]: ...
    def update(self, x: object, beta: float | None = None) -> object:
        """Takes in one observation, and returns the current average.

        A key that a dict lacks is a missing value, and a new key starts afresh. `beta`, from 0 to
        1, is the decay of this step alone.
        """
        step = self._step
        if step is not None and beta is None and isinstance(x, _NUMBERS):
            return step(x)
        ageing = self._ageing if beta is None else _for_one_step(self._ageing, beta)
        if isinstance(x, Mapping):
            return self._update_keys(x, ageing)
        if isinstance(self._state, dict):
            raise TypeError(f"x must be a dict, as in the first update; got {type(x).__name__}")
        state, result = self._state.after(_checked(x, "x", self._state), ageing)
        step = self._short_way(state)
        self._state, self._step = state, step  # Python handles no signal between these stores
        return result

    def _short_way(self, state: Averages) -> Callable[[float], float] | None:
        """Once there is machine code. It changes the track in place, and cannot be interrupted."""
        step = loaded(elementwise.step_one, ()) if state.shape == () else None
        return functools.partial(step, *self._ageing, state.tracks) if step else None

    def _update_keys(
        self, x: Mapping[Hashable, object], ageing: Ageing
    ) -> Mapping[Hashable, object]:
        known = self._state
        if not isinstance(known, dict):
            if known.shape is not None:
                raise TypeError(
                    "x must be a number or an array, as in the first update; got a dict"
                )
            known = {}
        before = {key: known.get(key, self._fresh) for key in (*known, *x)}
        values = {key: _checked(x.get(key), f"x[{key!r}]", old) for key, old in before.items()}
        work = sum(value.size for value in values.values() if value is not None)
        done = threads.each(lambda key: before[key].after(values[key], ageing), [*before], work)
        results = {key: result for key, (_, result) in zip(before, done, strict=True)}
        self._state = {key: state for key, (state, _) in zip(before, done, strict=True)}
        return results

    @property
    def value(self) -> Any:
        """The current average; NaN until there is one."""
        rule = self._ageing.rule
        if isinstance(self._state, dict):
            return {key: averages.value(rule) for key, averages in self._state.items()}
        return self._state.value(rule)

    def __getstate__(self) -> dict[str, object]:
        """Plain dicts and arrays, so that a pickle depends on no private class."""
        if isinstance(self._state, dict):
            keys = {key: _saved(averages) for key, averages in self._state.items()}
            return {"options": self._options, "version": 2, "keys": keys}
        return {"options": self._options, "version": 1, **_saved(self._state)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        RunningAverage.__init__(self, **saved["options"])
        if "keys" in saved:
            self._state = {key: _loaded(fields) for key, fields in saved["keys"].items()}
        else:
            self._state = _loaded(saved)


def _saved(averages: Averages) -> dict[str, object]:
    return averages._asdict() | {"tracks": averages.tracks.copy(), "means": averages.means.copy()}


def _loaded(fields: Mapping[str, Any]) -> Averages:
    tracks, means = np.array(fields["tracks"]), np.array(fields["means"])
    return Averages(fields["shape"], fields["single"], tracks, means)


def _for_one_step(usual: Ageing, beta: float) -> Ageing:
    """As a row with a decay of its own ages the past."""
    if not is_number(beta):
        raise TypeError(f"beta must be a number from 0 to 1; got {beta!r}")
    if not 0 <= beta <= 1:
        raise ValueError(f"beta must lie from 0 to 1; got {beta!r}")
    return Ageing(_rule_for_own_decays(usual.rule), float(beta), 1 - float(beta))


@functools.lru_cache(maxsize=16)
def _rule_for_own_decays(rule: Rule) -> Rule:
    return rule._replace(varies=True, beta=0.5, alpha=0.5)  # which only stand in for them


def _checked(x: object, name: str, before: Averages) -> Reals | None:
    """As contiguous floats of the earlier shape. float32 stays so, which saves a pass."""
    if x is None:
        return None
    array = as_array(x)
    if array.dtype in (np.float32, np.float64):
        values = array.ravel()
    else:
        values = numbers.to_floats(array.ravel(), name)
    if before.shape not in (None, array.shape):
        raise ValueError(
            f"{name} must keep the shape of the first update, {before.shape}; got {array.shape}"
        )
    return values.reshape(array.shape)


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
