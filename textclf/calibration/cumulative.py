"""Calibration for ordered levels: a cumulative link (McCullagh 1980) on the members' estimates.

1. The estimates are blended by non-negative least squares on the true values.
2. A rising, piecewise linear curve g bends the blend z, as a scale's ends need.
3. P(level <= k) = sigmoid(threshold_k - g(z)).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np

from textclf.base.arrays import Array, row_sum
from textclf.base.checks import check_array, require
from textclf.calibration.base import Calibration
from textclf.outputs.logits import sigmoid
from textclf.outputs.predictions import Predictions
from textclf.outputs.scale import Scale

_INTERVAL = 0.05, 0.95
LEAST = 1e-9  # probability of a level
_UNCALIBRATED_NOISE = 0.35  # the logistic's scale, in standard deviations of the labels


@dataclass(frozen=True, eq=False, kw_only=True)
class CumulativeLink(Calibration):
    """Its one offset is the blend's intercept."""

    scale: Scale
    knots: Array
    rises: Array  # of the curve, from each knot to the next
    thresholds: Array
    point: Literal["median", "mean", "mode", "stretched"] = "median"  # which is the prediction
    stretch: Array | None = None  # a slope and an intercept, that give the mean the labels' spread

    def predict(self, logits: Sequence[Array]) -> Predictions:
        n_levels = len(self.scale)
        curve = ramps(self.blended(logits), self.knots) @ self.rises[:, None]
        at_most = sigmoid(self.thresholds - curve)
        # Matrix products, so that this also runs as an ONNX graph.
        differences = np.eye(n_levels - 1, n_levels) - np.eye(n_levels - 1, n_levels, 1)
        probabilities = np.maximum(at_most @ differences + np.eye(n_levels)[-1], LEAST)
        expected = probabilities @ self.scale.means
        value = self._point(at_most, probabilities, expected)
        chosen = _flags(value[:, None] > self.scale.cuts)
        if not self.scale.is_numeric:
            value = chosen @ self.scale.means
        low, high = (self._quantile(at_most, probabilities, share) for share in _INTERVAL)
        confidence = row_sum(chosen * probabilities)
        return Predictions(probabilities, chosen > 0, confidence, None, value, expected, low, high)

    def blended(self, logits: Sequence[Array]) -> Array:
        """One column."""
        total = self.weights[0] * logits[0].astype(np.float64) + self.offsets
        for weight, member in zip(self.weights[1:], logits[1:], strict=True):
            total = total + weight * member
        return cast(Array, total)

    def scores(self, logits: Sequence[Array]) -> Array:
        return self.blended(logits)

    def for_metric(self, metric: str) -> CumulativeLink:
        """With the prediction that has the least expected loss."""
        points = {"mae": "median", "accuracy": "mode", "f1_macro": "mode", "log_loss": "mode"}
        return replace(self, point=cast(Any, points.get(metric, "mean")))

    def check(self, n_members: int, n_classes: int) -> None:
        self.scale.check(n_classes)
        check_array(self.weights, "f8", n_members)
        check_array(self.offsets, "f8", 1)
        check_array(self.thresholds, "f8", n_classes - 1)
        check_array(self.rises, "f8", None)
        check_array(self.knots, "f8", len(self.rises) + 1)
        if self.point not in ("median", "mean", "mode"):
            check_array(self.stretch, "f8", 2)
        require((np.diff(self.knots) > 0).all(), "the link's knots")

    def _point(self, at_most: Array, probabilities: Array, expected: Array) -> Array:
        if self.point == "median":
            return self._quantile(at_most, probabilities, 0.5)
        if self.point == "mean":
            return expected
        if self.point == "mode":
            is_mode = probabilities.argmax(axis=1)[:, None] == np.arange(len(self.scale))
            return is_mode.astype(np.float64) @ self.scale.means
        assert self.stretch is not None
        stretched = self.stretch[0] * expected + self.stretch[1]
        return _flags(stretched[:, None] > self.scale.cuts) @ self.scale.means

    def _quantile(self, at_most: Array, probabilities: Array, share: float) -> Array:
        """A level's values are taken to be even on each side of its mean, as a long tail needs."""
        level, scale = _flags(at_most < share), self.scale
        below = row_sum(level * (at_most @ np.eye(len(scale) - 1, len(scale), 1)))
        inside = np.minimum((share - below) / row_sum(level * probabilities), 1)
        down, up = scale.means - scale.lows, scale.highs - scale.means
        under_mean = level @ np.clip(up / np.maximum(down + up, 1e-300), 1e-9, 1 - 1e-9)
        first_part = np.minimum(inside / under_mean, 1) * (level @ down)
        second_part = np.maximum((inside - under_mean) / (1 - under_mean), 0) * (level @ up)
        return level @ scale.lows + first_part + second_part


def uncalibrated_link(scale: Scale) -> CumulativeLink:
    """One member's estimate, with noise of a fixed size."""
    noise = _UNCALIBRATED_NOISE * scale.spread
    knots = np.array([scale.lows[0] - 10 * noise, scale.highs[-1] + 10 * noise])
    rises, thresholds = np.diff(knots) / noise, (scale.cuts - knots[0]) / noise
    return CumulativeLink(
        np.ones(1), np.zeros(1), scale=scale, knots=knots, rises=rises, thresholds=thresholds
    )


def ramps(column: Array, knots: Array) -> Array:
    """How far each row has come from each knot to the next, from 0 to 1."""
    return np.minimum(np.maximum((column - knots[:-1]) / np.diff(knots), 0), 1)


def _flags(is_past: Array) -> Array:
    """From flags for the cuts that each row is past: 1 at its level, and 0 at the others."""
    levels = np.arange(is_past.shape[1] + 1, dtype=np.float64)
    return (row_sum(is_past.astype(np.float64))[:, None] == levels).astype(np.float64)
