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
from textclf.data.tables.parts import parquet_parts
from textclf.data.tables.source import DAMAGE, STDIN, check_document_size, open_bytes
from textclf.data.tables.spreadsheet import WORKBOOK_MARKS, read_spreadsheet
from textclf.data.tables.table import Format, RawTable, ReadOptions, Wanted

_BY_EXTENSION: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "xlsx"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".json": "json",
}
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html|table|head|meta|\?xml)\b", re.IGNORECASE)
_ARFF = re.compile(rb"(\s*%.*)*+\s*@relation\s", re.IGNORECASE)


def read_tables(given: str | RawTable, wanted: Wanted, options: ReadOptions) -> Iterator[RawTable]:
    """Read any supported file, in pieces of bounded size where its format allows that."""
    if isinstance(given, RawTable):
        yield given
        return
    path = Path(given).expanduser()
    source = "standard input" if given == STDIN else str(path)
    try:
        if parts := parquet_parts(path):
            from textclf.data.tables.parquet import read_parts

            yield from read_parts(path if path.is_dir() else path.parent, parts, source)
        elif path.is_dir():
            yield lines.read_folder(path, options, wanted.labelled)
        else:
            stream, extension = open_bytes(path)
            with stream:
                kind, notes = options.format or _BY_EXTENSION.get(extension), list[str]()
                for table in _read(stream, path, kind, source, wanted, options, notes):
                    yield replace(table, notes=(*notes, *table.notes))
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
