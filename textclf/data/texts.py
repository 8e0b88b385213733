"""Texts to predict, from whatever a program holds them in."""

from collections.abc import Mapping, Sequence
from typing import Any

from textclf.base.errors import DataError
from textclf.base.rows import Rows


def read_rows(data: Any, columns: Sequence[str | int], or_text_column: bool = False) -> Rows:
    """Each row's text fields. A table of several columns must have `columns`, or else `text`."""
    if isinstance(data, str | bytes):
        raise DataError("Expected a list of texts, not one string: write [text].")
    if isinstance(data, list | tuple):
        try:
            return Rows.pack(data)
        except AttributeError:
            pass  # not all are strings
    return _read_with_arrow(data, columns, or_text_column)


def _read_with_arrow(data: Any, columns: Sequence[str | int], or_text_column: bool) -> Rows:
    import pyarrow as pa

    from textclf.data.tables.columns import as_strings, to_column
    from textclf.data.tables.json_rows import from_object
    from textclf.data.tables.table import ReadOptions, texts_of

    if hasattr(data, "columns") or isinstance(data, Mapping):
        table = from_object(data)
    else:
        values: Any = data if hasattr(data, "dtype") or hasattr(data, "type") else list(data)
        if getattr(values, "ndim", 1) > 1:
            if values.shape[1:] != (1,):
                raise DataError(f"Expected one text a row, not an array of shape {values.shape}.")
            values = values[:, 0]
        if not (isinstance(values, list) and values and isinstance(values[0], Mapping)):
            return Rows.of({"text": as_strings(to_column(values))})
        table = from_object(values)
    # A lone column is the text whatever its name, unless it holds no text at all.
    alone = len(table.names) == 1 and not pa.types.is_integer(table.columns[0].type)
    return texts_of(
        table, [0] if alone else columns, ReadOptions(prefix="", or_text_column=or_text_column)
    )
