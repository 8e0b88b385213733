"""Which row of a grid of cells is the header, if any."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.errors import DataError
from textclf.data.corpus import Dropped
from textclf.data.tables.columns import as_strings
from textclf.data.tables.table import RawTable, ReadOptions, Wanted, fold

Rows = list[list[str]]
SEARCHED_ROWS = 200


@dataclass(frozen=True)
class Top:
    """The first row of the table proper, counted from 0, and its number of cells."""

    row: int
    width: int
    named: bool  # it holds every wanted name
    has_row_names: bool = False  # as R writes them: a first column that the header has no cell for


def find_top(rows: Rows, wanted: Wanted, options: ReadOptions) -> Top:
    """The row with the wanted names; failing that, the first that is not a title."""
    fixed = options.header if type(options.header) is int else 0
    if 0 < fixed <= len(rows):
        cells = rows[fixed - 1]
        return Top(fixed - 1, len(cells), wanted.names <= set(map(fold, cells)))
    filled = [sum(map(bool, map(str.strip, cells))) for cells in rows]
    if wanted.names and options.header in (None, True):
        names, widest = wanted.names, max([*filled, 2])
        for row, cells in enumerate(rows[:SEARCHED_ROWS]):
            if len(cells) >= len(names) and names <= {
                fold(cell) for cell in cells if len(cell) < 500
            }:
                has_row_names = _has_row_names(len(cells), rows[row + 1 : -1])
                return Top(row, len(cells) + has_row_names, True, has_row_names)
            # One name can be a cell by chance, so only a title may stand above it.
            if len(wanted.names) == 1 and filled[row] >= widest:
                break
    if options.or_text_column and wanted.names - {"text"}:
        others = tuple(item for item in wanted.columns if item[0] != "text")
        instead = find_top(
            rows, Wanted((("text", "text"), *others)), replace(options, or_text_column=False)
        )
        if instead.named and instead.width > 1:
            return instead
    if not any(filled):
        return Top(0, 1, named=False)
    usual = _most_common([count for count in filled if count])
    width = _most_common([len(cells) for cells, count in zip(rows, filled, strict=True) if count])
    # Without a header, a row of one cell may be data that lacks its other cells.
    least = 1 if options.header in (False, 0) and len(wanted.columns) < 2 else min(usual, 2)
    return Top(next(row for row, count in enumerate(filled) if count >= least), width, named=False)


def _has_row_names(width: int, rows: Rows) -> bool:
    """Whether the rows under a header this wide each start with a number of their own."""
    rows = [cells for cells in rows if cells]
    numbers = {cells[0] for cells in rows if len(cells) == width + 1 and cells[0].isdecimal()}
    return len(numbers) == len(rows) > 1 and any(cells[-1].strip() for cells in rows)


def _most_common(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def split_header(grid: RawTable, top: Top, wanted: Wanted, options: ReadOptions) -> RawTable:
    """Part a grid of cells into its header and its rows.

    `grid` holds text and starts at the top row; the rows above it are accounted for here.
    """
    above = (Dropped("above the table", np.arange(top.row) + 1),) if top.row else ()
    first = tuple(str(column[0]).strip() if len(grid) else "" for column in grid.columns)
    has_header, notes = _has_header(grid, first, wanted, options)
    grid = replace(grid, dropped=above, notes=grid.notes + notes, has_header=has_header)
    return _without_survey_headers(replace(grid.slice(1), names=first)) if has_header else grid


def _without_survey_headers(table: RawTable) -> RawTable:
    """Qualtrics writes two more rows under the header, and SurveyMonkey one."""
    if len(table) < 2:
        return table
    first, second = ([str(column[row]) for column in table.columns] for row in (0, 1))
    if second[0].startswith('{"ImportId"'):
        rows = 2
    elif not first[0] and {"Response", "Open-Ended Response"} & set(first):
        rows = 1
    else:
        return table
    dropped = Dropped("more of the header", table.numbers[:rows])
    return replace(table.slice(rows), dropped=(*table.dropped, dropped))


def _has_header(
    grid: RawTable, first: tuple[str, ...], wanted: Wanted, options: ReadOptions
) -> tuple[bool, tuple[str, ...]]:
    """With positions for columns, the label of the first row shows whether it is data."""
    header, label = options.header, wanted.position_of("label")
    if type(header) is int or (wanted.names and header is not False) or not len(grid):
        return header not in (False, 0), ()
    if header is None and options.or_text_column and _is_named_text(grid, first):
        return True, ()
    row = f"{grid.source}, row {grid.numbers[0]}"
    if label is None or not 0 <= label < len(first):
        header = options.trained_with_header if header is None else header
        if header is None and not wanted.names and label is None:
            raise DataError(
                f"{row} may be a header or data. Say which: {options.spell('header', True)} "
                f"or {options.spell('header', False)}."
            )
        return bool(header), ()
    counts = Counter(as_strings(grid.columns[label]).encoded())
    recurs = sum(n for cell, n in counts.items() if fold(cell.decode()) == fold(first[label])) > 1
    recurs |= fold(first[label]) in map(fold, options.known_labels)
    if header is None:
        verdict = (
            "data, since its label recurs" if recurs else f"the header: {', '.join(first)[:80]}"
        )
        return not recurs, (f"Row {grid.numbers[0]} was read as {verdict}.",)
    if header and recurs:
        raise DataError(
            f"{row} looks like data, not a header: its label {first[label]!r} recurs. Use "
            f"{options.spell('header', False)}, or {options.spell('header', grid.numbers[0])} to "
            "insist."
        )
    others_recur = sum(n == 1 for n in counts.values()) == 1 and len(counts) > 2
    if not header and not recurs and (others_recur or fold(first[label]) in _HEADER_WORDS):
        raise DataError(
            f"{row} looks like a header: no other row has its label {first[label]!r}. Use "
            f"{options.spell('header', True)}, or {options.spell('header', 0)} to train on it."
        )
    return bool(header), ()


def _is_named_text(grid: RawTable, first: tuple[str, ...]) -> bool:
    """Whether a column starts with the word `text`, and never has it again."""
    columns = [
        column for column, cell in zip(grid.columns, first, strict=True) if fold(cell) == "text"
    ]
    return any(
        "text" not in map(fold, as_strings(column[1:SEARCHED_ROWS]).tolist()) for column in columns
    )


_HEADER_WORDS = {"label", "labels", "class", "category", "target", "tag", "tags"}
