"""Features that have no zeros to skip, such as embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels import counts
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

    def transposed_times(self, dense: Array, add_to: Array | None = None) -> Array:
        product = np.asarray((dense.T @ self.values).T, dense.dtype, order="C")
        return product if add_to is None else np.add(add_to, product, out=add_to)

    def squared(self) -> Dense:
        return Dense(np.square(self.values))

    def squared_lengths(self) -> Array:
        return np.einsum("ij,ij->i", self.values, self.values).astype(np.float64)

    def slice(self, start: int, stop: int) -> Dense:
        return Dense(self.values[start:stop])

    def take(self, rows: Array) -> Dense:
        return Dense(self.values[rows])

    def has_entries(self) -> Array:
        return np.ones(len(self), np.bool_)

    def to_array(self) -> Array:
        return self.values

    def sparse(self) -> Sparse:
        """For the kernels that walk compressed rows."""
        return Sparse.from_dense(self.values)


Matrix = Sparse | Dense


def stacked(top: Matrix, bottom: Matrix) -> Matrix:
    """The rows of both."""
    if isinstance(top, Dense) and isinstance(bottom, Dense):
        return Dense(np.concatenate([top.values, bottom.values]))
    top, bottom = top.sparse(), bottom.sparse()
    return Sparse(
        np.append(top.indptr, bottom.indptr[1:] + top.indptr[-1]),
        np.append(top.indices, bottom.indices),
        np.append(top.values, bottom.values),
        top.width,
    )


def side_by_side(blocks: Sequence[Matrix]) -> Matrix:
    """The columns of all. They are dense if the first block is."""
    first, *others = blocks
    if not others:
        return first
    if isinstance(first, Dense):
        return Dense(np.hstack([block.to_array() for block in blocks]))
    parts = [block.sparse() for block in blocks]
    indptr = np.sum([part.indptr for part in parts], axis=0)
    indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    ends, width = indptr[:-1].copy(), 0
    for part in parts:
        counts.append_to_rows(*part.arrays, width, ends, indices, values)
        width += part.width
    return Sparse(indptr, indices, values, width)
