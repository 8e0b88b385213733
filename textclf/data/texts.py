"""Rows to predict, from whatever a program holds them in."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from textclf.base.errors import DataError
from textclf.base.rows import Rows
from textclf.data.corpus import Layout


def read_rows(data: Any, layout: Layout, or_text_column: bool = False) -> Rows:
    """A table of several columns must have the layout's, or else `text` for its text fields."""
    if isinstance(data, str | bytes):
        raise DataError("Expected a list of texts, not one string: write [text].")
    if isinstance(data, list | tuple) and not layout.features:
        try:
            return Rows.pack(data)
        except AttributeError:
            pass  # not all are strings
    return _read_with_arrow(data, layout, or_text_column)


def _read_with_arrow(data: Any, layout: Layout, or_text_column: bool) -> Rows:
    import pyarrow as pa

    from textclf.data.columns.rows import unlabelled_rows
    from textclf.data.tables.columns import as_strings, to_column
    from textclf.data.tables.json_rows import from_object
    from textclf.data.tables.table import ReadOptions

    if hasattr(data, "columns") or isinstance(data, Mapping):
        table = from_object(data)
    else:
        values: Any = data if hasattr(data, "dtype") or hasattr(data, "type") else list(data)
        if getattr(values, "ndim", 1) > 1:
            if values.shape[1:] != (1,):
                raise DataError(f"Expected one text a row, not an array of shape {values.shape}.")
            values = values[:, 0]
        if not (isinstance(values, list) and values and isinstance(values[0], Mapping)):
            if layout.features:
                names = [*layout.text, *(column.name for column in layout.features)]
                raise DataError(
                    "This model reads more than a text. Give a DataFrame, or a list of "
                    f"dictionaries, with the columns {', '.join(map(str, names))}."
                )
            return Rows.of({"text": as_strings(to_column(values))})
        table = from_object(values)
    # A lone column is the text whatever its name, unless it holds no text at all.
    alone = len(table.names) == 1 and not pa.types.is_integer(table.columns[0].type)
    options = ReadOptions(prefix="", or_text_column=or_text_column)
    return unlabelled_rows(table, replace(layout, text=(0,)) if alone else layout, options)
