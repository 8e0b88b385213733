"""Conversions between Arrow's columns, Python's values and packed strings."""

from typing import Any

import numpy as np
import pyarrow as pa

from textclf.base.arrays import Array
from textclf.base.strings import Strings


def text_array(strings: Strings) -> pa.Array:
    """Packed strings as an Arrow array. `pa.array` would import pandas, which is slow."""
    buffers = [None, pa.py_buffer(strings.offsets), pa.py_buffer(strings.data)]
    return pa.Array.from_buffers(pa.large_string(), len(strings), buffers)


def number_array(values: Array) -> pa.Array:
    """A NumPy array of numbers as an Arrow array."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def cell_text(value: Any) -> str:
    """A cell's value as text. A missing one is empty, and a whole number has no point."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, list):
        return " ".join(map(cell_text, value))
    return "" if value is None else str(value)


def as_strings(column: pa.Array) -> Strings:
    """An Arrow array of text as packed strings."""
    plain = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    if plain and not column.null_count:
        return Strings.from_arrow(column)
    return Strings.pack(map(cell_text, column.to_pylist()))


def starting(strings: Strings, first_bytes: Array) -> Array:
    """The rows whose first byte is flagged in `first_bytes`."""
    filled = np.flatnonzero(strings.lengths)
    return filled[first_bytes[strings.data[strings.offsets[filled]]]]


def to_column(values: Any) -> pa.Array:
    """Values as an Arrow column: typed where they agree on a type, and otherwise text."""
    if isinstance(values, list) and all(type(value) is str for value in values):
        return _text_column(values)
    values = values.tolist() if isinstance(values, np.ndarray) and values.ndim > 1 else values
    try:
        column = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError, UnicodeError:
        cells = [_plain(value) for value in values]
        if any(isinstance(cell, list) for cell in cells):
            lists = [cell if isinstance(cell, list) else [cell] for cell in cells]
            return pa.array(
                [[_encoded(item) for item in items] for items in lists], pa.list_(pa.string())
            )
        return _text_column(cells)
    return plain_column(column)


def plain_column(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column in one piece, and without Arrow's views, from which rows cannot be taken."""
    if (kind := without_views(column.type)) != column.type:
        column = column.cast(kind)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def item_type(kind: pa.DataType) -> pa.DataType:
    """The type of a list's items; of anything else, its own."""
    return kind.value_type if pa.types.is_list(kind) or pa.types.is_large_list(kind) else kind


def without_views(kind: pa.DataType) -> pa.DataType:
    """The Arrow type with plain strings and lists in place of their views."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(without_views(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        items = without_views(kind.value_type)
        return kind if items == kind.value_type else pa.large_list(items)
    return kind


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | set | np.ndarray):
        return [cell_text(item) for item in value]
    return "" if type(value).__name__ in ("NAType", "NaTType") else cell_text(value)


def _text_column(values: list[str]) -> pa.Array:
    return text_array(Strings.from_bytes(list(map(_encoded, values))))


def _encoded(text: str) -> bytes:
    # JSON can spell half of a surrogate pair, which no UTF-8 file can hold.
    return text.encode("utf-8", "replace")
