"""The `.ewa` attribute."""

import functools
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NoReturn

from ewa_frames._api import absent, functions, habits
from ewa_frames._options import help as helps
from ewa_frames._statistics import STATISTICS
from ewa_frames._tools.fit import fit_beta
from ewa_frames._tools.plot import plot

Function = Callable[..., Any]
Places = tuple[str, ...]  # what the table of options calls a kind of data

CALLS: dict[str, Function] = {name: f for name, f in vars(functions).items() if name in STATISTICS}
CALLS |= {"agg": functions.agg, "asof": functions.asof, "last": functions.last}
CALLS |= {"fit_beta": fit_beta, "plot": plot}

_OVERVIEW = """\
Exponentially weighted statistics. `.ewa(...)` is already the mean, so no `.mean()` follows it.

    data.ewa(0.9)            the mean, which keeps 0.9 of the past at each row
    data.ewa(span=12)        pandas' data.ewm(span=12).mean()
    data.ewa.std(span=12)    pandas' data.ewm(span=12).std()

Calls
-----
{calls}

Each call has help of its own. The options below are those of the mean."""


class Ewa:
    """Each kind of data has a subclass, whose methods show the options that this kind takes."""

    __slots__ = ("_data",)
    _offered: ClassVar[list[str]]

    def __init__(self, data: object) -> None:
        self._data = data

    def __dir__(self) -> list[str]:
        return self._offered

    def __getattr__(self, name: str) -> NoReturn:
        raise absent.no_such_call(name, self._offered)

    def __repr__(self) -> str:
        return f"<.ewa of a {type(self._data).__name__}>"


class _Overview:
    """A docstring that only instances have, so that `help` shows it and not every method."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __get__(self, instance: object, owner: type | None = None) -> str | None:
        return None if instance is None else self._text


@functools.cache
def class_for(places: Places) -> type[Ewa]:
    # A call that is not offered is there all the same, for its error to say what to do.
    methods = {name: _method(function, places) for name, function in CALLS.items()}
    offered = [name for name in CALLS if helps.is_offered(name, places)]
    mean = _mean(places)
    overview = _OVERVIEW.format(calls="\n".join(map(_summary, offered))) + helps.parameters_of(mean)
    own = {"__slots__": (), "__doc__": _Overview(overview), "__call__": mean, "_offered": offered}
    return type("Ewa", (Ewa,), methods | own)


def _method(function: Function, places: Places) -> Function:
    def method(self: Ewa, /, *args: object, **options: object) -> object:
        result = function(self._data, *args, **options)
        if is_grouped:
            habits.warn_of_a_lost_group_level(result)
        return result

    is_grouped = "a groupby" in places
    return _described_as(function, places, method)


def _mean(places: Places) -> Function:
    def method(self: Ewa, /, *args: object, **options: object) -> object:
        if not (args or habits.EWM_SPELLINGS.isdisjoint(options)):
            habits.warn_of_a_second_statistic(options)
        result = mean(self._data, *args, **options)
        if is_grouped:
            habits.warn_of_a_lost_group_level(result)
        return result

    is_grouped = "a groupby" in places
    mean = CALLS["mean"]
    return _described_as(mean, places, method)


def _described_as(function: Function, places: Places, method: Function) -> Function:
    functools.update_wrapper(method, function)
    helps.narrow(method, places)
    return method


def _summary(name: str) -> str:
    first_sentence = (CALLS[name].__doc__ or "").partition("\n")[0].partition(". ")[0]
    return textwrap.fill(
        first_sentence.removesuffix(".") + ".",
        width=100,
        initial_indent=f"{name:10}",
        subsequent_indent=" " * 10,
    )


class Accessor:
    """What gives `.ewa`. It is no property, which IPython would describe rather than read."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self.__doc__ = CALLS["mean"].__doc__
        vars(self).update(CALLS)  # on a class, where documentation tools look for them

    @functools.cached_property
    def bound_class(self) -> type[Ewa]:
        """Made on first use, since writing all the help would slow the import."""
        return class_for(self.places)

    def __get__(self, data: object, owner: type | None = None) -> "Ewa | Accessor":
        return self if data is None else self.bound_class(data)


def register(classes: Mapping[type, Places]) -> None:
    # The hosts' own hooks cache the accessor on its object: a cycle that keeps the data alive.
    for host, places in classes.items():
        host.ewa = Accessor(places)  # type: ignore[attr-defined]


def redirect(classes: Mapping[type, str]) -> None:
    for host, advice in classes.items():
        host.ewa = absent.NoAccessor(advice)  # type: ignore[attr-defined]
