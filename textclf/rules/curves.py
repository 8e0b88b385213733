"""How many rows can be labelled at a wanted precision, scored from out-of-fold predictions."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, check_offsets, require

_POINTS = 400
_NEARLY = 0.05
_Z = 1.96  # a one-sided 97.5% bound


@dataclass(frozen=True, eq=False)
class PrecisionCoverageCurve:
    """The evidence for how precise the confident predictions are.

    At each falling confidence threshold: the rows at or above it, and how many were right. These
    are new texts, each counted once. Where many rows had copies, `by_rows` has the same for rows
    like the file's, and a goal must be met on both. Above the `ceiling`, which no new text is
    expected to reach, it need only be met on those. A ceiling of 0 says that all follow templates.
    """

    thresholds: Array
    accepted: Array
    correct: Array
    design_effect: float = 1.0  # this many rows carry the evidence of one independent row
    by_rows: PrecisionCoverageCurve | None = None
    ceiling: float = 1.0

    @classmethod
    def of(cls, confidence: Array, right: Array) -> PrecisionCoverageCurve:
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
        thresholds, bounds = self._proven_precision
        enough = np.flatnonzero(bounds >= precision)
        if not len(enough):
            return float("inf")
        return 0.0 if enough[-1] == len(thresholds) - 1 else float(thresholds[enough[-1]])

    def threshold_near(self, precision: float) -> float:
        """The surest threshold at which `precision` was seen and is nearly proven; else inf."""
        bounds = np.where(self.precision >= precision, self._precision_bounds, 0)
        if bounds.max() <= max(precision - _NEARLY, 0):
            return float("inf")
        return float(self.thresholds[bounds.argmax()])

    def threshold_for_recall(self, recall: float) -> float:
        """The highest whose lower bound reaches `recall`, else the lowest. NaN if there is none."""
        if self.by_rows is not None and not self.ceiling:
            return self.by_rows.threshold_for_recall(recall)
        enough, thresholds = np.flatnonzero(self._recall_bounds >= recall), self.thresholds[:-1]
        return float(thresholds[enough[0] if len(enough) else -1]) if len(thresholds) else np.nan

    def most_proven(self, quantity: str) -> float:
        """The highest precision or recall that the evidence supports."""
        if quantity == "recall" and self.by_rows is not None and not self.ceiling:
            return self.by_rows.most_proven(quantity)
        bounds = self._recall_bounds if quantity == "recall" else self._proven_precision[1]
        return float(bounds.max(initial=0))

    def check(self) -> None:
        _check_counts(self)
        if self.by_rows is not None:
            self.by_rows.check()

    @property
    def _proven_precision(self) -> tuple[Array, Array]:
        """Falling thresholds, and the precision that is proven at each."""
        if (rows := self.by_rows) is None:
            return self.thresholds, self._precision_bounds
        is_above = rows.thresholds > self.ceiling
        return (
            np.append(rows.thresholds[is_above], self.thresholds),
            np.append(rows._precision_bounds[is_above], self._precision_bounds),
        )

    @property
    def _precision_bounds(self) -> Array:
        bounds = wilson_lower_bound(self.precision, self.accepted / self.design_effect)
        return (
            bounds if self.by_rows is None else self._least(bounds, self.by_rows._precision_bounds)
        )

    @property
    def _recall_bounds(self) -> Array:
        """Without the last point, which counts even a label that is off its row's shortlist."""
        positives = max(int(self.correct[-1]), 1)
        bounds = wilson_lower_bound(self.correct[:-1] / positives, positives / self.design_effect)
        return bounds if self.by_rows is None else self._least(bounds, self.by_rows._recall_bounds)

    def _least(self, bounds: Array, by_rows: Array) -> Array:
        """At each of these thresholds, the lower of its bound and that of `by_rows`."""
        assert self.by_rows is not None
        if not len(by_rows):
            return bounds
        ours, theirs = self.thresholds[: len(bounds)], self.by_rows.thresholds[: len(by_rows)]
        return np.minimum(bounds, np.interp(-ours, -theirs, by_rows))


def wilson_lower_bound(seen: Array, rows: Array | float) -> Array:
    """Of a share that was `seen` on this many rows."""
    spread = _Z * np.sqrt(seen * (1 - seen) / rows + _Z**2 / (4 * rows**2))
    return np.asarray((seen + _Z**2 / (2 * rows) - spread) / (1 + _Z**2 / rows))


@dataclass(frozen=True, eq=False)
class ClassCurves:
    """The same for each class's probability, packed end to end. Each ends with every row."""

    offsets: Array
    thresholds: Array
    accepted: Array
    correct: Array
    design_effect: float
    by_rows: ClassCurves | None = None
    ceilings: Array | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, k: int) -> PrecisionCoverageCurve:
        part = slice(self.offsets[k], self.offsets[k + 1])
        counts = self.thresholds[part], self.accepted[part], self.correct[part]
        if self.by_rows is None or self.ceilings is None:
            return PrecisionCoverageCurve(*counts, self.design_effect)
        return PrecisionCoverageCurve(
            *counts, self.design_effect, self.by_rows[k], float(self.ceilings[k])
        )

    def check(self, n_classes: int) -> None:
        _check_counts(self)
        check_offsets(self.offsets, len(self.thresholds))
        require(len(self) == n_classes and np.diff(self.offsets).all(), "the classes' curves")
        if self.by_rows is not None:
            check_array(self.ceilings, "f8", n_classes)
            self.by_rows.check(n_classes)


def _check_counts(curve: PrecisionCoverageCurve | ClassCurves) -> None:
    require(curve.design_effect >= 1, "the design effect")
    check_array(curve.thresholds, "f8", None)
    check_array(curve.accepted, "i8", len(curve.thresholds))
    check_array(curve.correct, "i8", len(curve.thresholds))
