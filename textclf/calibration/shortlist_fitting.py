"""Fits the calibrations of shortlists. A label's offset follows the log of its size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.calibration.base import CalibrationSettings, Calibrator, sample_rows
from textclf.calibration.newton import bounded_step, fit_curve, solve
from textclf.calibration.shortlist import (
    ShortlistCalibration,
    ShortlistSigmoid,
    ShortlistSoftmax,
    gains,
    merged,
    row_terms,
)
from textclf.calibration.thresholds import shared_threshold
from textclf.metrics.scores import rows_right
from textclf.outputs.logits import log_odds
from textclf.outputs.shortlist import Shortlist

_ROWS_TO_WEIGH = 5_000
_PRIOR, _TOLERANCE = 0.5, 0.1
_FREE = 1e9  # as the distance from its bound of a weight that may take any sign


@dataclass(frozen=True, eq=False)
class _LogLoss:
    """A logistic model on terms for each place, and terms for each row."""

    by_place: Array  # terms by rows by places
    by_row: Array  # terms by rows
    truth: Array
    is_softmax: bool

    def evaluate(self, point: Array) -> tuple[float, Array]:
        of_places, of_rows = np.split(point.astype(np.float32), [len(self.by_place)])
        logits = np.tensordot(of_places, self.by_place, 1) + (of_rows @ self.by_row)[:, None]
        odds = np.exp(np.clip(logits, -40, 40))
        totals = 1 + (odds.sum(axis=1, keepdims=True) if self.is_softmax else odds)
        loss = np.log(totals).sum(dtype="f8") - np.minimum(logits[self.truth], 40).sum(dtype="f8")
        return float(loss + _PRIOR * point @ point / 2), odds / totals

    def step(self, point: Array, probabilities: Array) -> tuple[Array, float]:
        gradient, hessian = self._derivatives(probabilities)
        gradient, hessian = gradient + _PRIOR * point, hessian + _PRIOR * np.eye(len(point))
        is_weight = np.arange(len(point)) < len(self.by_place) - 1
        step = bounded_step(hessian, gradient, np.where(is_weight, point, _FREE))
        return step, float(-gradient @ step)

    def _derivatives(self, chances: Array) -> tuple[Array, Array]:
        errors, flat = chances - self.truth, self.by_place.reshape(len(self.by_place), -1)
        gradient = np.r_[flat @ errors.ravel(), self.by_row @ errors.sum(axis=1)]
        curvature = chances if self.is_softmax else chances * (1 - chances)
        weighted = self.by_place * curvature
        of_places, of_rows = weighted.sum(axis=2), self.by_row * curvature.sum(axis=1)
        mixed = of_places @ self.by_row.T
        squares = weighted.reshape(flat.shape) @ flat.T
        hessian = np.block([[squares, mixed], [mixed.T, of_rows @ self.by_row.T]]).astype("f8")
        if self.is_softmax:
            means = np.concatenate([of_places, of_rows], dtype="f8")
            hessian -= means @ means.T
        return gradient.astype(np.float64), hessian


class _ShortlistCalibrator[Fitted: ShortlistCalibration](Calibrator[Fitted]):
    is_softmax: ClassVar[bool]
    sample_size = 20_000

    def __init__(self, logits: Sequence[Shortlist], labels: Targets, weights: Array | None) -> None:
        super().__init__(logits, labels, weights)
        self._rows = sample_rows(np.arange(len(labels)), _ROWS_TO_WEIGH, weights)
        lists = [member[self._rows] for member in logits]
        self.scales = np.array([np.median(gains(one)[:, 0]) + 1e-6 for one in lists])
        self._columns = merged(lists, 1 / self.scales, np.zeros(labels.n_labels)).labels
        self._truth = labels.take(self._rows).has(self._columns)
        scales = self.scales[:, None, None].astype(np.float32)
        self._gains = np.array([_gains_at(one, self._columns) for one in lists]) / scales
        of_rows = np.array([row_terms(one).T for one in lists])
        self._centres = np.median(of_rows, axis=2)
        self._row_terms = (of_rows - self._centres[:, :, None]) / scales

    def fit(self, flags: Array, members: Array, start: Fitted | None, keeps_label: bool) -> Fitted:
        """To keep one label, all offsets are equal, and so the member's order stands."""
        count, by_size = len(members), not (keeps_label and self.is_softmax)
        point = np.r_[np.full(count, 1 / count), np.zeros(2 * count + 1), -4]
        if start is not None:
            point = self._point(flags, members, start)
        point = solve(self._problem(flags, members, by_size), point, count, _TOLERANCE)
        of_gains, (of_size,), of_rows, (intercept,) = np.split(point, [count, count + 1, -1])
        weights = self.of_all_members(members, of_gains)
        if not weights[members].all():  # a member that is dropped must not inform the rows' terms
            return self.fit(flags, np.flatnonzero(weights), None, keeps_label)
        row_weights = np.zeros((len(self.logits), 2))
        row_weights[members] = of_rows.reshape(-1, 2) / self.scales[members, None]
        intercept -= (row_weights * self._centres).sum()
        offsets = intercept + by_size * of_size * np.log1p(self.sizes(flags))
        identity = self.identity(self.labels.n_labels)
        return replace(identity, weights=weights, offsets=offsets, row_weights=row_weights)

    def loss(self, flags: Array, calibration: Fitted) -> float:
        members = np.flatnonzero(calibration.weights)
        point = self._point(flags, members, calibration)
        return self._problem(flags, members, by_size=True).evaluate(point)[0]

    def with_curve(self, flags: Array, calibration: Fitted) -> Fitted:
        predictions, labels = self.predict(flags, calibration)
        right = rows_right(labels, predictions.labels(labels.n_labels))
        return replace(calibration, curve=fit_curve(log_odds(predictions.confidence), right))

    def _problem(self, flags: Array, members: Array, by_size: bool) -> _LogLoss:
        inside = flags[self._rows]
        truth = self._truth[inside]
        # Without the row's own label, which a new row would not have added to its class.
        sizes = np.log1p(self.sizes(flags)[self._columns[inside]] - truth) * by_size
        by_place = np.concatenate([self._gains[members][:, inside], sizes[None]], dtype="f4")
        of_members = self._row_terms[members][:, :, inside].reshape(2 * len(members), -1)
        by_row = np.concatenate([of_members, np.ones((1, len(truth)))], dtype="f4")
        return _LogLoss(by_place, by_row, truth, self.is_softmax)

    def _point(self, flags: Array, members: Array, calibration: Fitted) -> Array:
        """A calibration as the parameters of `_problem`."""
        line = np.c_[np.log1p(self.sizes(flags)), np.ones(self.labels.n_labels)]
        of_size, intercept = np.linalg.lstsq(line, calibration.offsets)[0]
        intercept += (calibration.row_weights * self._centres).sum()
        of_rows = (calibration.row_weights * self.scales[:, None])[members].ravel()
        return np.r_[(calibration.weights * self.scales)[members], of_size, of_rows, intercept]


class ShortlistSoftmaxCalibrator(_ShortlistCalibrator[ShortlistSoftmax]):
    """For one label a row."""

    is_softmax = True
    identity = staticmethod(ShortlistSoftmax.identity)

    def completed(self, flags: Array, calibration: ShortlistSoftmax) -> ShortlistSoftmax:
        return self.with_curve(flags, calibration)


class ShortlistSigmoidCalibrator(_ShortlistCalibrator[ShortlistSigmoid]):
    """For several labels a row. They share a threshold, since most have too few rows for one."""

    is_softmax = False
    identity = staticmethod(ShortlistSigmoid.identity)

    def tuned(
        self, flags: Array, calibration: ShortlistSigmoid, settings: CalibrationSettings
    ) -> ShortlistSigmoid:
        threshold = shared_threshold(*self.predict(flags, calibration), settings.metric)
        thresholds = np.full(self.labels.n_labels, threshold)
        return self.with_curve(flags, replace(calibration, thresholds=thresholds))


def _gains_at(shortlist: Shortlist, columns: Array) -> Array:
    is_same = columns[:, :, None] == shortlist.labels[:, None, :]
    return np.einsum("rpq,rq->rp", is_same, gains(shortlist))
