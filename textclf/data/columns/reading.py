"""Which kind a column is, and its cells as values of that kind."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.rows import Column, FeatureColumn, Rows
from textclf.data.columns.numbers import MISSING, as_array, read_numbers
from textclf.data.tables.columns import as_strings, number_array, text_array
from textclf.data.tables.table import RawTable, ReadOptions, fold, no_such
from textclf.data.times import days_of

_NEARLY_ALL = 0.9  # of the cells; the others are then mistakes, and do not make it a category
_EXAMINED = 1_000
_DATE = re.compile(
    r"(\w+,? )?(\d{1,4}([-/. ]+)\w{1,9}\3\d{1,4}|[a-z]{3,9}\.? \d\d?,? .*\d{4})([t ,].*)?"
    r"|(19|20)\d\d-[01]\d"
)
_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0+)?")


@dataclass(frozen=True, eq=False)
class Cells:
    """Some of a file's columns as it has them: numbers where it types them so, and else text."""

    source: str
    numbers: Array  # of the rows
    by_name: Mapping[Column, pa.Array]

    @classmethod
    def of(cls, table: RawTable, names: Sequence[Column], options: ReadOptions) -> Cells:
        table, by_name = table.with_paths(names), {}
        for name in names:
            if not table.has(name):
                raise no_such("column", name, table.names, table.source)
            by_name[name] = _numbers_or_text(table.columns[table.find("features", name, options)])
        return cls(table.source, table.numbers, by_name)

    @classmethod
    def joined(cls, parts: Sequence[Cells]) -> Cells:
        by_name = {}
        for name in parts[0].by_name:
            pieces = [part.by_name[name] for part in parts]
            is_one_type = len({piece.type for piece in pieces}) == 1
            by_name[name] = pa.concat_arrays(pieces if is_one_type else list(map(_text, pieces)))
        return cls(parts[0].source, np.concatenate([part.numbers for part in parts]), by_name)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array) -> Cells:
        by_name = {name: cells.take(number_array(rows)) for name, cells in self.by_name.items()}
        return Cells(self.source, self.numbers[rows], by_name)

    def kind_of(self, name: Column) -> Literal["number", "category", "date"]:
        """By a sample of the column's cells."""
        cells = self.by_name[name]
        places = np.arange(0, len(cells), 1 + len(cells) // _EXAMINED)
        written = map(fold, _text(cells.take(number_array(places))).to_pylist())
        sample = [cell for cell in written if cell not in MISSING]
        enough = _NEARLY_ALL * len(sample)
        if (~read_numbers(pa.array(sample, pa.large_string())).is_unread).sum() >= enough:
            return "number"
        return (
            "date" if sum(bool(_DATE.fullmatch(cell)) for cell in sample) >= enough else "category"
        )

    def infer(
        self, columns: Sequence[FeatureColumn], date_format: str | None, options: ReadOptions
    ) -> dict[FeatureColumn, Array]:
        """Each column with its kind and spelling, and its values."""
        kinds = [
            replace(column, kind=column.kind or self.kind_of(column.name)) for column in columns
        ]
        kinds = [replace(c, spelling=date_format or "") if c.kind == "date" else c for c in kinds]
        return dict(self._read(column, options) for column in kinds)

    def read(
        self, columns: Sequence[FeatureColumn], options: ReadOptions
    ) -> dict[FeatureColumn, Array]:
        """The values of columns whose kinds are known."""
        return {column: self._read(column, options)[1] for column in columns}

    def _read(self, column: FeatureColumn, options: ReadOptions) -> tuple[FeatureColumn, Array]:
        readers = {"number": self._numbers, "date": self._dates, "category": self._categories}
        return readers[str(column.kind)](column, options)

    def _numbers(self, column: FeatureColumn, options: ReadOptions) -> tuple[FeatureColumn, Array]:
        cells = self.by_name[column.name]
        found = read_numbers(cells, column.spelling)
        if found.is_unread.any():
            row = int(found.is_unread.argmax())
            of_codes = " If the column holds codes, add it to dataset.categorical."
            raise DataError(
                f"{self.source}, row {self.numbers[row]}: the column {column.name!r} has "
                f"{cells[row].as_py()[:40]!r} among its numbers. Mend the cell, or leave it empty."
                + ("" if column.spelling else of_codes)
            )
        if not found.decimal_mark:
            example = next(cell for cell in cells.to_pylist() if "," in cell)
            raise DataError(
                f"{self.source}: in the column {column.name!r}, the comma of {example!r} could "
                "part thousands or decimals. Save it with a decimal point and no other mark."
            )
        is_whole = bool((found.values == np.round(found.values)).all())
        is_whole &= not pa.types.is_floating(cells.type) and "." not in str(cells[0].as_py())
        known = replace(column, spelling=found.decimal_mark)
        if found.are_plain:
            known = replace(known, stored_as="long" if is_whole else "double")
        return known, found.values

    def _dates(self, column: FeatureColumn, options: ReadOptions) -> tuple[FeatureColumn, Array]:
        distinct, codes = self._distinct(column)
        days, spelling = np.full(len(distinct), np.nan), column.spelling
        if places := [k for k, cell in enumerate(distinct) if cell.strip().lower() not in MISSING]:
            first_rows = self.numbers[np.unique(codes, return_index=True)[1]]
            cells, source = [distinct[k] for k in places], f"{self.source}, column {column.name!r}"
            days[places], spelling = days_of(cells, first_rows[places], source, spelling, options)
        return replace(column, spelling=spelling), days[codes]

    def _categories(
        self, column: FeatureColumn, options: ReadOptions
    ) -> tuple[FeatureColumn, Array]:
        distinct, codes = self._distinct(column)
        return column, np.array(list(map(_category, distinct)), object)[codes]

    def _distinct(self, column: FeatureColumn) -> tuple[list[str], Array]:
        encoded = pc.dictionary_encode(self.by_name[column.name], null_encoding="encode")
        return _text(encoded.dictionary).to_pylist(), as_array(encoded.indices)


def with_columns(
    texts: Rows, table: RawTable, columns: Sequence[FeatureColumn], options: ReadOptions
) -> Rows:
    """The table's `texts`, with the values of a model's columns."""
    cells = Cells.of(table, [column.name for column in columns], options)
    return replace(texts, columns=cells.read(columns, options))


def _category(cell: str) -> str:
    """Case and spacing do not count, nor what a spreadsheet does to a code: 007 is 7 and 7.0."""
    name = fold(cell)
    if name in MISSING:
        return ""
    return found[1] if (found := _WHOLE_NUMBER.fullmatch(name)) else name


def _numbers_or_text(column: pa.Array) -> pa.Array:
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return column if is_number else _text(column)


def _text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type) or pa.types.is_nested(column.type):
        return text_array(as_strings(column))  # Arrow would write a long code as 1.2e+10
    text = column.cast(pa.large_string())
    return text.fill_null("") if text.null_count else text
