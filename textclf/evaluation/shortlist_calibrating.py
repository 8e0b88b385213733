"""Fits calibrations, and so blends, to out-of-fold shortlists by log loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.shortlist import Shortlist
from textclf.base.targets import Targets
from textclf.evaluation.blend_weights import bounded_step
from textclf.evaluation.calibrating import sample_rows
from textclf.evaluation.logistic_curve import fit_curve
from textclf.evaluation.metrics import macro_f1, rows_right
from textclf.evaluation.thresholds import shared_threshold
from textclf.inference.calibration import Calibration
from textclf.inference.decisions import Decisions
from textclf.inference.shortlist_calibration import (
    ShortlistCalibration,
    gains,
    log_odds,
    merged,
    sureness,
)

_ROWS_TO_WEIGH, _ROWS_TO_FINISH = 5_000, 20_000
_PRIOR = 0.5
_LEAST_WEIGHT = 1e-3  # keeps the ranking when no row is right
_FREE = 1e9  # as the distance from its bound of a weight that may take any sign


@dataclass(frozen=True, eq=False)
class _Problem:
    """A logistic model on terms for each place, and terms for each row."""

    by_place: Array  # terms by rows by places
    by_row: Array  # terms by rows
    truth: Array
    multilabel: bool

    def evaluate(self, weights: Array) -> tuple[float, Array]:
        """The loss, and each place's probability."""
        of_places, of_rows = np.split(weights.astype(np.float32), [len(self.by_place)])
        logits = np.tensordot(of_places, self.by_place, 1) + (of_rows @ self.by_row)[:, None]
        odds = np.exp(np.clip(logits, -40, 40))
        totals = 1 + (odds if self.multilabel else odds.sum(axis=1, keepdims=True))
        loss = np.log(totals).sum(dtype="f8") - np.minimum(logits[self.truth], 40).sum(dtype="f8")
        return float(loss + _PRIOR * weights @ weights / 2), odds / totals

    def solve(self, weights: Array, bounded: int) -> Array:
        """By Newton's method. The first `bounded` weights may not be negative."""
        loss, chances = self.evaluate(weights)
        for _ in range(50):
            gradient, hessian = self._derivatives(chances)
            gradient, hessian = gradient + _PRIOR * weights, hessian + _PRIOR * np.eye(len(weights))
            room = np.where(np.arange(len(weights)) < bounded, weights, _FREE)
            step = bounded_step(hessian, gradient, room)
            if -gradient @ step < 0.1:
                break
            for size in 0.5 ** np.arange(20):
                trial_loss, trial_chances = self.evaluate(weights + size * step)
                if trial_loss < loss:
                    weights, loss, chances = weights + size * step, trial_loss, trial_chances
                    break
            else:
                break
        return np.r_[np.maximum(weights[:bounded], 0), weights[bounded:]]

    def _derivatives(self, chances: Array) -> tuple[Array, Array]:
        errors, flat = chances - self.truth, self.by_place.reshape(len(self.by_place), -1)
        gradient = np.r_[flat @ errors.ravel(), self.by_row @ errors.sum(axis=1)]
        curvature = chances * (1 - chances) if self.multilabel else chances
        weighted = self.by_place * curvature
        of_places, of_rows = weighted.sum(axis=2), self.by_row * curvature.sum(axis=1)
        mixed = of_places @ self.by_row.T
        squares = weighted.reshape(flat.shape) @ flat.T
        hessian = np.block([[squares, mixed], [mixed.T, of_rows @ self.by_row.T]]).astype("f8")
        if not self.multilabel:
            means = np.concatenate([of_places, of_rows], dtype="f8")
            hessian -= means @ means.T
        return gradient.astype(np.float64), hessian


class ShortlistCalibrator:
    """What `Calibrator` is for rows by labels. A label's offset follows the log of its size."""

    def __init__(
        self, logits: Sequence[Shortlist], targets: Targets, multilabel: bool, weights: Array | None
    ) -> None:
        self.logits, self.targets, self.multilabel = logits, targets, multilabel
        self._weights = weights
        self._sample = sample_rows(np.arange(len(targets)), _ROWS_TO_WEIGH, weights)
        lists = [member[self._sample] for member in logits]
        self._scales = np.array([np.median(gains(one)[:, 0]) + 1e-6 for one in lists])
        self._columns = merged(lists, 1 / self._scales, np.zeros(targets.n_labels)).labels
        self._truth = targets.take(self._sample).has(self._columns)
        scales = self._scales[:, None, None].astype(np.float32)
        self._gains = np.array([_gains_at(one, self._columns) for one in lists]) / scales
        of_rows = np.array([sureness(one).T for one in lists])
        self._centres = np.median(of_rows, axis=2)
        self._sureness = (of_rows - self._centres[:, :, None]) / scales

    def uncalibrated(self) -> Calibration:
        return ShortlistCalibration.unchanged(self.targets.n_labels, self.multilabel)

    def fit(
        self,
        flags: Array,
        members: Array | None = None,
        start: Calibration | None = None,
        keeps_label: bool = False,
    ) -> ShortlistCalibration:
        """With `keeps_label`, all offsets are equal, and so the member's order stands."""
        members = np.arange(len(self.logits)) if members is None else members
        count, problem = len(members), self._problem(flags, members, keeps_label)
        weights = np.r_[np.full(count, 1 / count), np.zeros(2 * count + 1), -4]
        if start is not None:
            weights = self._vector(flags, members, start)
        weights = problem.solve(weights, count)
        of_gains, (of_size,), of_rows, (intercept,) = np.split(weights, [count, count + 1, -1])
        if not of_gains.max() > _LEAST_WEIGHT:
            of_gains[of_gains.argmax()] = _LEAST_WEIGHT
        if not of_gains.all():  # a member that is dropped must not inform the rows' terms
            return self.fit(flags, members[of_gains > 0], keeps_label=keeps_label)
        full, row_weights = np.zeros(len(self.logits)), np.zeros((len(self.logits), 2))
        full[members] = of_gains / self._scales[members]
        row_weights[members] = of_rows.reshape(-1, 2) / self._scales[members, None]
        intercept -= (row_weights * self._centres).sum()
        offsets = intercept + (0 if keeps_label else of_size) * np.log1p(self._sizes(flags))
        return ShortlistCalibration(full, offsets, row_weights=row_weights)

    def completed(self, flags: Array, calibration: Calibration) -> Calibration:
        """With its curve. For multi-label that waits for the threshold."""
        if self.multilabel or not flags.any():
            return calibration
        decided, labels = self._decide(flags, calibration)
        right = labels.codes == decided.best
        return replace(calibration, curve=fit_curve(log_odds(decided.confidence), right))

    def with_thresholds(self, flags: Array, calibration: Calibration, metric: str) -> Calibration:
        """For multi-label: one for all labels, since most have too few rows for their own."""
        if not (self.multilabel and flags.any()):
            return calibration
        n_labels = self.targets.n_labels
        decided, labels = self._decide(flags, replace(calibration, thresholds=np.ones(n_labels)))
        threshold = shared_threshold(decided, labels, metric)
        calibration = replace(calibration, thresholds=np.full(n_labels, threshold))
        decided, labels = self._decide(flags, calibration)
        right = rows_right(labels, decided.predicted(n_labels))
        return replace(calibration, curve=fit_curve(log_odds(decided.confidence), right))

    def shares(self, calibration: Calibration) -> Array:
        pulls = calibration.weights * self._scales
        return pulls / pulls.sum()

    def loss(self, flags: Array, calibration: Calibration) -> float:
        members = np.flatnonzero(calibration.weights)
        vector = self._vector(flags, members, calibration)
        return self._problem(flags, members, keeps_label=False).evaluate(vector)[0]

    def log_sizes(self, flags: Array) -> Array:
        return np.log1p(self._sizes(flags))

    def macro_f1(self, flags: Array, calibration: Calibration) -> float:
        decided, labels = self._decide(flags, calibration)
        return macro_f1(labels, decided.predicted(labels.n_labels))

    def _sizes(self, flags: Array) -> Array:
        codes = self.targets.codes[np.repeat(flags, np.diff(self.targets.offsets))]
        return np.bincount(codes, minlength=self.targets.n_labels)

    def _decide(self, flags: Array, calibration: Calibration) -> tuple[Decisions, Targets]:
        rows = sample_rows(np.flatnonzero(flags), _ROWS_TO_FINISH, self._weights)
        used = np.flatnonzero(calibration.weights)
        lists = [self.logits[member][rows] for member in used.tolist()]
        return calibration.of_members(used).decide(lists), self.targets.take(rows)

    def _problem(self, flags: Array, members: Array, keeps_label: bool) -> _Problem:
        inside = flags[self._sample]
        truth = self._truth[inside]
        # Without the row's own label, which a new row would not have added to its class.
        sizes = np.log1p(self._sizes(flags)[self._columns[inside]] - truth) * (not keeps_label)
        by_place = np.concatenate([self._gains[members][:, inside], sizes[None]], dtype="f4")
        of_members = self._sureness[members][:, :, inside].reshape(2 * len(members), -1)
        by_row = np.concatenate([of_members, np.ones((1, len(truth)))], dtype="f4")
        return _Problem(by_place, by_row, truth, self.multilabel)

    def _vector(self, flags: Array, members: Array, calibration: Calibration) -> Array:
        """A calibration as the weights of `_problem`."""
        assert isinstance(calibration, ShortlistCalibration) and calibration.offsets is not None
        line = np.c_[self.log_sizes(flags), np.ones(self.targets.n_labels)]
        of_size, intercept = np.linalg.lstsq(line, calibration.offsets)[0]
        intercept += (calibration.row_weights * self._centres).sum()
        of_rows = (calibration.row_weights * self._scales[:, None])[members].ravel()
        return np.r_[(calibration.weights * self._scales)[members], of_size, of_rows, intercept]


def _gains_at(shortlist: Shortlist, columns: Array) -> Array:
    is_same = columns[:, :, None] == shortlist.labels[:, None, :]
    return np.einsum("rpq,rq->rp", is_same, gains(shortlist))
