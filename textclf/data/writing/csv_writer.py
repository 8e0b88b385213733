"""Columns as the bytes of a CSV or TSV file. Python's `csv` would take most of `predict`'s time."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from textclf.base.arrays import Array, offsets_of
from textclf.base.cells import csv_safe
from textclf.base.strings import BEGINS_SPACE, Strings
from textclf.data.tables.columns import as_strings, cell_text, starting
from textclf.kernels.csv_rows import join_rows, negative_numbers

# The first bytes that `csv_safe` always acts on, and those that it might.
_FORMULA = np.isin(np.arange(256), list(b"=@"))
_SUSPECT = BEGINS_SPACE | np.isin(np.arange(256), list(b"'+-\xef"))
_WORTH_A_KERNEL = 1_000  # cells


def csv_rows(columns: Sequence[pa.Array], separator: str) -> Array:
    """Of two columns or more. An apostrophe goes before each text that a spreadsheet would run."""
    cells = [_cells(column) for column in columns]
    marked = np.zeros((len(cells), len(cells[0])), np.bool_)
    for flags, column, strings in zip(marked, columns, cells, strict=True):
        if not _is_number(column):
            flags[starting(strings, _FORMULA)] = True
            suspects = starting(strings, _SUSPECT)
            if len(suspects) > _WORTH_A_KERNEL:
                suspects = suspects[~negative_numbers(strings.data, strings.offsets)[suspects]]
            flags[suspects] = [csv_safe(text) != text for text in strings.tolist(suspects)]
    joined = Strings.concatenate(cells)
    return join_rows(joined.data, joined.offsets, marked, ord(separator))


def flat_text(value: Any) -> str:
    """A cell's value as text, with a list or a mapping as JSON."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return cell_text(value)


def _cells(column: pa.Array) -> Strings:
    if pa.types.is_nested(column.type):
        return Strings.pack(map(flat_text, column.to_pylist()))
    if column.type == pa.float64():
        return _as_python_spells(column)
    if _is_number(column):
        return Strings.pack("" if cell is None else repr(cell) for cell in column.to_pylist())
    return as_strings(column)


def _is_number(column: pa.Array) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _as_python_spells(numbers: pa.Array) -> Strings:
    """Arrow is ten times as fast, and has the same digits for a fraction of moderate size."""
    values = np.frombuffer(numbers.buffers()[1] or b"", np.float64)[numbers.offset :][
        : len(numbers)
    ]
    is_plain = (np.abs(values) >= 1e-4) & (np.abs(values) < 1e9) & (values != np.floor(values))
    by_arrow, places = _as_arrow_spells(numbers), np.arange(len(numbers))
    others = np.flatnonzero(~is_plain & (by_arrow.lengths > 0))  # a null stays empty
    respelt = Strings.pack(map(repr, values[others].tolist()))
    places[others] = len(numbers) + np.arange(len(others))
    return Strings.concatenate([by_arrow, respelt]).take(places)


def _as_arrow_spells(numbers: pa.Array) -> Strings:
    """By its CSV writer, since a cast would import all of Arrow's compute functions."""
    sink, options = pa.BufferOutputStream(), arrow_csv.WriteOptions(include_header=False)
    arrow_csv.write_csv(pa.Table.from_arrays([numbers], ["number"]), sink, options)
    lines = np.frombuffer(sink.getvalue(), np.uint8)
    is_end = lines == ord("\n")
    return Strings(lines[~is_end], offsets_of(np.diff(np.flatnonzero(is_end), prepend=-1) - 1))
