"""One text field, read apart from the others."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from textclf.base.arrays import Array
from textclf.base.checks import require
from textclf.base.rows import Rows
from textclf.features.reader import Reader


@dataclass(frozen=True, eq=False)
class FieldReader(Reader):
    """Gives its `reader` the field at this `place`, of the `n_fields` that training had."""

    reader: Reader
    name: str
    place: int
    n_fields: int

    def __len__(self) -> int:
        return len(self.reader)

    def count(self, rows: Rows) -> Any:
        return self.reader.count(Rows.of({self.name: rows.text_field(self.place, self.n_fields)}))

    def names(self, terms: Array) -> list[str]:
        return [f"{self.name}: {term}" for term in self.reader.names(terms)]

    def subset(self, terms: Array) -> tuple[Reader, Array]:
        smaller, numbers = self.reader.subset(terms)
        return replace(self, reader=smaller), numbers

    def self_contained(self) -> Reader:
        return replace(self, reader=self.reader.self_contained())

    def check(self) -> None:
        require(type(self.place) is int and 0 <= self.place < self.n_fields < 1000, "a field")
        self.reader.check()

    @property
    def has_terms(self) -> bool:
        return self.reader.has_terms

    @property
    def second_half(self) -> int:
        return self.reader.second_half

    @property
    def identity(self) -> Hashable:
        return self.place, self.reader.identity

    @property
    def reads_new_words(self) -> bool:
        return self.reader.reads_new_words

    @property
    def encoder_name(self) -> str:
        return self.reader.encoder_name

    @property
    def packages(self) -> tuple[str, ...]:
        return self.reader.packages
