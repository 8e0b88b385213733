"""Rows as they stand in a file, and the options for reading them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import pyarrow as pa

from textclf.base.arrays import Array
from textclf.base.errors import DataError, SettingError, suggest
from textclf.base.rows import Column, FeatureColumn, Rows
from textclf.base.settings import Range
from textclf.base.strings import Strings, blank
from textclf.data.corpus import Dropped
from textclf.data.tables.columns import as_strings, item_type, number_array, to_column

Format = Literal["csv", "json", "jsonl", "parquet", "xlsx", "fasttext", "lines"]
Escape = Literal["backslash", "none"]
Header = bool | Annotated[int, Range(0)] | None
MAX_CELL_BYTES = 20_000_000
_SAMPLED, _FEW = 200, 20  # rows, by which a column is suggested
_CHARACTER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_CHARACTER_NAMES |= {
    "pipe": "|",
    "newline": "\n",
    "\\n": "\n",
    "double": '"',
    "single": "'",
    "none": "",
}


FILE_OPTIONS = "format", "encoding", "separator", "quote", "escape", "header", "sheet"


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of a file's format.

    None means: work it out. `prefix` is how the user spells an option, for messages.
    """

    format: Format | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    escape: Escape | None = None
    header: Header = None
    sheet: Column | None = None
    prefix: str = "dataset."
    # What a model knows of its training file, which a new file probably resembles.
    trained_with_header: bool | None = None
    or_text_column: bool = False  # a column named `text` stands in for missing text columns
    known_labels: tuple[str, ...] = ()

    def spell(self, option: str, value: object) -> str:
        value = str(value).lower() if isinstance(value, bool) else str(value)
        is_plain = re.fullmatch(r"[\w,-]+", value) or (value == "#" and self.prefix != "--")
        value = value if is_plain else f'"{value}"'
        if self.prefix == "--":
            return f"--{option.replace('_', '-')} {value}"
        return f"{self.prefix}{option}={value}"


@dataclass(frozen=True)
class Wanted:
    """The columns that the caller needs, by the option that names each."""

    columns: tuple[tuple[str, Column], ...]

    @classmethod
    def of(cls, text: Iterable[Column], features: Iterable[FeatureColumn]) -> Wanted:
        """What a model reads."""
        return cls((*(("text", c) for c in text), *(("features", c.name) for c in features)))

    @cached_property
    def names(self) -> set[str]:
        return {fold(column) for _, column in self.columns if isinstance(column, str)}

    @property
    def labelled(self) -> bool:
        return any(option != "text" for option, _ in self.columns)

    def position_of(self, option: str) -> int | None:
        column = dict(self.columns).get(option)
        return column if isinstance(column, int) else None


def named_character(value: str) -> str:
    """The separator or quote that a name such as `tab` stands for. `none` is empty."""
    return _CHARACTER_NAMES.get(value.lower(), value)


def fold(name: str) -> str:
    """A column's name in the form in which names are compared."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@dataclass(frozen=True, eq=False)
class RawTable:
    """A file's columns, before any is taken as text or label.

    `numbers` are the rows' numbers as a spreadsheet shows them. A column may have no name.
    """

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

    @property
    def is_lines(self) -> bool:
        """Whether it is one column with no header."""
        return len(self.names) == 1 and not self.has_header

    def slice(self, start: int, stop: int | None = None) -> RawTable:
        columns = tuple(column[start:stop] for column in self.columns)
        exact = tuple(values[start:stop] for values in self.exact)
        return replace(self, columns=columns, numbers=self.numbers[start:stop], exact=exact)

    def values(self) -> list[list[Any]]:
        """By column, with their own types."""
        return [self.values_of(place) for place in range(len(self.columns))]

    def values_of(self, place: int) -> list[Any]:
        return self.exact[place] if place < len(self.exact) else self.columns[place].to_pylist()

    def take(self, rows: Array) -> RawTable:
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

    def with_paths(self, columns: Iterable[Column]) -> RawTable:
        """With a column for each dotted path into nested values, unless a column has that name."""
        table = self
        for path in columns:
            if not isinstance(path, str) or "." not in path or table.has(path):
                continue
            root, *keys = path.split(".")
            for place in table.places_of(root)[:1]:
                values = [_follow(value, keys) for value in table.values_of(place)]
                if any(value is not None for value in values):
                    table = replace(
                        table,
                        names=(*table.names, path),
                        columns=(*table.columns, to_column(values)),
                    )
        return table

    def text_places(self, columns: Sequence[Column], options: ReadOptions) -> list[int]:
        if not columns:
            raise SettingError(
                f"No text column is named. Name one: {options.spell('text', 'body')}."
            )
        if options.or_text_column and self.has("text"):
            by_position = all(isinstance(column, int) for column in columns)
            if by_position or not all(map(self.has, columns)):
                columns = ["text"]
        return [self.find("text", column, options) for column in columns]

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
        samples = [as_strings(values[:_SAMPLED]).tolist() for values in self.columns]
        lines = [f"{self.source} has no column {column!r}. Its columns are:"]
        for place, (name, sample) in enumerate(list(zip(self.names, samples, strict=True))[:40]):
            example = next((value for value in sample if value), "")
            lines.append(f"  {place}  {name[:40] or '(no name)'}: {example[:50]!r}")
        flat = [not pa.types.is_struct(item_type(column.type)) for column in self.columns]
        best = _likeliest(
            option, [s if is_flat else [] for s, is_flat in zip(samples, flat, strict=True)]
        )
        if option in self.names:
            best = self.names.index(option)
        if best is not None:
            choice = self.names[best] if 0 < len(self.names[best]) <= 40 else best
            lines.append(
                f"Choose one, such as {options.spell(option, choice)}. If the file has no header, "
                f"give positions: {options.spell(option, best)} {options.spell('header', False)}."
            )
        return "\n".join(lines)


def _follow(value: Any, keys: list[str]) -> Any:
    for key in keys:
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def _likeliest(option: str, samples: list[list[str]]) -> int | None:
    """The wordiest column for a text, and the one that repeats most for a label or a group."""
    filled = [place for place, sample in enumerate(samples) if any(sample)]
    if option == "text":
        return max(filled, key=lambda place: sum(map(len, samples[place])), default=None)
    # A column that never repeats is an id, and one that always does is no class.
    sizes = {place: len(set(samples[place])) for place in filled}
    usable = [p for p in filled if len(samples[p]) < _FEW or 1 < sizes[p] < len(samples[p])]
    return min(usable, key=sizes.__getitem__, default=None)


def texts_of(table: RawTable, columns: Sequence[Column], options: ReadOptions) -> Rows:
    """Each row's text fields."""
    table = table.with_paths(columns)
    places = table.text_places(columns, options)
    names = columns if len(places) == len(columns) else ["text"]
    texts = Rows.of(
        {name: as_strings(table.columns[at]) for name, at in zip(names, places, strict=True)}
    )
    if len(texts) and texts.lengths.max() > MAX_CELL_BYTES:
        raise DataError(
            f"{table.source}, row {table.numbers[texts.lengths.argmax()]}: the text is past the "
            f"limit of {MAX_CELL_BYTES // 10**6} MB. Split or shorten it."
        )
    return texts


def empty_rows(table: RawTable, texts: Strings) -> Array:
    """Flags for the rows whose `texts` and every other cell are blank.

    In a table of one column, a blank cell is a blank text and no such row.
    """
    is_empty = blank(texts) & (len(table.names) > 1)
    for column in table.columns:
        if is_empty.any():
            is_empty &= blank(as_strings(column))
    return is_empty


def no_such(kind: str, wrong: object, choices: Sequence[str], source: str) -> DataError:
    """The error for a column that the table lacks."""
    return DataError(f"{source} has no {kind} {wrong!r}. {suggest(str(wrong), choices)}")
