"""Tables to a file, piece by piece."""

import io
import json
import math
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from textclf.base.errors import DataError
from textclf.base.files import scratch_folder
from textclf.base.output import data_output
from textclf.data.tables.columns import to_column
from textclf.data.tables.table import RawTable
from textclf.data.writing.csv_writer import csv_rows, flat_text

Writer = Callable[[Iterator[RawTable], IO[bytes]], None]
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_NUMBER = re.compile(r"0|-?[1-9]\d{0,14}|-?(0|[1-9]\d{0,6})\.\d{0,7}[1-9]", re.ASCII)


def write_tables(tables: Iterator[RawTable], path: Path | None, kind: str) -> None:
    """Write tables as one file, in the format of its extension.

    A file appears whole or not at all. With no `path`, to standard output.
    """
    with data_output(path, is_text=kind not in ("parquet", "xlsx")) as out:
        try:
            WRITERS[kind](tables, out)
        except (OverflowError, RecursionError, pa.ArrowException) as error:
            other = "jsonl" if kind == "parquet" else "parquet"
            raise DataError(
                f"A column cannot be written as {kind} ({error}). Write .{other}."
            ) from error


def _with_fixed_columns(tables: Iterator[RawTable]) -> tuple[tuple[str, ...], Iterator[RawTable]]:
    first = next(tables)

    def checked() -> Iterator[RawTable]:
        for table in chain([first], tables):
            if added := [name for name in table.names if name not in first.names]:
                raise DataError(
                    f"{table.source}: the field {added[0]!r} first appears after row "
                    f"{table.numbers[0] - 1:,}, when the columns are already written. Write .jsonl."
                )
            yield table

    return first.names, checked()


def _delimited(separator: str, tables: Iterator[RawTable], out: IO[bytes]) -> None:
    names, tables = _with_fixed_columns(tables)
    # Each piece is spelt out while the next is being read.
    with ThreadPoolExecutor(1) as thread:
        rows = thread.submit(csv_rows, [to_column([name]) for name in names], separator)
        for table in tables:
            out.write(rows.result().tobytes())
            rows = thread.submit(csv_rows, table.columns, separator)
        out.write(rows.result().tobytes())


def _for_json(value: Any) -> Any:
    """JSON has no NaN, infinity or bytes."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_for_json, value))
    return b64encode(value).decode() if isinstance(value, bytes) else value


def _json_lines(tables: Iterator[RawTable], out: IO[bytes]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for table in tables:
        columns = (
            [v if type(v) is str else _for_json(v) for v in column] for column in table.values()
        )
        rows = (dict(zip(table.names, row, strict=True)) for row in zip(*columns, strict=True))
        out.write("".join(f"{encode(row)}\n" for row in rows).encode("utf-8", "backslashreplace"))


def _typed_columns(table: RawTable) -> list[pa.Array]:
    """A workbook's columns are read as text. One whose cells agree on a type gets it back."""
    columns = list(table.columns)
    for place, cells in enumerate(table.exact):
        if not pa.types.is_large_string(columns[place].type):
            continue  # JSON's are typed as they are read
        kinds = {type(cell) for cell in cells if cell != ""}
        if kinds == {int, float} or (
            len(kinds) == 1 and kinds <= {int, float, bool, date, datetime}
        ):
            columns[place] = to_column([None if cell == "" else cell for cell in cells])
    return columns


def _parquet(tables: Iterator[RawTable], out: IO[bytes]) -> None:
    from pyarrow import parquet

    names, tables = _with_fixed_columns(tables)
    pieces = (pa.Table.from_arrays(_typed_columns(table), list(names)) for table in tables)
    first = next(pieces)
    with parquet.ParquetWriter(out, first.schema) as writer:
        for piece in chain([first], pieces):
            writer.write_table(piece if piece.schema == first.schema else piece.cast(first.schema))


def _excel(tables: Iterator[RawTable], out: IO[bytes]) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    settings = {"constant_memory": True, "use_zip64": True, "remove_timezone": True}
    # Zipped in memory, since a zip file that fails to write complains again when it is freed.
    zipped = io.BytesIO()
    try:
        with (
            scratch_folder() as scratch,
            xlsxwriter.Workbook(zipped, settings | {"tmpdir": scratch}) as workbook,
        ):
            _fill_sheet(workbook, tables)
    except FileCreateError as error:
        raise error.args[0] from None
    out.write(zipped.getvalue())


def _fill_sheet(workbook: Any, tables: Iterator[RawTable]) -> None:
    names, tables = _with_fixed_columns(tables)
    sheet = workbook.add_worksheet("predictions")
    sheet.freeze_panes(1, 0)
    patterns = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
    formats = {kind: workbook.add_format({"num_format": text}) for kind, text in patterns.items()}
    pieces = (zip(*_for_excel(table), strict=True) for table in tables)
    for row, cells in enumerate(chain([names], chain.from_iterable(pieces))):
        for column, cell in enumerate(cells):
            _write_cell(sheet, row, column, cell, formats)


def _for_excel(table: RawTable) -> list[list[Any]]:
    """Where the input has no types, as CSV has none, a text that is exactly a number is one."""
    columns = table.values()
    return columns[: table.typed] + [
        [float(c) if type(c) is str and _EXACT_NUMBER.fullmatch(c) else c for c in cells]
        for cells in columns[table.typed :]
    ]


def _write_cell(sheet: Any, row: int, column: int, cell: Any, formats: dict[Any, Any]) -> None:
    """Each by its type, since `write` would take some texts for formulas."""
    text = flat_text(cell)
    length = len(text)
    if not text.isascii():
        # Excel counts UTF-16 units, of which an emoji has two, and takes no lone surrogate.
        units = text.encode("utf-16-le", "replace")
        text, length = units.decode("utf-16-le"), len(units) // 2
    if row == _EXCEL_ROWS or column == _EXCEL_COLUMNS or length > _EXCEL_CHARACTERS:
        raise DataError(
            f"Output row {row + 1:,} is past Excel's limit of {_EXCEL_ROWS:,} rows, "
            f"{_EXCEL_COLUMNS:,} columns and {_EXCEL_CHARACTERS:,} characters a cell, where an "
            "emoji counts twice. Write .csv or .parquet."
        )
    if type(cell) in formats:
        sheet.write_datetime(row, column, cell, formats[type(cell)])
    elif type(cell) is bool:
        sheet.write_boolean(row, column, cell)
    elif (type(cell) is float and math.isfinite(cell)) or (
        type(cell) is not str and _EXACT_NUMBER.fullmatch(text)
    ):
        sheet.write_number(row, column, float(text))
    elif text.startswith("<r>") and text.endswith("</r>"):
        # xlsxwriter would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    elif text:
        sheet.write_string(row, column, text)


WRITERS: dict[str, Writer] = {
    "csv": partial(_delimited, ","),
    "tsv": partial(_delimited, "\t"),
    "jsonl": _json_lines,
    "parquet": _parquet,
    "xlsx": _excel,
}
