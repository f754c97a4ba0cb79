"""Options, column labels and the caller's metadata in JSON's terms."""

import datetime as dt
import json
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


def metadata_as_json(metadata: object) -> str:
    """It must come back from a file just as it is."""
    if not isinstance(metadata, dict):
        raise TypeError(f'metadata must be a dict, such as {{"offset": 7}}; got {metadata!r}')
    rule = (
        "metadata must be JSON: text as keys, and as values text, finite numbers, booleans, None, "
        "lists and dicts"
    )
    try:
        text = json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{rule}. {error}: convert it with int(), float() or str()") from None
    if json.loads(text) != metadata:
        raise TypeError(f"{rule}. Convert its other keys with str(), and its tuples with list()")
    return text


def from_json(item: dict[str, object]) -> object:
    """An `object_hook` for `json.loads`."""
    for tag, value in item.items():
        if tag in _READERS:
            return _READERS[tag](value)
    return item
