"""Compiles kernels with Numba, and keeps the machine code on disk where it can."""

import gc
import inspect
import sys
from collections.abc import Callable
from types import FunctionType

import llvmlite
import numba
from numba import types
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock

from ewa_frames._jit import cache, memory, private, records  # noqa: F401  (they define primitives)
from ewa_frames._jit.calls import Named, register, register_methods

_alive: list[CompileResult] = []  # an entry point does not own its machine code


def entry_point(
    kernel: Callable[..., object], arguments: tuple[object, ...], build: bool
) -> Callable[..., object] | None:
    """None if the loop is not in the cache, and is not to be built or Numba is told not to."""
    if numba.config.DISABLE_JIT:
        return None
    processor = private.processor()
    name = f"{cache.name_of(kernel, arguments)}_{cache.digest(processor, _versions())}"
    file = f"{name}.nbc"
    with global_compiler_lock:
        if processor and (content := cache.read(file)):
            code = private.from_bytes(content)
        elif build:
            code = _compile(kernel, arguments, name)
            if processor:
                cache.write(file, private.to_bytes(code))
        else:
            return None
    _alive.append(code)
    entry: Callable[..., object] = code.entry_point
    return entry


def _versions() -> tuple[object, ...]:
    """All that machine code depends on, but for its source, its types and the processor."""
    python = sys.version, sys.implementation.cache_tag
    settings = numba.config.BOUNDSCHECK, numba.config.OPT
    return python, numba.__version__, llvmlite.__version__, settings


def _compile(
    kernel: Callable[..., object], arguments: tuple[object, ...], name: str
) -> CompileResult:
    register(kernel)
    copy = FunctionType(kernel.__code__, kernel.__globals__)
    copy.__qualname__ = name  # so that no two loops have one symbol
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(copy, pipeline_class=_Pipeline, **options, **private.options())
    signature = tuple(map(_type_of, arguments))
    collecting = gc.isenabled()
    gc.disable()  # or Numba's many small objects set off passes that add a sixth to the wait
    try:
        dispatcher.compile(signature)
    finally:
        if collecting:
            gc.enable()
    return dispatcher.overloads[signature]


class _Pipeline(Compiler):
    def __init__(self, typing: object, target: object, _: object, *rest: object) -> None:
        library = private.library("kernel", whole=True)
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


def _type_of(value: object) -> types.Type:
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
