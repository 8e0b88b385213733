"""Which terms decided a text, and which terms speak for a class."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from textclf.base.errors import SettingError, TextclfError, suggest
from textclf.base.strings import Strings
from textclf.inference.calibration import Calibration
from textclf.inference.member import Batch, Member, Terms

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


def contributions(
    members: Sequence[Member], calibration: Calibration, text: Strings, k: int
) -> tuple[Terms, float]:
    """Each term's part in the score of class `k`, and the part that no term has."""
    parts: dict[str, float] = defaultdict(float)
    base = 0.0 if calibration.offsets is None else float(calibration.offsets[k])
    for member, weight in zip(members, calibration.weights.tolist(), strict=True):
        explained = member.explain(text)
        if explained is None and len(members) == 1 and not member.nearest(text, 1):
            raise NoTermsError
        if explained is None:
            (logits,), _ = member.score(Batch(text))
            parts[f"({member.description})"] += weight * float(logits[k] - np.median(logits))
            base += weight * float(np.median(logits))
            continue
        for term, value in zip(explained.terms, explained.by_term[:, k].tolist(), strict=True):
            parts[term] += weight * value
        base += weight * float(explained.base[k])
    return sorted(parts.items(), key=lambda part: -abs(part[1])), base


def nearest_rows(members: Sequence[Member], text: Strings) -> Terms:
    """The training rows that are most like the text, by the first member that keeps any."""
    for member in members:
        if rows := member.nearest(text, _NEAREST_ROWS):
            return rows
    return []


def top_terms(members: Sequence[Member], calibration: Calibration, count: int) -> list[Terms]:
    """Each class's strongest terms. In a blend, those of the heaviest member that has any."""
    for place in np.argsort(-calibration.weights):
        by_class = members[place].top_terms(count)
        if by_class is not None:
            return by_class
    raise NoTermsError
