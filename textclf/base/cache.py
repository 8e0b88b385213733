"""Downloads and derived data. Anything here can be deleted at any time."""

import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import SettingError
from textclf.base.files import published, remove

_DEFAULT_LIMIT_GB = 2.0
_OWNER_ONLY = 0o700


def cache_folder() -> Path:
    """The folder for all that textclf caches."""
    if chosen := os.environ.get("TEXTCLF_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("textclf")


def made_private(folder: Path) -> Path:
    """A part of the cache, to write in. It tells of users' texts, so only its owner may read it."""
    with suppress(OSError):  # whatever writes there will say so
        folder.parent.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        folder.chmod(_OWNER_ONLY)
    return folder


def downloads_folder() -> Path:
    """The part of the cache that holds downloads, which are never evicted."""
    return cache_folder() / "downloads"


def derived_folder() -> Path:
    """The part of the cache that holds what can be computed again."""
    return cache_folder() / "derived"


def size_limit() -> int:
    """The most bytes that the derived data may take."""
    setting = os.environ.get("TEXTCLF_CACHE_GB", _DEFAULT_LIMIT_GB)
    try:
        return int(float(setting) * 1e9)
    except ValueError:
        raise SettingError(f"TEXTCLF_CACHE_GB must be a number, not {setting!r}.") from None


def entries_named(prefix: str) -> list[str]:
    """The keys that start with this."""
    return sorted(path.stem for path in derived_folder().glob(f"{prefix}*.npz"))


def read_entry(key: str, only: list[str] | None = None) -> dict[str, Array] | None:
    """The arrays stored under a key; None if they are missing or damaged.

    A look at `only` some of them does not count as a use.
    """
    path = derived_folder() / f"{key}.npz"
    try:
        with path.open("rb") as file, np.load(file) as stored:
            if only:
                return {name: stored[name] for name in only}
            arrays = dict(stored)
    except OSError, KeyError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile:
        return None
    with suppress(OSError):
        path.touch()
    return arrays


def write_entry(key: str, arrays: dict[str, Array]) -> None:
    """Store arrays under a key in the cache of derived data."""
    # A cache that cannot be written only costs time.
    with suppress(OSError):
        path = made_private(derived_folder()) / f"{key}.npz"
        with published(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
        _trim()


def cached(key: str, build: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """The arrays under `key`, built and stored if they are missing.

    `key` must name the content of every input, and the version of `build`.
    """
    arrays = read_entry(key)
    if arrays is None:
        arrays = build()
        write_entry(key, arrays)
    return arrays


def _trim() -> None:
    """Keep the most recently used entries that fit the limit."""
    entries = [(path.stat(), path) for path in derived_folder().glob("*.npz")]
    room = size_limit()
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        if status.st_size > room:
            remove(path)
        else:
            room -= status.st_size
