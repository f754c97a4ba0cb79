"""Numba's private names. Each only saves time: without it, compiling takes longer or is repeated.

The rest of this folder uses Numba's low-level interface for extensions. If a part of that goes,
`dispatch` says so, and short calls go on uncompiled.
"""

import pickle

from llvmlite import ir
from numba.core import codegen, compiler, cpu, serialize
from numba.core.registry import cpu_target

_SKIPPED_STEPS = "_optimize_functions", "_optimize_final_module", "_finalize_final_module"


def options() -> dict[str, bool]:
    """Kernels allocate nothing, so they need no reference counting."""
    return {"_nrt": False} if hasattr(cpu.CPUTargetOptions, "_nrt") else {}


class _Whole(codegen.JITCodeLibrary):
    """A kernel's code, which is optimised only once its parts are in place."""

    def _optimize_functions(self, module: ir.Module) -> None:
        module.data_layout = self.codegen._data_layout


class _Part(_Whole):
    """Code that is only ever linked into a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def library(name: str, whole: bool) -> codegen.CodeLibrary:
    """A place for new code. Skipping the steps that a kernel repeats halves a compilation."""
    generator = cpu_target.target_context.codegen()
    plain = generator.create_library(name)
    has_steps = all(hasattr(plain, step) for step in _SKIPPED_STEPS)
    if has_steps and hasattr(plain, "_finalized") and hasattr(generator, "_data_layout"):
        return _Whole(generator, name) if whole else _Part(generator, name)
    return plain


def processor() -> tuple[str, ...] | None:
    """What machine code is made for; None if it cannot be kept on disk."""
    generator = cpu_target.target_context.codegen()
    can_be_saved = all(hasattr(compiler.CompileResult, name) for name in ("_reduce", "_rebuild"))
    if can_be_saved and hasattr(generator, "magic_tuple"):
        return tuple(generator.magic_tuple())
    return None


def to_bytes(code: compiler.CompileResult) -> bytes:
    return bytes(serialize.dumps(code._reduce()))


def from_bytes(content: bytes) -> compiler.CompileResult:
    return compiler.CompileResult._rebuild(cpu_target.target_context, *pickle.loads(content))
