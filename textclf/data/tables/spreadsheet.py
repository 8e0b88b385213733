"""Excel and OpenDocument workbooks."""

import io
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.data.tables.columns import cell_text, text_array
from textclf.data.tables.header import SEARCHED_ROWS, Top, find_top, split_header
from textclf.data.tables.table import RawTable, ReadOptions, Wanted, fold, no_such
from textclf.data.tables.workbook_limits import GAP_MARK, bounded_workbook

WORKBOOK_MARKS = b"PK", b"\xd0\xcf\x11\xe0"  # a zip file, or the old compound file


def read_spreadsheet(data: bytes, source: str, wanted: Wanted, options: ReadOptions) -> RawTable:
    """Read one sheet of a workbook.

    The chosen sheet; else the first with the wanted names or any cell, hidden ones last.
    """
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(bounded_workbook(data, source)))
        candidates = []
        for name in _sheets(workbook, source, options):
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
            head = [list(map(cell_text, cells)) for cells in rows[:SEARCHED_ROWS]]
            if rows:
                top = find_top(head, wanted, options)
                candidates.append((name, rows, top))
                if top.named or not wanted.names:
                    candidates = candidates[-1:]
                    break
        name, rows, top = candidates[0] if candidates else ("", [], Top(0, 0, named=False))
        if _has_gaps(rows[top.row :], wanted):  # merged cells take a second reading
            with suppress(MergedCellsNotSupported):
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
                _fill_merged(rows, sheet, top.row + top.named)
    except CalamineError as error:
        raise DataError(f"{source} cannot be read as a workbook: {error}.") from error
    rows, numbers = _without_gap_marks(rows[top.row :], top.row)
    exact = tuple(
        [int(cell) if type(cell) is float and cell.is_integer() else cell for cell in cells]
        for cells in zip(*rows, strict=True)
    )
    texts = (
        [cell if type(cell) is str else cell_text(cell) for cell in column] for column in exact
    )
    columns = tuple(text_array(Strings.pack(column)) for column in texts)
    grid = RawTable(source, ("",) * len(columns), columns, numbers, exact=exact, typed=len(exact))
    if others := [repr(other) for other in workbook.sheet_names if other != name]:
        note = f"Sheet {name!r} was read, and not {', '.join(others)}."
        grid = replace(grid, source=f"{source}, sheet {name!r}", notes=(note,))
    return split_header(grid, top, wanted, options)


def _without_gap_marks(rows: list[list[Any]], above: int) -> tuple[list[list[Any]], Array]:
    """The sheet's own rows, and their numbers."""
    kept, numbers, number = [], [], above
    for cells in rows:
        if isinstance(cells[0], str) and cells[0].startswith(GAP_MARK):
            number += int(cells[0].removeprefix(GAP_MARK))
        else:
            number += 1
            kept.append(cells)
            numbers.append(number)
    return kept, np.array(numbers, np.int64)


def _has_gaps(rows: list[list[Any]], wanted: Wanted) -> bool:
    """In a wanted column of a table that starts with these rows."""
    numbers = {column for _, column in wanted.columns}
    header = [fold(cell_text(cell)) for cell in rows[0]] if rows else []
    places = [
        place for place, name in enumerate(header) if name in wanted.names or place in numbers
    ]
    return any(cells[place] == "" for place in places for cells in rows)


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet, top: int) -> None:
    """A cell that is merged over several rows holds for each."""
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if first >= top and column < len(rows[0]):
            for cells in rows[first + 1 : last + 1]:
                cells[column] = rows[first][column]


def _sheets(workbook: CalamineWorkbook, source: str, options: ReadOptions) -> list[str]:
    names = workbook.sheet_names
    if (sheet := options.sheet) is None:
        sheets = sorted(
            workbook.sheets_metadata, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible
        )
        return [sheet.name for sheet in sheets]
    if matching := [name for name in names if fold(name) == fold(str(sheet))]:
        return matching[:1]
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return [names[sheet]]
    raise no_such("sheet", sheet, names, source)
