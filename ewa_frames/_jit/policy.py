"""Whether a kernel is worth a compilation now. The results have the same bits either way.

Nobody knows how many calls will follow. So a kernel runs as plain Python until that has cost about
as much as compiling it would, which wastes at most as much again.
"""

import contextlib
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Literal, NamedTuple, TypeVar

from ewa_frames._tuning import thresholds

Kernel = TypeVar("Kernel", bound=Callable[..., object])
Mode = Literal["auto", "always", "never"]
VARIABLE = "EWA_FRAMES_COMPILE"


class Cost(NamedTuple):
    """Of a kernel, in seconds on an ordinary machine."""

    row: float = 1.5e-6  # uncompiled
    compilation: float = 0.2
    stand_in: Callable[..., object] | None = None  # does the same in NumPy, at that cost for a row


class _Passes(threading.local):
    count = 1


_costs: dict[Callable[..., object], Cost] = {}
_spent: Counter[Hashable] = Counter()  # nanoseconds uncompiled, by loop, and under None in all
_calls: Counter[Hashable] = Counter()
_passes = _Passes()


def costs(
    row: float, compilation: float = 0.2, stand_in: Callable[..., object] | None = None
) -> Callable[[Kernel], Kernel]:
    """Marks a kernel whose `Cost` is far from that of a few lines of Python for each row."""

    def mark(kernel: Kernel) -> Kernel:
        _costs[kernel] = Cost(row, compilation, stand_in)
        return kernel

    return mark


def cost_of(kernel: Callable[..., object]) -> Cost:
    return _costs.get(kernel, Cost())


@contextlib.contextmanager
def passes(count: int) -> Iterator[None]:
    """Says that each loop within will run about so many times, which then count as one call."""
    before = _passes.count
    _passes.count = before * max(count, 1)
    try:
        yield
    finally:
        _passes.count = before


def mode() -> Mode:
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        return "never"
    match os.environ.get(VARIABLE) or "auto":
        case "auto" | "always" | "never" as chosen:
            return chosen
        case other:
            raise ValueError(f"{VARIABLE} must be auto, always or never, or unset; got {other!r}")


def is_slow(cost: Cost, seconds: float) -> bool:
    """Whether one call that takes this long uncompiled should wait for the compiler instead."""
    return seconds * _passes.count > thresholds.SLOW_CALL * cost.compilation


def is_hot(loop: Hashable, cost: Cost) -> bool:
    if _spent[loop] * 1e-9 > thresholds.HOT_LOOP * cost.compilation:
        return True
    # A program's inner loop may spread its time over many kernels.
    return _calls[loop] >= thresholds.HOT_CALLS and _spent[None] * 1e-9 > thresholds.HOT_PROCESS


def repays_loading(seconds: float) -> bool:
    """Whether to look in the disk cache. Loading is quick, but for the import of Numba."""
    if "ewa_frames._jit.compiler" in sys.modules:
        return True
    return _spent[None] * 1e-9 + seconds * _passes.count > thresholds.NUMBA_IMPORT


def note(loop: Hashable, seconds: float) -> None:
    """Some time that compiled code would have saved."""
    nanoseconds = int(seconds * 1e9)
    _calls[loop] += 1
    _spent[loop] += nanoseconds
    _spent[None] += nanoseconds
