"""Signatures and docstrings with exactly the options that a call takes."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Collection, Sequence, Set
from typing import TypeVar

from ewa_frames._options import traits
from ewa_frames._options.refusals import breach_of
from ewa_frames._options.table import CALLS, OPTIONS, REFUSALS, Refusal
from ewa_frames._statistics import STATISTICS

Function = TypeVar("Function", bound=Callable[..., object])
_PARAMETERS = """

A column is a name, an expression, a Series or an array.

Parameters
----------
"""
_ROWS_ABOUT = {
    name: [refusal for refusal in REFUSALS if name in (refusal.subject, *refusal.beside)]
    for name in (*OPTIONS, *CALLS)
}


def documented(function: Function, leaving_out: Sequence[str] = (), **defaults: object) -> Function:
    """Spells out `**options` in a function's signature and docstring, for `help` and Jupyter.

    `leaving_out` names options that would have no effect.
    """
    call = "a Stream" if function.__name__ == "__init__" else function.__name__
    if call in STATISTICS:
        defaults["shift"] = STATISTICS[call].default_shift
    parameters = {
        name: parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    for name in _options_of(call):
        if name not in parameters and name not in leaving_out:
            parameters[name] = _keyword(name, defaults.get(name, OPTIONS[name].default))
    _describe(function, list(parameters.values()), inspect.cleandoc(function.__doc__ or ""))
    return function


def narrow(function: Callable[..., object], places: Collection[str]) -> None:
    """Takes what some kind of data refuses out of the help of a `documented` function."""
    taken = _options_of(function.__name__, places)
    parameters = inspect.signature(function).parameters.values()
    kept = [p for p in parameters if p.name in taken or p.name not in OPTIONS]
    _describe(function, kept, (function.__doc__ or "").partition(_PARAMETERS)[0])


def parameters_of(function: Callable[..., object]) -> str:
    """The part of a `documented` function's docstring that lists its options."""
    return _PARAMETERS + (function.__doc__ or "").partition(_PARAMETERS)[2]


def is_offered(call: str, places: Collection[str]) -> bool:
    return call not in CALLS or not _is_refused(call, {*places}, frozenset())


def _options_of(call: str, places: Collection[str] = ()) -> list[str]:
    """The options that a statistic or one of `CALLS` takes, on data of these kinds."""
    if call in STATISTICS:
        certain = possible = traits.of_statistics([STATISTICS[call]])
    elif call == "fit_beta":
        certain = {call}
        possible = traits.of_statistics([STATISTICS["mean"]])
    else:
        certain = {call}
        possible = set(traits.OF_STATISTICS)
    impossible = {*CALLS, *traits.OF_STATISTICS} - possible - certain
    certain = certain.union(places)
    return [name for name in OPTIONS if not _is_refused(name, certain, impossible)]


def _is_refused(name: str, certain: Set[str], impossible: Set[str]) -> bool:
    """Whether an option or a call is refused, whatever else is given."""
    with_it = certain | {name}
    return any(
        breach_of(refusal, with_it) and not breach_of(refusal, certain)
        for refusal in _ROWS_ABOUT[name]
        if impossible >= set(refusal.unless)
    )


def _keyword(name: str, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)


def _describe(
    function: Callable[..., object], parameters: list[inspect.Parameter], text: str
) -> None:
    options = tuple(parameter.name for parameter in parameters if parameter.name in OPTIONS)
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__doc__ = text + _PARAMETERS + "\n".join(_entry(name, options) for name in options)


def _entry(option: str, beside: Collection[str]) -> str:
    text = OPTIONS[option].help
    if needed := [name for name in _needed_by(option) if name in beside]:
        text += f" Needs {_listed(needed)}."
    if excluded := [name for name in _excluded_by(option) if name in beside]:
        text += f" Not with {_listed(excluded)}."
    return f"{option}\n{_indented(text)}"


@functools.cache
def _needed_by(option: str) -> list[str]:
    rows = [row for row in _ROWS_ABOUT[option] if row.subject == option and not row.beside]
    return [name for row in rows for name in row.unless]


@functools.cache
def _excluded_by(option: str) -> list[str]:
    def opposite(row: Refusal) -> Sequence[str]:
        return row.beside if row.subject == option else [row.subject]

    excluded = {name for row in _ROWS_ABOUT[option] if not row.unless for name in opposite(row)}
    return [name for name in OPTIONS if name in excluded]


def _listed(options: Sequence[str]) -> str:
    *others, last = (f"`{name}`" for name in options)
    return f"{', '.join(others)} or {last}" if others else last


@functools.cache
def _indented(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 84), "    ")
