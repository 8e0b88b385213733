"""What a fold learns about its features: terms, weights, selection and scale."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array
from textclf.features.reader import Reader
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Dense, Matrix
from textclf.kernels.sparse import Sparse


@dataclass(frozen=True, eq=False)
class Projection:
    """Projects rows onto components, such as an SVD's. `components` is columns by components."""

    components: Array

    def __call__(self, matrix: Matrix) -> Matrix:
        return Dense(matrix @ self.components)

    @property
    def width(self) -> int:
        return self.components.shape[1]

    def names(self, columns: Array, row: Matrix | None) -> list[str]:
        return [f"component {column + 1}" for column in columns]

    def check(self, width: int) -> int:
        check_array(self.components, "f4", width, None)
        return self.width


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Turns a reader's counts into a model's features: a weighting, then any further steps.

    Only the first of those may make new features, as a projection or a column encoder does.
    """

    weighting: ColumnTransform
    steps: tuple[Any, ...] = ()

    def __call__(self, counts: Matrix, rows: Array | None = None) -> Matrix:
        return self.finish(self.weighting(counts, rows))

    def finish(self, weighted: Matrix) -> Matrix:
        for step in self.steps:
            weighted = step(weighted)
        return weighted

    @property
    def components(self) -> Array | None:
        """Those of its projection, if it has one."""
        return getattr(self.steps[0], "components", None) if self.steps else None

    @property
    def width(self) -> int:
        return int((self.weighting, *self.steps)[-1].width)

    def names(self, reader: Reader, columns: Array, row: Matrix | None = None) -> list[str]:
        """Of the map's output `columns`. A name may say more of the `row` of counts that has it."""
        for step in reversed(self.steps):
            if not isinstance(step, ColumnTransform):
                return list(step.names(columns, row))
            columns = step.kept[columns]
        return reader.names(self.weighting.kept[columns])

    def fused(self) -> FeatureMap:
        """The same map, dropping unwanted terms in its first step where that changes nothing."""
        first = self.weighting
        # Where rows are normalised, a term that is dropped later still counts in their length.
        if first.unit_length or not all(type(step) is ColumnTransform for step in self.steps):
            return self
        for step in self.steps:
            weights = first.weights[step.kept] * step.weights
            both = ColumnTransform.keeping(first.kept[step.kept], len(first.columns), weights)
            first = replace(both, damping=first.damping)
        return FeatureMap(first)

    def check(self, width: int) -> int:
        """Raise ValueError unless it takes this many columns. Returns how many it gives."""
        for step in self.weighting, *self.steps:
            width = step.check(width)
        return width


@dataclass(frozen=True, eq=False)
class Input:
    """One block of a member's features: from the text, one of its fields, or the columns."""

    reader: Reader
    feature_map: FeatureMap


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
