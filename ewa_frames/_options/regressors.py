"""The regressors of `regress`, and their names, which lazy code needs before it has any data."""

import re
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ewa_frames._statistics.regression import MOST_REGRESSORS


def named_regressors(on: Any) -> dict[str, Any]:
    """Each is given as `other` is. One with no name is called x, or x0, x1 and so on."""
    if isinstance(on, float):
        raise TypeError(f"regress takes the regressors first, and then the decay; got on={on!r}")
    items = _items(on)
    if not 0 < len(items) <= MOST_REGRESSORS:
        raise ValueError(f"on takes from 1 to {MOST_REGRESSORS} regressors; got {len(items)}")
    named = {}
    for number, (label, spec) in enumerate(items):
        name = f"x{number if len(items) > 1 else ''}" if label in (None, "") else str(label)
        if name in named or name in ("intercept", "residual"):
            raise ValueError(f"two results would be named {name!r}: rename or alias that regressor")
        named[name] = spec
    return named


def _items(on: Any) -> list[tuple[Any, Any]]:
    if isinstance(on, np.ndarray) and on.ndim == 2:
        return [(None, column) for column in on.T]
    if hasattr(type(on), "column_names"):  # an Arrow table
        return list(zip(on.column_names, on.columns, strict=True))
    if hasattr(type(on), "columns") and getattr(on, "ndim", 2) == 2:  # Dask's series have some too
        return [(label, on[label]) for label in on.columns]
    listed = isinstance(on, list) and not (on and isinstance(on[0], Number | None))
    return [(_name(spec), spec) for spec in (on if listed else [on])]


def _name(spec: Any) -> Any:
    if isinstance(spec, tuple):  # a label with several levels, or else values
        return "_".join(map(str, spec)) if any(isinstance(part, str) for part in spec) else None
    if pd.api.types.is_scalar(spec):
        return spec
    if hasattr(type(spec), "meta"):  # a Polars expression
        return spec.meta.output_name(raise_if_undetermined=False)
    if hasattr(type(spec), "_eval_expression"):  # a pandas one, which shows its name only so
        return (match := re.fullmatch(r"col\('(.*)'\)", repr(spec))) and match[1]
    return getattr(spec, "name", None)
