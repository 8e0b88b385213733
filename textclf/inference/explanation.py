"""Which terms decided a text, and which terms speak for a class."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from textclf.base.errors import SettingError, TextclfError, suggest
from textclf.base.rows import Rows
from textclf.calibration.base import Calibration
from textclf.features.reader import Reader
from textclf.inference.member import Member
from textclf.inference.scorers import Terms
from textclf.inference.trained import TrainedModel
from textclf.kernels.dense import Matrix

_NEAREST_ROWS = 10


class NoTermsError(TextclfError):
    """The model cannot be explained by terms."""

    def __init__(self) -> None:
        super().__init__(
            "This model has no weight for each term. Those of logreg, svm, nbsvm, mnb, cnb and "
            "bnb have, on any vectorizer but embedding."
        )


@dataclass(frozen=True)
class Explanation:
    """Why a text got its score for one class.

    `base` and the terms' contributions sum to `score`. The strongest term comes first.
    """

    label: str
    probability: float
    base: float
    terms: Terms
    nearest: Terms = field(default_factory=list)  # training rows, with their similarity

    @property
    def score(self) -> float:
        return self.base + sum(contribution for _, contribution in self.terms)


def class_index(classes: Sequence[str], label: str) -> int:
    """The number of the class with this label."""
    if label not in classes:
        raise SettingError(f"The model has no class {label!r}. {suggest(label, classes)}")
    return classes.index(label)


def explain(model: TrainedModel, row: Rows, k: int, probability: float) -> Explanation:
    """Each term's part in one row's score for class `k`, and the part that no term has."""
    by_term: dict[str, float] = defaultdict(float)
    counts = dict[Reader, Matrix]()
    scored = list(model.scored(row, counts))
    calibration = model.calibration.stage_for([scores.logits for scores in scored])
    offsets, nearest = calibration.offsets, Terms()
    levels = model.task.level_values
    column = k if levels is None else 0  # ordered levels share one score
    base = 0.0 if offsets is None else float(offsets[column])
    for (member, features, *_), weight in zip(scored, calibration.weights.tolist(), strict=True):
        if not len(features):  # a cascade did not defer the row
            continue
        nearest = nearest or member.scorer.nearest(features, _NEAREST_ROWS)
        if (parts := member.classifier.contributions(features)) is not None:
            terms = member.feature_names(features.sparse().indices, counts)
            *values, rest = parts[:, column]
        elif len(model.members) > 1 or nearest:
            (logits,) = member.classifier.logits(features)
            rest = np.median(logits if levels is None else levels)
            terms, values = [f"({member.scorer.description})"], [logits[column] - rest]
        else:
            raise NoTermsError
        for term, value in zip(terms, values, strict=True) if weight else ():
            by_term[term] += weight * float(value)
        base += weight * float(rest)
    strongest_first = sorted(by_term.items(), key=lambda part: -abs(part[1]))
    return Explanation(model.classes[k], probability, base, strongest_first, nearest)


def top_terms(members: Sequence[Member], calibration: Calibration, count: int) -> list[Terms]:
    """Each class's strongest terms. In a blend, those of the heaviest member that has any."""
    for place in np.argsort(-calibration.weights):
        by_class = members[place].top_terms(count)
        if by_class is not None:
            return by_class
    raise NoTermsError
