"""Any scikit-learn classifier."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone, is_classifier

from textclf.base.errors import SettingError
from textclf.features.vectorizers import FeatureTrait
from textclf.inference.scorers import Foreign, estimator_input
from textclf.models.base import Context, Examples, Fitted, Model


@dataclass(frozen=True)
class SklearnModel(Model):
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

    def fit(self, train: Examples, context: Context) -> Fitted:
        estimator = clone(self.estimator)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, context.seed))
        rows = estimator_input(estimator, train.design.matrix)
        try:
            return Fitted(Foreign(estimator.fit(rows, train.targets.argmax(axis=1))))
        except ValueError as error:
            raise SettingError(f"{type(estimator).__name__} refused to fit: {error}") from error
