"""Truncated SVD by randomised subspace iteration. Importing scikit-learn's takes 0.9 s."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Count
from textclf.features.feature_map import Projection
from textclf.features.selectors.base import Selection, Selector, TrainingRows
from textclf.features.vectorizers import FeatureTrait
from textclf.optim.objective.design import Merged

_OVERSAMPLING, _POWER_STEPS = 12, 5


@dataclass(frozen=True)
class Svd(Selector):
    """selector=svd: projects onto the `k` leading singular vectors."""

    is_dense = True
    traits = frozenset({FeatureTrait.SIGNED})

    k: Count

    def select(self, training: TrainingRows) -> Selection:
        # Merging lone columns keeps every product of two rows, and so the singular vectors.
        merged = Merged.of(training.matrix)
        matrix, random = merged.design.matrix, np.random.default_rng(training.seed)
        basis = random.standard_normal((len(matrix), self.k + _OVERSAMPLING), np.float32)
        for _ in range(_POWER_STEPS + 1):
            basis = _left_vectors(matrix @ matrix.transposed_times(basis))
        components = _left_vectors(matrix.transposed_times(basis))[:, : self.k]
        with_intercept = np.vstack([components, components[:1]])
        return Selection(Projection(merged.expand(with_intercept)[:-1]))


def _left_vectors(tall: Array) -> Array:
    """Its left singular vectors, strongest first, without those that are only rounding."""
    precise = tall.astype(np.float64)
    values, vectors = np.linalg.eigh(precise.T @ precise)
    strong = np.flatnonzero(values > 1e-13 * values[-1])[::-1]
    return np.asarray((precise @ (vectors[:, strong] / np.sqrt(values[strong]))), np.float32)
