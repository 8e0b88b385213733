"""Features that have no zeros to skip, such as embeddings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.sparse import Sparse


@dataclass(frozen=True, eq=False)
class Dense:
    """Rows by columns in single precision, with the operations that it shares with `Sparse`."""

    values: Array

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def __matmul__(self, other: Array) -> Array:
        return np.asarray(self.values @ other, other.dtype)

    def take(self, rows: Array) -> Dense:
        return Dense(self.values[rows])

    def has_entries(self) -> Array:
        return np.ones(len(self), np.bool_)

    def sparse(self) -> Sparse:
        """For the kernels that walk compressed rows."""
        return Sparse.from_dense(self.values)


Matrix = Sparse | Dense
