"""The cores and the memory that this process may use, which a container may limit."""

import contextlib
import functools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        count = len(os.sched_getaffinity(0))
    else:
        count = os.cpu_count() or 1
    return min([count, *_quotas(MEMBERSHIP)])


def memory() -> float:
    """In bytes."""
    return _memory(MEMBERSHIP)


@functools.cache
def _quotas(membership: Path) -> list[int]:
    """The cores' worth of time that each limit allows."""
    old, new = ("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",)
    return [math.ceil(time / period) for time, period in _limits(membership, "cpu", old, new)]


@functools.cache
def _memory(membership: Path) -> float:
    if not hasattr(os, "sysconf"):  # Windows, which refuses an allocation that it cannot back
        return math.inf
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = _limits(membership, "memory", ("memory.limit_in_bytes",), ("memory.max",))
    return min([installed, *(limit for (limit,) in limits)])


def _limits(
    membership: Path, controller: str, old_files: tuple[str, ...], new_files: tuple[str, ...]
) -> Iterator[list[int]]:
    """The numbers that Linux has in these files for this process's control group and its parents.

    Version 1 of control groups has a tree for each controller. Version 2 has one, and names none.
    """
    try:
        lines = membership.read_text()
    except OSError:
        return
    for named, group in re.findall(rf"^\d+:(|[\w,]*\b{controller}\b[\w,]*):/(.*)", lines, re.M):
        root, files = (CGROUPS / controller, old_files) if named else (CGROUPS, new_files)
        for folder in (Path(group), *Path(group).parents):
            with contextlib.suppress(OSError, ValueError):  # no limit is no file, "max" or -1
                text = " ".join((root / folder / file).read_text() for file in files)
                numbers = [int(word) for word in text.split()]
                if numbers and numbers[0] > 0:
                    yield numbers
