"""The interface between the folds and anything that can be fitted on them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.settings import Settings
from textclf.base.targets import Targets
from textclf.base.user_code import code_fingerprint
from textclf.features.vectorizers import EncodingContext, EncodingCost
from textclf.inference.classifier import Classifier
from textclf.inference.member import Member
from textclf.models.base import LabelledRows, Model
from textclf.optim.base import Optimizer


@dataclass(frozen=True, eq=False)
class EncodedCorpus:
    """All that a worker needs of a corpus. It is sent to each worker once."""

    encoding: Any  # what `Learner.encode` gave
    targets: Targets
    classes: tuple[str, ...]
    multilabel: bool
    ratings: Array | None = None
    has_many_labels: bool = False

    def labels_of(self, rows: Array) -> dict[str, Any]:
        """The arguments of `LabelledRows`."""
        return {
            "labels": self.targets.take(rows),
            "multilabel": self.multilabel,
            "classes": self.classes,
        }

    def with_weight(self, rows: Array) -> Array:
        """The places in `rows` whose weight is above 0. The solvers divide by a row's weight."""
        if self.targets.weights is None:
            return np.arange(len(rows))
        places = np.flatnonzero(self.targets.weights[rows])
        if not len(places):
            raise DataError("Every row that a fold trains on has a weight of 0.")
        return places


class Preparation(ABC):
    """What a learner finds in a split's training rows before any model: terms, weights, scales."""

    train: LabelledRows
    term_scores: Array | None = None  # of every candidate feature, if a selector ranked them

    @abstractmethod
    def examples(self, corpus: EncodedCorpus, rows: Array) -> LabelledRows:
        """Other rows, in the form that `train` has."""

    @abstractmethod
    def member(self, classifier: Classifier) -> Member:
        """From texts to the logits of a classifier that was fitted on `train`."""

    @property
    def nbytes(self) -> int:
        return 0


class Learner(ABC):
    """Settings that fit a `Member`, in three stages, so that trials can share the first two.

    `encode` reads each text alone, so all folds share it. `prepare` learns from one split's
    training rows. Then the `model` is fitted on those.
    """

    model: Model
    optimizer: Optimizer | None

    @property
    @abstractmethod
    def parts(self) -> tuple[Settings, ...]: ...

    @property
    @abstractmethod
    def encoding_key(self) -> Hashable:
        """Learners for which this is equal share the result of `encode`."""

    @property
    @abstractmethod
    def preparation_key(self) -> Hashable:
        """Learners for which this is equal share the result of `prepare`."""

    @abstractmethod
    def encode(self, context: EncodingContext) -> Any: ...

    @abstractmethod
    def prepare(self, corpus: EncodedCorpus, rows: Array, seed: int) -> Preparation: ...

    @abstractmethod
    def classifier_and_rows(
        self, member: Member, corpus: EncodedCorpus, rows: Array
    ) -> tuple[Classifier, LabelledRows]:
        """The classifier of a member that it fitted, and encoded rows in the form that it reads."""

    @property
    def is_pretrained(self) -> bool:
        """Whether it needs a download."""
        return False

    def encoded_bytes(self, encoding: Any) -> int:
        return 0

    def encoder_name(self, encoding: Any) -> str:
        """Of the pretrained encoder that made this encoding, if one did."""
        return ""

    def encoding_cost(self, context: EncodingContext) -> EncodingCost:
        """A pretrained learner's forecast, since timing a sample would mislead."""
        raise NotImplementedError

    @property
    def validation_fraction(self) -> float:
        """The share of the training rows that is set aside for early stopping."""
        return self.optimizer.early_stops.validation_fraction if self.optimizer else 0.0

    def fingerprint(self, context: EncodingContext) -> str:
        """Changes with anything but its settings that decides its fits. It may need a download."""
        return code_fingerprint(self.parts)
