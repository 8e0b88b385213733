"""Classes that have an order: ratings, priorities, or the quantiles of a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from textclf.base.arrays import Array, row_max
from textclf.base.targets import Targets
from textclf.calibration.cumulative import CumulativeLink, uncalibrated_link
from textclf.calibration.cumulative_fitting import CumulativeCalibrator
from textclf.metrics import ordered
from textclf.metrics.association import quantile_bins
from textclf.metrics.scores import Scores
from textclf.outputs.predictions import Predictions
from textclf.outputs.scale import Scale
from textclf.tasks.single_label import SingleLabel

_OF_VALUES = "mae", "rmse", "r2", "spearman", "qwk"
_STRATA = 5


@dataclass(frozen=True)
class Ordered(SingleLabel):
    """Each member estimates the label's value. A cumulative link gives each level's probability."""

    noun = "ordered levels"
    label_metrics = (*_OF_VALUES, "accuracy", "f1_macro")
    unsupported: ClassVar[Mapping[str, str]] = {
        **SingleLabel.unsupported,
        "decision.by=probability": "With dataset.order the metric decides the label, so leave "
        "decision.by out. For the most probable level, use metric=accuracy.",
        "the first class as positive": "With dataset.order, the positive class means that level "
        "or any above, and every row has at least the lowest. Name a higher one.",
        "dataset.unlabelled_path": "dataset.unlabelled_path guesses classes that have no order, so "
        "it cannot go with dataset.order. Leave one out.",
    }

    scale: Scale

    def check(self, n_classes: int) -> None:
        self.scale.check(n_classes)

    @property
    def level_values(self) -> Array:
        return self.scale.means

    def calibrator_of(
        self, logits: Sequence[Any], labels: Targets, weights: Array | None
    ) -> CumulativeCalibrator:
        return CumulativeCalibrator(logits, labels, weights, self.scale)

    def uncalibrated(self, n_classes: int, metric: str) -> CumulativeLink:
        return uncalibrated_link(self.scale).for_metric(metric)

    def can_standardize(self, n_classes: int) -> bool:
        return False

    def strata(self, labels: Targets) -> Array:
        """A few bands, since a test over many levels would miss a steady trend."""
        codes = labels.codes.astype(np.int64)
        return codes if len(self.scale) <= _STRATA else quantile_bins(codes.astype(float), _STRATA)

    def margins(self, logits: Array) -> Array:
        return np.abs(logits[:, 0] - np.median(self.scale.means))

    def certainty(self, predictions: Predictions) -> Array:
        return row_max(predictions.probabilities)

    def choose(self, predictions: Predictions, is_set: Array, passes: Array) -> Array:
        """The level nearest the model's own that is on the right side of the positive one."""
        if not is_set.any():
            return predictions.chosen
        positive, levels = int(is_set.argmax()), np.arange(len(is_set), dtype=np.float64)
        own = predictions.chosen.astype(np.float64) @ levels
        # The number that was asked for may lie inside the bin below, so no answer stays there.
        n_down = 2 if self.scale.is_continuous and positive > 1 else 1
        raised, lowered = np.maximum(own, positive), np.minimum(own, positive - n_down)
        return np.where(passes[:, positive], raised, lowered)[:, None] == levels

    def with_labels(self, predictions: Predictions, chosen: Array) -> Predictions:
        flags = chosen.astype(np.float64)
        value = np.minimum(
            np.maximum(predictions.value, flags @ self.scale.lows), flags @ self.scale.highs
        )
        return replace(super().with_labels(predictions, chosen), value=value)

    def class_at(self, name: str) -> int | None:
        """The first level whose values are all at least this number."""
        try:
            level = int(np.searchsorted(self.scale.lows, float(name)))
        except ValueError:
            return None
        return level if self.scale.is_numeric and level < len(self.scale) else None

    def positive_name(self, k: int, classes: Sequence[str]) -> str:
        return (
            f"labels >= {classes[k].partition(' to ')[0] if self.scale.is_numeric else classes[k]}"
        )

    def estimates(self, predictions: Predictions) -> dict[str, Array]:
        columns = {name: getattr(predictions, name) for name in ("expected", "low", "high")}
        if self.scale.is_numeric:
            return {"prediction": predictions.value, **columns}
        return columns | {end: self._levels(columns[end]) for end in ("low", "high")}

    def names(self, labels: Targets, classes: Sequence[str]) -> list[Any]:
        if self.scale.is_numeric:
            return list(cast(Array, labels.values).tolist())
        return super().names(labels, classes)

    @property
    def default_metric(self) -> str:
        return "rmse" if self.scale.is_continuous else "mae"

    def metrics(self, n_labels: int) -> list[str]:
        return [*self.label_metrics, "log_loss"]

    def printed_metrics(self, n_labels: int) -> list[str]:
        return [
            "mae",
            "r2",
            "spearman",
            "in_interval",
            "rmse" if self.scale.is_continuous else "accuracy",
        ]

    def plainest_score(self, labels: Targets, predictions: Predictions) -> tuple[str, Array]:
        return "mae", np.abs(labels.values - predictions.value)

    def baseline(self, labels: Targets, metric: str) -> tuple[str, float] | None:
        values = cast(Array, labels.values)
        by_metric = {
            "mae": ("the median", float(np.abs(values - np.median(values)).mean())),
            "rmse": ("the mean", float(values.std())),
        }
        return by_metric.get(metric) or super().baseline(labels, metric)

    def positive_class(self, sizes: Array) -> int | None:
        return None

    def label_scores(self, labels: Targets, predictions: Predictions) -> Scores:
        """Against the true values. Those that square or rank the errors score the mean."""
        scores, truth = super().label_scores(labels, predictions), cast(Array, labels.values)
        found = {
            "mae": ordered.mean_absolute_error(truth, predictions.value),
            "rmse": ordered.root_mean_squared_error(truth, predictions.expected),
            "r2": ordered.r_squared(truth, predictions.expected),
            "spearman": ordered.spearman(truth, predictions.expected),
            "qwk": ordered.quadratic_kappa(
                labels.codes.astype(float), predictions.best.astype(float)
            ),
        }
        if predictions.low is not None:
            is_inside = (predictions.low <= truth) & (truth <= predictions.high)
            found["in_interval"] = float(is_inside.mean()), is_inside - is_inside.mean()
        for name, (value, influences) in found.items():
            scores.values[name], scores.influences[name] = value, influences
        return scores

    def _levels(self, values: Array) -> Array:
        return (values[:, None] > self.scale.cuts).astype(np.int64).sum(axis=1)
