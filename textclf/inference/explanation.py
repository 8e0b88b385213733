"""Which terms decided a text, and which terms speak for a class."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.errors import SettingError, TextclfError, suggest
from textclf.base.strings import Strings
from textclf.features.selectors.base import largest
from textclf.features.terms import Vocabulary
from textclf.inference.calibration import Calibration
from textclf.inference.classifier import spread_of
from textclf.inference.member import Member
from textclf.inference.scorers import Additive, Linear

Terms = list[tuple[str, float]]


class NoTermsError(TextclfError):
    def __init__(self) -> None:
        super().__init__(
            "This model has no weight for each term. Those of logreg, svm, nbsvm, mnb, cnb and "
            "bnb have, on any vectorizer but embedding."
        )


@dataclass(frozen=True)
class Explanation:
    """`base` and the terms' contributions sum to `score`. The strongest term comes first."""

    label: str
    probability: float
    base: float
    terms: Terms

    @property
    def score(self) -> float:
        return self.base + sum(contribution for _, contribution in self.terms)


def class_index(classes: Sequence[str], label: str) -> int:
    if label not in classes:
        raise SettingError(f"The model has no class {label!r}. {suggest(label, classes)}")
    return classes.index(label)


def contributions(
    members: Sequence[Member], calibration: Calibration, text: Strings, k: int
) -> tuple[Terms, float]:
    """Each term's part in the score of class `k`, and the part that no term has."""
    parts: dict[str, float] = defaultdict(float)
    base = 0.0 if calibration.offsets is None else float(calibration.offsets[k])
    for member, weight in zip(members, calibration.weights.tolist(), strict=True):
        classifier, scorer = member.classifier, member.classifier.scorer
        if not isinstance(scorer, Additive):
            if len(members) == 1:
                raise NoTermsError
            logits = classifier.logits(member.feature_map(member.reader.count(text)))[0]
            parts["(nearest neighbours)"] += weight * float(logits[k] - np.median(logits))
            base += weight * float(np.median(logits))
            continue
        row = member.feature_map(member.reader.count(text))
        names = member.feature_map.names(member.reader, row.indices)
        # One row for each term, and a last one for the intercept.
        intercept = classifier.widen(scorer.intercept[None], classifier.fixed)
        own = np.vstack([classifier.widen(scorer.contributions(row), 0.0), intercept])
        if classifier.standardize:
            spread = spread_of(own.sum(axis=0, keepdims=True))
            own = (own - own[:, classifier.learnt].mean(axis=1, keepdims=True)) / spread
        *values, constant = (weight * own[:, k]).tolist()
        for name, value in zip(names, values, strict=True):
            parts[name] += value
        base += constant
    return sorted(parts.items(), key=lambda part: -abs(part[1])), base


def top_terms(members: Sequence[Member], calibration: Calibration, count: int) -> list[Terms]:
    """By class. Of a blend, the member with the most weight that has terms."""
    for place in np.argsort(-calibration.weights):
        member, scorer = members[place], members[place].classifier.scorer
        if isinstance(scorer, Linear) and isinstance(member.reader, Vocabulary):
            by_class = np.ascontiguousarray(member.classifier.widen(scorer.weights, 0.0).T)
            result = []
            for weights in by_class:
                best = largest(weights, count)
                best = best[np.argsort(-weights[best], kind="stable")]
                best = best[weights[best] > 0]
                names = member.feature_map.names(member.reader, best)
                result.append(list(zip(names, weights[best].tolist(), strict=True)))
            return result
    raise NoTermsError
