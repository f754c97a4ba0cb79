"""Compiles kernels with Numba, and keeps the machine code on disk where it can."""

import contextlib
import hashlib
import inspect
import pickle
from collections.abc import Callable
from importlib import resources
from types import FunctionType
from typing import Any

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload_method, register_jitable

from ewa_frames.kernels import indexing, lanes, loops, recurrence, segments, sliding  # noqa: F401  (lanes registers itself)

# Kernels allocate nothing, so they need no reference counting.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = {**_OPTIONS, "forceinline": True}
_alive: list[Any] = []  # an entry point does not own its machine code
_SOURCE = hashlib.sha256(
    b"".join(
        sorted(
            f.read_bytes() for f in resources.files(__package__).iterdir() if f.name[-3:] == ".py"
        )
    )
).hexdigest()


def _register_method(name: str) -> None:
    def find(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, name, None)

    find.__signature__ = inspect.signature(getattr(recurrence.Mean, name))  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, name, jit_options=_INLINED, strict=False)(find)


def _register_helpers() -> None:
    """Lets any kernel call any function of these modules, and any method of a state."""
    for name, _ in inspect.getmembers(recurrence.Mean, inspect.isfunction):
        if not name.startswith("_"):
            _register_method(name)
    for module in (recurrence, loops, segments, sliding, indexing):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                register_jitable(**_INLINED)(function)


_register_helpers()


def _plain(kind: Any) -> Any:
    """The type without the array flags that would each cost a compilation."""
    if isinstance(kind, types.Array):
        return types.Array(kind.dtype, 1, "C")
    if isinstance(kind, types.BaseTuple):
        fields = [_plain(field) for field in kind]
        return types.BaseTuple.from_types(fields, getattr(kind, "instance_class", None))
    return kind


def build(kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any]:
    signature = tuple(_plain(numba.typeof(argument)) for argument in arguments)
    # Numba keys its cache on the kernel's own file alone, and processes that add signatures to one
    # entry at once can mix them up. So each variant of each version gets an entry of its own.
    variant = f"{_SOURCE}{signature}{numba.config.BOUNDSCHECK}"
    copy = FunctionType(kernel.__code__, kernel.__globals__)
    copy.__qualname__ += "_" + hashlib.sha256(variant.encode()).hexdigest()[:16]
    jit = numba.njit(nogil=True, **_OPTIONS)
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
    dispatcher.compile(signature)
    return dispatcher.overloads[signature]
