"""Any scikit-learn classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from textclf.base.errors import SettingError
from textclf.features.vectorizers import FeatureTrait
from textclf.inference import estimators
from textclf.inference.estimators import Foreign, estimator_input
from textclf.models.base import Context, Examples, Fitted, Model
from textclf.models.class_weights import ClassWeight, class_weights
from textclf.optim.loop import CONVERGED, MAX_ITER, Report


@dataclass(frozen=True)
class SklearnModel(Model):
    """model=sklearn: any scikit-learn classifier."""

    takes_any_setting = True
    handles_multilabel = False

    estimator: Any

    def __post_init__(self) -> None:
        if not (hasattr(self.estimator, "__sklearn_tags__") and is_classifier(self.estimator)):
            raise SettingError(
                f"model._target_ gives a {type(self.estimator).__name__}, which is not a "
                "scikit-learn classifier. Try sklearn.linear_model.RidgeClassifier."
            )

    @property
    def rejects(self) -> frozenset[FeatureTrait]:
        positive_only = self.estimator.__sklearn_tags__().input_tags.positive_only
        return frozenset(FeatureTrait if positive_only else {FeatureTrait.CENTERED})

    @property
    def classes_used(self) -> set[type]:
        nested = [part for part in self.estimator.get_params().values() if hasattr(part, "fit")]
        return {type(part) for part in (self.estimator, *nested)}

    @property
    def handles_weights(self) -> bool:
        return bool(has_fit_parameter(self.estimator, "sample_weight"))

    def check_saveable(self) -> None:
        estimators.dumps(self.estimator)

    @property
    def class_weighting(self) -> ClassWeight:
        return getattr(self.estimator, "class_weight", None)

    def fit(self, train: Examples, context: Context) -> Fitted:
        estimator = clone(self.estimator)
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: context.seed})
            # One score a class is needed, and this changes no prediction.
            if name.endswith("decision_function_shape"):
                estimator.set_params(**{name: "ovr"})
        rows = estimator_input(estimator, train.features)
        weights = {} if train.weights is None else {"sample_weight": train.weights}
        by_name = self.class_weighting
        if isinstance(by_name, dict):
            estimator.set_params(
                class_weight=dict(enumerate(class_weights(by_name, train.classes)))
            )
        try:
            estimator.fit(rows, train.labels.codes.astype(np.int64), **weights)
        except ValueError as error:
            raise SettingError(f"{type(estimator).__name__} refused to fit: {error}") from error
        return Fitted(Foreign(estimator), _report(estimator))


def _report(estimator: Any) -> Report | None:
    """Boosting is meant to run to its cap, so it has none."""
    done, cap = getattr(estimator, "n_iter_", None), getattr(estimator, "max_iter", None)
    if done is None or cap is None or type(estimator).__module__.startswith("sklearn.ensemble"):
        return None
    iterations = int(np.max(done))
    reason = MAX_ITER if 0 < cap <= iterations else CONVERGED
    return Report(type(estimator).__name__, reason, iterations, foreign=True)
