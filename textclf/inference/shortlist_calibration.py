"""From members' shortlists to probabilities and labels, where labels are many.

A member's gain for a label is its score above the last on its list, or 0 off the list. A label's
logit is the weighted sum of its gains, its offset, and a term for the row: how sure each member is.
With one label a row, the softmax has a further outcome of logit 0, that the label is not listed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.shortlist import Shortlist
from textclf.inference.calibration import Calibration, sigmoid, softmax
from textclf.inference.decisions import Decisions, confidence_of
from textclf.kernels import beam

_SURELY_LISTED = 30.0


def gains(shortlist: Shortlist) -> Array:
    """Each listed label's score above the last one's."""
    return shortlist.scores - shortlist.scores[:, -1:]


def sureness(shortlist: Shortlist) -> Array:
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
    """For multi-label, the `curve` is on the log odds of the confidence."""

    row_weights: Array = field(kw_only=True)  # members by two, on their `sureness`

    @classmethod
    def unchanged(cls, n_labels: int, multilabel: bool) -> ShortlistCalibration:
        """The one that leaves a member's probabilities as they are."""
        if multilabel:
            halves, of_last = np.full(n_labels, 0.5), np.array([[1.0, 0.0]])
            return cls(np.ones(1), np.zeros(n_labels), halves, row_weights=of_last)
        return cls(np.ones(1), np.full(n_labels, _SURELY_LISTED), row_weights=np.zeros((1, 2)))

    def decide(self, logits: Sequence[Shortlist]) -> Decisions:
        assert self.offsets is not None
        best = merged(logits, self.weights, self.offsets)
        of_rows = sum(sureness(one) @ w for one, w in zip(logits, self.row_weights, strict=True))
        scores = best.scores + np.asarray(of_rows)[:, None]
        if self.thresholds is not None:
            probabilities = sigmoid(scores)
            chosen = probabilities >= self.thresholds[best.labels]
            confidence = confidence_of(chosen, probabilities, multilabel=True)
            if self.curve is not None:
                confidence = sigmoid(self.curve[0] * log_odds(confidence) + self.curve[1])
            return Decisions(probabilities, chosen, confidence, columns=best.labels)
        probabilities = softmax(np.c_[scores, np.zeros(len(scores))])
        if self.curve is not None:
            _correct_first(probabilities, self.curve)
        preferred = scores if self.preference is None else scores + self.preference[best.labels]
        cells = np.arange(len(scores)), preferred.argmax(axis=1)
        chosen = np.zeros(scores.shape, np.bool_)
        chosen[cells] = True
        return Decisions(probabilities[:, :-1], chosen, probabilities[cells], columns=best.labels)

    def of_members(self, members: Array) -> ShortlistCalibration:
        return replace(self, weights=self.weights[members], row_weights=self.row_weights[members])


def log_odds(probabilities: Array) -> Array:
    """Kept finite."""
    clipped = np.clip(probabilities, 1e-13, 1 - 1e-13)
    return np.log(clipped / (1 - clipped))


def _correct_first(probabilities: Array, curve: Array) -> None:
    """In place: the first label's log odds follow the curve, and it stays the first."""
    first = np.clip(probabilities[:, 0], 1e-13, 1 - 1e-13)
    second_share = probabilities[:, 1] / (1 - first)
    corrected = sigmoid(curve[0] * log_odds(first) + curve[1])
    corrected = np.maximum(corrected, second_share / (1 + second_share))
    probabilities *= ((1 - corrected) / (1 - first))[:, None]
    probabilities[:, 0] = corrected
