"""The spellings of a decay."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeGuard

__all__ = ["Decay"]
# For each spelling: its range in words, a test of that range, and the way to (beta, alpha).
_Spelling = tuple[str, Callable[[float], bool], Callable[[float], tuple[float, float]]]
_LN_HALF = math.log(0.5)
_BETAS = "at least 0 and below 1 (or 1, for use with a window)"
_ALPHAS = "above 0 (or 0, for use with a window) and at most 1"
SPELLINGS: dict[str, _Spelling] = {
    "beta": (_BETAS, lambda b: 0 <= b <= 1, lambda b: (b, 1 - b)),
    "effective_window": ("at least 1", lambda n: n >= 1, lambda n: ((n - 1) / n, 1 / n)),
    "alpha": (_ALPHAS, lambda a: 0 <= a <= 1, lambda a: (1 - a, a)),
    "span": ("at least 1", lambda s: s >= 1, lambda s: ((s - 1) / (s + 1), 2 / (s + 1))),
    "com": ("at least 0", lambda c: c >= 0, lambda c: (c / (c + 1), 1 / (c + 1))),
    "halflife": ("above 0", lambda h: h > 0, lambda h: (0.5 ** (1 / h), -math.expm1(_LN_HALF / h))),
}


def is_number(value: object) -> TypeGuard[float]:
    if type(value) in (float, int):  # the test for `Real` is slow
        return True
    return isinstance(value, Real) and not isinstance(value, bool) and not _is_duration(value)


def is_finite(value: float) -> bool:
    """Unlike `math.isfinite`, takes an integer too large for a float."""
    return abs(value) < 2**1023 if isinstance(value, int) else math.isfinite(value)


def _is_duration(value: object) -> bool:
    """NumPy's timedelta64 passes for an integer."""
    return getattr(getattr(value, "dtype", None), "kind", None) == "m"


def only_spelling(options: Mapping[str, Any], timed: bool = False) -> tuple[str, Any]:
    """The one decay among these options, as (spelling, value)."""
    given = [(name, options[name]) for name in SPELLINGS if options.get(name) is not None]
    if len(given) > 1:
        listed = " and ".join(f"{name}={value!r}" for name, value in given)
        raise ValueError(f"give exactly one decay; got {listed}, which are spellings of one thing")
    if not given:
        message = f"a decay is needed: give one of {', '.join(SPELLINGS)}, such as beta=0.9"
        if (window := options.get("window")) is not None:
            meant = "effective_window" if is_number(window) and not timed else "halflife"
            message += (
                f". window={window!r} is only a hard cut-off; did you mean {meant}={window!r}?"
            )
        raise TypeError(message)
    return given[0]


class Decay:
    """One rate of forgetting, in every spelling. Give exactly one, and read any.

    Any call takes a `Decay` in place of `beta`. A beta of 1 never forgets, so a call takes it
    only with a window.

    >>> Decay(0.9)
    Decay(beta=0.9, effective_window=10, span=19, halflife=6.579, lag=9)
    >>> Decay(span=3).beta
    0.5
    """

    __slots__ = ("_alpha", "_beta")

    def __init__(
        self,
        beta: float | None = None,
        *,
        effective_window: float | None = None,
        alpha: float | None = None,
        span: float | None = None,
        com: float | None = None,
        halflife: float | None = None,
    ) -> None:
        values = (beta, effective_window, alpha, span, com, halflife)
        name, value = only_spelling(dict(zip(SPELLINGS, values, strict=True)))
        self._beta, self._alpha = _converted(name, value)

    @property
    def beta(self) -> float:
        """The share of the past that each step keeps."""
        return self._beta

    @property
    def alpha(self) -> float:
        """1 − β, the share of the newest value."""
        return self._alpha

    @property
    def effective_window(self) -> float:
        """1/(1 − β), roughly how many rows the average covers."""
        return _tidy(1 / self._alpha) if self._alpha else math.inf

    @property
    def span(self) -> float:
        """2/(1 − β) − 1, the length of the plain moving average with the same lag."""
        return _tidy(2 * self.effective_window - 1)

    @property
    def lag(self) -> float:
        """β/(1 − β), the mean age of the weights: how many rows the average trails a trend."""
        return _tidy(self._beta * self.effective_window)

    com = lag

    @property
    def halflife(self) -> float:
        """The age at which a weight has halved."""
        if self._beta in (0, 1):
            return math.inf if self._beta else 0.0
        return _tidy(_LN_HALF / math.log(self._beta))

    def __repr__(self) -> str:
        names = ("effective_window", "span", "halflife", "lag")
        rest = ", ".join(f"{name}={round(getattr(self, name), 3):.12g}" for name in names)
        return f"Decay(beta={self._beta:.12g}, {rest})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Decay) and self._beta == other._beta

    def __hash__(self) -> int:
        return hash(self._beta)


def _converted(name: str, value: object) -> tuple[float, float]:
    """The beta and the alpha of one spelling."""
    bounds, holds, convert = SPELLINGS[name]
    if not is_number(value):
        raise TypeError(f"{name} must be a number, {bounds}; got {value!r}")
    if not (is_finite(value) and holds(value)):
        message = f"{name} must be a finite number, {bounds}; got {value!r}"
        if name in ("beta", "alpha") and 1 < value < math.inf:
            message += f". To average over about {value} rows, use effective_window={value}"
        raise ValueError(message)
    return convert(float(value))


def spelled(name: str, value: object) -> Decay:
    """The decay that one spelling gives."""
    decay = Decay.__new__(Decay)
    decay._beta, decay._alpha = _converted(name, value)
    return decay


def exactly(beta: float, alpha: float) -> Decay:
    """The decay with these two attributes. Either may hold digits that the other has lost."""
    decay = Decay(beta)
    decay._alpha = Decay(alpha=alpha).alpha
    return decay


def _tidy(value: float) -> float:
    """Drops the rounding of β itself, so that 0.9 is a window of 10, not 10.000000000000002."""
    return float(f"{value:.14g}")
