"""Writes that a crash cannot leave half done, and scratch space that a crash cannot leave behind.

Each scratch folder is locked by the process that uses it. The system frees the lock when
that process dies, however it dies, and so the next process can tell what to remove.
"""

import errno
import os
import re
import shutil
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

PARTIAL_SUFFIX = ".partial"
_SCRATCH_NAME = re.compile(r"\..+\.[0-9a-f]{12}\.partial")
_LONGEST_NAME = 50  # characters of a file's name that its scratch file repeats
_ABANDONED_AFTER_SECONDS = 24 * 3600  # where there are no locks
_AMPLE_BYTES = 2e9


class DiskFullError(OSError):
    """Its `filename` is what could not be written. The system names none, or a copy's source."""


@contextmanager
def published(path: Path, *, folder: bool = False, like: Path | None = None) -> Iterator[Path]:
    """An empty file or `folder` that becomes `path` if the block ends well, and is removed if not.

    A link is written through. The permissions are those of `like`, by default the file replaced.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    # In the same folder, so that the rename is atomic. The lock is on a folder around it, since
    # over SMB a file that is locked cannot be written.
    with _scratch(path.parent, path.name[:_LONGEST_NAME], path) as around:
        scratch = around / path.name
        if folder:
            scratch.mkdir()
        else:
            scratch.touch()
        with suppress(FileNotFoundError):
            _copy_permissions((like or path).stat(), scratch)
        yield scratch
        scratch.replace(path)


@contextmanager
def output_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all. A pipe or a device is written as it is."""
    if path.exists() and not path.is_file():
        with path.open("wb") as out:
            yield out
        return
    with published(path) as scratch, scratch.open("wb") as out:
        yield out


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder. It is in the current folder if the usual place is nearly full."""
    parent = Path(tempfile.gettempdir())
    with suppress(OSError):
        room = shutil.disk_usage(parent).free
        if room < min(_AMPLE_BYTES, shutil.disk_usage(".").free) and os.access(".", os.W_OK):
            parent = Path.cwd()
    with _scratch(parent, "textclf", parent) as scratch:
        scratch.chmod(0o700)
        yield scratch


def remove(path: Path) -> None:
    """Delete a file or a folder."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_abandoned(parent: Path) -> None:
    """Delete the scratch files and folders in `parent` whose process is gone."""
    with suppress(OSError):
        for name in filter(_SCRATCH_NAME.fullmatch, os.listdir(parent)):  # noqa: PTH208
            with suppress(OSError), locked(parent / name) as is_ours:
                age = time.time() - (parent / name).stat().st_mtime
                if is_ours or (is_ours is None and age > _ABANDONED_AFTER_SECONDS):
                    remove(parent / name)


@contextmanager
def locked(path: Path) -> Iterator[bool | None]:
    """Locks an existing file or folder. False if another holds it; None if there are no locks."""
    if sys.platform == "win32":
        yield None
        return
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        is_ours: bool | None = True
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            is_ours = False if isinstance(error, BlockingIOError) else None
        yield is_ours
    finally:
        os.close(descriptor)


_remove_abandoned_once = cache(remove_abandoned)


@contextmanager
def _scratch(parent: Path, name: str, purpose: Path) -> Iterator[Path]:
    """A locked folder in `parent`. If its disk fills up, the error names the `purpose`."""
    try:
        with _locked_folder(parent, name) as scratch:
            yield scratch
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) or isinstance(error, DiskFullError):
            raise
        raise DiskFullError(error.errno, error.strerror, str(purpose)) from error


@contextmanager
def _locked_folder(parent: Path, name: str) -> Iterator[Path]:
    _remove_abandoned_once(parent)
    while True:
        scratch = parent / f".{name}.{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}"
        with ExitStack() as stack:
            stack.callback(remove, scratch)
            scratch.mkdir()
            # Until it is locked, another process may take it for abandoned.
            try:
                is_ours = stack.enter_context(locked(scratch))
            except FileNotFoundError:
                continue
            if is_ours is not False and scratch.exists():
                yield scratch
                return


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    with suppress(OSError):
        if sys.platform != "win32":
            os.chown(path, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(old.st_mode) | stat.S_IWUSR)
