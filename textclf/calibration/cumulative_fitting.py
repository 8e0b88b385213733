"""Fits the calibration of cumulative.py."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.calibration.base import CalibrationSettings, Calibrator, sample_rows
from textclf.calibration.cumulative import LEAST, CumulativeLink, ramps, uncalibrated_link
from textclf.calibration.newton import bounded_step, solve
from textclf.outputs.logits import log_odds, sigmoid
from textclf.outputs.scale import Scale

_KNOTS = 0, 0.04, 0.15, 0.35, 0.65, 0.85, 0.96, 1  # quantiles of the blend
_STRAIGHTNESS = 1.0  # the prior's precision on each change of the curve's slope
_PRIOR_ROWS = 0.2  # of each level, so that one which the rows lack stays possible
_ROWS_TO_BLEND, _ROWS_FOR_THE_LINK = 50_000, 8_000


class CumulativeCalibrator(Calibrator[CumulativeLink]):
    """Fits the blend, and then the curve and the thresholds by maximum likelihood."""

    sample_size = _ROWS_FOR_THE_LINK

    def __init__(
        self, logits: Sequence[Array], labels: Targets, weights: Array | None, scale: Scale
    ) -> None:
        super().__init__(logits, labels, weights)
        self._scale, self._rows = (
            scale,
            sample_rows(np.arange(len(labels)), _ROWS_TO_BLEND, weights),
        )
        estimates = np.hstack([member[self._rows] for member in logits], dtype=np.float64)
        self._truth = cast(Array, labels.values)[self._rows] / scale.spread
        self.scales = np.maximum(estimates.std(axis=0) / scale.spread, 1e-6)
        self._scaled = estimates / (self.scales * scale.spread)

    def unchanged(self) -> CumulativeLink:
        return uncalibrated_link(self._scale)

    def fit(
        self, flags: Array, members: Array, start: CumulativeLink | None, keeps_label: bool
    ) -> CumulativeLink:
        inside = flags[self._rows] | ~flags[self._rows].any()
        scaled, truth = self._scaled[inside][:, members], self._truth[inside]
        centred, weights = scaled - scaled.mean(axis=0), np.zeros(len(members))
        hessian = centred.T @ centred + 1e-3 * np.eye(len(members))
        pulls = centred.T @ (truth - truth.mean())
        for _ in members:
            step = bounded_step(hessian, hessian @ weights - pulls, weights)
            weights = np.maximum(weights + step, 0)
        all_weights = self.of_all_members(members, weights)
        intercept = (truth.mean() - scaled.mean(axis=0) @ weights) * self._scale.spread
        return replace(self.unchanged(), weights=all_weights, offsets=np.array([intercept]))

    def loss(self, flags: Array, calibration: CumulativeLink) -> float:
        """Of normal errors, whose variance is the best member's."""
        inside = flags[self._rows] | ~flags[self._rows].any()
        blend = self._scaled[inside] @ (calibration.weights * self.scales)
        errors = blend + calibration.offsets / self._scale.spread - self._truth[inside]
        return float(errors @ errors / (2 * self._least_variance))

    def completed(self, flags: Array, calibration: CumulativeLink) -> CumulativeLink:
        logits, labels = self.sample(flags, calibration, self.sample_size)
        blend = calibration.of_members(np.flatnonzero(calibration.weights)).blended(logits)
        knots = np.unique(np.quantile(blend, _KNOTS))
        knots = knots[np.diff(knots, prepend=-np.inf) > 1e-3 * np.ptp(knots)]
        knots = knots if len(knots) > 1 else knots[0] + np.array([0, self._scale.spread])
        problem = _LinkLoss(blend, labels, knots)
        rises, thresholds = np.split(
            solve(problem, problem.start, len(knots) - 1, 1e-2), [len(knots) - 1]
        )
        return replace(calibration, knots=knots, rises=rises, thresholds=thresholds)

    def tuned(
        self, flags: Array, calibration: CumulativeLink, settings: CalibrationSettings
    ) -> CumulativeLink:
        """Kappa is highest where the predictions vary as much as the labels."""
        if settings.metric != "qwk":
            return calibration.for_metric(settings.metric)
        predictions, labels = self.predict(flags, calibration)
        truth, expected = cast(Array, labels.values), predictions.expected
        slope = truth.std() / max(expected.std(), 0.1 * truth.std(), 1e-30)
        stretch = np.array([slope, truth.mean() - slope * expected.mean()])
        return replace(calibration, point="stretched", stretch=stretch)

    @cached_property
    def _least_variance(self) -> float:
        fits = (self._scaled - self._scaled.mean(axis=0)).T @ self._truth / len(self._truth)
        return max(float(self._truth.var() - max(fits.max(), 0) ** 2), 1e-6)


class _LinkLoss:
    """The log loss of the curve's rises, followed by the thresholds."""

    def __init__(self, blend: Array, labels: Targets, knots: Array) -> None:
        n_levels, self._n_rises = labels.n_labels, len(knots) - 1
        blend = np.append(blend, np.full(n_levels, np.median(blend)))
        codes = np.append(labels.codes, np.arange(n_levels))
        self._weights = np.append(np.ones(len(labels)), np.full(n_levels, _PRIOR_ROWS))
        risen, cuts = ramps(blend[:, None], knots), np.eye(n_levels + 1)[:, 1:-1]
        # A row's level lies between two cuts. The lowest and the highest level have only one.
        self._upper, self._lower = np.c_[-risen, cuts[codes + 1]], np.c_[-risen, cuts[codes]]
        self._ends = np.where(codes == n_levels - 1, np.inf, 0), np.where(codes == 0, -np.inf, 0)
        slopes = np.diag(max(blend.std(), 1e-3 * np.ptp(knots)) / np.diff(knots))
        bends = np.pad(np.diff(slopes, axis=0), ((0, 0), (0, n_levels - 1)))
        self._prior = _STRAIGHTNESS * bends.T @ bends + 1e-4 * np.eye(bends.shape[1])
        shares = np.cumsum(np.bincount(codes, self._weights))[:-1] / self._weights.sum()
        self.start = np.append(np.zeros(self._n_rises), log_odds(shares))

    def evaluate(self, point: Array) -> tuple[float, Array]:
        upper = sigmoid(self._upper @ point + self._ends[0])
        lower = sigmoid(self._lower @ point + self._ends[1])
        if (np.diff(point[self._n_rises :]) <= 0).any():
            return np.inf, np.array([upper, lower])
        loss = -self._weights @ np.log(np.maximum(upper - lower, LEAST))
        return float(loss + point @ self._prior @ point / 2), np.array([upper, lower])

    def step(self, point: Array, probabilities: Array) -> tuple[Array, float]:
        (upper, lower), n = probabilities, self._n_rises
        chances = np.maximum(upper - lower, LEAST)
        of_upper, of_lower = upper * (1 - upper) / chances, lower * (1 - lower) / chances
        slopes = of_upper[:, None] * self._upper - of_lower[:, None] * self._lower
        gradient = self._prior @ point - self._weights @ slopes
        hessian = self._prior + (slopes.T * self._weights) @ slopes
        hessian -= (self._upper.T * (self._weights * of_upper * (1 - 2 * upper))) @ self._upper
        hessian += (self._lower.T * (self._weights * of_lower * (1 - 2 * lower))) @ self._lower
        # The thresholds are free, so they are solved for first (the Schur complement).
        solved = np.linalg.solve(hessian[n:, n:], np.c_[hessian[n:, :n], gradient[n:]])
        reduced = np.c_[hessian[:n, :n], gradient[:n]] - hessian[:n, n:] @ solved
        of_rises = bounded_step(reduced[:, :-1], reduced[:, -1], point[:n])
        step = np.append(of_rises, -solved @ np.append(of_rises, 1))
        return step, float(-gradient @ step)
