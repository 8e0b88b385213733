"""Rows as they stand in a file, and the options for reading them."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa

from textclf.base.errors import DataError, SettingError, suggest
from textclf.base.settings import Range
from textclf.base.strings import Array, Strings
from textclf.data.corpus import Dropped

Column = str | int
Format = Literal["csv", "json", "jsonl", "parquet", "xlsx", "fasttext", "lines"]
Header = bool | Annotated[int, Range(0)] | None
MAX_CELL_BYTES = 20_000_000
BEGINS_SPACE = np.isin(np.arange(256), [*range(33), *b"\xc2\xe1\xe2\xe3"])  # by the first byte


@dataclass(frozen=True)
class ReadOptions:
    """None means: work it out. `prefix` is how the user spells an option, for messages."""

    format: Format | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    header: Header = None
    sheet: Column | None = None
    prefix: str = "dataset."
    # What a model knows of its training file, which a new file probably resembles.
    trained_with_header: bool | None = None
    known_labels: tuple[str, ...] = ()

    def spell(self, option: str, value: object) -> str:
        value = str(value).lower() if isinstance(value, bool) else str(value)
        value = f'"{value}"' if not value.replace("_", "").replace("-", "").isalnum() else value
        if self.prefix == "--":
            return f"--{option.replace('_', '-')} {value}"
        return f"{self.prefix}{option}={value}"


@dataclass(frozen=True)
class Wanted:
    """The columns that the caller needs, by the option that names each."""

    columns: tuple[tuple[str, Column], ...]

    @cached_property
    def names(self) -> set[str]:
        return {fold(column) for _, column in self.columns if isinstance(column, str)}

    def position_of(self, option: str) -> int | None:
        column = dict(self.columns).get(option)
        return column if isinstance(column, int) else None


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@dataclass(frozen=True, eq=False)
class Table:
    """`numbers` are the rows' numbers as a spreadsheet shows them. A column may have no name."""

    source: str
    names: tuple[str, ...]
    columns: tuple[pa.Array, ...]
    numbers: Array
    dropped: tuple[Dropped, ...] = ()
    notes: tuple[str, ...] = ()
    has_header: bool = True
    exact: tuple[list[Any], ...] = ()  # JSON's or a workbook's own values, which may mix types
    typed: int = 0  # how many of the first columns tell a number from a text of digits

    def __len__(self) -> int:
        return len(self.numbers)

    def slice(self, start: int, stop: int | None = None) -> Table:
        columns = tuple(column[start:stop] for column in self.columns)
        exact = tuple(values[start:stop] for values in self.exact)
        return replace(self, columns=columns, numbers=self.numbers[start:stop], exact=exact)

    def values(self) -> list[list[Any]]:
        """By column, with their own types."""
        return [*self.exact, *(column.to_pylist() for column in self.columns[len(self.exact) :])]

    def take(self, rows: Array) -> Table:
        columns = tuple(column.take(number_array(rows)) for column in self.columns)
        exact = tuple([values[row] for row in rows.tolist()] for values in self.exact)
        return replace(self, columns=columns, numbers=self.numbers[rows], exact=exact)

    def places_of(self, column: Column) -> list[int]:
        """The positions of the columns that it names. A number is a position, or else a name."""
        if isinstance(column, int) and 0 <= column < len(self.names):
            return [column]
        exact = [place for place, name in enumerate(self.names) if name == str(column)]
        return exact or [p for p, name in enumerate(self.names) if fold(name) == fold(str(column))]

    def has(self, column: Column) -> bool:
        return bool(self.places_of(column))

    def find(self, option: str, column: Column, options: ReadOptions) -> int:
        """The position of the one column that `option` names."""
        found = self.places_of(column)
        if len(found) > 1:
            raise DataError(
                f"{self.source} has {len(found)} columns named {column!r}. "
                f"Choose one by position: {options.spell(option, found[0])}."
            )
        if not found:
            raise DataError(self._missing(option, column, options))
        return found[0]

    def _missing(self, option: str, column: Column, options: ReadOptions) -> str:
        samples = [as_strings(values[:20]).tolist() for values in self.columns]
        lines = [f"{self.source} has no column {column!r}. Its columns are:"]
        for place, (name, sample) in enumerate(list(zip(self.names, samples, strict=True))[:40]):
            example = next((value for value in sample if value), "")
            lines.append(f"  {place}  {name[:40] or '(no name)'}: {example[:50]!r}")
        if samples:
            best = self.names.index(option) if option in self.names else _likeliest(option, samples)
            choice = self.names[best] if 0 < len(self.names[best]) <= 40 else best
            lines.append(
                f"Choose one, such as {options.spell(option, choice)}. If the file has no header, "
                f"give positions: {options.spell(option, best)} {options.spell('header', False)}."
            )
        return "\n".join(lines)


def _likeliest(option: str, samples: list[list[str]]) -> int:
    """The wordiest column for a text, and the one that repeats most for anything else."""
    if option == "text":
        return int(np.argmax([sum(map(len, sample)) for sample in samples]))
    return int(np.argmin([len(set(sample)) if any(sample) else np.inf for sample in samples]))


def text_array(strings: Strings) -> pa.Array:
    """`pa.array` would import pandas, which prediction must not wait for."""
    buffers = [None, pa.py_buffer(strings.offsets), pa.py_buffer(strings.data)]
    return pa.Array.from_buffers(pa.large_string(), len(strings), buffers)


def number_array(values: Array) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def cell_text(value: Any) -> str:
    """A missing value is empty, and a whole number has no decimal point."""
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
    plain = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    if plain and not column.null_count:
        return Strings.from_arrow(column)
    return Strings.pack(map(cell_text, column.to_pylist()))


def blank(texts: Strings) -> Array:
    """Which texts are empty or all white space."""
    flags = texts.lengths == 0
    if flags.all():
        return flags
    first_bytes = texts.data.take(texts.offsets[:-1], mode="clip")
    suspects = np.flatnonzero(BEGINS_SPACE.take(first_bytes) & ~flags)
    flags[suspects] = [text.isspace() for text in texts.tolist(suspects)]
    return np.asarray(flags)


def joined(parts: Sequence[Strings]) -> Strings:
    """The cells of each row, one a line."""
    if len(parts) == 1:
        return parts[0]
    rows = zip(*(part.encoded() for part in parts), strict=True)
    return Strings.from_bytes([b"\n".join(filter(None, cells)) for cells in rows])


def texts_of(table: Table, columns: Sequence[Column], options: ReadOptions) -> Strings:
    if not columns:
        raise SettingError(f"No text column is named. Name one: {options.spell('text', 'body')}.")
    texts = joined([as_strings(table.columns[table.find("text", c, options)]) for c in columns])
    if len(texts) and texts.lengths.max() > MAX_CELL_BYTES:
        raise DataError(
            f"{table.source}, row {table.numbers[texts.lengths.argmax()]}: the text is past the "
            f"limit of {MAX_CELL_BYTES // 10**6} MB. Split or shorten it."
        )
    return texts


def no_such(kind: str, wrong: object, choices: Sequence[str], source: str) -> DataError:
    return DataError(f"{source} has no {kind} {wrong!r}. {suggest(str(wrong), choices)}")
