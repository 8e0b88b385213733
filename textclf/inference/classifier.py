"""A scorer's columns, mapped to every class of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, check_optional
from textclf.inference.scorers import Scorer
from textclf.outputs.logits import for_each_class, softmax, standardized
from textclf.outputs.shortlist import Shortlist
from textclf.tasks.base import Task

VALUE = "value"
_LARGEST_LISTED = 100.0
_PATH = (np.arange(32) + 0.5) / 32
_CELLS_A_STEP = 1 << 20


@dataclass(frozen=True, eq=False)
class Classifier:
    """Gives a logit for every class, though its scorer may have been trained on only some.

    `learnt` flags the scorer's classes. Each other class has its `fixed` logit.
    """

    scorer: Scorer
    link: str  # see Task.link; or VALUE, if the scorer itself gives that estimate
    learnt: Array
    fixed: Array
    standardize: bool = False  # each row's logits, so that no long text dominates a blend
    levels: Array | None = None  # the classes' values, if it gives its estimate of the label's

    def widen(self, scores: Array, fill: Array | float) -> Array:
        """From the scorer's columns to all classes."""
        scores = for_each_class(scores, int(np.count_nonzero(self.learnt)))
        if scores.shape[1] == len(self.learnt):
            return scores
        return np.where(self.learnt, scores[:, np.maximum(np.cumsum(self.learnt) - 1, 0)], fill)

    def logits(self, features: Any) -> Array:
        """Rows by classes; or with `levels`, one column of estimates."""
        if self.link == VALUE:
            return self.scorer.scores(features)
        logits = self._class_logits(features)
        return logits if self.levels is None else softmax(logits) @ self.levels[:, None]

    def _class_logits(self, features: Any) -> Array:
        if not (self.learnt.any() and len(features)):
            return np.tile(self.fixed, (len(features), 1))
        scores = self.scorer.scores(features)
        if self.link == "one_vs_rest":
            scores = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
        logits = self.widen(scores, self.fixed)
        return standardized(logits) if self.standardize else logits

    def for_task(self, task: Task, features: Any) -> Any:
        """The logits, in the form that the task keeps."""
        length = task.shortlist_length
        return self.shortlist(features, length) if length else self.logits(features)

    def shortlist(self, features: Any, length: int) -> Shortlist:
        """Each row's largest logits. No more than a few rows are ever held for all classes."""
        if (best := self.scorer.shortlist(features, length)) is not None:
            return self._with_certain(np.flatnonzero(self.learnt)[best.labels], best.scores)
        step, parts = max(_CELLS_A_STEP // len(self.learnt), 1), []
        for first in range(0, max(len(features), 1), step):
            logits = self.logits(features.slice(first, first + step))
            if self.link == "softmax":
                logits = logits - logits.max(axis=1, keepdims=True)
            parts.append(Shortlist.of(np.clip(logits, -_LARGEST_LISTED, _LARGEST_LISTED), length))
        return Shortlist.joined(parts)

    def contributions(self, row: Any) -> Array | None:
        """One row's logits in parts: a row for each of its entries, and last what is left."""
        if (explained := self.scorer.contributions(row)) is None:
            return None
        if self.link == VALUE:
            return np.vstack(explained)
        by_entry, rest = self.widen(explained[0], 0.0), self.widen(explained[1][None], self.fixed)
        parts = np.vstack([by_entry, rest])
        if self.levels is not None:
            return _on_the_mean(parts, self.levels, self.logits(row).item())
        if not self.standardize:
            return parts
        centred = parts - parts[:, self.learnt].mean(axis=1, keepdims=True)
        return centred / (parts.sum(axis=0)[self.learnt].std() + 1e-6)

    def check(self, width: int, n_classes: int) -> None:
        check_array(self.learnt, "b1", n_classes)
        check_array(self.fixed, "f8", n_classes)
        check_optional(self.levels, "f8", n_classes)
        self.scorer.check(width, 1 if self.link == VALUE else int(self.learnt.sum()))

    def _with_certain(self, labels: Array, scores: Array) -> Shortlist:
        """The labels that every training row had come first."""
        for label in np.flatnonzero(~self.learnt & (self.fixed > 0)):
            labels = np.insert(labels[:, :-1], 0, label, axis=1)
            scores = np.insert(scores[:, :-1], 0, _LARGEST_LISTED, axis=1)
        return Shortlist(labels.astype(np.int32), scores)


def _on_the_mean(parts: Array, levels: Array, mean: float) -> Array:
    """The parts of a row's logits, as parts of the mean that they give (integrated gradients)."""
    probabilities = softmax(parts[-1] + _PATH[:, None] * parts[:-1].sum(axis=0))
    slopes = probabilities * (levels - probabilities @ levels[:, None])
    by_entry = parts[:-1] @ slopes.mean(axis=0)
    return np.append(by_entry, mean - by_entry.sum())[:, None]
