"""The default store, ./mlruns: made atomically, and mended after its folder has moved."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from filelock import FileLock
from mlflow import MlflowClient

from textclf.base.files import published, scratch_folder
from textclf.tracking.location import DATABASE, sqlite_uri

_LAST_LOCATION = "location.txt"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def lock(folder: Path) -> FileLock:
    """A lock on the default store, for setting it up."""
    folder.mkdir(exist_ok=True)
    return FileLock(folder / ".lock")


def prepare(folder: Path) -> str:
    """The store's URI. Hold `lock` meanwhile."""
    database, note = folder / DATABASE, folder / _LAST_LOCATION
    if not database.exists():
        _create(database)
    before = note.read_text("utf-8") if note.exists() else None
    if before != folder.as_uri():
        if before:
            _move_paths(database, before, folder.as_uri())
        with published(note) as scratch:
            scratch.write_text(folder.as_uri(), "utf-8")
    return sqlite_uri(database)


def link_folder(source_uri: str, target_uri: str) -> bool:
    """Show a folder's files in a second place, at no cost in space. False if that cannot be."""
    source, target = urlparse(source_uri), urlparse(target_uri)
    if not source.scheme == target.scheme == "file":
        return False
    destination = Path(url2pathname(target.path))
    try:
        with published(destination, folder=True) as scratch:
            shutil.copytree(
                url2pathname(source.path), scratch, copy_function=os.link, dirs_exist_ok=True
            )
    except OSError:
        return False
    return True


def _create(database: Path) -> None:
    """MLflow builds its tables in many steps, and cannot open what an interruption leaves."""
    with scratch_folder() as folder:
        built = folder / DATABASE
        MlflowClient(sqlite_uri(built)).search_experiments()
        # Copied, since MLflow keeps it open and Windows cannot rename an open file.
        with (
            published(database) as scratch,
            closing(sqlite3.connect(built)) as old,
            closing(sqlite3.connect(scratch)) as new,
        ):
            old.backup(new)


def _move_paths(database: Path, old: str, new: str) -> None:
    """MLflow stores artifact paths absolute, and its client cannot change them."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, column in _PATH_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": f"{old}/", "new": f"{new}/"},
            )
