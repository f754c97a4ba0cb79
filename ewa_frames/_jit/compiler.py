"""Compiles kernels with Numba, and keeps the machine code on disk where it can."""

import contextlib
import gc
import hashlib
import inspect
import pickle
from collections.abc import Callable
from importlib import resources
from types import FunctionType
from typing import Any

import numba
from numba import types
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

from ewa_frames._jit import memory, records  # noqa: F401  (they register the primitives)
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


def build(kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any]:
    register(kernel)
    signature = tuple(map(_type_of, arguments))
    # Numba keys its cache on the kernel's own file alone, and processes that add signatures to one
    # entry at once can mix them up. So each variant of each version gets an entry of its own.
    variant = f"{_SOURCE}{signature}{numba.config.BOUNDSCHECK}"
    copy = FunctionType(kernel.__code__, kernel.__globals__)
    copy.__qualname__ += "_" + hashlib.sha256(variant.encode()).hexdigest()[:16]
    jit = numba.njit(nogil=True, pipeline_class=_Pipeline, **_OPTIONS)
    dispatcher = jit(copy)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    try:
        code = _load(dispatcher, signature) or _compile(dispatcher, signature)
    except (OSError, EOFError, pickle.UnpicklingError):  # the cache is damaged, or its disk is full
        code = _compile(jit(copy), signature)
    _alive.append(code)
    entry: Callable[..., Any] = code.entry_point
    return entry


def _load(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    """`compile` reads the cache too, but first imports all of Numba and SciPy's linear algebra."""
    load = getattr(dispatcher._cache, "_load_overload", None)
    with global_compiler_lock:
        return load and load(signature, dispatcher.targetctx)


def _compile(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    collecting = gc.isenabled()
    gc.disable()  # or Numba's many small objects set off passes over the whole of the user's heap
    try:
        dispatcher.compile(signature)
    finally:
        if collecting:
            gc.enable()
    return dispatcher.overloads[signature]
