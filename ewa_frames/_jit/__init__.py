"""Turns kernels, which are plain Python, into machine code at their first use."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
Bitmap = NDArray[np.uint64]  # a flag for each row, lowest bit first, and then a spare word
Result = TypeVar("Result")

# An empty array stands for an input that is not given.
NO_FLOATS: Floats = np.empty(0)
NO_INDICES: Indices = np.empty(0, np.int64)
NO_BITS: Bitmap = np.empty(0, np.uint64)

_compiled: dict[tuple[Any, ...], Callable[..., Any]] = {}
_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child forked in mid-compilation would inherit held locks
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def compiled(
    kernel: Callable[..., Result], arguments: tuple[Any, ...], *variant: Any
) -> Callable[..., Result]:
    """The machine code of a kernel for arguments like these, whose types `variant` tells apart.

    It checks nothing: arrays must be flat, contiguous, and as long as the kernel expects.
    """
    key = kernel, variant
    entry = _compiled.get(key)
    if entry is None:
        with _compiling, _signals_deferred():
            from ewa_frames._jit import compiler  # importing Numba takes 0.2 s

            entry = _compiled.get(key) or compiler.build(kernel, arguments)
            if entry is None:
                return np.errstate(all="ignore")(kernel)
            _compiled[key] = entry
    return entry


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """Holds Ctrl-C and the like back. Numba never recovers from an import that is cut short."""
    if threading.current_thread() is not threading.main_thread():  # which alone runs handlers
        yield
        return
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    arrived = []
    try:
        for number in handlers:
            signal.signal(number, lambda *details: arrived.append(details))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number, frame in arrived:
            handlers[number](number, frame)  # type: ignore[misc, operator]


def run_formula(kernel: Callable[..., Result], formula: Any, *rest: Any) -> Result:
    """For a kernel whose arguments' types vary only with its formula, which comes first."""
    arguments = formula, *rest
    return compiled(kernel, arguments, type(formula.initial), formula.readers)(*arguments)


def run_kernel(kernel: Callable[..., Result], *arguments: Any) -> Result:
    types = [a.dtype if isinstance(a, np.ndarray) else type(a) for a in arguments]
    return compiled(kernel, arguments, *types)(*arguments)
