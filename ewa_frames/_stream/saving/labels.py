"""Options and column labels in JSON's terms."""

import datetime as dt
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ewa_frames._options.durations import DURATIONS, as_text
from ewa_frames.decay import Decay, exactly

# What JSON lacks is an object with one of these tags.
_READERS: dict[str, Callable[[Any], object]] = {
    "tuple": tuple,
    "timestamp": pd.Timestamp,
    "date": dt.date.fromisoformat,
    "decay": lambda pair: exactly(*pair),
}


def to_json(value: object) -> object:
    if isinstance(value, dict):
        return {name: to_json(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return {"tuple": to_json(list(value))}
    if isinstance(value, list | range | np.ndarray | pd.Index):
        return [to_json(item) for item in value]
    return _single(value)


def _single(value: object) -> object:
    if isinstance(value, DURATIONS):
        return as_text(value)
    if isinstance(value, dt.datetime):
        return {"timestamp": value.isoformat()}
    if isinstance(value, dt.date):
        return {"date": value.isoformat()}
    if isinstance(value, Decay):
        return {"decay": [value.beta, value.alpha]}
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, str | int | float | None):
        raise TypeError(
            f"cannot save {value!r}: give options as numbers or text, and columns by name"
        )
    return value


def from_json(item: dict[str, object]) -> object:
    """An `object_hook` for `json.loads`."""
    for tag, value in item.items():
        if tag in _READERS:
            return _READERS[tag](value)
    return item
