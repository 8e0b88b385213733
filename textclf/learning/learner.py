"""A model with all that feeds it: a vectorizer, a selector and perhaps an optimizer."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.settings import Settings
from textclf.base.targets import Targets
from textclf.features.feature_map import FeatureMap, Projection, fit_scaling
from textclf.features.reader import Reader
from textclf.features.selectors.base import Selector, TrainingRows
from textclf.features.vectorizers import Encoded, EncodingContext, Vectorizer
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Matrix, stacked
from textclf.learning.class_names import classes_to_name, names_as_texts
from textclf.models.base import Examples, Model
from textclf.optim.base import Optimizer
from textclf.optim.objective.design import Design
from textclf.tasks.base import Task


@dataclass(frozen=True, eq=False)
class EncodedCorpus:
    """All that a worker needs of a corpus. It is sent to each worker once."""

    encoding: Encoded
    targets: Targets
    classes: tuple[str, ...]
    task: Task
    ratings: Array | None = None

    def examples(self, design: Design, rows: Array) -> Examples:
        """These rows' features, with their labels."""
        return Examples(design, self.targets.take(rows), self.task, self.classes, rows)

    def with_weight(self, rows: Array) -> Array:
        """The places in `rows` whose weight is above 0. The solvers divide by a row's weight."""
        if self.targets.weights is None:
            return np.arange(len(rows))
        places = np.flatnonzero(self.targets.weights[rows])
        if not len(places):
            raise DataError("Every row that a fold trains on has a weight of 0.")
        return places


@dataclass(frozen=True, eq=False)
class Preparation:
    """What a split's training rows give before any model: a feature map, and their features."""

    reader: Reader
    feature_map: FeatureMap
    train: Examples
    term_scores: Array | None = None  # of every candidate feature, if a selector ranked them

    def examples(self, corpus: EncodedCorpus, rows: Array) -> Examples:
        """Other rows, in the form that `train` has."""
        return corpus.examples(Design(self.feature_map(corpus.encoding.matrix, rows)), rows)


@dataclass(frozen=True)
class Learner:
    """Settings that fit a `Member`, in three stages, so that trials can share the first two.

    `encode` reads each text alone, so all folds share it. `prepare` learns from one split's
    training rows. Then the `model` is fitted on those.
    """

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
        """Learners for which this is equal share the result of `encode`."""
        return self.vectorizer.encoding, self.vectorizer.class_names

    @property
    def preparation_key(self) -> Hashable:
        """Learners for which this is equal share the result of `prepare`."""
        return self.vectorizer, self.selector

    @property
    def validation_fraction(self) -> float:
        """The share of the training rows that is set aside for early stopping."""
        return self.optimizer.early_stops.validation_fraction if self.optimizer else 0.0

    def with_its_texts(self, context: EncodingContext) -> EncodingContext:
        """The context, with all the texts that it encodes."""
        return context

    def encode(self, context: EncodingContext) -> Encoded:
        encoded = self.vectorizer.encode(context)
        if not self.vectorizer.class_names:
            return encoded
        return replace(encoded, class_names=encoded.reader.count(names_as_texts(context.classes)))

    def prepare(self, corpus: EncodedCorpus, rows: Array, seed: int) -> Preparation:
        encoded = corpus.encoding
        weighting = self.vectorizer.fit(encoded, rows)
        features = weighting(encoded.matrix, rows)
        steps: list[ColumnTransform | Projection] = []

        ratings = None if corpus.ratings is None else corpus.ratings[rows]
        training = TrainingRows(features, corpus.targets.take(rows), corpus.task, ratings, seed)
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
        train = corpus.examples(Design(features, center), rows)
        if encoded.class_names is not None:
            train = _with_class_names(train, feature_map, encoded.class_names)
        return Preparation(
            encoded.reader, feature_map, train, selection.scores if selection else None
        )


def _with_class_names(train: Examples, feature_map: FeatureMap, names: Matrix) -> Examples:
    named = classes_to_name(train.labels, train.classes)
    features = feature_map(names, named)
    known = np.flatnonzero(features.has_entries())
    if not len(known):
        return train
    assert train.sources is not None
    return replace(
        train,
        design=Design(stacked(train.features, features.take(known)), train.design.center),
        sources=np.append(train.sources, np.full(len(known), -1)),
        labels=train.labels.followed_by(Targets.one_a_row(named[known], train.labels.n_labels)),
    )
