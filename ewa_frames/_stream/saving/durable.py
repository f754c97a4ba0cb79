"""Replaces a file so that a crash or a power cut leaves the old content or the new."""

import contextlib
import errno
import glob
import os
import sys
import time
import uuid
from pathlib import Path

_WINDOWS = sys.platform == "win32"
_DAY = 86_400

if sys.platform != "win32":
    import fcntl


def replace(path: Path, content: bytes) -> None:
    """Writes a draft beside the file, locked to show that its writer lives, and renames it."""
    path = path.resolve()
    for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 32}"):
        with contextlib.suppress(OSError):  # it is locked, gone already, or another user's
            _remove_if_dead(draft)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if not _WINDOWS:
                with contextlib.suppress(OSError):  # without locks, no draft is taken for dead
                    fcntl.flock(file, fcntl.LOCK_EX)
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(content)
            file.flush()
            _flush(file.fileno())
            if _WINDOWS:  # which cannot rename an open file
                file.close()
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if not _WINDOWS:
        _sync(path.parent)


def _remove_if_dead(draft: Path) -> None:
    status = draft.stat()
    # An empty draft may be about to be locked. Where no lock can tell, age does.
    if (_WINDOWS or not status.st_size) and time.time() - status.st_mtime < _DAY:
        return
    if not _WINDOWS:
        with draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    draft.unlink()


def _flush(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's own cache."""
    if not _WINDOWS and hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:  # some file systems offer only `fsync`
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def _sync(folder: Path) -> None:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # some folders cannot be read, and some file systems sync none
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise
