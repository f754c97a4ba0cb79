"""Spreads work over threads. Kernels, NumPy and Arrow all release the GIL."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ewa_frames._engine.machine import limits
from ewa_frames._jit import passes
from ewa_frames._tuning import thresholds

Item = TypeVar("Item")
Result = TypeVar("Result")

VARIABLE = "EWA_FRAMES_THREADS"


class _Share(threading.local):
    """Within `each`, how many threads the item at hand may use; otherwise 0."""

    threads = 0


_share = _Share()


def count(work: int) -> int:
    """How many threads suit this many values."""
    if work < 2 * thresholds.GRAIN:
        return 1
    if _share.threads:
        return min(_share.threads, work // thresholds.GRAIN)
    cores = limits.cores()
    limit = os.environ.get(VARIABLE) or str(cores)
    if not limit.isdecimal() or int(limit) < 1:
        raise ValueError(
            f"{VARIABLE} must be a whole number of at least 1, or unset; got {limit!r}"
        )
    return min(cores, int(limit), work // thresholds.GRAIN)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="ewa_frames")


def each(function: Callable[[Item], Result], items: Sequence[Item], work: int) -> list[Result]:
    """`function` of each item. The caller works too, so nested and concurrent calls cannot hang."""
    if len(items) == 1:
        return [function(items[0])]
    total = count(work)
    helpers = min(total, len(items)) - 1
    if helpers < 1:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    queue = deque(enumerate(items))  # threads may share this without the GIL, unlike an iterator

    def drain() -> None:
        while True:
            try:
                position, item = queue.popleft()
            except IndexError:
                return
            # Only the items of a last, short round leave threads to spare.
            in_round = min(total, len(items) - position // total * total)
            before, _share.threads = _share.threads, total // in_round
            try:
                results[position] = function(item)
            finally:
                _share.threads = before

    futures: list[Future[None]] = []
    with contextlib.suppress(RuntimeError):  # a pool takes no work once Python is exiting
        futures.extend(_pool(os.getpid()).submit(drain) for _ in range(helpers))
    try:
        drain()
    finally:  # after an error too, so that no thread goes on with a call that has ended
        queue.clear()
        started = [future for future in futures if not future.cancel()]
        for future in started:
            future.exception()  # which waits for it
    for future in started:
        future.result()
    return [results[position] for position in range(len(items))]


def each_task(function: Callable[[Item], Result], tasks: Sequence[Item], work: int) -> list[Result]:
    """As `each`, where every item runs the same loops, which then count as one long call."""
    if len(tasks) == 1:
        return [function(tasks[0])]

    def run(task: Item) -> Result:
        with passes(len(tasks)):
            return function(task)

    return each(run, tasks, work)


def split(function: Callable[[slice], Result], size: int, work: int = 0) -> list[Result]:
    """`function` of consecutive slices that cover `size` rows, one for each thread."""
    parts = min(count(work or size), size)
    if parts <= 1:
        return [function(slice(0, size))]
    slices = [slice(size * part // parts, size * (part + 1) // parts) for part in range(parts)]
    return each(function, slices, work or size)


def in_blocks(function: Callable[[slice], Result], size: int) -> list[Result]:
    """As `split`, in slices small enough for a few passes over one to stay in the cache."""
    block = thresholds.CACHED_BLOCK
    slices = [slice(start, min(start + block, size)) for start in range(0, size, block)]
    return each(function, slices, size)
