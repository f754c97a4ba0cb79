"""Exponentially weighted statistics. Importing this adds `.ewa` to pandas and Polars objects."""

import typing as _typing

from ewa_frames import _hosts, reference
from ewa_frames._api import absent as _absent
from ewa_frames._api import accessor as _accessor
from ewa_frames._api import completion as _completion
from ewa_frames._api.functions import (
    agg,
    asof,
    corr,
    count,
    cov,
    last,
    mean,
    median,
    quantile,
    regress,
    sem,
    slope,
    std,
    sum,  # noqa: A004
    trend,
    var,
    zscore,
)
from ewa_frames._stream.late import OutOfOrder
from ewa_frames._stream.stream import Stream
from ewa_frames._tools.fit import fit_beta
from ewa_frames._tools.plot import plot
from ewa_frames.decay import Decay
from ewa_frames.running import RunningAverage

__all__ = [
    "Decay",
    "OutOfOrder",
    "RunningAverage",
    "Stream",
    "agg",
    "asof",
    "corr",
    "count",
    "cov",
    "fit_beta",
    "last",
    "mean",
    "median",
    "plot",
    "quantile",
    "reference",
    "regress",
    "sem",
    "slope",
    "std",
    "sum",
    "trend",
    "var",
    "zscore",
]
__version__ = "0.3.0"

_accessor.register(_hosts.CLASSES)
_accessor.redirect(_hosts.WITHOUT)
_completion.install()

if not _typing.TYPE_CHECKING:  # or else a type checker would accept any name
    __getattr__ = _absent.no_such_function
