"""Catches `.ewa(span=12).mean()`, which a pandas user writes for `.ewm(span=12).mean()`.

That is the plain mean of the smoothed values: one number, which an assignment to a column repeats
without complaint. The result of `.ewa` is an ordinary series and cannot tell, so this reads the
caller's next instruction.
"""

import dis
import functools
import sys
import warnings
from collections.abc import Mapping
from types import CodeType

PANDAS_SPELLINGS = frozenset({"span", "com", "alpha", "halflife"})
_OF_EWM = frozenset({"mean", "sum", "var", "std", "cov", "corr"})


def warn_of_a_second_statistic(options: Mapping[str, object]) -> None:
    caller = sys._getframe(2)
    if _OF_EWM.isdisjoint(caller.f_code.co_names):
        return
    name = _attribute_after(caller.f_code, caller.f_lasti)
    if name in _OF_EWM:
        decay = f"{min(PANDAS_SPELLINGS.intersection(options))}=..."
        warnings.warn(
            f".ewa({decay}) is already the smoothed series, so .{name}() after it is the plain "
            f"{name} of the smoothed values. For pandas' .ewm({decay}).{name}(), write "
            f".ewa.{name}({decay}). If you meant the plain one, write .ewa.mean({decay}).{name}()",
            stacklevel=3,
        )


@functools.lru_cache(maxsize=256)
def _attribute_after(code: CodeType, offset: int) -> str | None:
    """The attribute, if any, that is taken from the result of the call at this offset."""
    for instruction in dis.get_instructions(code):
        if instruction.offset > offset and instruction.opname != "EXTENDED_ARG":
            is_attribute = instruction.opname in ("LOAD_ATTR", "LOAD_METHOD")
            return instruction.argval if is_attribute else None
    return None
