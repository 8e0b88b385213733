"""The feature matrix as optimizers see it, with the views of it that fits can share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Dense, Matrix
from textclf.kernels.sparse import Sparse

_POWER_STEPS, _SETTLED = 30, 1.005


@dataclass(frozen=True, eq=False)
class Design:
    """The design matrix of a linear model: `features - center`, which is never formed.

    Weights have one row for each column, and a last one for the intercept.
    A free intercept absorbs the centre, so centring changes an optimizer's path, not its goal.
    """

    features: Matrix
    center: Array | None = None

    @cached_property
    def matrix(self) -> Sparse:
        """As compressed rows, for the solvers that walk one row or column at a time."""
        return self.features.sparse()

    @property
    def is_dense(self) -> bool:
        return isinstance(self.features, Dense)

    @cached_property
    def means(self) -> Array:
        """Of the features' columns, before any centring."""
        shares = np.full((len(self.features), 1), 1 / len(self.features), np.float32)
        return self.features.transposed_times(shares)[:, 0]

    @cached_property
    def centered(self) -> Design:
        """The features about their mean, which is most of an embedding's length."""
        return Design(self.features, self.means)

    def scores(self, weights: Array) -> Array:
        scores = self.features @ weights[:-1]
        scores += self.plain_intercept(weights)
        return scores

    def add_gradient(self, slopes: Array, gradient: Array) -> None:
        """gradient += the transpose of `scores`, applied to `slopes`."""
        self.features.transposed_times(slopes, add_to=gradient[:-1])
        totals = np.einsum("ij->j", slopes, dtype=np.float64)
        gradient[-1] += totals
        if self.center is not None:
            gradient[:-1] -= np.outer(self.center, totals)

    def plain_intercept(self, weights: Array) -> Array:
        """The intercept that gives the same scores on the uncentred matrix."""
        if self.center is None:
            return np.asarray(weights[-1])
        return np.asarray(weights[-1] - np.einsum("j,jk->k", self.center, weights[:-1]))

    def stretch(self, intercept: float = 1.0) -> float:
        """The largest eigenvalue of X'X / rows, with an intercept column of this square.

        It is found by power iteration, which comes up to it from below.
        """
        # Not all ones, which centring sends to 0 where the rows have equal sums.
        vector = np.random.default_rng(0).random((self.features.width + 1, 1), np.float32)
        size, before = float(np.linalg.norm(vector)), 0.0
        for _ in range(_POWER_STEPS):
            vector[-1] *= intercept**0.5
            scores, vector = self.scores(vector / np.float32(size)), np.zeros_like(vector)
            self.add_gradient(scores / len(self.features), vector)
            vector[-1] *= intercept**0.5
            if (size := float(np.linalg.norm(vector))) <= _SETTLED * before:
                break
            before = size
        return max(size, intercept)

    @cached_property
    def squared_lengths(self) -> Array:
        return self.features.squared_lengths()

    def columns(self, chosen: Array) -> Sparse:
        """These columns, each as a row."""
        return Sparse.from_scipy(self._by_columns[chosen])

    @cached_property
    def _by_columns(self) -> Any:
        return self.matrix.to_scipy().T.tocsr()

    @cached_property
    def merged(self) -> Merged:
        return Merged.of(self.matrix)


@dataclass(frozen=True, eq=False)
class Merged:
    """The columns that occur in one row only, merged into one column for that row.

    Under an L2 penalty their weights are proportional to their values, so this is exact.
    It removes more than half of a typical vocabulary from every vector that a solver keeps.
    """

    design: Design
    columns: Array  # each original column's merged one, and last the intercept's
    factors: Array  # its weight over the merged one's

    @classmethod
    def of(cls, matrix: Sparse) -> Merged:
        found, frequency = matrix.survey(np.arange(len(matrix)))
        shared = ColumnTransform.keeping(found[frequency > 1], matrix.width)
        lone = np.flatnonzero(shared.columns[matrix.indices] < 0)
        rows = np.searchsorted(matrix.indptr, lone, side="right") - 1
        lengths = np.sqrt(
            np.bincount(rows, np.square(matrix.values[lone], dtype="f8"), len(matrix))
        )
        owners = lengths > 0
        own_columns = len(shared.weights) + np.cumsum(owners) - 1
        rest = shared(matrix)
        ends = rest.indptr[1:][owners]
        smaller = Sparse(
            rest.indptr + offsets_of(owners),
            np.insert(rest.indices, ends, own_columns[owners]),
            np.insert(rest.values, ends, lengths[owners]),
            rest.width + int(owners.sum()) + 1,  # the last stands for all that are empty
        )
        columns = np.append(shared.columns, smaller.width)
        factors = (columns >= 0).astype(np.float64)
        used = matrix.values[lone] != 0
        lone, rows = lone[used], rows[used]
        columns[matrix.indices[lone]] = own_columns[rows]
        factors[matrix.indices[lone]] = matrix.values[lone] / lengths[rows]
        columns[columns < 0] = smaller.width - 1
        return cls(Design(smaller), columns, factors)

    @classmethod
    def unmerged(cls, matrix: Sparse) -> Merged:
        return cls(Design(matrix), np.arange(matrix.width + 1), np.ones(matrix.width + 1))

    @cached_property
    def sizes(self) -> Array:
        """How many original columns each merged one stands for."""
        return np.bincount(self.columns[:-1], minlength=self.design.features.width).astype("f8")

    def expand(self, weights: Array) -> Array:
        """Weights for the original columns."""
        expanded = weights.take(self.columns, axis=0)
        expanded *= self.factors.astype(weights.dtype)[:, None]
        return expanded

    def project(self, other: Sparse) -> Sparse:
        """Other rows that score with merged weights as they would with the expanded ones."""
        columns = self.columns[other.indices].astype(np.int32)
        values = other.values * self.factors[other.indices].astype(np.float32)
        return Sparse(other.indptr, columns, values, self.design.matrix.width)
