"""Parquet: one file, or one table in parts."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from textclf.data.tables.columns import item_type, number_array, plain_column, without_views
from textclf.data.tables.table import RawTable

_BATCH_ROWS, _BATCH_BYTES = 100_000, 1 << 25
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(stream: IO[bytes], source: str) -> Iterator[RawTable]:
    """Read a Parquet file, in pieces of bounded size."""
    file = parquet.ParquetFile(stream)
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    # pandas keeps an index of consecutive ids in the file's notes, and not as a column.
    # Other tools pass the notes on when they drop rows, and the range then no longer fits.
    ranges = [
        index
        for index in indexes
        if isinstance(index, dict)
        and (index["name"] or index["start"])
        and len(range(index["start"], index["stop"], index["step"])) == file.metadata.num_rows
    ]
    for table in _tables(_batches(file), source):
        for index in ranges:
            ids = number_array(index["start"] + index["step"] * (table.numbers - 1))
            names = *table.names, str(index["name"] or "index")
            table = replace(table, names=names, columns=(*table.columns, ids))
        yield table


def read_parts(
    folder: Path, parts: list[Path], source: str, groups: range | None = None
) -> Iterator[RawTable]:
    """Read a folder of Parquet files as one table.

    With every column that any part has. A folder named `key=value` gives a column of text.
    With `groups`, only those row groups are read.
    """
    keys = {part: _partition_keys(part.relative_to(folder)) for part in parts}
    schemas = [_plain_schema(_named_schema(parquet.read_schema(part))) for part in parts]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    for name in dict.fromkeys(name for found in keys.values() for name in found):
        if name not in schema.names:
            schema = schema.append(pa.field(name, pa.large_string()))

    def unified() -> Iterator[pa.RecordBatch]:
        for part in parts:
            for batch in _batches(parquet.ParquetFile(part), groups):
                columns = [_column(batch, field, keys[part]) for field in schema]
                yield pa.RecordBatch.from_arrays(columns, schema.names)

    return _tables(unified(), source)


def _partition_keys(relative: Path) -> dict[str, str | None]:
    pairs = (name.partition("=") for name in relative.parts[:-1] if "=" in name)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, _, value in pairs}


def _plain_schema(schema: pa.Schema) -> pa.Schema:
    """Parts may disagree on whether a column is dictionary-encoded."""
    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
    return pa.schema(zip(schema.names, map(without_views, kinds), strict=True))


def _column(batch: pa.RecordBatch, field: pa.Field, keys: dict[str, str | None]) -> pa.Array:
    if field.name in batch.schema.names:
        return batch[field.name].cast(field.type)
    if keys.get(field.name) is None:
        return pa.nulls(len(batch), field.type)
    return pa.repeat(pa.scalar(keys.get(field.name), pa.large_string()), len(batch)).cast(
        field.type
    )


def _batches(file: parquet.ParquetFile, wanted: range | None = None) -> Iterator[pa.RecordBatch]:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    row_bytes = max(
        (group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0
    )
    names = _class_names(file.schema_arrow)
    for batch in file.iter_batches(min(_BATCH_ROWS, _BATCH_BYTES // (row_bytes + 1) + 1), wanted):
        yield _with_names(batch, names)


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """By column, as Hugging Face's `datasets` notes them for a class or a list of classes."""
    notes = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    found = {}
    for column, feature in notes.get("info", {}).get("features", {}).items():
        match feature:
            case {"names": names} | {"feature": {"names": names}} | [{"names": names}]:
                found[column] = names
    # Another tool may have put the names in already, and passed the notes on.
    numbered = (field.name for field in schema if pa.types.is_integer(item_type(field.type)))
    return {column: found[column] for column in numbered if column in found}


def _with_names(batch: pa.RecordBatch, names: dict[str, list[str]]) -> pa.RecordBatch:
    """Each class by its name. One with none, such as -1, is a missing label."""
    for column, of_column in names.items():
        by_number = dict(enumerate(of_column))
        cells = [
            list(map(by_number.get, cell)) if isinstance(cell, list) else by_number.get(cell)
            for cell in batch[column].to_pylist()
        ]
        kind = pa.list_(pa.string()) if pa.types.is_nested(batch[column].type) else pa.string()
        batch = batch.set_column(
            batch.schema.get_field_index(column), column, pa.array(cells, kind)
        )
    return batch


def _named_schema(schema: pa.Schema) -> pa.Schema:
    return _with_names(pa.RecordBatch.from_pylist([], schema), _class_names(schema)).schema


def _tables(batches: Iterator[pa.RecordBatch], source: str) -> Iterator[RawTable]:
    done = 0
    for batch in batches:
        numbers, columns = np.arange(len(batch)) + done + 1, tuple(map(plain_column, batch.columns))
        yield RawTable(source, tuple(batch.schema.names), columns, numbers, typed=len(columns))
        done += len(batch)
