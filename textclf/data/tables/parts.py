"""Which files make up a table that is kept in parts, and in what order."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from textclf.base.cells import natural_key
from textclf.base.errors import DataError

_SPLIT = re.compile(r"(?:^|[/=_.-])(train|test|validation|valid|val|dev)(?=[/_.-])", re.IGNORECASE)
_TEXT_PART = re.compile(r"\.(csv|tsv|jsonl|ndjson)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_EXPANSION = 2  # of a compressed file, at the least
_DELTA_LOG = "_delta_log"
_OTHER_LOGS = {"Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}
_EXPORT_IT = "Write the table's current rows to a new folder as plain Parquet, and name that."


def files_of(path: Path) -> list[Path]:
    """The parts of a folder, or of a pattern such as train-*.csv. Spark's notes start with _."""
    if path.is_dir():
        folder, found = path, list(path.glob("**/*.parquet"))
        if not any(inner.is_dir() and _is_visible(inner, path) for inner in path.iterdir()):
            found = found or [inner for inner in path.iterdir() if _TEXT_PART.search(inner.name)]
    elif "*" in path.name and not path.exists():
        folder, found = path.parent, list(path.parent.glob(path.name))
    else:
        return []
    parts = [part for part in found if part.is_file() and _is_visible(part, folder)]
    current = _without_deleted(folder, parts) if parts else []
    return sorted(current, key=lambda part: list(map(natural_key, part.parts)))


def folder_of(path: Path) -> Path:
    """Of a folder or a pattern, under which its parts lie."""
    return path if path.is_dir() else path.parent


def refuse_several_splits(folder: Path, parts: list[Path]) -> None:
    """Raise if the parts' names say that some train and others test."""
    by_split = {}
    for part in parts:
        relative = part.relative_to(folder).as_posix()
        # A class may be called test, so a partition counts only if its key says that it is a split.
        plain = re.sub(r"(?<![^/])(?!split=|set=|subset=)[^/]*=[^/]*/", "", relative)
        if found := _SPLIT.search(plain):
            stem = relative[: relative.index(found[0]) + len(found[0])]
            in_folder = relative[len(stem)] == "/"
            by_split[found[1].lower()] = folder / (stem if in_folder else f"{stem}*{part.suffix}")
    if len(by_split) > 1:
        paths = " or ".join(f"'{path}'" for path in by_split.values())
        raise DataError(
            f"{folder} holds the parts of several splits ({', '.join(by_split)}), which must not "
            f"be joined. Name one as the path and another as the test path: {paths}."
        )


def _is_visible(path: Path, folder: Path) -> bool:
    return not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)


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


@dataclass(frozen=True)
class Shard:
    """A stretch of one file, which a worker can read by itself.

    Its `span` is of row groups in Parquet, and else of bytes, which follow the first `head` ones.
    """

    folder: Path
    path: Path
    span: range | None = None  # None for the whole file
    head: int = 0

    def __str__(self) -> str:
        if self.span is None or not self.span.start:
            return str(self.path)
        unit = "row group" if is_parquet(self.path) else "byte"
        return f"{self.path} (counted from {unit} {self.span.start:,})"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def unpacked_bytes(path: Path) -> int:
    """About how much text a file, a folder or a pattern holds. 0 if there is none."""
    files = files_of(path) or [path] * path.is_file()
    is_packed = [
        is_parquet(file) or file.suffix in (".gz", ".bz2", ".xz", ".zst") for file in files
    ]
    sizes = zip(files, is_packed, strict=True)
    return sum(file.stat().st_size * (_EXPANSION if packed else 1) for file, packed in sizes)
