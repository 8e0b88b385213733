"""What a model is made of. It has one member, or several that it blends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.data.corpus import Corpus
from textclf.features.terms import Vocabulary
from textclf.inference.classifier import IMPOSSIBLE, Classifier

Terms = list[tuple[str, float]]


@dataclass(frozen=True, eq=False)
class Batch:
    """Texts to score, with a place for the work that a blend's members can share."""

    texts: Strings
    as_shortlists: bool = False
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def once[Value](self, key: Hashable, compute: Callable[[Strings], Value]) -> Value:
        if key not in self._shared:
            self._shared[key] = compute(self.texts)
        return self._shared[key]

    def keep(self, key: Hashable, value: Any) -> None:
        self._shared[key] = value

    def logits(self, classifier: Classifier, inputs: Any) -> Any:
        """In the form that is wanted."""
        return classifier.shortlist(inputs) if self.as_shortlists else classifier.logits(inputs)


@dataclass(frozen=True, eq=False)
class Contributions:
    """One text's logits, split by term: `base` plus the rows of `by_term`."""

    terms: list[str]
    by_term: Array  # terms by classes
    base: Array


class Member(ABC):
    """A fitted classifier of texts. A `Preparation` makes one, and `format.py` saves it."""

    # Names its whole part in a blend's explanation, if it has no terms.
    description = "other member"

    @abstractmethod
    def score(self, batch: Batch) -> tuple[Array, Array]:
        """The logits, texts by classes; and flags for the texts in which it knows any term."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The size of what it learnt."""

    def explain(self, text: Strings) -> Contributions | None:
        """None if its logits are no sum over terms."""
        return None

    @property
    def readers(self) -> tuple[Hashable, ...]:
        """What reads the texts for it. `score` asks the batch for their counts."""
        return ()

    @property
    def reads_new_words(self) -> bool:
        """Whether it can make something of a word that training lacked, as by its characters."""
        return not self.readers or not all(
            isinstance(reader, Vocabulary) and not reader.analyzer.char_min
            for reader in self.readers
        )

    def likeness(self, batch: Batch) -> Array | None:
        """How near each text is to its nearest training rows, if it keeps any."""
        return None

    def nearest(self, text: Strings, count: int) -> Terms:
        """The training rows that are most like the text, with their similarity, if it keeps any."""
        return []

    def top_terms(self, count: int) -> list[Terms] | None:
        """For each class, the terms with the largest weights. None if terms have no weights."""
        return None

    def finished(self, corpus: Corpus) -> Member:
        """One that scores the same, in the form that is best to keep. It was fitted on `corpus`."""
        return self

    def self_contained(self) -> Member:
        """One that needs no download, and no file but the saved model."""
        return self

    @property
    def packages(self) -> tuple[str, ...]:
        """What must be installed to use it, beyond what every model needs."""
        return ()


@dataclass(frozen=True, eq=False)
class TextMember(Member):
    """A member whose scorer reads the texts themselves."""

    description = "the text model"

    classifier: Classifier

    def score(self, batch: Batch) -> tuple[Array, Array]:
        texts = batch.once(TextMember, Strings.tolist)
        if not (texts or batch.as_shortlists):
            return np.empty((0, len(self.classifier.learnt))), np.empty(0, np.bool_)
        logits = batch.logits(self.classifier, texts)
        return logits, batch.texts.lengths > 0

    @property
    def nbytes(self) -> int:
        return self.classifier.scorer.nbytes


@dataclass(frozen=True, eq=False)
class Standardized(Member):
    """A member with each row's logits at mean 0 and spread 1, so that no long text dominates."""

    member: Member

    @property
    def description(self) -> str:  # type: ignore[override]
        return self.member.description

    def score(self, batch: Batch) -> tuple[Array, Array]:
        logits, is_known = self.member.score(batch)
        return standardized(logits), is_known

    @property
    def nbytes(self) -> int:
        return self.member.nbytes

    def explain(self, text: Strings) -> Contributions | None:
        parts = self.member.explain(text)
        if parts is None:
            return None
        rows = np.vstack([parts.by_term, parts.base])
        is_possible = parts.base > IMPOSSIBLE / 2
        spread = _spread(rows.sum(axis=0, keepdims=True))
        rows = (rows - rows[:, is_possible].mean(axis=1, keepdims=True)) / spread
        return Contributions(parts.terms, rows[:-1], rows[-1])

    def top_terms(self, count: int) -> list[Terms] | None:
        return self.member.top_terms(count)

    @property
    def readers(self) -> tuple[Hashable, ...]:
        return self.member.readers

    def likeness(self, batch: Batch) -> Array | None:
        return self.member.likeness(batch)

    def nearest(self, text: Strings, count: int) -> Terms:
        return self.member.nearest(text, count)

    def finished(self, corpus: Corpus) -> Member:
        return Standardized(self.member.finished(corpus))

    def self_contained(self) -> Member:
        return Standardized(self.member.self_contained())

    @property
    def packages(self) -> tuple[str, ...]:
        return self.member.packages


def standardized(logits: Array) -> Array:
    """Each row at mean 0 and spread 1, over the classes that were learnt."""
    if not len(logits):
        return logits
    is_possible = logits > IMPOSSIBLE / 2
    centred = logits - logits.mean(axis=1, where=is_possible, keepdims=True)
    return np.where(is_possible, centred / _spread(logits), logits)


def _spread(logits: Array) -> Array:
    is_possible = logits > IMPOSSIBLE / 2
    return (logits * is_possible).std(axis=1, where=is_possible, keepdims=True) + 1e-6
