"""What a fold learns about its features: terms, weights, selection and scale."""

from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.features.vectorizers import Reader
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Dense, Matrix
from textclf.kernels.sparse import Sparse


@dataclass(frozen=True, eq=False)
class Projection:
    """Projects rows onto components, such as an SVD's. `components` is columns by components."""

    components: Array

    def __call__(self, matrix: Matrix) -> Matrix:
        return Dense(matrix @ self.components)


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Turns a reader's counts into a model's features: a weighting, then any further steps."""

    weighting: ColumnTransform
    steps: tuple[ColumnTransform | Projection, ...] = ()

    def __call__(self, counts: Matrix, rows: Array | None = None) -> Matrix:
        return self.finish(self.weighting(counts, rows))

    def finish(self, weighted: Matrix) -> Matrix:
        for step in self.steps:
            weighted = step(weighted)
        return weighted

    def names(self, reader: Reader, columns: Array) -> list[str]:
        """Of the map's output `columns`."""
        for step in reversed(self.steps):
            if isinstance(step, Projection):
                return [f"component {column + 1}" for column in columns]
            columns = step.kept[columns]
        return reader.names(self.weighting.kept[columns])

    def fused(self) -> FeatureMap:
        """The same map, dropping unwanted terms in its first step where that changes nothing."""
        first, steps = self.weighting, self.steps
        # Where rows are normalised, a term that is dropped later still counts in their length.
        while steps and isinstance(steps[0], ColumnTransform) and not first.unit_length:
            weights = first.weights[steps[0].kept] * steps[0].weights
            both = ColumnTransform.keeping(first.kept[steps[0].kept], len(first.columns), weights)
            first, steps = replace(both, damping=first.damping), steps[1:]
        return FeatureMap(first, steps)


def compact(reader: Reader, maps: list[FeatureMap]) -> tuple[Reader, list[FeatureMap]]:
    """The same maps, on a reader that has only the terms which affect their output."""
    maps = [feature_map.fused() for feature_map in maps]
    used = np.any([feature_map.weighting.columns >= 0 for feature_map in maps], axis=0)
    terms = np.flatnonzero(used)
    smaller, numbers = reader.subset(terms)
    moved = []
    for feature_map in maps:
        columns = np.full(len(smaller), -1, np.int32)
        columns[numbers] = feature_map.weighting.columns[terms]
        boundary = smaller.second_half if feature_map.weighting.boundary else 0
        weighting = replace(feature_map.weighting, columns=columns, boundary=boundary)
        moved.append(replace(feature_map, weighting=weighting))
    return smaller, moved


def column_moments(matrix: Sparse) -> tuple[Array, Array]:
    """Each column's mean and variance."""
    mean = matrix.column_sums() / len(matrix)
    squares = matrix.squared().column_sums() / len(matrix)
    variance = squares - mean**2
    # What is left of a constant column is the rounding of its single-precision squares.
    return mean, np.where(variance > 1e-6 * squares, variance, 0.0)


def fit_scaling(matrix: Sparse) -> tuple[ColumnTransform, Array]:
    """A step to unit variance, and the means after it. Optimizers subtract those implicitly."""
    mean, variance = column_moments(matrix)
    scales = 1 / np.sqrt(np.where(variance > 0, variance, 1.0))
    return ColumnTransform.keeping(np.arange(matrix.width), matrix.width, scales), mean * scales
