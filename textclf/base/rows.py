"""What a model reads: for each row, some named text fields and perhaps other columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import SettingError
from textclf.base.strings import Strings

Column = str | int  # a name, or a position from 0


@dataclass(frozen=True)
class FeatureColumn:
    """A column that a model reads beside the text, and how the training file spelt it."""

    name: Column
    kind: Literal["number", "category", "date"] | None = None  # None until its cells are seen
    spelling: str = ""  # a number's decimal mark, or a date's format
    stored_as: Literal["long", "double", ""] = ""  # by a DataFrame, if its cells are plain numbers

    def missing(self, n_rows: int) -> Array:
        """Values for rows that have none. A date is in days since 1970."""
        return np.full(n_rows, "", object) if self.kind == "category" else np.full(n_rows, np.nan)

    def is_missing(self, values: Array) -> Array:
        return np.asarray(values == "" if self.kind == "category" else np.isnan(values))


@dataclass(frozen=True, eq=False)
class Rows(Strings):
    """As `Strings`, each row is its text fields, one a line. So one text costs nothing more."""

    names: tuple[Column, ...] = ("text",)  # of the text fields
    field_lengths: Array | None = None  # rows by fields, in bytes; None if there is one field
    columns: Mapping[FeatureColumn, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, fields: Mapping[Column, Strings]) -> Rows:
        """From the text fields by name."""
        first, *others = fields.values()
        if not others:
            return cls(first.data, first.offsets, tuple(fields))
        by_row = zip(*(cells.encoded() for cells in fields.values()), strict=True)
        text = Strings.from_bytes([b"\n".join(filter(None, cells)) for cells in by_row])
        lengths = np.stack([cells.lengths for cells in fields.values()], axis=1, dtype=np.int32)
        return cls(text.data, text.offsets, tuple(fields), lengths)

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        """The rows of all parts, under the first one's names. A column that one lacks is empty."""
        first, text = parts[0], Strings.concatenate(parts)
        lengths = None
        if first.field_lengths is not None:
            lengths = np.concatenate([part._lengths_as(len(first.names)) for part in parts])
        columns = {
            column: np.concatenate([part._values_of(column) for part in parts])
            for column in first.columns
        }
        return cls(text.data, text.offsets, first.names, lengths, columns)

    def text_field(self, place: int, n_fields: int) -> Strings:
        """One of the `n_fields` that a model was trained on."""
        lengths = self._lengths_as(n_fields)
        before = lengths[:, :place]
        starts = self.offsets[:-1] + before.sum(axis=1) + np.count_nonzero(before, axis=1)
        spans = zip(starts.tolist(), (starts + lengths[:, place]).tolist(), strict=True)
        return Strings.from_bytes([self.data.data[start:end].tobytes() for start, end in spans])

    def with_fields(self, names: Sequence[Column]) -> Rows:
        """With only these text fields, if it has them."""
        if tuple(names) == self.names or not set(names) <= set(self.names):
            return self
        fields = {name: self.text_field(self.names.index(name), len(self.names)) for name in names}
        return replace(Rows.of(fields), columns=self.columns)

    def take(self, rows: Array) -> Rows:
        return self._part(super().take(rows), rows)

    def slice(self, start: int, stop: int) -> Rows:
        return self._part(super().slice(start, stop), np.s_[start:stop])

    def _part(self, text: Strings, rows: Any) -> Rows:
        lengths = None if self.field_lengths is None else self.field_lengths[rows]
        columns = {column: values[rows] for column, values in self.columns.items()}
        return Rows(text.data, text.offsets, self.names, lengths, columns)

    def _lengths_as(self, n_fields: int) -> Array:
        """A lone text stands for the last field, as a body with no subject does."""
        if self.field_lengths is not None and len(self.names) == n_fields:
            return self.field_lengths
        return np.pad(self.lengths[:, None], ((0, 0), (n_fields - 1, 0)))

    def _values_of(self, column: FeatureColumn) -> Array:
        return self.columns[column] if column in self.columns else column.missing(len(self))


def several(columns: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    """A setting that names one column, a list of them, or none."""
    return (columns,) if isinstance(columns, str | int) else tuple(columns or ())


def declared_columns(
    features: Sequence[Column], categorical: Sequence[Column]
) -> tuple[FeatureColumn, ...]:
    """Those that a user names. Their cells will tell the kinds of all but the `categorical`."""
    for name in set(categorical) - set(features):
        raise SettingError(f"dataset.categorical has {name!r}, and dataset.features does not.")
    names = dict.fromkeys(features)
    return tuple(FeatureColumn(name, "category" if name in categorical else None) for name in names)
