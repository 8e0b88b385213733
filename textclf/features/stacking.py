"""Stacking: a blend's scores, as the features of one more member."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.rows import Rows
from textclf.calibration.base import Calibration
from textclf.features.reader import Reader
from textclf.features.vectorizers import Encoded, EncodingContext, Vectorizer
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Dense


@dataclass(frozen=True, eq=False)
class BlendReader(Reader):
    """Reads the blend of a model's first members, and each text's length."""

    calibration: Calibration  # of those members
    n_scores: int

    def __len__(self) -> int:
        return self.n_scores + 1

    def count(self, rows: Rows) -> Any:
        raise TypeError("A blend's scores come from its members.")

    def read(self, rows: Rows, logits: Sequence[Any]) -> Dense:
        return with_lengths(self.calibration.scores(logits[: len(self.calibration.weights)]), rows)

    def names(self, terms: Array) -> list[str]:
        return [f"score {term + 1}" if term < self.n_scores else "length" for term in terms]

    @property
    def reads_new_words(self) -> bool:
        return False


def with_lengths(scores: Array, rows: Rows) -> Dense:
    return Dense(np.c_[scores, rows.lengths].astype(np.float32))


@dataclass(frozen=True)
class BlendScores(Vectorizer):
    """Each row's scores by members that were not trained on it."""

    is_dense = True

    encoded: Encoded

    def __post_init__(self) -> None:
        """No user sets it."""

    @property
    def encoding(self) -> Hashable:
        return self

    def encode(self, context: EncodingContext) -> Encoded:
        return self.encoded

    def fit(self, encoded: Encoded, rows: Array) -> ColumnTransform:
        return ColumnTransform.keeping(np.arange(encoded.matrix.width), encoded.matrix.width)
