"""The `.ewa` attribute."""

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

from ewa_frames import fit, functions, plot


def _bound(function: Callable[..., Any]) -> property:
    return property(lambda self: MethodType(function, self._data), doc=function.__doc__)


class Ewa:
    __doc__ = functions.mean.__doc__
    __slots__ = ("_data",)

    def __init__(self, data: Any) -> None:
        self._data = data

    @functools.wraps(functions.mean)
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return functions.mean(self._data, *args, **kwargs)

    mean = _bound(functions.mean)
    sum = _bound(functions.sum)
    var = _bound(functions.var)
    std = _bound(functions.std)
    zscore = _bound(functions.zscore)
    cov = _bound(functions.cov)
    corr = _bound(functions.corr)
    fit_beta = _bound(fit.fit_beta)
    plot = _bound(plot.plot)


def register(*classes: type) -> None:
    # The hosts' own hooks cache the accessor on its object: a cycle that keeps the data alive.
    for host in classes:
        host.ewa = property(Ewa, doc=Ewa.__doc__)  # type: ignore[attr-defined]
