"""Any supported file, as a stream of tables."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

from textclf.base.errors import DataError, suggest
from textclf.data.tables import json_rows, lines
from textclf.data.tables.decoding import utf8_blocks
from textclf.data.tables.delimited import read_delimited
from textclf.data.tables.dialect import find_dialect
from textclf.data.tables.parts import Shard, files_of, folder_of, is_parquet, refuse_several_splits
from textclf.data.tables.source import DAMAGE, STDIN, check_document_size, open_bytes
from textclf.data.tables.spreadsheet import WORKBOOK_MARKS, read_spreadsheet
from textclf.data.tables.table import Format, RawTable, ReadOptions, Wanted

BY_EXTENSION: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "xlsx"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".json": "json",
}
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html|table|head|meta|\?xml)\b", re.IGNORECASE)
_ARFF = re.compile(rb"(\s*%.*)*+\s*@relation\s", re.IGNORECASE)


def read_tables(
    given: str | RawTable | Shard, wanted: Wanted, options: ReadOptions
) -> Iterator[RawTable]:
    """Read any supported file, in pieces of bounded size where its format allows that."""
    if isinstance(given, RawTable):
        yield given
        return
    path = given.path if isinstance(given, Shard) else Path(given).expanduser()
    source = "standard input" if given == STDIN else str(path)
    try:
        if isinstance(given, Shard):
            yield from _read_shard(given, wanted, options)
        elif parts := files_of(path):
            yield from _read_parts(folder_of(path), parts, source, wanted, options)
        elif path.is_dir():
            yield lines.read_folder(path, options, wanted.labelled)
        else:
            yield from _read_file(*open_bytes(path), path, source, wanted, options)
    except RecursionError:
        raise DataError(f"{source} has values that are nested too deeply to read.") from None
    except FileNotFoundError:
        nearby = [other.name for other in path.parent.glob("*")]
        hint = suggest(path.name, nearby)
        hint = hint if hint.startswith("Did") else ""
        raise DataError(f"There is no file {path}. {hint}".strip()) from None
    except (OSError, *DAMAGE) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{source} cannot be read: {reason}.") from error


def _read_parts(
    folder: Path, parts: list[Path], source: str, wanted: Wanted, options: ReadOptions
) -> Iterator[RawTable]:
    """Their rows are numbered on from one to the next."""
    refuse_several_splits(folder, parts)
    if all(map(is_parquet, parts)):
        from textclf.data.tables.parquet import read_parts

        yield from read_parts(folder, parts, source)
        return
    last = 0
    for part in parts:
        before = last
        for table in read_tables(Shard(folder, part), wanted, options):
            last = max(last, before + int(table.numbers.max(initial=0)))
            dropped = tuple(replace(entry, rows=entry.rows + before) for entry in table.dropped)
            yield replace(table, source=source, numbers=table.numbers + before, dropped=dropped)


def _read_shard(shard: Shard, wanted: Wanted, options: ReadOptions) -> Iterator[RawTable]:
    if is_parquet(shard.path):
        from textclf.data.tables.parquet import read_parts

        return read_parts(shard.folder, [shard.path], str(shard), shard.span)
    stream, extension = open_bytes(shard.path)
    if shard.span is not None:
        with stream as file:
            head = file.read(shard.head)
            file.seek(shard.span.start)
            stream = io.BytesIO(head + file.read(len(shard.span)))
    return _read_file(stream, extension, shard.path, str(shard), wanted, options)


def _read_file(
    stream: IO[bytes], extension: str, path: Path, source: str, wanted: Wanted, options: ReadOptions
) -> Iterator[RawTable]:
    with stream:
        kind, notes = options.format or BY_EXTENSION.get(extension), list[str]()
        for table in _read(stream, path, kind, source, wanted, options, notes):
            yield replace(table, notes=(*notes, *table.notes))


def _read(
    stream: IO[bytes],
    path: Path,
    kind: Format | None,
    source: str,
    wanted: Wanted,
    options: ReadOptions,
    notes: list[str],
) -> Iterator[RawTable]:
    if kind == "parquet":
        from textclf.data.tables.parquet import read_parquet  # 50 ms that a CSV does not need

        return read_parquet(stream, source)
    if kind == "xlsx":
        check_document_size(path)
        data = stream.read()
        if data.startswith(WORKBOOK_MARKS):
            return iter([read_spreadsheet(data, source, wanted, options)])
        # Many programs export text under a workbook's name.
        stream, kind = io.BytesIO(data), "csv"
    blocks = utf8_blocks(stream, source, options, notes)
    head = next(blocks)
    blocks, kind = chain([head], blocks), kind or _recognize(head, wanted, options, notes)
    if kind == "jsonl" and head[:1000].lstrip().startswith(b"["):
        kind = "json"
    if kind == "json":
        check_document_size(path)
    if kind == "csv":
        _refuse_other_formats(head, source)
        return read_delimited(blocks, source, wanted, options)
    readers = {
        "json": json_rows.read_json,
        "jsonl": json_rows.read_json_lines,
        "fasttext": lines.read_fasttext,
        "lines": lines.read_lines,
    }
    return readers[kind](blocks, source)


def _refuse_other_formats(head: bytes, source: str) -> None:
    if _WEB_PAGE.match(head):
        raise DataError(
            f"{source} is a web page (HTML or XML), whatever its name. Open it in a spreadsheet "
            "program, and use Save As to make an Excel workbook (.xlsx) or a CSV file."
        )
    if _ARFF.match(head):
        raise DataError(
            f"{source} is in Weka's ARFF format, which is not read. Save it as CSV from Weka, and "
            "read that with the quote set to single and the escape to backslash."
        )


def _recognize(head: bytes, wanted: Wanted, options: ReadOptions, notes: list[str]) -> Format:
    """The format of text whose file name does not tell."""
    first_line = head[:100_000].lstrip().partition(b"\n")[0].rstrip()
    if lines.FASTTEXT_LABEL.search(first_line):
        return "fasttext"
    if first_line.startswith(b'{"') and first_line.endswith(b"}"):
        return "jsonl"
    laid_out = options.separator is not None or options.header is not None
    if wanted.labelled or laid_out:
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
