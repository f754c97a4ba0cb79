"""Keeps machine code on disk, a file for each loop and machine. Nothing here needs Numba.

A file holds a SHA-256 of its name and content, and then the content. It is written under another
name and renamed, so processes may share a folder.
"""

import contextlib
import hashlib
import inspect
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path

import numpy as np

_CHECKSUM_SIZE = hashlib.sha256().digest_size


def prefix_of(kernel: Callable[..., object]) -> str:
    """What the names of all a kernel's files begin with, until any kernel's source changes."""
    return f"{kernel.__name__}_{digest(_SOURCE, kernel.__module__)}_"


def name_of(kernel: Callable[..., object], arguments: tuple[object, ...]) -> str:
    """Of a loop, on any machine."""
    return prefix_of(kernel) + digest(_type_of(arguments))


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _source() -> str:
    package = resources.files("ewa_frames")
    folders = (package / name for name in ("_jit", "_kernels", "_statistics"))
    files = (file for folder in folders for file in folder.iterdir() if file.name.endswith(".py"))
    return hashlib.sha256(b"".join(sorted(file.read_bytes() for file in files))).hexdigest()


# At import, since the files may be edited or upgraded while this process runs their old code.
_SOURCE = _source()


def _type_of(value: object) -> object:
    """All that the compiler makes of an argument."""
    if isinstance(value, tuple):
        return type(value).__module__, type(value).__name__, [*map(_type_of, value)]
    if inspect.isfunction(value):
        return value.__module__, value.__qualname__
    if isinstance(value, str):
        return "text", value
    return np.asarray(value).dtype.str, isinstance(value, np.ndarray)


def holds(prefix: str) -> bool:
    """Whether any file's name begins so."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            if any(name.startswith(prefix) for name in os.listdir(folder)):
                return True
    return False


def read(name: str) -> bytes | None:
    """The content of the first whole file with this name."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            stored = (folder / name).read_bytes()
            content = stored[_CHECKSUM_SIZE:]
            if stored[:_CHECKSUM_SIZE] == _checksum(name, content):
                return content
    return None


def write(name: str, content: bytes) -> None:
    """Does nothing if no folder is writable, or its disk is full."""
    *_, folder = _folders()
    draft = folder / f".{uuid.uuid4().hex}"
    with contextlib.suppress(OSError):
        try:
            draft.write_bytes(_checksum(name, content) + content)
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _folders() -> Iterator[Path]:
    """The places to look in, which end with the first that is writable."""
    for folder in _candidates():
        yield folder
        if _is_writable(folder):
            return


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "ewa_frames")
    yield Path(__file__).parent.parent / "_kernels" / "__pycache__"
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    yield Path(os.environ.get(variable) or os.path.expanduser("~/.cache"), "ewa_frames")


def _is_writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False
