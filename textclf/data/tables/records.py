"""Formats whose rows name their own fields: JSON, JSON Lines, Parquet, and objects in Python."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from textclf.base.errors import DataError
from textclf.base.strings import Array, Strings
from textclf.data.corpus import Dropped
from textclf.data.tables.source import whole_lines
from textclf.data.tables.table import Table, cell_text, number_array, text_array

_BATCH_ROWS = 100_000


def read_json(blocks: Iterator[bytes], source: str) -> Iterator[Table]:
    """A list of objects, an object of columns, or an object around one list of objects."""
    data = b"".join(blocks)
    try:
        document = json.loads(data)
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
        if len(lists) != 1:
            yield from_object(document, source)
            return
        document = lists[0]
    if not isinstance(document, list):
        raise DataError(f"{source} must hold a list of objects, one a row.")
    yield _from_records(document, np.arange(len(document)) + 1, source, ())


def read_json_lines(blocks: Iterator[bytes], source: str) -> Iterator[Table]:
    done, names = 0, tuple[str, ...]()
    for lines in whole_lines(blocks):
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


def read_parquet(stream: IO[bytes], source: str) -> Iterator[Table]:
    from pyarrow import parquet

    file = parquet.ParquetFile(stream)
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    # pandas keeps an index of consecutive ids in the file's notes, and not as a column.
    ranges = [own for own in indexes if isinstance(own, dict) and (own["name"] or own["start"])]
    for table in _from_batches(file.iter_batches(_BATCH_ROWS), source):
        for own in ranges:
            ids = number_array(own["start"] + own["step"] * (table.numbers - 1))
            table = replace(
                table,
                names=(*table.names, str(own["name"] or "index")),
                columns=(*table.columns, ids),
            )
        yield table


def read_parquet_folder(folder: Path) -> Iterator[Table]:
    """One table in parts, as Spark writes it."""
    from pyarrow import dataset

    parts = dataset.dataset(folder, format="parquet", partitioning="hive")
    return _from_batches(parts.to_batches(batch_size=_BATCH_ROWS), str(folder))


def _from_batches(batches: Iterator[pa.RecordBatch], source: str) -> Iterator[Table]:
    done = 0
    for batch in batches:
        numbers, columns = np.arange(len(batch)) + done + 1, tuple(batch.columns)
        yield Table(source, tuple(batch.schema.names), columns, numbers, typed=len(columns))
        done += len(batch)


def from_object(data: Any, source: str = "the data") -> Table:
    """A DataFrame, a mapping of columns, a list of mappings, or a pair (texts, labels)."""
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
    columns = tuple(
        to_column(list(values.values()) if isinstance(values, dict) else values)
        for values in data.values()
    )
    if len(lengths := {len(column) for column in columns}) > 1:
        raise DataError(f"The columns of {source} differ in length: {sorted(lengths)}.")
    return Table(source, tuple(map(str, data)), columns, np.arange(max(lengths, default=0)) + 1)


def to_column(values: Any) -> pa.Array:
    """Typed where the values agree on a type, and otherwise text."""
    if isinstance(values, list) and all(type(value) is str for value in values):
        return _text_column(values)
    values = values.tolist() if isinstance(values, np.ndarray) and values.ndim > 1 else values
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        cells = [_plain(value) for value in values]
        if any(isinstance(cell, list) for cell in cells):
            return pa.array([cell if isinstance(cell, list) else [cell] for cell in cells])
        return _text_column(cells)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | set | np.ndarray):
        return [cell_text(item) for item in value]
    return "" if type(value).__name__ in ("NAType", "NaTType") else cell_text(value)


def _text_column(values: list[str]) -> pa.Array:
    # JSON can spell half of a surrogate pair, which no UTF-8 file can hold.
    return text_array(Strings.from_bytes([value.encode("utf-8", "replace") for value in values]))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _from_records(
    records: Sequence[Any],
    numbers: Array,
    source: str,
    known: tuple[str, ...],
    dropped: tuple[Dropped, ...] = (),
) -> Table:
    names = dict.fromkeys(known)
    for number, record in zip(numbers.tolist(), records, strict=True):
        if not isinstance(record, Mapping):
            raise DataError(f"{source}, row {number}: a row must be an object with named fields.")
        names.update(record)
    exact = tuple([record.get(name) for record in records] for name in names)
    columns = tuple(map(to_column, exact))
    return Table(
        source, tuple(map(str, names)), columns, numbers, dropped, exact=exact, typed=len(exact)
    )
