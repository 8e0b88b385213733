"""For a model that reads the texts themselves, in place of features."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.features.reader import Reader
from textclf.features.vectorizers import Encoded, EncodingContext, Vectorizer
from textclf.kernels.columns import ColumnTransform


class Texts(list[str]):
    """A list of texts that stands where a matrix would. It has no columns."""

    width = nbytes = 0

    def take(self, rows: Array) -> Texts:
        return Texts(self[row] for row in rows.tolist())

    def slice(self, start: int, stop: int) -> Texts:
        return Texts(self[start:stop])

    def has_entries(self) -> Array:
        return np.array([bool(text) for text in self], np.bool_)


@dataclass(frozen=True)
class TextReader(Reader):
    """Passes the texts on."""

    def __len__(self) -> int:
        return 0

    def count(self, rows: Strings) -> Any:
        return Texts(rows.tolist())

    def names(self, terms: Array) -> list[str]:
        return []


@dataclass(frozen=True)
class RawText(Vectorizer):
    """The vectorizer of every `TextModel`."""

    standardize: bool = False

    @property
    def reads_word_order(self) -> bool:
        return False

    @property
    def encoding(self) -> Hashable:
        return self

    def encode(self, context: EncodingContext) -> Encoded:
        return Encoded(TextReader(), TextReader().count(context.counter.texts))

    def fit(self, encoded: Encoded, rows: Array) -> ColumnTransform:
        return ColumnTransform.keeping(rows[:0], 0)
