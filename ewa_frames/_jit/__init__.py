"""Turns kernels, which are plain Python, into machine code at their first use."""

import os
import threading
from collections.abc import Callable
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

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")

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
        if INTERPRETED:
            return np.errstate(all="ignore")(kernel)
        with _compiling:
            from ewa_frames._jit import compiler  # importing Numba takes 0.2 s

            entry = _compiled[key] = _compiled.get(key) or compiler.build(kernel, arguments)
    return entry


def run_kernel(kernel: Callable[..., Result], *arguments: Any) -> Result:
    types = [a.dtype if isinstance(a, np.ndarray) else type(a) for a in arguments]
    return compiled(kernel, arguments, *types)(*arguments)
