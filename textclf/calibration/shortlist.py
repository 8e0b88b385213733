"""From members' shortlists to probabilities and labels, where labels are many.

A member's gain for a label is its score above the last on its list, or 0 off the list. A label's
logit is the weighted sum of its gains, its offset, and terms for the row, from each list's ends.
With one label a row, the softmax has a further outcome of logit 0, that the label is not listed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, require
from textclf.calibration.base import Calibration
from textclf.kernels import beam
from textclf.outputs.logits import log_odds, sigmoid, softmax
from textclf.outputs.predictions import Predictions, chance_of_all_labels
from textclf.outputs.shortlist import LENGTH, Shortlist

_SURELY_LISTED = 30.0


def gains(shortlist: Shortlist) -> Array:
    """Each listed label's score above the last one's."""
    return shortlist.scores - shortlist.scores[:, -1:]


def row_terms(shortlist: Shortlist) -> Array:
    """Rows by two: the last score on the list, and the first's gain."""
    return np.c_[shortlist.scores[:, -1], shortlist.scores[:, 0] - shortlist.scores[:, -1]]


def merged(lists: Sequence[Shortlist], weights: Array, offsets: Array) -> Shortlist:
    """The best labels by their offset and weighted gains."""
    weighted = np.array([np.float32(w) * gains(one) for w, one in zip(weights, lists, strict=True)])
    labels, sums = np.empty_like(lists[0].labels), np.empty(lists[0].labels.shape, np.float32)
    beam.merge(np.array([one.labels for one in lists]), weighted, offsets, labels, sums)
    return Shortlist(labels, sums)


@dataclass(frozen=True, eq=False)
class ShortlistCalibration(Calibration):
    """Merges the members' lists into one."""

    row_weights: Any = None  # members by two, on their `row_terms`
    curve: Array | None = None

    def logits(self, lists: Sequence[Shortlist]) -> tuple[Array, Array]:
        """The listed labels, and their calibrated logits."""
        best = merged(lists, self.weights, self.offsets)
        of_rows = sum(row_terms(one) @ w for one, w in zip(lists, self.row_weights, strict=True))
        return best.labels, best.scores + np.asarray(of_rows)[:, None]

    def of_members(self, members: Array) -> Self:
        return replace(self, weights=self.weights[members], row_weights=self.row_weights[members])

    def for_labels_only(self) -> Self:
        return replace(self, curve=None)

    def check(self, n_members: int, n_classes: int) -> None:
        super().check(n_members, n_classes)
        check_array(self.offsets, "f8", n_classes)
        check_array(self.row_weights, "f8", n_members, 2)
        require(n_classes >= LENGTH and getattr(self, "thresholds", 0) is not None, "the shortlist")


@dataclass(frozen=True, eq=False)
class ShortlistSoftmax(ShortlistCalibration):
    """For one label a row. The `curve` is on the log odds of the first."""

    preference: Array | None = None

    @classmethod
    def identity(cls, n_classes: int) -> Self:
        return cls(np.ones(1), np.full(n_classes, _SURELY_LISTED), np.zeros((1, 2)))

    def predict(self, logits: Sequence[Shortlist]) -> Predictions:
        labels, scores = self.logits(logits)
        probabilities = softmax(np.c_[scores, np.zeros(len(scores))])
        if self.curve is not None:
            _correct_first(probabilities, self.curve)
        preferred = scores if self.preference is None else scores + self.preference[labels]
        cells = np.arange(len(scores)), preferred.argmax(axis=1)
        chosen = np.zeros(scores.shape, np.bool_)
        chosen[cells] = True
        return Predictions(probabilities[:, :-1], chosen, probabilities[cells], labels)


@dataclass(frozen=True, eq=False)
class ShortlistSigmoid(ShortlistCalibration):
    """For several labels a row. The `curve` is on the log odds of the confidence."""

    thresholds: Any = None

    @classmethod
    def identity(cls, n_classes: int) -> Self:
        of_last, halves = np.array([[1.0, 0.0]]), np.full(n_classes, 0.5)
        return cls(np.ones(1), np.zeros(n_classes), of_last, thresholds=halves)

    def predict(self, logits: Sequence[Shortlist]) -> Predictions:
        labels, scores = self.logits(logits)
        probabilities = sigmoid(scores)
        chosen = probabilities >= self.thresholds[labels]
        confidence = chance_of_all_labels(chosen, probabilities)
        if self.curve is not None:
            confidence = sigmoid(self.curve[0] * log_odds(confidence) + self.curve[1])
        return Predictions(probabilities, chosen, confidence, labels)


def _correct_first(probabilities: Array, curve: Array) -> None:
    """In place: the first label's log odds follow the curve, and it stays the first."""
    first = np.clip(probabilities[:, 0], 1e-13, 1 - 1e-13)
    second_share = probabilities[:, 1] / (1 - first)
    corrected = sigmoid(curve[0] * log_odds(first) + curve[1])
    corrected = np.maximum(corrected, second_share / (1 + second_share))
    probabilities *= ((1 - corrected) / (1 - first))[:, None]
    probabilities[:, 0] = corrected
