"""Any supported file, as a stream of tables."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

from textclf.base.errors import DataError, suggest
from textclf.data.tables import lines, records
from textclf.data.tables.delimited import read_delimited
from textclf.data.tables.dialect import find_dialect
from textclf.data.tables.source import DAMAGE, STDIN, open_bytes, utf8_blocks
from textclf.data.tables.spreadsheet import read_spreadsheet
from textclf.data.tables.table import Format, ReadOptions, Table, Wanted

_BY_EXTENSION: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "xlsx"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".json": "json",
}


def read_tables(given: str | Table, wanted: Wanted, options: ReadOptions) -> Iterator[Table]:
    """The file in pieces of bounded size, where its format allows that."""
    if isinstance(given, Table):
        yield given
        return
    path = Path(given).expanduser()
    source = "standard input" if given == STDIN else str(path)
    try:
        if path.is_dir():
            parts = any(path.glob("*.parquet")) or any(path.glob("*=*/**/*.parquet"))
            yield from (
                records.read_parquet_folder(path) if parts else [lines.read_folder(path, options)]
            )
            return
        stream, extension = open_bytes(path)
        with stream:
            kind, notes = options.format or _BY_EXTENSION.get(extension), list[str]()
            for table in _read(stream, kind, source, wanted, options, notes):
                yield replace(table, notes=(*notes, *table.notes))
    except FileNotFoundError:
        nearby = [other.name for other in path.parent.glob("*")]
        hint = suggest(path.name, nearby)
        raise DataError(
            f"There is no file {path}. {hint * hint.startswith('Did')}".strip()
        ) from None
    except (OSError, *DAMAGE) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{source} cannot be read: {reason}.") from error


def _read(
    stream: IO[bytes],
    kind: Format | None,
    source: str,
    wanted: Wanted,
    options: ReadOptions,
    notes: list[str],
) -> Iterator[Table]:
    if kind == "parquet":
        return records.read_parquet(stream, source)
    if kind == "xlsx":
        return iter([read_spreadsheet(stream.read(), source, wanted, options)])
    blocks = utf8_blocks(stream, source, options, notes)
    head = next(blocks)
    blocks, kind = chain([head], blocks), kind or _recognize(head, wanted, options, notes)
    if kind == "jsonl" and head[:1000].lstrip().startswith(b"["):
        kind = "json"
    if kind == "csv":
        return read_delimited(blocks, source, wanted, options)
    readers = {
        "json": records.read_json,
        "jsonl": records.read_json_lines,
        "fasttext": lines.read_fasttext,
        "lines": lines.read_lines,
    }
    return readers[kind](blocks, source)


def _recognize(head: bytes, wanted: Wanted, options: ReadOptions, notes: list[str]) -> Format:
    """The format of text whose file name does not tell."""
    first_line = head[:100_000].lstrip().partition(b"\n")[0].rstrip()
    if lines.FASTTEXT_LABEL.search(first_line):
        return "fasttext"
    if first_line.startswith(b'{"') and first_line.endswith(b"}"):
        return "jsonl"
    labelled = any(option != "text" for option, _ in wanted.columns)
    laid_out = options.separator is not None or options.header is not None
    if labelled or laid_out:
        return "csv"
    dialect = find_dialect(head, wanted, options)
    by_position = not wanted.names and b"\n" in head.strip()
    if not (dialect.is_table and (dialect.top.named or by_position)):
        return "lines"
    if not dialect.top.named:
        notes.append(
            f"The lines were split into columns at {dialect.separator!r}. If each is one text: "
            f"{options.spell('format', 'lines')}."
        )
    return "csv"
