"""Fits calibrations, and so blends, to out-of-fold logits by log loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.strings import Array
from textclf.experiment.thresholds import best_thresholds
from textclf.inference.calibration import Calibration, Decisions, sigmoid, winner_log_odds
from textclf.inference.classifier import IMPOSSIBLE

_CELLS_A_MEMBER, _FEWEST_ROWS = 200_000, 2_000
_CLIP = 1e3  # in typical margins
_PRIOR = 0.05  # keeps the weight finite when every row is right
_LEAST_WEIGHT = 1e-3  # keeps the ranking when no row is
_CURVE_PRIOR = 5.0  # draws the curve towards no change, where rows are few
_CURVE_ROWS = 20_000
_NEARLY_ALL = 0.95


class Calibrator:
    """Fits calibrations on chosen subsets of the same out-of-fold logits."""

    def __init__(self, logits: Sequence[Array], targets: Array, multilabel: bool) -> None:
        self.logits, self.targets, self.multilabel = logits, targets, multilabel
        rows, classes = targets.shape
        wanted = max(_CELLS_A_MEMBER * min(len(logits), 3) // classes, _FEWEST_ROWS)
        sample = np.arange(rows) if multilabel and rows < 10 * wanted else _spread(rows, wanted)
        stacked = np.stack([member[sample] for member in logits])
        unknown = (np.abs(stacked) > -IMPOSSIBLE / 2).any(axis=0)
        # A label that a fold never saw says nothing about how confident the model should be.
        if multilabel:
            self._truth = np.where(unknown, stacked[0] > 0, targets[sample])
        else:
            usable = ~(unknown & targets[sample]).any(axis=1)
            sample, stacked = sample[usable], stacked[:, usable]
            self._truth = targets[sample]
        self._sample, self._rows_wanted = sample, wanted
        # Without those rows the classes' sizes are not what they seem.
        self._sizes_hold = len(sample) >= _NEARLY_ALL * len(unknown)
        self._scales = np.array([_typical_margin(member, multilabel) for member in stacked])
        scaled = stacked / self._scales[:, None, None]
        # Classes by rows: sums over the classes then run along whole rows of memory.
        self._scaled = np.ascontiguousarray(np.clip(scaled, -_CLIP, _CLIP).transpose(0, 2, 1), "f4")

    def fit(
        self,
        flags: Array,
        members: Array | None = None,
        start: Calibration | None = None,
        move_priors: bool = False,
    ) -> Calibration:
        """On the flagged rows, with a weight of 0 for any member that is not listed.

        `move_priors` adds a multiple of the classes' log sizes, and so can change a winner.
        """
        members = np.arange(len(self.logits)) if members is None else members
        newton, count = self._newton(flags, members), len(members)
        weights, offsets = np.full(count, 1 / count), np.zeros(self.targets.shape[1])
        if start is not None:
            weights = (start.weights * self._scales)[members]
            offsets = start.offsets if self.multilabel and start.offsets is not None else offsets
        if move_priors := move_priors and not self.multilabel:
            # Two more members, one for each sign.
            priors = log_sizes(newton.truth.T) * self._sizes_hold
            extra = np.multiply.outer([priors, -priors], np.ones(newton.truth.shape[1]))
            newton = replace(newton, scaled=np.concatenate([newton.scaled, extra], dtype="f4"))
            weights = np.append(weights, [0, 0])
        weights, offsets = newton.solve(weights, offsets)
        if move_priors:
            weights, offsets = weights[:count], (weights[-2] - weights[-1]) * priors
        if not weights.max() > _LEAST_WEIGHT:
            weights[weights.argmax()] = _LEAST_WEIGHT
        full = np.zeros(len(self.logits))
        full[members] = weights / self._scales[members]
        return Calibration(full, offsets if self.multilabel or move_priors else None)

    def shares(self, calibration: Calibration) -> Array:
        """How much each member moves the blend, as parts of 1."""
        pulls = calibration.weights * self._scales
        return pulls / pulls.sum()

    def loss(self, flags: Array, calibration: Calibration) -> float:
        """The mean log loss on the flagged rows."""
        members = np.flatnonzero(calibration.weights)
        newton = self._newton(flags, members)
        weights = (calibration.weights * self._scales)[members]
        return newton.evaluate(weights, calibration.offsets)[0] / max(newton.truth.shape[1], 1)

    def with_curve(self, flags: Array, calibration: Calibration) -> Calibration:
        if self.multilabel:
            return calibration
        decided, truth = self.decide(flags, calibration)
        others = np.einsum("ij,ij->i", decided.probabilities, ~decided.chosen) / decided.confidence
        features = np.c_[winner_log_odds(others), np.ones(len(others))]
        right, identity = truth[decided.chosen], np.array([1.0, 0.0])
        # From a flat start, Newton's steps on a logistic loss do not overshoot.
        curve = np.zeros(2)
        for _ in range(20):
            claimed = sigmoid(features @ curve)
            gradient = (claimed - right) @ features + _CURVE_PRIOR * (curve - identity)
            hessian = (features.T * (claimed * (1 - claimed))) @ features + _CURVE_PRIOR * np.eye(2)
            curve -= (step := np.linalg.solve(hessian, gradient))
            if np.abs(step).max() < 1e-2:
                break
        return replace(calibration, curve=curve) if curve[0] > 0 else calibration

    def decide(self, flags: Array, calibration: Calibration) -> tuple[Decisions, Array]:
        """For a sample of the flagged rows, with their targets."""
        rows, used = np.flatnonzero(flags), np.flatnonzero(calibration.weights)
        rows = rows[_spread(len(rows), min(_CURVE_ROWS, self._rows_wanted))]
        logits = [self.logits[member][rows] for member in used.tolist()]
        return calibration.of_members(used).decide(logits), self.targets[rows]

    def with_thresholds(self, flags: Array, calibration: Calibration, metric: str) -> Calibration:
        """For multi-label: the best for `metric` on the flagged rows."""
        if not self.multilabel:
            return calibration
        probabilities = sigmoid(calibration.combine([member[flags] for member in self.logits]))
        thresholds = best_thresholds(probabilities, self.targets[flags], metric)
        return replace(calibration, thresholds=thresholds)

    def _newton(self, flags: Array, members: Array) -> _Newton:
        inside = flags[self._sample]
        scaled = self._scaled[members].compress(inside, axis=2)
        return _Newton(scaled, np.ascontiguousarray(self._truth[inside].T), self.multilabel)


def log_sizes(targets: Array) -> Array:
    """Of the classes, about their mean."""
    logs = np.log(targets.sum(axis=0) + 1)
    return logs - logs.mean()


def _spread(rows: int, wanted: int) -> Array:
    return np.linspace(0, rows - 1, min(rows, wanted)).astype(np.int64)


def _typical_margin(logits: Array, multilabel: bool) -> float:
    sample = logits[_spread(len(logits), 1000)]
    margins = np.abs(sample) if multilabel else np.diff(np.sort(sample)[:, -2:])
    margins = margins[(margins > 0) & (margins < -IMPOSSIBLE / 2)]
    return float(np.median(margins)) if len(margins) else 1.0


@dataclass(frozen=True, eq=False)
class _Newton:
    """Minimises log loss over weights of at least 0. `scaled` is members by classes by rows."""

    scaled: Array
    truth: Array
    multilabel: bool

    def evaluate(self, weights: Array, offsets: Array | None) -> tuple[float, Array]:
        logits = np.einsum("m,mkn->kn", weights.astype(np.float32), self.scaled)
        if offsets is not None:
            logits += offsets.astype(np.float32)[:, None]
        if self.multilabel:
            normalisers = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
            probabilities = np.exp(logits - normalisers)
        else:
            logits -= logits.max(axis=0)
            probabilities = np.exp(np.maximum(logits, -60))
            totals = probabilities.sum(axis=0)
            probabilities /= totals
            normalisers = np.log(totals)
        loss = normalisers.sum(dtype=np.float64) - (logits * self.truth).sum(dtype=np.float64)
        return float(loss + _PRIOR / 2 * weights @ weights), probabilities

    def solve(self, weights: Array, offsets: Array) -> tuple[Array, Array]:
        loss, probabilities = self.evaluate(weights, offsets)
        for _ in range(50):
            step, shift, promised = self._step(weights, probabilities)
            if promised < 1e-2:
                break
            for size in 0.5 ** np.arange(20):
                trial = np.maximum(weights + size * step, 0), offsets + size * shift
                trial_loss, trial_probabilities = self.evaluate(*trial)
                if trial_loss < loss:
                    (weights, offsets), loss, probabilities = trial, trial_loss, trial_probabilities
                    break
            else:
                break
        return weights, offsets

    def _step(self, weights: Array, probabilities: Array) -> tuple[Array, Array | float, float]:
        """Centring takes out a softmax's normaliser, or each label's free offset."""
        errors = probabilities - self.truth
        if self.multilabel:
            curvature = probabilities * (1 - probabilities)
            totals = curvature.sum(axis=1) + 1
            means = np.einsum("mkn,kn->mk", self.scaled, curvature) / totals
            centred = self.scaled - means[:, :, None]
        else:
            curvature = probabilities
            centred = self.scaled - np.einsum("mkn,kn->mn", self.scaled, curvature)[:, None]
        flat = centred.reshape(len(weights), -1)
        gradient = flat @ errors.ravel() + _PRIOR * weights
        hessian = (flat * curvature.ravel()) @ flat.T + _PRIOR * np.eye(len(weights))
        step = _bounded_step(hessian, gradient, weights)
        if not self.multilabel:
            return step, 0.0, float(-gradient @ step)
        own = -errors.sum(axis=1) / totals
        return step, own - step @ means, float(-gradient @ step + own**2 @ totals)


def _bounded_step(hessian: Array, gradient: Array, weights: Array) -> Array:
    """Newton's step, holding at 0 the weights that it would take below."""
    free = (weights > 0) | (gradient < 0)
    while True:
        step = -weights * ~free
        pull = gradient[free] + hessian[free] @ step
        step[free] = -np.linalg.lstsq(hessian[np.ix_(free, free)], pull)[0]
        below = free & (weights + step < 0)
        if not below.any():
            return np.asarray(step)
        # The first to reach 0 along the step.
        free[np.flatnonzero(below)[np.argmax(weights[below] / step[below])]] = False
