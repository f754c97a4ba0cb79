"""Keeps machine code on disk, a file for each loop and machine. Nothing here needs Numba.

A file holds a SHA-256 of its name and content, and then the content. It is written under another
name and renamed, so processes may share a folder.
"""

import contextlib
import hashlib
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

_CHECKSUM_SIZE = hashlib.sha256().digest_size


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
