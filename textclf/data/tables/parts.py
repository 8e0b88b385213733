"""Which Parquet files make up a table that is kept in parts, and in what order."""

import json
from pathlib import Path
from urllib.parse import unquote

from textclf.base.cells import natural_key
from textclf.base.errors import DataError

_DELTA_LOG = "_delta_log"
_OTHER_LOGS = {"Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}
_EXPORT_IT = "Write the table's current rows to a new folder as plain Parquet, and name that."


def parquet_parts(path: Path) -> list[Path]:
    """Those of a folder, or of a pattern such as train-*.parquet. Spark's notes start with _."""
    if path.is_dir():
        folder, pattern = path, "**/*.parquet"
    elif "*" in path.name and path.suffix == ".parquet":
        folder, pattern = path.parent, path.name
    else:
        return []
    parts = [
        part
        for part in folder.glob(pattern)
        if part.is_file()
        and not any(name.startswith((".", "_")) for name in part.relative_to(folder).parts)
    ]
    current = _without_deleted(folder, parts) if parts else []
    return sorted(current, key=lambda part: list(map(natural_key, part.parts)))


def _without_deleted(folder: Path, parts: list[Path]) -> list[Path]:
    """A table with a log keeps the files of deleted rows, which only the log tells apart."""
    root = folder.absolute()
    while "=" in root.name or root.name == "data":  # a partition, or Iceberg's own folder
        root = root.parent
    for table in folder.absolute(), root:
        for kind, mark in _OTHER_LOGS.items():
            if any(table.glob(mark)):
                raise DataError(
                    f"{table} is a table of Apache {kind}, whose log is not read. {_EXPORT_IT}"
                )
        if (table / _DELTA_LOG).is_dir():
            current = _current_files(table)
            if kept := [part for part in parts if part.absolute() in current]:
                return kept
            raise DataError(f"Every row of {folder} has been deleted from its Delta Lake table.")
    return parts


def _current_files(table: Path) -> set[Path]:
    """By replaying a Delta Lake log from its first commit."""
    commits, files = sorted((table / _DELTA_LOG).glob("[0-9]" * 20 + ".json")), set()

    def unread(feature: str) -> DataError:
        return DataError(
            f"{table} is a Delta Lake table with {feature}, which is not read. {_EXPORT_IT}"
        )

    if [int(commit.stem) for commit in commits] != list(range(max(len(commits), 1))):
        raise unread("a log that starts from a checkpoint")
    for line in (line for commit in commits for line in commit.read_bytes().splitlines() if line):
        match json.loads(line):
            case {"add": {"deletionVector": dict()}}:
                raise unread("rows that are only marked as deleted")
            case {"metaData": {"configuration": {"delta.columnMapping.mode": "name" | "id"}}}:
                raise unread("renamed columns")
            case {"add": {"path": name}}:
                files.add(table / unquote(name))
            case {"remove": {"path": name}}:
                files.discard(table / unquote(name))
    return files
