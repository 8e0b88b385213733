"""A model on features: a vectorizer, a selector, a model and perhaps an optimizer."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from textclf.base.arrays import Array
from textclf.base.digests import digest_of
from textclf.base.settings import Settings
from textclf.features.feature_map import FeatureMap, Projection, fit_scaling
from textclf.features.selectors.base import Selector, TrainingRows
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import Encoded, Reader, Vectorizer
from textclf.inference.classifier import Classifier
from textclf.inference.feature_member import FeatureMember
from textclf.inference.member import Member
from textclf.kernels.columns import ColumnTransform
from textclf.models.base import Examples, Model
from textclf.models.learner import EncodedCorpus, Learner, Preparation
from textclf.optim.base import Optimizer
from textclf.optim.design import Design


@dataclass(frozen=True)
class FeatureLearner(Learner):
    """Counts or embeds each text, then weighs, selects and scales a split's features."""

    vectorizer: Vectorizer
    selector: Selector
    model: Model
    optimizer: Optimizer | None

    @property
    def parts(self) -> tuple[Settings, ...]:
        parts = self.vectorizer, self.selector, self.model, self.optimizer
        return tuple(part for part in parts if part is not None)

    @property
    def encoding_key(self) -> Hashable:
        return self.vectorizer.encoding

    @property
    def preparation_key(self) -> Hashable:
        return self.vectorizer, self.selector

    @property
    def is_pretrained(self) -> bool:
        return self.vectorizer.is_pretrained

    def encode(self, counter: TermCounter) -> Encoded:
        return self.vectorizer.encode(counter)

    def prepare(self, corpus: EncodedCorpus, rows: Array, seed: int) -> Preparation:
        encoded: Encoded = corpus.encoding
        weighting = self.vectorizer.fit(encoded, rows)
        features = weighting(encoded.matrix, rows)
        steps: list[ColumnTransform | Projection] = []

        ratings = None if corpus.ratings is None else corpus.ratings[rows]
        training = TrainingRows(
            features, corpus.targets.take(rows), corpus.multilabel, ratings, seed
        )
        selection = self.selector.select(training)
        if selection is not None:
            steps.append(selection.step)
            features = selection.step(features)

        center = None
        if self.vectorizer.standardize:
            scaling, center = fit_scaling(features.sparse())
            steps.append(scaling)
            features = scaling(features)

        kept = corpus.with_weight(rows)
        if len(kept) < len(rows):
            features, rows = features.take(kept), rows[kept]
        train = Examples(Design(features, center), **corpus.labels_of(rows))
        term_scores = selection.scores if selection else None
        return _Features(encoded.reader, FeatureMap(weighting, tuple(steps)), train, term_scores)

    def logits(self, member: Member, corpus: EncodedCorpus, rows: Array) -> Array:
        assert isinstance(member, FeatureMember)
        return member.classifier.logits(member.feature_map(corpus.encoding.matrix, rows))

    def encoded_bytes(self, encoding: Encoded) -> int:
        return encoding.matrix.nbytes

    def seconds_to_encode(self, counter: TermCounter) -> float:
        return self.vectorizer.seconds_to_encode(counter.texts)

    def fingerprint(self) -> str:
        return digest_of([super().fingerprint(), self.vectorizer.revision_used()])


@dataclass(frozen=True, eq=False)
class _Features(Preparation):
    reader: Reader
    feature_map: FeatureMap
    train: Examples
    term_scores: Array | None = None

    def examples(self, corpus: EncodedCorpus, rows: Array) -> Examples:
        features = self.feature_map(corpus.encoding.matrix, rows)
        return Examples(Design(features), **corpus.labels_of(rows))

    def member(self, classifier: Classifier) -> Member:
        return FeatureMember(self.reader, self.feature_map, classifier)

    @property
    def nbytes(self) -> int:
        return self.train.design.features.nbytes
