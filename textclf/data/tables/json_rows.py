"""Formats whose rows name their own fields: JSON, JSON Lines, and objects in Python."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.data.corpus import Dropped
from textclf.data.tables.annotations import (
    accepted_labels,
    flatten_tasks,
    is_label_studio_task,
    is_prodigy_task,
)
from textclf.data.tables.columns import to_column
from textclf.data.tables.source import whole_lines
from textclf.data.tables.table import RawTable


def read_json(blocks: Iterator[bytes], source: str) -> Iterator[RawTable]:
    """Read a JSON document as a table.

    A list of objects, an object of columns, or an object around one list of objects.
    """
    data = b"".join(blocks)
    try:
        document = json.loads(data.decode())
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise DataError(
                f"{source}, line {error.lineno}: not valid JSON: {error.msg}."
            ) from None
        yield from read_json_lines(iter([data]), source)
        return
    if isinstance(document, dict) and {"columns", "data"} <= set(document):
        # pandas's "split" layout.
        document = [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    if isinstance(document, dict):
        lists = [value for value in document.values() if _is_records(value)]
        if len(document) > 1 and all(map(_is_table, document.values())):
            raise DataError(
                f"{source} holds several tables ({', '.join(list(document)[:5])}). Save each in a "
                "file of its own, and name one as the path and another as the test path."
            )
        if len(lists) != 1:
            yield from_object(document, source)
            return
        document = lists[0]
    if not isinstance(document, list):
        raise DataError(f"{source} must hold a list of objects, one a row.")
    yield _from_records(document, np.arange(len(document)) + 1, source, ())


def read_json_lines(blocks: Iterator[bytes], source: str) -> Iterator[RawTable]:
    """Read a file with one JSON object a line."""
    done, names = 0, tuple[str, ...]()
    for lines in whole_lines(blocks, source):
        numbers = np.arange(len(lines)) + done + 1
        filled = np.array([bool(line.strip()) for line in lines], np.bool_)
        records = []
        for number in numbers[filled].tolist():
            try:
                records.append(json.loads(lines[number - done - 1].decode()))
            except json.JSONDecodeError as error:
                raise DataError(f"{source}, line {number}: not valid JSON: {error.msg}.") from None
        empty = () if filled.all() else (Dropped("empty", numbers[~filled]),)
        table = _from_records(records, numbers[filled], source, names, empty)
        done, names = done + len(lines), table.names
        yield table


def from_object(data: Any, source: str = "the data") -> RawTable:
    """Make a table of data that is in memory.

    A DataFrame, a mapping of columns, a list of mappings, or a pair (texts, labels).
    """
    if isinstance(data, tuple) and len(data) == 2:
        data = dict(zip(("text", "label"), data, strict=True))
    if _is_records(data):
        return _from_records(data, np.arange(len(data)) + 1, source, ())
    if hasattr(data, "to_pydict"):
        data = data.to_pydict()
    if hasattr(data, "columns"):
        data = {name: data[name] for name in data.columns}
    if not isinstance(data, Mapping) or not all(map(_is_column, data.values())):
        raise DataError(
            f"{source} must be a table: a list of rows with named fields, named columns, "
            "a DataFrame, or a pair (texts, labels)."
        )
    # Columns that are objects are joined by their keys, as pandas does.
    keys = dict.fromkeys(key for cells in data.values() if isinstance(cells, dict) for key in cells)
    columns = tuple(
        to_column([cells.get(key) for key in keys] if isinstance(cells, dict) else cells)
        for cells in data.values()
    )
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise DataError(f"The columns of {source} differ in length: {sorted(lengths)}.")
    return RawTable(source, tuple(map(str, data)), columns, np.arange(max(lengths, default=0)) + 1)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _is_table(value: Any) -> bool:
    """Rows or columns, and not the cells of one column."""
    items = list(value.values()) if isinstance(value, dict) else value
    return isinstance(items, list) and all(isinstance(item, list | dict) for item in items)


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _from_records(
    records: Sequence[Any],
    numbers: Array,
    source: str,
    known: tuple[str, ...],
    dropped: tuple[Dropped, ...] = (),
) -> RawTable:
    notes: tuple[str, ...] = ()
    if records and is_label_studio_task(records[0]):
        records = flatten_tasks(records)
    elif records and is_prodigy_task(records[0]):
        records, notes = accepted_labels(records)
    names = dict.fromkeys(known)
    for number, record in zip(numbers.tolist(), records, strict=True):
        if not isinstance(record, Mapping):
            raise DataError(f"{source}, row {number}: a row must be an object with named fields.")
        names.update(record)
    exact = tuple([record.get(name) for record in records] for name in names)
    columns = tuple(map(to_column, exact))
    return RawTable(
        source,
        tuple(map(_name, names)),
        columns,
        numbers,
        dropped,
        notes,
        exact=exact,
        typed=len(exact),
    )


def _name(key: Any) -> str:
    return str(key).encode("utf-8", "replace").decode()
