"""A scorer's columns, mapped to every class of the data."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.inference.scorers import Scorer

# The logit of a class that the training rows lacked. Finite, so that no arithmetic gives NaN.
IMPOSSIBLE = -1e30
_HALVES = np.array([-0.5, 0.5])
Link = Literal["softmax", "one_vs_rest", "multilabel"]


@dataclass(frozen=True, eq=False)
class Classifier:
    """Gives a logit for every class, though its scorer may have been trained on only some.

    `learnt` flags the scorer's classes. Each other class has its `fixed` logit.
    """

    scorer: Scorer
    link: Link
    learnt: Array
    fixed: Array

    def widen(self, scores: Array, fill: Array | float) -> Array:
        """From the scorer's columns to all classes."""
        if scores.shape[1] == 1 and np.count_nonzero(self.learnt) == 2:
            scores = scores * _HALVES
        if scores.shape[1] == len(self.learnt):
            return scores
        full = np.empty((len(scores), len(self.learnt)))
        full[:] = fill
        full[:, self.learnt] = scores
        return full

    def logits(self, features: Any) -> Array:
        """Their softmax is the probabilities; for multi-label, each one's sigmoid is."""
        if not self.learnt.any():
            return np.tile(self.fixed, (len(features), 1))
        scores = np.asarray(self.scorer.scores(features))
        if self.link == "one_vs_rest":
            scores = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
        return self.widen(scores, self.fixed)
