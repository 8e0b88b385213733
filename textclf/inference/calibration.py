"""From members' logits to probabilities and labels.

1. The logits are weighted and summed, and each class's offset is added. For one member of two
   classes this is Platt scaling; for several members it is their blend.
2. The softmax is mixed with the classes' shares, by how often the model is sure and wrong.
3. A logistic curve corrects the probability of the most probable class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.inference.decisions import Decisions, confidence_of

ODDS_LIMIT, RUNNER_UP_POWER = 30.0, -0.98


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns members' logits into probabilities, and chooses the labels."""

    weights: Array  # one a member
    offsets: Array | None = None  # one a class, as are the next three
    thresholds: Array | None = None  # for multi-label only
    priors: Array | None = None
    preference: Array | None = None  # added to the logits that choose the label, and to no other
    keeps_label: bool = False  # the label is the member's own, whichever class is most probable
    bonus: float = 0.0  # added to the logit of the member's own label
    doubt: float = 0.0  # the share of each probability that is taken from `priors`
    curve: Array | None = None  # slope and intercept, on the most probable class's log odds

    def weighted(self, logits: Sequence[Array]) -> Array:
        total = self.weights[0] * logits[0]
        for weight, member in zip(self.weights[1:], logits[1:], strict=True):
            total += weight * member
        return np.asarray(total)

    def combine(self, logits: Sequence[Array]) -> Array:
        """The calibrated logits."""
        total = self.weighted(logits)
        return total if self.offsets is None else total + self.offsets

    def decide(self, logits: Sequence[Any]) -> Decisions:
        if self.thresholds is not None:
            probabilities = self.label_probabilities(logits)
            chosen = probabilities >= self.thresholds
            confidence = confidence_of(chosen, probabilities, multilabel=True)
            return Decisions(probabilities, chosen, confidence)
        scores = self.weighted(logits)
        rows = np.arange(len(scores))
        labels = scores.argmax(axis=1) if self.keeps_label else None
        if self.offsets is not None:
            scores += self.offsets
        if self.bonus:
            scores[rows, labels] += self.bonus
        if self.preference is not None:
            labels = (scores + self.preference).argmax(axis=1)
        probabilities = self._doubted(softmax(scores))
        most_probable = probabilities.argmax(axis=1)
        if self.curve is not None:
            _correct_winners(probabilities, (rows, most_probable), self.curve)
        cells = rows, most_probable if labels is None else labels
        chosen = np.zeros(scores.shape, np.bool_)
        chosen[cells] = True
        return Decisions(probabilities, chosen, probabilities[cells])

    def label_probabilities(self, logits: Sequence[Array]) -> Array:
        """For multi-label."""
        return self._doubted(sigmoid(self.combine(logits)))

    def _doubted(self, probabilities: Array) -> Array:
        if self.priors is not None:
            probabilities *= 1 - self.doubt
            probabilities += self.doubt * self.priors
        return probabilities

    def of_members(self, members: Array) -> Calibration:
        return replace(self, weights=self.weights[members])


def winner_log_odds(others: Array) -> Array:
    """The winning class's log odds, from the other classes' summed odds against it."""
    return -np.log(np.maximum(others, np.exp(-ODDS_LIMIT)))


def softmax(scores: Array) -> Array:
    """In place."""
    scores -= scores[np.arange(len(scores)), scores.argmax(axis=1)][:, None]
    np.exp(scores, out=scores)
    scores /= np.einsum("ij->i", scores)[:, None]
    return scores


def _correct_winners(probabilities: Array, winners: tuple[Array, Array], curve: Array) -> None:
    """In place: the winners' log odds follow the curve, and the other classes share the rest."""
    before = probabilities[winners]
    probabilities[winners] = 0
    others = np.einsum("ij->i", probabilities) / before
    runner_up = probabilities[winners[0], probabilities.argmax(axis=1)] / before
    wanted = np.exp(-(curve[0] * winner_log_odds(others) + curve[1]))
    # The runner-up may come close to the winner, and never past it. The power keeps the
    # rows in order where this bound holds.
    scales = np.minimum(
        wanted / (others + 1e-300), np.maximum(runner_up, 1e-300) ** RUNNER_UP_POWER
    )
    after = 1 / (1 + scales * others)
    probabilities *= (scales * after / before)[:, None]
    probabilities[winners] = after


def sigmoid(logits: Array) -> Array:
    """The logistic function, without overflow."""
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 700.0))))


def uncalibrated(classes: int, multilabel: bool) -> Calibration:
    """The calibration that changes nothing."""
    if multilabel:
        return Calibration(np.ones(1), np.zeros(classes), thresholds=np.full(classes, 0.5))
    return Calibration(np.ones(1))
