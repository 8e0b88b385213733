"""Calibration on votes: the probabilities are of a voter's label, the confidence of the majority's.

If seven voters in ten would choose a label, the majority does so far more often than that.
"""

from dataclasses import replace
from typing import Any

from textclf.base.arrays import Array
from textclf.calibration.base import CalibrationSettings, Calibrator
from textclf.calibration.newton import fit_curve
from textclf.metrics.scores import rows_right
from textclf.outputs.logits import log_odds


class VotesCalibrator(Calibrator[Any]):
    """`of_votes` has a weighted row for each label of a row, which `sources` numbers."""

    def __init__(
        self, of_majority: Calibrator[Any], of_votes: Calibrator[Any], sources: Array
    ) -> None:
        super().__init__(of_majority.logits, of_majority.labels, of_majority.weights)
        self.scales, self.sample_size = of_votes.scales, of_majority.sample_size
        self._of_majority, self._of_votes, self._sources = of_majority, of_votes, sources

    def unchanged(self) -> Any:
        return self._of_majority.unchanged()

    def fit(self, flags: Array, members: Array, start: Any, keeps_label: bool) -> Any:
        return self._of_votes.fit(flags[self._sources], members, start, keeps_label)

    def loss(self, flags: Array, calibration: Any) -> float:
        return self._of_votes.loss(flags[self._sources], calibration)

    def completed(self, flags: Array, calibration: Any) -> Any:
        return self._of_votes.completed(flags[self._sources], calibration)

    def tuned(self, flags: Array, calibration: Any, settings: CalibrationSettings) -> Any:
        calibration = self._of_majority.tuned(flags, calibration, settings)
        if not settings.calibrates:
            return calibration
        predictions, labels = self.predict(flags, calibration)
        right = rows_right(labels, predictions.labels(labels.n_labels))
        return replace(
            calibration, majority_curve=fit_curve(log_odds(predictions.confidence), right)
        )
