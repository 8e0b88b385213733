"""The decision rule: from probabilities to the labels that are given, or withheld."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import SettingError, suggest
from textclf.data.label_names import label_key
from textclf.inference.costs import Costs, CostTable
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.decisions import Decisions, confidence_of

NONE = "none"  # as an override of the positive class, drops the saved rule


@dataclass(frozen=True, eq=False)
class Rule:
    """What the user wants of the labels. With no field set, they are the model's own."""

    positive: str | None = None
    precision: float | None = None
    recall: float | None = None
    costs: Costs | None = None

    def __post_init__(self) -> None:
        for name, share in ("precision", self.precision), ("recall", self.recall):
            if share is not None and not (isinstance(share, Real) and 0 < share < 1):
                raise SettingError(
                    f"The {name} must be between 0 and 1, such as 0.95, not {share!r}."
                )
        if sum(bool(goal) for goal in (self.precision, self.recall, self.costs)) > 1:
            raise SettingError("A decision rule has one goal: a precision, a recall or costs.")

    @property
    def has_goal(self) -> bool:
        return bool(self.precision or self.recall or self.costs)

    def overridden(
        self, positive: Any, precision: Any, recall: Any, classes: Sequence[str]
    ) -> Rule:
        """A new goal replaces the saved one, and keeps its class unless another is named."""
        rule = self
        if precision is not None or recall is not None:
            rule = Rule(self.positive, precision, recall)
        if positive is None:
            return rule
        if positive == NONE and not (NONE in classes and rule is not self):
            return Rule(None, precision, recall)
        if not rule.has_goal:
            raise SettingError("A positive class needs a precision or a recall to aim for.")
        return replace(rule, positive=str(positive))

    def positive_among(self, classes: Sequence[str]) -> int | None:
        """The positive class's number. Its letter case matters only if two classes differ by it."""
        if self.positive is None:
            return None
        if self.positive in classes:
            return classes.index(self.positive)
        keys = [label_key(name, False) for name in classes]
        if keys.count(label_key(self.positive, False)) != 1:
            hint = suggest(self.positive, classes)
            raise SettingError(
                f"The positive class {self.positive!r} is not one of the classes. {hint}"
            )
        return keys.index(label_key(self.positive, False))

    def check(self, classes: Sequence[str], multilabel: bool) -> None:
        """Raise if it cannot apply to these classes."""
        positive = self.positive_among(classes)
        if self.recall and positive is None and not multilabel:
            raise SettingError("A recall is of one class: name it as the positive class.")
        if self.costs:
            CostTable(self.costs, classes, positive, multilabel)


class Policy:
    """A rule with its thresholds, which held-out predictions set."""

    def __init__(
        self,
        rule: Rule,
        classes: Sequence[str],
        multilabel: bool,
        coverage: Coverage | None,
        curves: ClassCurves | None,
    ) -> None:
        rule.check(classes, multilabel)
        self.rule, self.classes, self.multilabel = rule, classes, multilabel
        self.positive = rule.positive_among(classes)
        self.costs = (
            CostTable(rule.costs, classes, self.positive, multilabel) if rule.costs else None
        )
        self.least_confidence: float | None = None  # under which a row is withheld
        self.thresholds: Array | None = None  # by class; NaN where the model's own choice stands
        self.unmet: dict[str, float] = {}  # the most that can be promised, by class or under ""
        if not (rule.precision or rule.recall):
            return
        if coverage is None:
            raise SettingError("This model has no out-of-fold scores: retrain it with cv.folds=5.")
        if rule.precision and self.positive is None and (curves is None or not multilabel):
            self.least_confidence = coverage.threshold_for(rule.precision)
            if self.least_confidence > 1:
                self.unmet[""] = coverage.most_promised("precision")
        elif curves is None:
            raise SettingError(
                "This model was saved before textclf kept each class's held-out scores. Retrain it "
                "to set a class's precision or recall."
            )
        else:
            self._set_thresholds(curves)

    def among(self, labels: Sequence[str]) -> Policy:
        """For scoring its decisions where the classes are numbered as in `labels`."""
        other = copy(self)
        other.positive = self.rule.positive_among(labels)
        if self.rule.costs:
            other.costs = CostTable(self.rule.costs, labels, other.positive, self.multilabel)
        return other

    @property
    def may_abstain(self) -> bool:
        if self.costs:
            return self.costs.of_abstaining is not None
        return bool(self.rule.precision) and self.positive is None

    def apply(
        self, decided: Decisions, is_unfamiliar: Array, lacks_basis: Array
    ) -> tuple[Decisions, Array]:
        """The decisions under the rule, and flags for the rows that it withholds.

        A rule that may abstain always does so on unfamiliar texts. No rule changes the label of a
        text that lacks a basis, since its thresholds were not set on such texts.
        """
        withheld = (is_unfamiliar | lacks_basis) & self.may_abstain
        if self.least_confidence is not None:
            return decided, withheld | (decided.confidence < self.least_confidence)
        if self.costs:
            chosen, expected = self.costs.cheapest(decided)
            if self.costs.of_abstaining is not None:
                withheld |= expected > self.costs.of_abstaining
        elif self.thresholds is not None:
            chosen = self._chosen(decided, self.thresholds)
        else:
            return decided, withheld
        chosen[lacks_basis] = decided.chosen[lacks_basis]
        confidence = confidence_of(chosen, decided.probabilities, self.multilabel)
        return replace(decided, chosen=chosen, confidence=confidence), withheld

    def _set_thresholds(self, curves: ClassCurves) -> None:
        precision, recall = self.rule.precision, self.rule.recall
        self.thresholds = np.full(len(self.classes), np.nan)
        for k in range(len(self.classes)) if self.positive is None else [self.positive]:
            curve = curves[k]
            if precision:
                self.thresholds[k] = curve.threshold_for(precision)
                if k == self.positive and self.thresholds[k] > 1:
                    self.thresholds[k] = curve.threshold_near(precision)
            elif recall:
                self.thresholds[k] = curve.threshold_for_recall(recall)
            most = curve.most_promised("precision" if precision else "recall")
            if most < (precision or recall or 0):
                self.unmet[self.classes[k]] = most
        if self.may_abstain and len(self.unmet) == len(self.classes):
            self.least_confidence = np.inf  # an empty list would claim that no label applies

    def _chosen(self, decided: Decisions, by_class: Array) -> Array:
        thresholds = by_class if decided.columns is None else by_class[decided.columns]
        # The thresholds are held-out probabilities, which are kept in single precision.
        is_set, passes = ~np.isnan(thresholds), decided.probabilities.astype("f4") >= thresholds
        if self.multilabel:
            return np.where(is_set, passes, decided.chosen)
        merits = np.where(is_set, np.where(passes, 3, -1), decided.probabilities + decided.chosen)
        return np.asarray(np.arange(merits.shape[1]) == merits.argmax(axis=1)[:, None])

    @property
    def warning(self) -> str | None:
        """Says so if the held-out rows cannot support the goal."""
        if not self.unmet:
            return None
        precision, names = self.rule.precision, list(self.unmet)
        goal = f"a precision of {precision:g}" if precision else f"a recall of {self.rule.recall:g}"
        most = f"They support at most {np.floor(1000 * max(self.unmet.values())) / 1000:g}."
        if names == [""]:
            return f"The training scores do not support {goal} for any row. {most}"
        which = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")
        verb = "are" if names[1:] else "is"
        outcome = "never predicted" if precision else "predicted as freely as they allow"
        assert self.thresholds is not None
        if self.positive is not None and np.isnan(self.thresholds[self.positive]):
            outcome = "left to the model: no held-out row of it was found"
        if precision and self.positive is not None and np.isfinite(self.thresholds[self.positive]):
            outcome = "predicted where they showed it, with no promise"
        return f"The training scores do not support {goal}, so {which} {verb} {outcome}. {most}"
