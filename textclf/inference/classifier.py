"""A scorer's columns, mapped to every class of the data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from textclf.base.strings import Array
from textclf.inference.scorers import Scorer
from textclf.kernels.sparse import Sparse

# The logit of a class that the training rows lacked. Finite, so that no arithmetic gives NaN.
IMPOSSIBLE = -1e30
_HALVES = np.array([-0.5, 0.5])
Link = Literal["softmax", "one_vs_rest", "multilabel"]


@dataclass(frozen=True, eq=False)
class Classifier:
    """`learnt` flags the classes that the scorer has; each other one scores its `fixed` value."""

    scorer: Scorer
    link: Link
    learnt: Array
    fixed: Array
    standardize: bool = False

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

    def logits(self, features: Sparse) -> Array:
        """Their softmax is the probabilities; for multi-label, each one's sigmoid is."""
        scores = self.scorer.scores(features)
        if self.link == "one_vs_rest":
            scores = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
        logits = self.widen(scores, self.fixed)
        return standardized(logits) if self.standardize else logits


def standardized(logits: Array) -> Array:
    """Each row at mean 0 and spread 1, so that a long text does not outvote other members."""
    possible = logits > IMPOSSIBLE / 2
    centred = logits - logits.mean(axis=1, where=possible, keepdims=True)
    return np.where(possible, centred / spread_of(logits), logits)


def spread_of(logits: Array) -> Array:
    possible = logits > IMPOSSIBLE / 2
    return (logits * possible).std(axis=1, where=possible, keepdims=True) + 1e-6
