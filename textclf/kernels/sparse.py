"""Sparse features: compressed rows of single-precision values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array, places_of_rows
from textclf.kernels import counts, products


@dataclass(frozen=True, eq=False)
class Sparse:
    """A sparse matrix of features.

    CSR with int64 `indptr`, int32 `indices` and float32 `values`. Rows need not be sorted.
    """

    indptr: Array
    indices: Array
    values: Array
    width: int

    @classmethod
    def from_scipy(cls, matrix: Any) -> Sparse:
        rows = matrix.tocsr()
        return cls(
            rows.indptr.astype(np.int64),
            rows.indices.astype(np.int32, copy=False),
            rows.data.astype(np.float32, copy=False),
            rows.shape[1],
        )

    @classmethod
    def from_dense(cls, dense: Array) -> Sparse:
        height, width = dense.shape
        indices = np.tile(np.arange(width, dtype=np.int32), height)
        values = np.require(dense, np.float32, ["C", "W"]).ravel()
        return cls(np.arange(height + 1, dtype=np.int64) * width, indices, values, width)

    @classmethod
    def empty(cls, height: int, width: int) -> Sparse:
        return cls(np.zeros(height + 1, np.int64), np.empty(0, "i4"), np.empty(0, "f4"), width)

    def to_scipy(self) -> Any:
        """Shares the entries, which SciPy may sort in place: copy it before handing it on."""
        from scipy.sparse import csr_array  # a tenth of a second that most runs never need

        small = len(self.indices) < 2**31
        indptr = self.indptr.astype(np.int32) if small else self.indptr
        return csr_array((self.values, self.indices, indptr), shape=(len(self), self.width))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.indptr, self.indices, self.values

    def with_values(self, values: Array) -> Sparse:
        return replace(self, values=values)

    def presence(self) -> Sparse:
        return self.with_values((self.values > 0).astype(np.float32))

    def squared(self) -> Sparse:
        return self.with_values(np.square(self.values))

    def squares_times(self, dense: Array) -> Array:
        """Exactly: single precision cannot hold a square, so the rest is multiplied apart."""
        exact = np.square(self.values, dtype=np.float64)
        rounded = self.with_values(exact.astype(np.float32))
        rest = self.with_values((exact - rounded.values).astype(np.float32))
        return rounded @ dense + rest @ dense

    def slice(self, start: int, stop: int) -> Sparse:
        indptr = self.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Sparse(indptr - indptr[0], self.indices[entries], self.values[entries], self.width)

    def __matmul__(self, dense: Array) -> Array:
        assert len(dense) == self.width
        out = np.empty((len(self), dense.shape[1]), dense.dtype)
        products.multiply(*self.arrays, np.ascontiguousarray(dense), out)
        return out

    def transposed_times(self, dense: Array, add_to: Array | None = None) -> Array:
        out = np.zeros((self.width, dense.shape[1]), dense.dtype) if add_to is None else add_to
        assert len(dense) == len(self) and out.shape == (self.width, dense.shape[1])
        products.add_transposed(*self.arrays, np.ascontiguousarray(dense), out)
        return out

    def sums_by_label(self, targets: Array, weights: Array | None = None) -> Array:
        """Columns by labels: each column's sum over the rows that have the label."""
        assert len(targets) == len(self)
        out = np.zeros((self.width, targets.shape[1]))
        weights = np.ones(len(self)) if weights is None else weights
        products.add_by_label(*self.arrays, np.ascontiguousarray(targets), weights, out)
        return out

    def column_sums(self, weights: Array | None = None) -> Array:
        return self.sums_by_label(np.ones((len(self), 1), np.bool_), weights)[:, 0]

    def squared_lengths(self) -> Array:
        out = np.empty(len(self))
        products.squared_lengths(self.indptr, self.values, out)
        return out

    def survey(self, rows: Array) -> tuple[Array, Array]:
        """The columns that occur in `rows`, by first appearance, and in how many rows each does."""
        frequency = np.zeros(self.width, np.int32)
        order = np.empty(self.width + 1, np.int32)
        found = order[: counts.survey(self.indptr, self.indices, rows, frequency, order)]
        return found, frequency[found]

    def take(self, rows: Array) -> Sparse:
        places, indptr = places_of_rows(self.indptr, rows)
        return Sparse(indptr, self.indices[places], self.values[places], self.width)

    def has_entries(self) -> Array:
        """Flags for the rows that are not all zero."""
        return np.asarray(self.indptr[1:] > self.indptr[:-1])

    def to_array(self) -> Array:
        array = np.zeros((len(self), self.width), np.float32)
        array[np.repeat(np.arange(len(self)), np.diff(self.indptr)), self.indices] = self.values
        return array

    def sparse(self) -> Sparse:
        return self

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)
