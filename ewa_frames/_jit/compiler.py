"""Compiles kernels with Numba, and keeps the machine code on disk where it can."""

import gc
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from importlib import resources
from types import FunctionType
from typing import Any

import llvmlite
import numba
from numba import types
from numba.core import serialize
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from ewa_frames._jit import cache, memory, records  # noqa: F401  (they register the primitives)
from ewa_frames._jit.calls import Named, Whole, register, register_methods

# Kernels allocate nothing, so they need no reference counting.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_alive: list[Any] = []  # an entry point does not own its machine code
_SOURCE = hashlib.sha256(
    b"".join(
        sorted(
            file.read_bytes()
            for folder in ("_jit", "_kernels", "_statistics")
            for file in (resources.files("ewa_frames") / folder).iterdir()
            if file.name.endswith(".py")
        )
    )
).hexdigest()


class _Pipeline(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = Whole(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


def _type_of(value: Any) -> Any:
    """Without the flags of arrays, which would each cost a compilation."""
    if isinstance(value, tuple):
        register_methods(type(value))
        return types.BaseTuple.from_types([*map(_type_of, value)], type(value))
    if inspect.isfunction(value):
        return Named(register(value))
    if isinstance(value, str):
        return Named(f"text:{value}")
    kind = numba.typeof(value)
    return types.Array(kind.dtype, 1, "C") if isinstance(kind, types.Array) else kind


def build(kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
    """None if Numba has been told not to compile."""
    if numba.config.DISABLE_JIT:
        return None
    register(kernel)
    signature = tuple(map(_type_of, arguments))
    variant = _SOURCE, signature, _machine()
    name = f"{kernel.__name__}_{hashlib.sha256(str(variant).encode()).hexdigest()[:24]}"
    with global_compiler_lock:
        if content := cache.read(f"{name}.nbc"):
            code = CompileResult._rebuild(cpu_target.target_context, *pickle.loads(content))
        else:
            copy = FunctionType(kernel.__code__, kernel.__globals__)
            copy.__qualname__ = name  # so that no two loops have one symbol
            jit = numba.njit(nogil=True, pipeline_class=_Pipeline, **_OPTIONS)
            code = _compile(jit(copy), signature)
            cache.write(f"{name}.nbc", serialize.dumps(code._reduce()))
    _alive.append(code)
    entry: Callable[..., Any] = code.entry_point
    return entry


def _machine() -> tuple[object, ...]:
    """All that machine code depends on, apart from its source and its arguments' types."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.version, sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    return *processor, *versions, numba.config.BOUNDSCHECK, numba.config.OPT


def _compile(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    collecting = gc.isenabled()
    gc.disable()  # or Numba's many small objects set off passes over the whole of the user's heap
    try:
        dispatcher.compile(signature)
    finally:
        if collecting:
            gc.enable()
    return dispatcher.overloads[signature]
