"""A model on features: a vectorizer, a selector, a model and perhaps an optimizer."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.digests import digest_of
from textclf.base.settings import Settings
from textclf.base.targets import Targets
from textclf.features.encoders.encoder import Encoder
from textclf.features.feature_map import FeatureMap, Projection, fit_scaling
from textclf.features.selectors.base import Selector, TrainingRows
from textclf.features.vectorizers import Encoded, EncodingContext, EncodingCost, Reader, Vectorizer
from textclf.inference.classifier import Classifier
from textclf.inference.feature_member import FeatureMember
from textclf.inference.member import Member
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Matrix, stacked
from textclf.models.base import Examples, Model
from textclf.models.class_names import classes_to_name, names_as_texts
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
        return self.vectorizer.encoding, self.vectorizer.class_names

    @property
    def preparation_key(self) -> Hashable:
        return self.vectorizer, self.selector

    @property
    def is_pretrained(self) -> bool:
        return self.vectorizer.is_pretrained

    def encode(self, context: EncodingContext) -> Encoded:
        encoded = self.vectorizer.encode(context)
        if not self.vectorizer.class_names:
            return encoded
        return replace(encoded, class_names=encoded.reader.count(names_as_texts(context.classes)))

    def prepare(self, corpus: EncodedCorpus, rows: Array, seed: int) -> PreparedFeatures:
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
        feature_map = FeatureMap(weighting, tuple(steps))
        train = Examples(Design(features, center), rows, **corpus.labels_of(rows))
        if encoded.class_names is not None:
            train = _with_class_names(train, feature_map, encoded.class_names)
        return PreparedFeatures(
            encoded.reader, feature_map, train, selection.scores if selection else None
        )

    def classifier_and_rows(
        self, member: Member, corpus: EncodedCorpus, rows: Array
    ) -> tuple[Classifier, Examples]:
        assert isinstance(member, FeatureMember)
        features = member.feature_map(corpus.encoding.matrix, rows)
        return member.classifier, Examples(Design(features), **corpus.labels_of(rows))

    def encoded_bytes(self, encoding: Encoded) -> int:
        return encoding.matrix.nbytes

    def encoder_name(self, encoding: Encoded) -> str:
        return encoding.reader.model if isinstance(encoding.reader, Encoder) else ""

    def encoding_cost(self, context: EncodingContext) -> EncodingCost:
        return self.vectorizer.encoding_cost(context)

    def fingerprint(self, context: EncodingContext) -> str:
        return digest_of([super().fingerprint(context), self.vectorizer.revision_used(context)])


def _with_class_names(train: Examples, feature_map: FeatureMap, names: Matrix) -> Examples:
    named = classes_to_name(train.labels, train.classes)
    features = feature_map(names, named)
    known = np.flatnonzero(features.has_entries())
    if not len(known):
        return train
    assert train.sources is not None
    return replace(
        train,
        design=Design(stacked(train.design.features, features.take(known)), train.design.center),
        sources=np.append(train.sources, np.full(len(known), -1)),
        labels=train.labels.followed_by(Targets.one_a_row(named[known], train.labels.n_labels)),
    )


@dataclass(frozen=True, eq=False)
class PreparedFeatures(Preparation):
    """A split's feature map, and its training rows under it."""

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
