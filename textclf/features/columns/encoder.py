"""What a fold learns of the columns: one-hot categories, and splines on numbers' quantiles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.base.checks import check_array, check_indices, require
from textclf.features.columns.reader import ColumnReader, Variable
from textclf.kernels.sparse import Sparse

_BANDS = {2: ("low", "high"), 5: ("lowest", "low", "middle", "high", "highest")}
_QUANTILES = np.linspace(0, 1, 129)


@dataclass(frozen=True, eq=False)
class Splines:
    """A number's quantile, shared between the two nearest of some evenly spaced knots.

    The last feature is for a missing value.
    """

    variable: int
    weight: float
    knots: int
    points: Array
    quantiles: Array  # of the `points`

    @classmethod
    def fit(cls, variable: int, weight: float, knots: int, values: Array) -> Splines:
        points = np.quantile(values[~np.isnan(values)], _QUANTILES, method="lower")
        points, which = np.unique(points, return_inverse=True)
        quantiles = np.bincount(which, _QUANTILES) / np.bincount(which)
        return cls(variable, weight, knots, points.astype(np.float64), quantiles)

    @property
    def width(self) -> int:
        return self.knots + 1

    def entries(self, values: Array) -> list[tuple[Array, Array]]:
        """Features and their values, for each row."""
        position = np.interp(values, self.points, self.quantiles) * (self.knots - 1)
        position[np.isnan(values)] = self.knots
        below = position.astype(np.int32)
        return [(below, 1 - (position - below)), (below + 1, position - below)]

    def name(self, variable: Variable, feature: int) -> str:
        return f"{variable.name}=({(*_BANDS[self.knots], 'missing')[feature]})"

    def check(self, variable: Variable) -> None:
        check_array(self.points, "f8", None)
        check_array(self.quantiles, "f8", len(self.points))
        in_range = len(self.points) and 0 <= self.quantiles.min() <= self.quantiles.max() <= 1
        require(bool(in_range) and self.knots in _BANDS, "a number's splines")


@dataclass(frozen=True, eq=False)
class OneHot:
    """A feature for each of some categories. Any other category has none."""

    variable: int
    weight: float
    codes: Array  # in order

    @property
    def width(self) -> int:
        return len(self.codes)

    def entries(self, values: Array) -> list[tuple[Array, Array]]:
        features = self._features[np.minimum(values.astype(np.int32), len(self._features) - 1)]
        return [(features, features >= 0)]

    def name(self, variable: Variable, feature: int) -> str:
        return variable.describe(self.codes[feature])

    def check(self, variable: Variable) -> None:
        check_array(self.codes, "i8", None)
        require(variable.levels is not None and len(self.codes) > 0, "a category")
        check_indices(self.codes, 0, len(variable.levels or ()) + 2)

    @cached_property
    def _features(self) -> Array:
        features = np.full(self.codes.max() + 2, -1, np.int32)
        features[self.codes] = np.arange(self.width)
        return features


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """The step of a feature map that turns the `reader`'s matrix into features."""

    reader: ColumnReader
    parts: tuple[Splines | OneHot, ...]

    @cached_property
    def _starts(self) -> Array:
        return offsets_of(np.array([part.width for part in self.parts]))

    @property
    def width(self) -> int:
        return int(self._starts[-1])

    def __call__(self, matrix: Any) -> Sparse:
        features, values = [], []
        for part, start in zip(self.parts, self._starts.tolist(), strict=False):
            for feature, value in part.entries(matrix.values[:, part.variable]):
                features.append(feature + start)
                values.append(np.multiply(value, part.weight, dtype=np.float32))
        indices, entries = np.stack(features, axis=1), np.stack(values, axis=1)
        is_set = entries > 0
        return Sparse(offsets_of(is_set.sum(axis=1)), indices[is_set], entries[is_set], self.width)

    def names(self, features: Array, row: Any = None) -> list[str]:
        """With the `row` of the matrix that has them, a number's features bear its value."""
        names = []
        for feature in features.tolist():
            place = int(np.searchsorted(self._starts, feature, side="right")) - 1
            part = self.parts[place]
            variable = self.reader.variables[part.variable]
            if row is None:
                names.append(part.name(variable, feature - self._starts[place]))
            else:
                names.append(variable.describe(row.values[0, part.variable]))
        return names

    def check(self, width: int) -> int:
        require(width == len(self.reader) and len(self.parts) > 0, "the columns")
        for part in self.parts:
            kinds = type(part.weight), type(part.variable)
            require(kinds == (float, int) and 0 <= part.variable < width, "a column")
            part.check(self.reader.variables[part.variable])
        return self.width
