"""Kernel ridge regression on one-hot or ordered labels, for dense features such as embeddings.

With rows centred and scaled to unit length, the kernel is k(x, z) = exp(gamma (x . z - 1)), a
Gaussian. The coefficients A solve (K + alpha / w) A = Y - mean(Y), for row weights w. With many
rows, only `rank` of them get coefficients (the Nystrom method), and memory does not grow with them.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.jobs import check_cancelled
from textclf.base.settings import Count, Positive
from textclf.inference.kernel_scorer import KernelRidge, gaussian_kernel, unit_rows
from textclf.kernels.cholesky import solve_in_place
from textclf.kernels.dense import Dense
from textclf.models.base import Context, Examples, Fitted, Model

_EXACT_UP_TO = 3  # times the rank, in rows: the exact fit then costs about the same
_ROWS_A_STEP = 2_000
_ROWS_TO_CHOOSE_ALPHA = 1_200
_ALPHAS = np.geomspace(0.02, 5, 13)
_JITTER = 1e-4  # on the landmarks' kernel, which repeated rows make singular


@dataclass(frozen=True)
class Kernel(Model):
    """model=kernel: kernel ridge regression."""

    handles_weights = True
    stores_its_rows = True
    needs_dense_features = True

    alpha: Positive | None
    gamma: Positive
    rank: Count

    def operations(self, rows: int, features: int) -> float:
        if rows <= _EXACT_UP_TO * self.rank:
            return rows**2 * features / 2 + rows**3 / 4
        return rows * self.rank * (features + self.rank)  # half as many, in double precision

    def fit(self, train: Examples, context: Context) -> Fitted:
        features = cast(Dense, train.features)
        weights = train.row_weights
        center = (weights.astype(np.float32) @ features.values / weights.sum()).astype(np.float32)
        problem = _Problem(features.values, center, train, self.gamma)
        order = np.random.default_rng(context.seed).permutation(len(features))
        alpha = self.alpha or problem.best_alpha(order[:_ROWS_TO_CHOOSE_ALPHA])
        if len(order) <= _EXACT_UP_TO * self.rank:
            kept = np.arange(len(order))
            coefficients = problem.exact(alpha)
        else:
            kept = _landmarks(train, order, self.rank)
            coefficients = problem.low_rank(alpha, kept)
        scorer = KernelRidge(
            center,
            problem.rows(kept).astype(np.float16),
            self.gamma,
            coefficients.astype(np.float32),
            problem.shares,
            train.task.is_multilabel,
            sources=kept if train.sources is None else train.sources[kept],
        )
        estimates_value = train.labels.values is not None
        return Fitted(
            replace(scorer, gives_estimates=estimates_value), estimates_value=estimates_value
        )


class _Problem:
    def __init__(self, values: Array, center: Array, train: Examples, gamma: float) -> None:
        self._values, self._center, self._labels, self._gamma = values, center, train.labels, gamma
        self._weights = train.row_weights
        labels = train.labels.values
        totals = train.class_sizes if labels is None else np.array([self._weights @ labels])
        self.shares = totals / self._weights.sum()

    def rows(self, places: Array) -> Array:
        return unit_rows(self._values[places], self._center)

    def targets(self, places: Array) -> Array:
        labels = self._labels.take(places)
        targets = labels.dense() if labels.values is None else labels.values[:, None]
        return (targets - self.shares).astype(np.float32)

    def best_alpha(self, sample: Array) -> float:
        """By the sample's leave-one-out squared error, which one eigendecomposition gives."""
        rows, roots = self.rows(sample), np.sqrt(self._weights[sample])[:, None]
        eigenvalues, basis = np.linalg.eigh(
            roots * gaussian_kernel(rows, rows, self._gamma) * roots.T
        )
        projected, squares = basis.T @ (roots * self.targets(sample)), np.square(basis)

        def error(alpha: float) -> float:
            inverse = 1 / (np.maximum(eigenvalues, 0) + alpha)
            residuals = basis @ (inverse[:, None] * projected) / (squares @ inverse)[:, None]
            return float(np.square(residuals).sum())

        return float(min(_ALPHAS, key=error))

    def exact(self, alpha: float) -> Array:
        everything = np.arange(len(self._values))
        rows = self.rows(everything)
        matrix = np.empty((len(rows), len(rows)), np.float32)
        for first in range(0, len(rows), _ROWS_A_STEP):
            last = first + _ROWS_A_STEP
            matrix[first:last, :last] = gaussian_kernel(rows[first:last], rows[:last], self._gamma)
        # The floor is what single precision needs to keep the matrix positive definite.
        matrix[everything, everything] += np.maximum(alpha / self._weights, 1e-6 * len(rows))
        return solve_in_place(matrix, self.targets(everything))

    def low_rank(self, alpha: float, kept: Array) -> Array:
        """Solves (Kmn W Knm + alpha Kmm) A = Kmn W Y, a block of rows at a time."""
        landmarks = self.rows(kept)
        matrix = gaussian_kernel(landmarks, landmarks, self._gamma).astype(np.float64)
        matrix[np.diag_indices(len(kept))] += _JITTER
        matrix *= alpha
        sums = np.zeros((len(kept), len(self.shares)))
        for places in np.array_split(
            np.arange(len(self._values)), len(self._values) // _ROWS_A_STEP + 1
        ):
            check_cancelled()
            roots = np.sqrt(self._weights[places])[:, None]
            block = roots * gaussian_kernel(self.rows(places), landmarks, self._gamma)
            matrix += block.T @ block
            sums += block.T @ (roots * self.targets(places))
        return solve_in_place(matrix, sums)


def _landmarks(train: Examples, order: Array, count: int) -> Array:
    """A sample of the rows in which a class's share grows as the square root of its size."""
    counts = train.labels.counts()
    sizes = np.append(counts, len(order))[train.labels.rarest(counts)]
    return np.sort(order[np.argsort(np.arange(len(order)) * np.sqrt(sizes[order]))[:count]])
