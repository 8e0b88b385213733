"""The decision rule: from probabilities to the labels that are given, or withheld."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import SettingError
from textclf.outputs.predictions import Predictions
from textclf.rules.curves import ClassCurves, PrecisionCoverageCurve
from textclf.rules.goal import Goal
from textclf.tasks.base import Task


class Rule:
    """A goal with its thresholds, which held-out predictions set."""

    def __init__(
        self,
        goal: Goal,
        classes: Sequence[str],
        task: Task,
        coverage: PrecisionCoverageCurve | None = None,
        curves: ClassCurves | None = None,
    ) -> None:
        goal.check(classes, task)
        self.goal, self.classes, self.task = goal, classes, task
        self.positive, self.costs = (
            goal.positive_among(classes, task),
            goal.cost_table(classes, task),
        )
        self.least_confidence: float | None = None  # under which a row is withheld
        self.thresholds: Array | None = None  # by class; NaN where the model's own choice stands
        self.unmet: dict[str, float] = {}  # the most that is proven, by class or under ""
        if not (goal.precision or goal.recall):
            return
        if coverage is None:
            raise SettingError("This model has no out-of-fold scores: retrain it with cv.folds=5.")
        if goal.precision and self.positive is None and (not curves or self.gains == "coverage"):
            self.least_confidence = coverage.threshold_for(goal.precision)
            if self.least_confidence > 1:
                self.unmet[""] = coverage.most_proven("precision")
        elif curves is None:
            raise SettingError(
                "This model was saved before textclf kept each class's held-out scores. Retrain it "
                "to set a class's precision or recall."
            )
        else:
            self._set_thresholds(curves)

    def among(self, labels: Sequence[str]) -> Rule:
        """For scoring its labels where the classes are numbered as in `labels`."""
        other = copy(self)
        other.positive = self.goal.positive_among(labels, self.task)
        other.costs = self.goal.cost_table(labels, self.task)
        return other

    @property
    def positive_name(self) -> str:
        """Such as `spam`; or of ordered levels, `at least high`."""
        return "" if self.positive is None else self.task.positive_name(self.positive, self.classes)

    @property
    def gains(self) -> str:
        """The score that it makes the most of, while it meets its goal."""
        if self.costs:
            return "cost"
        if self.goal.recall:
            return "precision"
        return self.task.precision_gains if self.positive is None else "recall"

    @property
    def may_abstain(self) -> bool:
        if self.costs:
            return self.costs.of_abstaining is not None
        return bool(self.goal.precision) and self.positive is None

    def apply(self, predictions: Predictions) -> Predictions:
        """With the rule's labels, and flags for the rows that it withholds.

        A rule that may abstain always does so on novel texts. No rule changes the label of a text
        that is out of distribution, since its thresholds were not set on such texts.
        """
        withheld: Any = predictions.is_novel if self.may_abstain else None
        if self.least_confidence is not None:
            is_unsure = predictions.confidence < self.least_confidence
            return replace(predictions, withheld=withheld | is_unsure)
        if self.costs:
            chosen, expected = self.costs.cheapest(predictions)
            if self.costs.of_abstaining is not None:
                withheld |= expected > self.costs.of_abstaining
        elif self.thresholds is not None:
            thresholds = predictions.at_places(self.thresholds)
            # The thresholds are held-out probabilities, which are kept in single precision.
            passes = (
                predictions.as_positive(predictions.probabilities.astype(np.float32)) >= thresholds
            )
            chosen = self.task.choose(predictions, ~np.isnan(thresholds), passes)
        else:
            return predictions
        chosen = np.where(predictions.is_out_of_distribution[:, None], predictions.chosen, chosen)
        ruled = self.task.with_labels(predictions, chosen)
        return replace(ruled, withheld=withheld, chosen_by_model=predictions.chosen)

    def _set_thresholds(self, curves: ClassCurves) -> None:
        precision, recall = self.goal.precision, self.goal.recall
        self.thresholds = np.full(len(self.classes), np.nan)
        for k in range(len(self.classes)) if self.positive is None else [self.positive]:
            curve = curves[k]
            if precision:
                self.thresholds[k] = curve.threshold_for(precision)
                if k == self.positive and self.thresholds[k] > 1:
                    self.thresholds[k] = curve.threshold_near(precision)
            elif recall:
                self.thresholds[k] = curve.threshold_for_recall(recall)
            most = curve.most_proven("precision" if precision else "recall")
            if most < (precision or recall or 0):
                self.unmet[self.positive_name or self.classes[k]] = most
        if self.may_abstain and len(self.unmet) == len(self.classes):
            self.least_confidence = np.inf  # an empty list would claim that no label applies

    @property
    def warning(self) -> str | None:
        """Says so if the held-out rows cannot support the goal."""
        if not self.unmet:
            return None
        precision, names = self.goal.precision, list(self.unmet)
        most = f"They support at most {np.floor(1000 * max(self.unmet.values())) / 1000:g}."
        if names == [""]:
            return f"The training scores do not support {self.goal} for any row. {most}"
        which = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")
        verb = "are" if names[1:] else "is"
        outcome = "never predicted" if precision else "predicted as freely as they allow"
        assert self.thresholds is not None
        if self.positive is not None and np.isnan(self.thresholds[self.positive]):
            outcome = "left to the model: no held-out row of it was found"
        if precision and self.positive is not None and np.isfinite(self.thresholds[self.positive]):
            outcome = (
                "predicted at the threshold that reached it on them, and new rows may fall short"
            )
        return (
            f"The training scores do not support {self.goal}, so {which} {verb} {outcome}. {most}"
        )
