"""How many rows can be labelled at a wanted precision, scored from out-of-fold predictions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array

_POINTS = 400
_Z = 1.96  # a one-sided 97.5% bound


@dataclass(frozen=True, eq=False)
class Coverage:
    """The evidence for how precise the confident predictions are.

    At each falling confidence threshold: the rows at or above it, and how many were right.
    """

    thresholds: Array
    accepted: Array
    correct: Array
    design_effect: float = 1.0  # this many rows carry the evidence of one independent row

    @classmethod
    def of(cls, confidence: Array, right: Array) -> Coverage:
        ordered, ordered_right = np.sort(confidence), np.sort(confidence[right])
        places = np.linspace(0, len(ordered) - 1, _POINTS).astype(np.int64)
        thresholds = np.unique(ordered[places])[::-1].copy()
        accepted, correct = (
            len(a) - np.searchsorted(a, thresholds) for a in (ordered, ordered_right)
        )
        return cls(thresholds, accepted, correct)

    @property
    def precision(self) -> Array:
        return np.asarray(self.correct / self.accepted)

    @property
    def share(self) -> Array:
        return np.asarray(self.accepted / self.accepted[-1])

    def threshold_for(self, precision: float) -> float:
        """The lowest threshold whose Wilson lower bound reaches `precision`; inf if none does."""
        rows, seen = self.accepted / self.design_effect, self.precision
        spread = _Z * np.sqrt(seen * (1 - seen) / rows + _Z**2 / (4 * rows**2))
        bounds = (seen + _Z**2 / (2 * rows) - spread) / (1 + _Z**2 / rows)
        enough = np.flatnonzero(bounds >= precision)
        if not len(enough):
            return float("inf")
        return 0.0 if enough[-1] == len(rows) - 1 else float(self.thresholds[enough[-1]])
