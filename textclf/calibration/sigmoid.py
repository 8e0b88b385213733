"""Calibration for several labels a row: Platt scaling with shared weights, then thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import require
from textclf.calibration.base import CalibrationSettings, sample_rows
from textclf.calibration.dense import (
    TOLERANCE,
    DenseCalibration,
    DenseCalibrator,
    fit_smoothing,
    weights_step,
)
from textclf.calibration.newton import solve
from textclf.calibration.thresholds import best_thresholds
from textclf.optim.objective.losses import Sigmoid
from textclf.outputs.logits import IMPOSSIBLE, sigmoid
from textclf.outputs.predictions import Predictions, chance_of_all_labels


@dataclass(frozen=True, eq=False)
class SigmoidCalibration(DenseCalibration):
    """Gives each label whose probability reaches its threshold."""

    thresholds: Any = None

    def predict(self, logits: Sequence[Array]) -> Predictions:
        probabilities = self.probabilities(logits)
        chosen = probabilities >= self.thresholds
        return Predictions(
            probabilities, chosen, self.confidence(chance_of_all_labels(chosen, probabilities))
        )

    def check(self, n_members: int, n_classes: int) -> None:
        super().check(n_members, n_classes)
        require(self.offsets is not None and self.thresholds is not None, "the calibration")

    def probabilities(self, logits: Sequence[Array]) -> Array:
        return self.smoothed(sigmoid(self.weighted(logits) + self.offsets))


@dataclass(frozen=True, eq=False)
class _LogLoss:
    """Of the members' weights, and after them each label's offset."""

    scaled: Array
    truth: Array
    priors: Array  # the precision of each weight's normal prior

    def evaluate(self, point: Array) -> tuple[float, Array]:
        weights, offsets = np.split(point, [len(self.scaled)])
        logits = np.einsum("m,mkn->kn", weights.astype(np.float32), self.scaled)
        logits += offsets.astype(np.float32)[:, None]
        losses, slopes = Sigmoid().evaluate(logits.T, self.truth.T)
        return float(losses.sum(dtype="f8") + self.priors @ weights**2 / 2), slopes.T + self.truth

    def step(self, point: Array, probabilities: Array) -> tuple[Array, float]:
        """Centring takes out each label's free offset."""
        errors, curvature = probabilities - self.truth, probabilities * (1 - probabilities)
        totals = curvature.sum(axis=1) + 1
        means = np.einsum("mkn,kn->mk", self.scaled, curvature) / totals
        centred, weights = self.scaled - means[:, :, None], point[: len(self.scaled)]
        step, decrement = weights_step(centred, errors, curvature, weights, self.priors)
        shifts = -errors.sum(axis=1) / totals
        return np.append(step, shifts - step @ means), decrement + shifts**2 @ totals


class SigmoidCalibrator(DenseCalibrator[SigmoidCalibration]):
    """Fits the weights together with each label's own offset."""

    @staticmethod
    def margins(logits: Array) -> Array:
        return np.abs(logits)

    @staticmethod
    def identity(n_classes: int) -> SigmoidCalibration:
        halves = np.full(n_classes, 0.5)
        return SigmoidCalibration(np.ones(1), np.zeros(n_classes), thresholds=halves)

    def rows_to_weigh(self, wanted: int) -> tuple[Array, Array, Array]:
        n_rows = len(self.labels)
        size = n_rows if n_rows < 10 * wanted else wanted  # a rare label needs all its rows
        rows = sample_rows(np.arange(n_rows), size, self.weights)
        stacked = np.stack([member[rows] for member in self.logits])
        # A label that a fold never saw says nothing about how confident the model should be.
        unknown = (np.abs(stacked) > -IMPOSSIBLE / 2).any(axis=0)
        return rows, stacked, np.where(unknown, stacked[0] > 0, self.labels.take(rows).dense())

    def fit(
        self, flags: Array, members: Array, start: SigmoidCalibration | None, keeps_label: bool
    ) -> SigmoidCalibration:
        identity = self.identity(self.labels.n_labels)
        point = np.append(self.start_of(members, start), (start or identity).offsets)
        point = solve(_LogLoss(*self.terms(flags, members)), point, len(members), TOLERANCE)
        weights, offsets = np.split(point, [len(members)])
        return replace(identity, weights=self.of_all_members(members, weights), offsets=offsets)

    def loss(self, flags: Array, calibration: SigmoidCalibration) -> float:
        members = np.flatnonzero(calibration.weights)
        point = np.append(self.start_of(members, calibration), calibration.offsets)
        return _LogLoss(*self.terms(flags, members)).evaluate(point)[0]

    def completed(self, flags: Array, calibration: SigmoidCalibration) -> SigmoidCalibration:
        predictions, labels = self.predict(flags, calibration)
        truth, was_learnt = labels.dense(), self.was_learnt(flags, calibration)
        priors = (labels.counts() + 1) / (len(labels) + 2)
        by_model, by_prior = (
            np.where(truth, p, 1 - p)[was_learnt] for p in (predictions.probabilities, priors)
        )
        return replace(calibration, priors=priors, smoothing=fit_smoothing(by_model, by_prior))

    def tuned(
        self, flags: Array, calibration: SigmoidCalibration, settings: CalibrationSettings
    ) -> SigmoidCalibration:
        probabilities = calibration.probabilities([member[flags] for member in self.logits])
        truth = self.labels.take(np.flatnonzero(flags)).dense()
        thresholds = best_thresholds(probabilities, truth, settings.metric)
        return replace(calibration, thresholds=thresholds)
