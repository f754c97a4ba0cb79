"""Finds what to call for a kernel: machine code that is loaded, cached or new, or plain Python."""

import contextlib
import importlib.metadata
import os
import signal
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from types import FrameType
from typing import Any, Protocol, TypeVar

import numpy as np

from ewa_frames._jit import cache, policy

Result = TypeVar("Result")
Arguments = tuple[object, ...]
Variant = tuple[object, ...]  # what tells the types of a kernel's arguments apart
Kernel = Callable[..., object]
Loop = tuple[Kernel, Variant]

_loaded: dict[Loop, Callable[..., Any]] = {}
_ever_loaded: set[Kernel] = set()  # in any variant, by this process or an earlier one
_looked_up: set[Hashable] = set()  # what the disk cache has been asked for, which is done once
_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child forked in mid-compilation would inherit held locks
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


class CompilerUnavailable(RuntimeError):
    """Numba is missing, or lacks a part that the kernels are built with."""


class HasReaders(Protocol):
    @property
    def initial(self) -> object: ...
    @property
    def readers(self) -> Hashable: ...


def run_kernel(
    kernel: Callable[..., Result], *arguments: object, rows: int | None = None
) -> Result:
    """`rows` is the size of the work, if that is not the length of the longest array."""
    types = tuple([a.dtype if isinstance(a, np.ndarray) else type(a) for a in arguments])
    return runnable(kernel, arguments, types, rows)(*arguments)


def run_formula(
    kernel: Callable[..., Result], formula: HasReaders, *rest: object, rows: int | None = None
) -> Result:
    """For a kernel whose arguments' types vary only with its formula, which comes first."""
    arguments = formula, *rest
    return runnable(kernel, arguments, (type(formula.initial), formula.readers), rows)(*arguments)


def runnable(
    kernel: Callable[..., Result], arguments: Arguments, variant: Variant, rows: int | None = None
) -> Callable[..., Result]:
    """What to call, this once, with arguments like these.

    Machine code checks nothing: arrays must be flat, contiguous, and as long as the kernel expects.
    """
    loop = kernel, variant
    return _loaded.get(loop) or _machine_code(loop, arguments, rows) or _uncompiled(loop)


def loaded(kernel: Callable[..., Result], variant: Variant) -> Callable[..., Result] | None:
    """The machine code, which a caller may keep, if `runnable` has come to use it."""
    return _loaded.get((kernel, variant))


def worth_compiling(kernels: Kernel | tuple[Kernel, ...], loss: float) -> bool:
    """For work that can be done without a kernel, in so many seconds more.

    If the answer is no, the loss counts as time that the kernel has spent uncompiled. Of several
    kernels, the first stands for their cost, and any may show that they have been compiled before.
    """
    mode = policy.mode()
    if mode != "auto":
        return mode == "always"
    kernels = kernels if isinstance(kernels, tuple) else (kernels,)
    if not _ever_loaded.isdisjoint(kernels):
        return True
    cost = policy.cost_of(kernels[0])
    if policy.is_slow(cost, loss) or policy.is_hot(kernels, cost):
        return True
    if _first_look(kernels) and any(cache.holds(cache.prefix_of(each)) for each in kernels):
        _ever_loaded.update(kernels)
        return True
    policy.note(kernels, loss)
    return False


def _machine_code(loop: Loop, arguments: Arguments, rows: int | None) -> Callable[..., Any] | None:
    mode = policy.mode()
    if mode == "never":
        return None
    kernel, _ = loop
    cost = policy.cost_of(kernel)
    seconds = cost.row * (_longest(arguments) if rows is None else rows)
    if mode == "always" or policy.is_slow(cost, seconds):
        return _obtain(loop, arguments, build=True)
    with contextlib.suppress(CompilerUnavailable):  # which a short call can do without
        if policy.is_hot(loop, cost):
            return _obtain(loop, arguments, build=True)
        looks = policy.repays_loading(seconds) and _first_look(loop)
        if looks and cache.holds(cache.name_of(kernel, arguments)):
            return _obtain(loop, arguments, build=False)
    return None


def _first_look(wanted: Hashable) -> bool:
    is_first = wanted not in _looked_up
    _looked_up.add(wanted)
    return is_first


def _longest(arguments: Arguments) -> int:
    lengths = [_longest(a) for a in arguments if isinstance(a, tuple)]
    lengths += [len(a) for a in arguments if isinstance(a, np.ndarray)]
    return max(lengths, default=1)


def _uncompiled(loop: Loop) -> Callable[..., Any]:
    kernel, _ = loop
    function = policy.cost_of(kernel).stand_in or kernel

    def run(*arguments: object) -> object:
        start = time.thread_time()
        with np.errstate(all="ignore"):
            result = function(*arguments)
        policy.note(loop, time.thread_time() - start)
        return result

    return run


def _obtain(loop: Loop, arguments: Arguments, build: bool) -> Callable[..., Any] | None:
    """From the disk cache or else, with `build`, from the compiler."""
    with _compiling, _signals_deferred():
        if loop in _loaded:  # by another thread, meanwhile
            return _loaded[loop]
        try:
            from ewa_frames._jit import compiler

            entry = compiler.entry_point(loop[0], arguments, build)
        except (ImportError, AttributeError) as error:
            raise CompilerUnavailable(_without_a_compiler(error)) from error
        if entry:
            _loaded[loop] = entry
            _ever_loaded.add(loop[0])
        return entry


def _without_a_compiler(error: Exception) -> str:
    installed = importlib.metadata.version
    return (
        f"ewa_frames {installed('ewa_frames')} cannot compile its loops with Numba "
        f"{installed('numba')} ({error}). Upgrade ewa_frames, or install 'numba<0.69'. Meanwhile "
        f"{policy.VARIABLE}=never gives the same results, slowly"
    )


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """Holds Ctrl-C and the like back. Numba never recovers from an import that is cut short."""
    if threading.current_thread() is not threading.main_thread():  # which alone runs handlers
        yield
        return
    every = {number: signal.getsignal(number) for number in signal.valid_signals()}
    handlers = {int(number): handler for number, handler in every.items() if callable(handler)}
    arrived: list[tuple[int, FrameType | None]] = []
    try:
        for number in handlers:
            signal.signal(number, lambda *details: arrived.append(details))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number, frame in arrived:
            handlers[number](number, frame)
