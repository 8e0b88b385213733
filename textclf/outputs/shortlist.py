"""Scores over many labels, kept as each row's best few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.base.arrays import Array

LENGTH = 32


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Each row's best labels and their scores, the best first. Both are rows by places."""

    labels: Array
    scores: Array

    @classmethod
    def of(cls, scores: Array, length: int = LENGTH) -> Shortlist:
        """From rows by labels."""
        length = min(length, scores.shape[1])
        best = np.sort(np.argpartition(scores, -length)[:, -length:])
        values = np.take_along_axis(scores, best, axis=1)
        order = np.argsort(-values, kind="stable")
        labels, values = (np.take_along_axis(array, order, axis=1) for array in (best, values))
        return cls(labels.astype(np.int32), values.astype(np.float32))

    @classmethod
    def joined(cls, parts: Sequence[Shortlist]) -> Shortlist:
        labels, scores = zip(*((part.labels, part.scores) for part in parts), strict=True)
        return cls(np.concatenate(labels), np.concatenate(scores))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array | slice) -> Shortlist:
        return Shortlist(self.labels[rows], self.scores[rows])

    def dense(self, n_labels: int) -> Array:
        """Rows by labels. A label that is not listed scores as the last that is."""
        scores = np.repeat(self.scores[:, -1:], n_labels, axis=1)
        np.put_along_axis(scores, self.labels, self.scores, axis=1)
        return scores


Logits = Array | Shortlist


def joined(parts: Sequence[Any]) -> Logits:
    """The rows of all parts, which are of one form."""
    if isinstance(parts[0], Shortlist):
        return Shortlist.joined(parts)
    return np.concatenate(parts)
