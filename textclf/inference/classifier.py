"""A scorer's columns, mapped to every class of the data."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.base.shortlist import LENGTH, Shortlist
from textclf.inference.scorers import Scorer
from textclf.inference.tree_scorer import LabelTrees

# The logit of a class that the training rows lacked. Finite, so that no arithmetic gives NaN.
IMPOSSIBLE = -1e30
_LARGEST_LISTED = 100.0
_CELLS_A_STEP = 1 << 20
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

    def shortlist(self, features: Any) -> Shortlist:
        """Each row's largest logits. No more than a few rows are ever held for all classes."""
        if isinstance(self.scorer, LabelTrees) and np.count_nonzero(self.learnt) >= LENGTH:
            best = self.scorer.shortlist(features, LENGTH)
            return self._with_certain(np.flatnonzero(self.learnt)[best.labels], best.scores)
        step, parts = max(_CELLS_A_STEP // len(self.learnt), 1), []
        for first in range(0, max(len(features), 1), step):
            rows = slice(first, first + step)
            some = (
                features[rows] if isinstance(features, list) else features.slice(first, rows.stop)
            )
            logits = self.logits(some) if len(some) else np.empty((0, len(self.learnt)))
            if self.link == "softmax":
                logits = logits - logits.max(axis=1, keepdims=True)
            parts.append(Shortlist.of(np.clip(logits, -_LARGEST_LISTED, _LARGEST_LISTED)))
        return Shortlist.joined(parts)

    def _with_certain(self, labels: Array, scores: Array) -> Shortlist:
        """The labels that every training row had come first."""
        for label in np.flatnonzero(~self.learnt & (self.fixed > 0)):
            labels = np.insert(labels[:, :-1], 0, label, axis=1)
            scores = np.insert(scores[:, :-1], 0, _LARGEST_LISTED, axis=1)
        return Shortlist(labels.astype(np.int32), scores)
