"""Fitted models. A scorer maps feature rows to scores, on the scale of log probabilities."""

import pickle
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cancellation import check_cancelled
from textclf.base.errors import DataError
from textclf.kernels.dense import Matrix
from textclf.kernels.neighbors import nearest
from textclf.kernels.sparse import Sparse

_LEAST_PROBABILITY = 1e-12
_SPARE_VOTE = 0.1  # shared among all classes, so that none is ruled out
_ENTRIES_A_STEP = 3 * 10**7  # a few hundredths of a second, and bounded memory
_DENSE_LIMIT = 2 * 10**9  # bytes


class Scorer:
    """A fitted model: it maps rows of features to scores.

    To be saved, a scorer of your own sets `kind` and writes `arrays` and `from_arrays`.
    """

    kind: ClassVar[str] = ""

    def scores(self, features: Any) -> Array:
        """Rows by classes; or one column of log odds, for two classes."""
        raise NotImplementedError

    def likeness(self, features: Any) -> Array | None:
        """How near each row is to its nearest training rows, if it can tell."""
        return None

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

    def scores(self, texts: list[str]) -> Array:
        raise NotImplementedError


class Additive(Scorer):
    """A scorer whose score is an intercept plus one part for each feature of the row."""

    intercept: Array
    weights: Array

    def contributions(self, row: Sparse) -> Array:
        """Entries by classes, for a matrix of one row."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Linear(Additive):
    """A linear scorer: features . weights + intercept.

    With `norms`, each class first scales the row to unit length under its own squared scales.
    """

    weights: Array
    intercept: Array
    binarize: bool = False
    norms: Array | None = None

    def scores(self, features: Matrix) -> Array:
        features = features.sparse().presence() if self.binarize else features
        sums = features @ self.weights
        if self.norms is not None:
            sums /= self._lengths(features.sparse())
        return np.asarray(sums + self.intercept)

    def contributions(self, row: Sparse) -> Array:
        row = row.presence() if self.binarize else row
        parts = row.values[:, None].astype(np.float64) * self.weights[row.indices]
        return np.asarray(parts if self.norms is None else parts / self._lengths(row))

    def _lengths(self, features: Sparse) -> Array:
        assert self.norms is not None
        return np.asarray(np.sqrt(np.maximum(features.squared() @ self.norms, 1e-30)))


@dataclass(frozen=True, eq=False)
class Quadratic(Additive):
    """Gaussian naive Bayes: x . weights + x^2 . squares + intercept, in double precision."""

    weights: Array
    squares: Array
    intercept: Array

    def scores(self, rows: Matrix) -> Array:
        features = rows.sparse()
        # float32 cannot hold x^2 exactly, and a tiny variance would magnify the rounding.
        exact = np.square(features.values, dtype=np.float64)
        rounded = features.with_values(exact.astype(np.float32))
        rest = features.with_values((exact - rounded.values).astype(np.float32))
        quadratic = rounded @ self.squares + rest @ self.squares
        return np.asarray(features @ self.weights + quadratic + self.intercept)

    def contributions(self, row: Sparse) -> Array:
        values = row.values[:, None].astype(np.float64)
        return np.asarray(
            values * self.weights[row.indices] + values**2 * self.squares[row.indices]
        )


@dataclass(frozen=True, eq=False)
class Neighbors(Scorer):
    """The log of each class's share among the `k` nearest training rows."""

    rows: Sparse
    labels: Array
    k: int
    cosine: bool

    def scores(self, rows: Matrix) -> Array:
        features = rows.sparse()
        lengths = self.rows.squared_lengths()
        if self.cosine:
            offsets, scales = 0 * lengths, 1 / np.sqrt(np.where(lengths > 0, lengths, 1))
        else:
            offsets, scales = lengths, np.full(len(lengths), 2)
        stored = *self.rows.arrays, offsets.astype(np.float32), scales.astype(np.float32)
        classes, k = int(self.labels.max()) + 1, min(self.k, len(self.rows))
        shares, step = (
            np.empty((len(features), classes)),
            32 * (1 + _ENTRIES_A_STEP // (len(self.rows.values) + 256 * k + features.width)),
        )
        for first in range(0, len(features), step):
            check_cancelled()
            queries = features.slice(first, first + step)
            found = np.empty((len(queries), k), np.int32)
            nearest(*stored, *queries.arrays, features.width, found)
            cells = self.labels[found] + classes * np.arange(len(found))[:, None]
            votes = np.bincount(cells.ravel(), minlength=classes * len(found))
            shares[first : first + step] = votes.reshape(-1, classes) / k
        if self.cosine:
            # Every row ties for a text with no term, and the file's first rows must not decide.
            shares[np.diff(features.indptr) == 0] = np.bincount(self.labels) / len(self.labels)
        return np.log(shares + _SPARE_VOTE / k / classes)


@dataclass(frozen=True, eq=False)
class Foreign(Scorer):
    """A fitted scikit-learn classifier of the labels 0, 1, ..."""

    estimator: Any

    @property
    def nbytes(self) -> int:
        return len(pickle.dumps(self.estimator))

    def scores(self, features: Matrix) -> Array:
        rows = estimator_input(self.estimator, features)
        if hasattr(self.estimator, "predict_proba"):
            return floored_log(self.estimator.predict_proba(rows))
        if hasattr(self.estimator, "decision_function"):
            return np.asarray(self.estimator.decision_function(rows)).reshape(len(features), -1)
        return floored_log(self.estimator.predict(rows)[:, None] == self.estimator.classes_)


def estimator_input(estimator: Any, features: Matrix) -> Any:
    """The features in the form that a scikit-learn estimator takes."""
    matrix = features.sparse().to_scipy().astype(np.float64)
    if estimator.__sklearn_tags__().input_tags.sparse:
        return matrix.sorted_indices()
    if 8 * len(features) * features.width > _DENSE_LIMIT:
        raise DataError(
            f"{type(estimator).__name__} needs a dense matrix, and {len(features):,} rows by "
            f"{features.width:,} features is over {_DENSE_LIMIT / 1e9:g} GB. "
            "Add selector=svd, or set vectorizer.max_features."
        )
    return matrix.toarray()


def floored_log(probabilities: Array) -> Array:
    """The log, with a floor in place of minus infinity."""
    return np.asarray(np.log(np.maximum(probabilities, _LEAST_PROBABILITY)))
