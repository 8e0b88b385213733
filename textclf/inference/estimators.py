"""scikit-learn estimators as bytes that run no code when they are loaded.

skops trusts scikit-learn's estimators and NumPy's arrays. What else a classifier is made of must
come from a module listed here, each of which only computes: no file, network or process.
"""

from importlib import import_module
from typing import Any

from textclf.base.errors import ModelError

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
