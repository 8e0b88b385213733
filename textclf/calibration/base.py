"""What a calibration is, and what fits one. A blend is a calibration of several members."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, check_optional
from textclf.base.targets import Targets
from textclf.metrics.scores import label_scores
from textclf.outputs.logits import log_odds
from textclf.outputs.predictions import Predictions

NEGLIGIBLE = 0.001  # of the log loss
LEAST_WEIGHT = 1e-3  # keeps the ranking when no row is right
_GAIN_BY_CHANCE = 6.0  # of the summed log loss
_PRIOR_DISCOUNTS = 0.25, 0.5, 0.75, 1.0


@dataclass(frozen=True, eq=False)
class Calibration(ABC):
    """Turns members' logits into probabilities, and chooses the labels."""

    weights: Array  # one a member
    offsets: Any = None  # one a class

    @abstractmethod
    def predict(self, logits: Sequence[Any]) -> Predictions: ...

    def scores(self, logits: Sequence[Any]) -> Array:
        """What it predicts, as features for a model that is stacked on it."""
        return log_odds(self.predict(logits).probabilities)

    @property
    def stages(self) -> tuple[Calibration, ...]:
        """Those that give the probabilities: itself, unless it is a cascade."""
        return (self,)

    def with_stages(self, change: Callable[[Any], Any]) -> Self:
        return cast(Self, change(self))

    def stage_for(self, logits: Sequence[Any]) -> Calibration:
        """The one that gives these logits of one row their probabilities."""
        return self

    def rows_to_score(self, logits: Sequence[Any]) -> Array | None:
        """Those that it needs of the next member, given the `logits` so far. None for all."""
        return None

    def of_members(self, members: Array) -> Self:
        return replace(self, weights=self.weights[members])

    def for_labels_only(self) -> Self:
        """One that chooses the same labels, with less work."""
        return self

    def centred(self, logits: Array) -> Array:
        """The logits, less any part that does not change the probabilities."""
        return logits

    def check(self, n_members: int, n_classes: int) -> None:
        check_array(self.weights, "f8", n_members)
        for name in "offsets", "thresholds", "priors", "preference":
            check_optional(getattr(self, name, None), "f8", n_classes)
        check_optional(getattr(self, "curve", None), "f8", 2)


@dataclass(frozen=True)
class CalibrationSettings:
    """Which calibration is wanted."""

    metric: str  # that thresholds and preferences are chosen for
    calibrates: bool = True
    keeps_label: bool = False  # the label is the members' own, whichever class is most probable
    blends: bool = False  # members that add nothing are dropped


class Calibrator[Fitted: Calibration](ABC):
    """Fits calibrations by log loss, on flagged subsets of the same held-out rows.

    Rows are sampled in proportion to their `weights`.
    """

    scales: Array  # of each member's logits
    sample_size: int  # the rows on which a fitted calibration is tried

    def __init__(self, logits: Sequence[Any], labels: Targets, weights: Array | None) -> None:
        self.logits, self.labels, self.weights = logits, labels, weights

    @staticmethod
    def identity(n_classes: int) -> Fitted:
        """The calibration that leaves one member's probabilities as they are."""
        raise NotImplementedError

    def unchanged(self) -> Fitted:
        return self.identity(self.labels.n_labels)

    @abstractmethod
    def fit(self, flags: Array, members: Array, start: Fitted | None, keeps_label: bool) -> Fitted:
        """The members' weights, with 0 for any that is not listed, and simple offsets."""

    @abstractmethod
    def loss(self, flags: Array, calibration: Fitted) -> float:
        """The summed log loss on a sample of the flagged rows."""

    def completed(self, flags: Array, calibration: Fitted) -> Fitted:
        """With what is fitted once the weights are known."""
        return calibration

    def tuned(self, flags: Array, calibration: Fitted, settings: CalibrationSettings) -> Fitted:
        """With the choice of labels that suits the metric.

        Macro-F1 counts each class alike, so a blend's labels discount part of the classes' priors.
        """
        if not settings.blends or settings.keeps_label or settings.metric != "f1_macro":
            return calibration

        def macro_f1(choice: Fitted) -> float:
            predictions, labels = self.predict(flags, choice)
            return label_scores(labels, predictions.labels(labels.n_labels)).values["f1_macro"]

        priors, as_it_is = np.log1p(self.sizes(flags)), cast(Any, calibration)
        others = [replace(as_it_is, preference=-share * priors) for share in _PRIOR_DISCOUNTS]
        return max([calibration, *others], key=macro_f1)

    def calibrate(
        self, settings: CalibrationSettings, flags: Array | None = None, start: Fitted | None = None
    ) -> Fitted:
        """On the flagged rows, by default all. A `start` nearby saves steps."""
        flags = np.ones(len(self.labels), np.bool_) if flags is None else flags
        if not settings.calibrates:
            calibration = self.unchanged()
        elif settings.blends:  # from no start, since that saw other rows when it chose members
            calibration = self._blend(flags, settings.keeps_label)
        else:
            calibration = self.fit(flags, np.arange(len(self.logits)), start, settings.keeps_label)
        if not flags.any():
            return calibration
        if settings.calibrates:
            calibration = self.completed(flags, calibration)
        return self.tuned(flags, calibration, settings)

    def weigh(self, flags: Array) -> Fitted:
        """Fit all members' weights, then drop the weakest while that costs next to nothing."""
        calibration = self.fit(flags, np.arange(len(self.logits)), None, False)
        allowed = (1 + NEGLIGIBLE) * self.loss(flags, calibration)
        while len(used := np.flatnonzero(calibration.weights)) > 1:
            weakest = self.shares(calibration)[used].argmin()
            smaller = self.fit(flags, np.delete(used, weakest), calibration, False)
            if self.loss(flags, smaller) > allowed:
                break
            calibration = smaller
        return calibration

    def shares(self, calibration: Calibration) -> Array:
        """How much each member moves the blend, as parts of 1."""
        pulls = calibration.weights * self.scales
        return pulls / pulls.sum()

    def sizes(self, flags: Array) -> Array:
        """How many of the flagged rows have each label."""
        codes = self.labels.codes[np.repeat(flags, np.diff(self.labels.offsets))]
        return np.bincount(codes, minlength=self.labels.n_labels)

    def sample(self, flags: Array, calibration: Fitted, size: int) -> tuple[list[Any], Targets]:
        """The logits of the members in use and the labels, for some of the flagged rows."""
        rows = sample_rows(np.flatnonzero(flags), size, self.weights)
        used = np.flatnonzero(calibration.weights).tolist()
        return [self.logits[member][rows] for member in used], self.labels.take(rows)

    def predict(self, flags: Array, calibration: Fitted) -> tuple[Predictions, Targets]:
        """For a sample of the flagged rows, with their labels."""
        logits, labels = self.sample(flags, calibration, self.sample_size)
        return calibration.of_members(np.flatnonzero(calibration.weights)).predict(logits), labels

    def of_all_members(self, members: Array, scaled_weights: Array) -> Array:
        """These members' weights on their own scales, and 0 for the others."""
        if not scaled_weights.max() > LEAST_WEIGHT:
            scaled_weights[scaled_weights.argmax()] = LEAST_WEIGHT
        weights = np.zeros(len(self.logits))
        weights[members] = scaled_weights / self.scales[members]
        return weights

    def _blend(self, flags: Array, keeps_label: bool) -> Fitted:
        """The blend if a likelihood-ratio test prefers it to the first member, or else that member.

        The other folds' models were trained on the scored fold, so a choice among members that
        differ only by chance would flatter it.
        """
        blend, first = self.weigh(flags), self.fit(flags, np.array([0]), None, False)
        best = (
            blend if self.loss(flags, first) - self.loss(flags, blend) > _GAIN_BY_CHANCE else first
        )
        return self.fit(flags, np.flatnonzero(best.weights), None, True) if keeps_label else best


def sample_rows(rows: Array, wanted: int, weights: Array | None) -> Array:
    """A systematic sample of `rows`, in which a heavy row may recur."""
    if weights is None or not weights[rows].any():
        return np.asarray(rows[evenly_spaced(len(rows), wanted)])
    totals = np.cumsum(weights[rows])
    count = min(int(np.count_nonzero(weights[rows])), wanted)
    return np.asarray(rows[np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)])


def evenly_spaced(rows: int, wanted: int) -> Array:
    """At most `wanted` places among this many rows."""
    return np.linspace(0, rows - 1, min(rows, wanted)).astype(np.int64)
