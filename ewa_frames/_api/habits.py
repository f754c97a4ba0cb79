"""Catches what a pandas user writes after `.ewm(...)`, and so after `.ewa(...)` too.

`.ewa(span=12).mean()` is the plain mean of the smoothed values: one number, which an assignment to
a column repeats without complaint. The result of `.ewa` is an ordinary series and cannot tell, so
this reads the caller's next instructions.
"""

import dis
import functools
import itertools
import sys
import warnings
from collections.abc import Mapping
from types import CodeType
from typing import Any, NamedTuple

import pandas as pd

EWM_SPELLINGS = frozenset({"span", "com", "alpha", "halflife", "half_life"})
# What follows a window in pandas, with any arguments that come before the decay here.
_STATISTICS = dict.fromkeys(("mean", "sum", "var", "std", "sem", "cov", "corr", "median"), "")
_STATISTICS |= {"quantile": "q, ", "agg": "statistics, "}
_AFTER_A_WINDOW = frozenset(_STATISTICS)
_AFTER_GROUPS = frozenset({"last", "reset_index"})


class Sequel(NamedTuple):
    """The method that is called on a call's result."""

    name: str = ""
    takes_zero: bool = False  # whether a literal 0 is among its arguments


def warn_of_a_second_statistic(options: Mapping[str, object]) -> None:
    name = _sequel(_AFTER_A_WINDOW).name
    if name in _AFTER_A_WINDOW:
        decay = f"{min(EWM_SPELLINGS.intersection(options))}=..."
        warnings.warn(
            f".ewa({decay}) is already the smoothed series, so .{name}() after it is the plain "
            f"{name} of the smoothed values. For the exponentially weighted one, write "
            f".ewa.{name}({_STATISTICS[name]}{decay}). If you meant the plain one, write "
            f".ewa.mean({decay}).{name}({_STATISTICS[name].removesuffix(', ')})",
            stacklevel=3,
        )


def warn_of_a_lost_group_level(result: Any) -> None:
    """pandas' grouped windows put the keys in the index, and the usual next steps count on it."""
    sequel = _sequel(_AFTER_GROUPS)
    if sequel.name == "last":
        advice = ".last() cannot find the groups. For a row for each group, write .ewa.last(...)"
    elif sequel == Sequel("reset_index", takes_zero=True) and _is_lost_by_a_reset(result):
        advice = (
            ".reset_index(level=0) removes the rows' own labels, and an assignment would then put "
            "values in the wrong rows. Leave it out"
        )
    else:
        return
    warnings.warn(
        f".ewa leaves the rows in place and adds no index level for the groups, so {advice}",
        stacklevel=3,
    )


def _is_lost_by_a_reset(result: Any) -> bool:
    index = getattr(result, "index", None)
    if not isinstance(index, pd.Index) or index.nlevels > 1:
        return False
    return not index.equals(pd.RangeIndex(len(index)))


def _sequel(of_interest: frozenset[str]) -> Sequel:
    caller = sys._getframe(3)
    if of_interest.isdisjoint(caller.f_code.co_names):
        return Sequel()
    return _sequel_at(caller.f_code, caller.f_lasti)


@functools.lru_cache(maxsize=256)
def _sequel_at(code: CodeType, offset: int) -> Sequel:
    later = (
        step
        for step in dis.get_instructions(code)
        if step.offset > offset and step.opname != "EXTENDED_ARG"
    )
    first = next(later, None)
    if first is None or first.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
        return Sequel()
    arguments = itertools.takewhile(lambda step: "CALL" not in step.opname, later)
    return Sequel(first.argval, any(map(_loads_zero, arguments)))


def _loads_zero(step: dis.Instruction) -> bool:
    is_literal = step.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
    return is_literal and type(step.argval) is int and step.argval == 0
