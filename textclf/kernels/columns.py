"""A linear map of columns, for either kind of matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, check_indices, require
from textclf.kernels import counts
from textclf.kernels.dense import Dense, Matrix
from textclf.kernels.sparse import Sparse


@dataclass(frozen=True, eq=False)
class ColumnTransform:
    """Picks, reorders and weighs a matrix's columns: tf-idf, selection and scaling are each one."""

    columns: Array  # each old column's new one, or -1
    weights: Array  # by new column
    damping: int = counts.RAW  # of each count, before it is weighed
    unit_length: float = 0.0  # that each row is then scaled to; 0 leaves it
    boundary: int = 0  # the old column from which a second part of the row is scaled apart

    @classmethod
    def keeping(cls, kept: Array, width: int, weights: Array | None = None) -> ColumnTransform:
        columns = np.full(width, -1, np.int32)
        columns[kept] = np.arange(len(kept), dtype=np.int32)
        return cls(columns, np.asarray(np.ones(len(kept)) if weights is None else weights, "f4"))

    @property
    def width(self) -> int:
        return len(self.weights)

    @cached_property
    def kept(self) -> Array:
        """The old column behind each new one."""
        old = np.flatnonzero(self.columns >= 0)
        kept = np.empty(len(self.weights), np.int64)
        kept[self.columns[old]] = old
        return kept

    @overload
    def __call__(self, matrix: Sparse, rows: Array | None = None) -> Sparse: ...

    @overload
    def __call__(self, matrix: Matrix, rows: Array | None = None) -> Matrix: ...

    def __call__(self, matrix: Matrix, rows: Array | None = None) -> Matrix:
        """Of these `rows`, by default all."""
        assert matrix.width == len(self.columns)
        rows = np.arange(len(matrix)) if rows is None else rows
        if not matrix.width:  # as raw texts have none
            return matrix.take(rows)
        if isinstance(matrix, Dense) and self.damping == counts.RAW and not self.unit_length:
            return Dense(matrix.values[rows].take(self.kept, axis=1) * self.weights)
        rule = self.columns, self.weights, self.damping, self.unit_length, self.boundary
        indptr, indices, values = matrix.sparse().arrays
        return Sparse(*counts.cut(indptr, indices, values, rows, *rule), len(self.weights))

    def check(self, width: int) -> int:
        """Raise ValueError unless it takes this many columns. Returns how many it gives."""
        check_array(self.columns, "i4", width)
        check_array(self.weights, "f4", None)
        check_indices(self.columns, -1, len(self.weights))
        uses = np.bincount(self.columns + 1, minlength=len(self.weights) + 1)[1:]
        require((uses == 1).all(), "a step's columns")
        kinds = type(self.damping), type(self.unit_length), type(self.boundary)
        in_range = self.damping in range(3) and 0 <= self.unit_length <= 1
        require(kinds == (int, float, int) and in_range and 0 <= self.boundary < 2**31, "a step")
        return len(self.weights)
