"""Fitted models. A scorer maps feature rows to scores, on the scale of log probabilities."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, check_optional, require
from textclf.data.corpus import Corpus
from textclf.features.selectors.base import largest
from textclf.kernels.dense import Matrix
from textclf.kernels.sparse import Sparse
from textclf.outputs.logits import for_each_class
from textclf.outputs.shortlist import Shortlist

Terms = list[tuple[str, float]]


class Scorer:
    """A fitted model: it maps rows of features to scores. All but `scores` is optional.

    To be saved, a scorer of your own sets `kind` and writes `arrays` and `from_arrays`.
    """

    kind: ClassVar[str] = ""
    description: ClassVar[str] = "other member"  # of its part in an explanation with no terms
    packages: ClassVar[tuple[str, ...]] = ()  # that it needs, beyond what every model does
    is_exportable: ClassVar[bool] = False  # its `scores` can be traced into ONNX

    def scores(self, features: Any) -> Array:
        """Rows by classes; or one column of log odds, for two classes."""
        raise NotImplementedError

    def shortlist(self, features: Any, length: int) -> Shortlist | None:
        """Each row's best classes, if it can find them without scoring all."""
        return None

    def contributions(self, row: Any) -> tuple[Array, Array] | None:
        """For a matrix of one row: its scores split by its entries, and the part that is left."""
        return None

    def top_features(self, count: int, n_classes: int) -> tuple[Array, Array, Array] | None:
        """The classes, features and weights of each class's largest weights, the largest first."""
        return None

    def likeness(self, features: Any) -> Array | None:
        """How near each row is to its nearest training rows, if it keeps any."""
        return None

    def nearest(self, row: Any, count: int) -> Terms:
        """The training rows that are most like one row, with their similarity."""
        return []

    def with_row_names(self, corpus: Corpus) -> Scorer:
        """With the names of the rows that it keeps of this corpus."""
        return self

    def before_projection(self, components: Array, scales: Array) -> Scorer | None:
        """One that scores the unprojected rows as this does the projected and scaled ones."""
        return None

    def check(self, width: int, n_classes: int) -> None:
        """Raise ValueError if it was loaded with arrays that do not fit these sizes."""

    def arrays(self) -> dict[str, Array]:
        raise NotImplementedError

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Scorer:
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        """The size of its numbers."""
        return sum(getattr(value, "nbytes", 0) for value in vars(self).values())


class TextScorer(Scorer):
    """A scorer that reads the texts themselves."""

    description = "the text model"

    def scores(self, texts: list[str]) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    """A linear scorer: features . weights + intercept.

    With `norms`, each class first scales the row to unit length under its own squared scales.
    """

    is_exportable = True

    weights: Array
    intercept: Array
    binarize: bool = False
    norms: Array | None = None

    def scores(self, features: Matrix) -> Array:
        features = features.sparse().presence() if self.binarize else features
        sums = features @ self.weights
        if self.norms is not None:
            sums /= self._lengths(features.sparse())
        return sums + self.intercept

    def contributions(self, row: Matrix) -> tuple[Array, Array]:
        row = row.sparse().presence() if self.binarize else row.sparse()
        parts = row.values[:, None].astype(np.float64) * self.weights[row.indices]
        return parts if self.norms is None else parts / self._lengths(row), self.intercept

    def top_features(self, count: int, n_classes: int) -> tuple[Array, Array, Array]:
        by_class = np.ascontiguousarray(for_each_class(self.weights, n_classes).T)
        features = np.array([largest(weights, count) for weights in by_class])
        weights = np.take_along_axis(by_class, features, axis=1)
        classes, places = np.nonzero(weights > 0)
        order = np.argsort(-weights[classes, places], kind="stable")
        return classes[order], features[classes, places][order], weights[classes, places][order]

    def before_projection(self, components: Array, scales: Array) -> Linear:
        weights = components @ (self.weights * scales[:, None])
        return replace(self, weights=weights.astype(np.float32, copy=False))

    def check(self, width: int, n_classes: int) -> None:
        _check_intercept(self.intercept, n_classes)
        check_array(self.weights, "f4", width, len(self.intercept))
        check_optional(self.norms, "f4", width, len(self.intercept))

    def _lengths(self, features: Sparse) -> Array:
        assert self.norms is not None
        return np.sqrt(np.maximum(features.squared() @ self.norms, 1e-30))


@dataclass(frozen=True, eq=False)
class Quadratic(Scorer):
    """Gaussian naive Bayes: x . weights + x^2 . squares + intercept, in double precision."""

    is_exportable = True

    weights: Array
    squares: Array
    intercept: Array

    def scores(self, features: Matrix) -> Array:
        rows = features.sparse()  # a tiny variance would magnify any rounding of the squares
        return rows @ self.weights + rows.squares_times(self.squares) + self.intercept

    def contributions(self, row: Matrix) -> tuple[Array, Array]:
        columns, values = row.sparse().indices, row.sparse().values[:, None].astype(np.float64)
        return values * self.weights[columns] + values**2 * self.squares[columns], self.intercept

    def check(self, width: int, n_classes: int) -> None:
        _check_intercept(self.intercept, n_classes)
        for matrix in self.weights, self.squares:
            check_array(matrix, "f8", width, len(self.intercept))


def _check_intercept(intercept: Array, n_classes: int) -> None:
    check_array(intercept, "f8", None)
    require(len(intercept) == n_classes or (len(intercept), n_classes) == (1, 2), "the intercept")
