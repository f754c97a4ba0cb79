"""Runs kernels, which are plain Python: as they are for a little work, and otherwise compiled."""

from ewa_frames._jit.arrays import (
    NO_BITS,
    NO_FLOATS,
    NO_INDICES,
    Array,
    Bitmap,
    Flags,
    Floats,
    Indices,
)
from ewa_frames._jit.dispatch import loaded, run_formula, run_kernel, runnable, worth_compiling
from ewa_frames._jit.policy import costs, passes

__all__ = [
    "NO_BITS",
    "NO_FLOATS",
    "NO_INDICES",
    "Array",
    "Bitmap",
    "Flags",
    "Floats",
    "Indices",
    "costs",
    "loaded",
    "passes",
    "run_formula",
    "run_kernel",
    "runnable",
    "worth_compiling",
]
