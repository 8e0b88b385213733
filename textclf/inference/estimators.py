"""A scikit-learn estimator as a scorer, which is saved as bytes that run no code when loaded.

skops trusts scikit-learn's estimators and NumPy's arrays. What else a classifier is made of must
come from a module listed here, each of which only computes: no file, network or process.
"""

import pickle
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError, ModelError
from textclf.inference.scorers import Scorer
from textclf.kernels.dense import Matrix

_LEAST_PROBABILITY = 1e-12
_DENSE_LIMIT = 2 * 10**9  # bytes
_TRUSTED_MODULES = {
    "sklearn._loss._loss",
    "sklearn.calibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor",
    "sklearn.feature_selection._mutual_info",
    "sklearn.feature_selection._univariate_selection",
    "sklearn.gaussian_process._gpc",
    "sklearn.gaussian_process.kernels",
    "sklearn.linear_model._sgd_fast",
    "sklearn.metrics._classification",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._ranking",
    "sklearn.metrics._scorer",
    "sklearn.metrics.pairwise",
    "sklearn.model_selection._split",
    "sklearn.multiclass",
    "sklearn.neighbors._ball_tree",
    "sklearn.neighbors._kd_tree",
    "sklearn.neural_network._stochastic_optimizers",
    "sklearn.tree._tree",
    "sklearn.utils._bunch",
    "sklearn.utils._metadata_requests",
}
_TRUSTED_NAMES = {"numpy.dtype", "numpy.random.mtrand.RandomState", "numpy.ma.MaskedArray"}


@dataclass(frozen=True, eq=False)
class Foreign(Scorer):
    """A fitted scikit-learn classifier of the labels 0, 1, ..."""

    packages = "scikit-learn", "skops"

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


def dumps(estimator: Any) -> bytes:
    """Serialise an estimator without pickle. Refuses one that `loads` would refuse."""
    import skops.io

    try:
        packed: bytes = skops.io.dumps(estimator)
    except Exception as error:  # skops passes on whatever an object raises
        raise ModelError(f"{type(estimator).__name__} cannot be saved: {error}") from error
    _check_types(packed)
    return packed


def loads(packed: bytes) -> Any:
    """Read an estimator back, if it is made of trusted types only."""
    import skops.io

    return skops.io.loads(packed, trusted=_check_types(packed))


def _check_types(packed: bytes) -> list[str]:
    """The names that skops must be told to trust."""
    import skops.io

    names: list[str] = skops.io.get_untrusted_types(data=packed)
    for name in names:
        if not _is_trusted(name):
            raise ModelError(
                f"The estimator needs {name}. A saved model runs no code when it loads, so it can "
                "hold only scikit-learn's own estimators."
            )
    return names


def _is_trusted(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if module not in _TRUSTED_MODULES:
        return name in _TRUSTED_NAMES
    # Not something that the module only imported.
    return getattr(getattr(import_module(module), attribute, None), "__module__", None) == module
