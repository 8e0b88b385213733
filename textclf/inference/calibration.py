"""From members' logits to probabilities and labels.

Each member has one weight. For a single model that is temperature scaling; for several it is
their blend. A logistic curve then corrects the winner's probability, and the winner stays.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.strings import Array

_ODDS_LIMIT = 30.0


@dataclass(frozen=True, eq=False)
class Decisions:
    """`chosen` flags the predicted labels, and `confidence` is the chance that all are right."""

    probabilities: Array
    chosen: Array
    confidence: Array


@dataclass(frozen=True, eq=False)
class Calibration:
    """`offsets` and `thresholds` have one value a class; only multi-label has thresholds.

    `curve` is the slope and intercept that correct the log odds of the winning class.
    """

    weights: Array
    offsets: Array | None = None
    thresholds: Array | None = None
    curve: Array | None = None

    def combine(self, logits: Sequence[Array]) -> Array:
        total = self.weights[0] * logits[0]
        for weight, member in zip(self.weights[1:], logits[1:], strict=True):
            total += weight * member
        return np.asarray(total if self.offsets is None else total + self.offsets)

    def decide(self, logits: Sequence[Array]) -> Decisions:
        combined = self.combine(logits)
        if self.thresholds is not None:
            probabilities = sigmoid(combined)
            chosen = probabilities >= self.thresholds
            confidence = np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)
            return Decisions(probabilities, chosen, confidence)
        best = np.arange(len(combined)), combined.argmax(axis=1)
        combined -= combined[best][:, None]
        probabilities = np.exp(combined, out=combined)
        confidence = 1 / np.einsum("ij->i", probabilities)
        if self.curve is None:
            probabilities *= confidence[:, None]
        else:
            probabilities[best] = 0
            confidence = _corrected(probabilities, self.curve)
            probabilities[best] = confidence
        chosen = np.zeros(combined.shape, np.bool_)
        chosen[best] = True
        return Decisions(probabilities, chosen, confidence)

    def of_members(self, members: Array) -> Calibration:
        return replace(self, weights=self.weights[members])


def winner_log_odds(others: Array) -> Array:
    """From the other classes' summed odds against the winner."""
    return -np.log(np.maximum(others, np.exp(-_ODDS_LIMIT)))


def _corrected(odds: Array, curve: Array) -> Array:
    """Returns the winner's probability, and scales the others' `odds` in place to make up 1."""
    others = np.einsum("ij->i", odds) + 1e-300
    wanted = np.exp(-(curve[0] * winner_log_odds(others) + curve[1]))
    # The runner-up may come close to the winner, and never past it. The power keeps the
    # rows in order where this bound holds.
    scales = np.minimum(wanted / others, np.maximum(odds.max(axis=1), 1e-300) ** -0.98)
    confidence = 1 / (1 + scales * np.einsum("ij->i", odds))
    odds *= (scales * confidence)[:, None]
    return confidence


def sigmoid(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 700.0))))


def uncalibrated(classes: int, multilabel: bool) -> Calibration:
    if multilabel:
        return Calibration(np.ones(1), np.zeros(classes), np.full(classes, 0.5))
    return Calibration(np.ones(1))
