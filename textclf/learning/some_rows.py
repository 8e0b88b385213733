"""A learner whose encoder is too slow for every row."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import Encoded, EncodingContext
from textclf.kernels.dense import Dense
from textclf.learning.learner import Learner


@dataclass(frozen=True, eq=False)
class SomeRowsLearner(Learner):
    """Encodes only these `rows` of the corpus. No split may use another."""

    rows: Array

    @property
    def encoding_key(self) -> Hashable:
        return super().encoding_key, self.rows.tobytes()

    def encode(self, context: EncodingContext) -> tuple[Encoded, ...]:
        texts, n_train = context.counter.texts, int(np.searchsorted(self.rows, context.n_train))
        of_rows = replace(context, counter=TermCounter(texts.take(self.rows)), n_train=n_train)
        return tuple(self._widened(encoded, len(texts)) for encoded in super().encode(of_rows))

    def _widened(self, encoded: Encoded, n_rows: int) -> Encoded:
        values = np.zeros((n_rows, encoded.matrix.width), np.float32)
        values[self.rows] = encoded.matrix.to_array()
        return replace(encoded, matrix=Dense(values))
