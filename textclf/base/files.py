"""Writes that a crash cannot leave half done."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def beside(path: Path, suffix: str = PARTIAL_SUFFIX) -> Path:
    """An unused name in the same folder, so that a rename to `path` is atomic."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}{suffix}")


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` if the block ends well, and is removed if not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = beside(path)
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():
            _replace_folder(scratch, path)
        else:
            os.replace(scratch, path)
    finally:
        remove(scratch)


def _replace_folder(new: Path, path: Path) -> None:
    # No portable call swaps two folders. A kill between the renames leaves the old one beside.
    old = path.rename(beside(path, ".old"))
    try:
        new.rename(path)
    except BaseException:
        old.rename(path)
        raise
    remove(old)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
