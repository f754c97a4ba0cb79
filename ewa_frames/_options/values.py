"""Checks of one option's value. Each gives the value back in the form that planning reads."""

from numbers import Integral
from typing import Any

import numpy as np

from ewa_frames._statistics.path import LEANS
from ewa_frames.decay import is_finite, is_number

EACH_ROW = "column"  # stands in for a decay or a start that was given for each row


def as_list(value: object) -> list[object] | None:
    """None for a single value."""
    if isinstance(value, (list, tuple, range)):
        return list(value)
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return list(value)
    return None


def as_given(name: str, value: object) -> object:
    """For a value whose meaning depends on other options."""
    return value


def flag(name: str, value: object, advice: str = "") -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}{advice}")
    return bool(value)


def positional_flag(name: str, value: object) -> bool:
    """The flag after `beta`, where any argument lands that should have been named."""
    advice = ". It is the argument after beta; name any other"
    if isinstance(value, int) and value > 1:
        advice += f", as in window={value!r}"
    return flag(name, value, advice)


def whole_number(name: str, value: object, least: int = 0, advice: str = "") -> int:
    problem = f"{name} must be a whole number, at least {least}; got {value!r}"
    if not (is_number(value) and isinstance(value, Integral)):
        raise TypeError(problem)
    if int(value) < least:
        raise ValueError(problem + advice)
    return min(int(value), 2**62)


def steps_back(name: str, value: object) -> int:
    return whole_number(name, value, advice="; a negative one would read the future")


def threshold(name: str, value: object) -> float | None:
    """Zero is no threshold."""
    problem = f"{name} must be a finite number, at least 0; got {value!r}"
    if not is_number(value):
        raise TypeError(problem)
    if not (is_finite(value) and value >= 0):
        raise ValueError(problem)
    return float(value) or None


def shares(name: str, value: Any) -> float | tuple[float, ...]:
    listed = isinstance(value, list | tuple) or np.ndim(value) == 1
    given = list(value) if listed else [value]
    if not all(map(is_number, given)):
        raise TypeError(f"{name} must be a number such as 0.99, or a list of them; got {value!r}")
    if not all(0 < share < 1 for share in given):
        raise ValueError(
            f"{name} must be above 0 and below 1; got {value!r}. {_nearest(name, given, listed)}"
        )
    found = tuple(map(float, given))
    if not found or len(set(found)) < len(found):
        raise ValueError(f"{name} must list at least one share, and none twice; got {value!r}")
    return found if listed else found[0]


def _nearest(name: str, given: list[float], listed: bool) -> str:
    """The spelling that was probably meant."""
    if max(given) > 1 and all(0 < q < 100 for q in given):
        meant = [float(f"{q / 100:.12g}" if q >= 1 else q) for q in given]
        return f"It is a share and not a percentage: give {name}={meant if listed else meant[0]}"
    near = 0.01 if min(given) <= 0 else 0.99
    return f"A minimum or a maximum would never fade, so give a share such as {name}={near}"


def suffix(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be text, such as '_ewa'; got {value!r}")
    return value


def start(name: str, value: object) -> float | str:
    if isinstance(value, str):  # any text but "first" and "sma" has been taken for a column
        return value
    problem = f'{name} must be a finite number, "first" or "sma", or a column; got {value!r}'
    if not is_number(value):
        raise TypeError(problem)
    if not is_finite(value):
        raise ValueError(problem)
    return float(value)


def path(name: str, value: object) -> str:
    if not isinstance(value, str) or value not in LEANS:
        raise ValueError(
            f'{name} must be "previous", "linear" or "next"; got {name}={value!r}. It is only for '
            "the mean, so leave it out of a quantile"
        )
    return value
