"""Signatures and docstrings with exactly the options that a call takes."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Collection, Sequence, Set
from typing import TypeVar

from ewa_frames._options import traits
from ewa_frames._options.refusals import breach_of
from ewa_frames._options.table import CALLS, OPTIONS, REFUSALS
from ewa_frames._statistics import STATISTICS

Function = TypeVar("Function", bound=Callable[..., object])
_COLUMN = "A column is a name, an expression, a Series or an array."


def options_of(call: str, places: Collection[str] = ()) -> list[str]:
    """The options that a statistic or one of `CALLS` takes, on data of these kinds."""
    if call in STATISTICS:
        certain = possible = traits.of_statistics([STATISTICS[call]])
    elif call == "fit_beta":
        certain, possible = {call}, traits.of_statistics([STATISTICS["mean"]])
    else:
        certain, possible = {call}, set(traits.OF_STATISTICS)
    impossible = {*CALLS, *traits.OF_STATISTICS} - possible - certain
    return [name for name in OPTIONS if not _is_refused(name, {*certain, *places}, impossible)]


def _is_refused(option: str, certain: Set[str], impossible: Set[str]) -> bool:
    """Whether the option is refused, whatever else is given."""
    return any(
        breach_of(refusal, certain | {option}) and not breach_of(refusal, certain)
        for refusal in _ROWS_ABOUT[option]
        if impossible >= set(refusal.unless)
    )


_ROWS_ABOUT = {
    name: [refusal for refusal in REFUSALS if name in (refusal.subject, *refusal.beside)]
    for name in OPTIONS
}


def documented(function: Function, leaving_out: Sequence[str] = (), **defaults: object) -> Function:
    """Spells out `**options` in a function's signature and docstring, for `help` and Jupyter.

    `leaving_out` names options that would have no effect.
    """
    call = "a Stream" if function.__name__ == "__init__" else function.__name__
    if call in STATISTICS:
        defaults["shift"] = STATISTICS[call].default_shift
    taken = [name for name in options_of(call) if name not in leaving_out]
    own = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind != parameter.VAR_KEYWORD
    ]
    named = {parameter.name for parameter in own}
    shared = [
        _keyword(name, defaults.get(name, OPTIONS[name].default))
        for name in taken
        if name not in named
    ]
    function.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    listed = [parameter.name for parameter in own + shared if parameter.name in taken]
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{_described(listed)}"
    return function


def _keyword(name: str, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)


def _described(options: Sequence[str]) -> str:
    entries = []
    for name in options:
        text = OPTIONS[name].help
        if needed := [other for other in _needed_by(name) if other in options]:
            text += f" Needs {_listed(needed)}."
        if excluded := [other for other in _excluded_by(name) if other in options]:
            text += f" Not with {_listed(excluded)}."
        entries.append(f"{name}\n{_indented(text)}")
    return "\n".join([_COLUMN, "", "Parameters", "----------", *entries])


def _needed_by(option: str) -> list[str]:
    rows = [row for row in _ROWS_ABOUT[option] if row.subject == option and not row.beside]
    return [other for row in rows for other in row.unless]


@functools.cache
def _excluded_by(option: str) -> list[str]:
    excluded = set()
    for refusal in _ROWS_ABOUT[option]:
        if not refusal.unless:
            excluded |= {*refusal.beside} if refusal.subject == option else {refusal.subject}
    return [name for name in OPTIONS if name in excluded]


def _listed(options: Sequence[str]) -> str:
    *others, last = (f"`{name}`" for name in options)
    return f"{', '.join(others)} or {last}" if others else last


@functools.cache
def _indented(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 84), "    ")
