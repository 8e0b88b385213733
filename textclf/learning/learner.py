"""A model with all that feeds it: a vectorizer, a selector and perhaps an optimizer."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.rows import Rows
from textclf.base.settings import Settings
from textclf.base.targets import Targets
from textclf.features.columns.fitting import fit_encoder, fit_encoder_for_trees
from textclf.features.columns.reader import ColumnReader
from textclf.features.feature_map import FeatureMap, Input, fit_scaling
from textclf.features.fields import FieldReader
from textclf.features.reader import Reader
from textclf.features.selectors.base import Selector, TrainingRows
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import Encoded, EncodingContext, Vectorizer
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Matrix, side_by_side, stacked
from textclf.kernels.sparse import Sparse
from textclf.learning.class_names import classes_to_name, names_as_texts
from textclf.models.base import Examples, Model
from textclf.optim.base import Optimizer
from textclf.optim.objective.design import Design
from textclf.tasks.base import Task

_ROWS_FOR_VARIANCE = 5_000


@dataclass(frozen=True, eq=False)
class EncodedCorpus:
    """All that a worker needs of a corpus. It is sent to each worker once."""

    texts: tuple[Encoded, ...]  # the whole text, or each of its fields
    targets: Targets
    classes: tuple[str, ...]
    task: Task
    ratings: Array | None = None
    columns: Encoded | None = None

    @property
    def encodings(self) -> tuple[Encoded, ...]:
        return self.texts if self.columns is None else (*self.texts, self.columns)

    def examples(self, design: Design, rows: Array) -> Examples:
        """These rows' features, with their labels."""
        return Examples(design, self.targets.take(rows), self.task, self.classes, rows)

    def reweighted(self, rows: range, factor: float) -> EncodedCorpus:
        weights = self.targets.row_weights.copy()
        weights[rows.start : rows.stop] *= factor
        return replace(self, targets=replace(self.targets, weights=weights))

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
    """What a split's training rows give before any model: feature maps, and their features."""

    inputs: tuple[
        Input, ...
    ]  # one for each of the corpus's encodings; the columns' may be left out
    train: Examples
    term_scores: Array | None = None  # of every candidate feature, if a selector ranked them

    def features(self, corpus: EncodedCorpus, rows: Array) -> Matrix:
        """Of other rows, in the form that `train` has."""
        pairs = zip(self.inputs, corpus.encodings, strict=False)
        return side_by_side([each.feature_map(encoded.matrix, rows) for each, encoded in pairs])

    def examples(self, corpus: EncodedCorpus, rows: Array) -> Examples:
        return corpus.examples(Design(self.features(corpus, rows)), rows)


@dataclass(frozen=True, eq=False)
class _Block:
    """One input, with the features that it gives the training rows."""

    input: Input
    features: Matrix
    center: Array | None = None
    term_scores: Array | None = None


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
        return self.vectorizer.encoding, self.vectorizer.class_names, self.vectorizer.fields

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

    def encode(self, context: EncodingContext) -> tuple[Encoded, ...]:
        if self.vectorizer.fields == "joined":
            return (self._encode_text(context),)
        rows, fields = cast(Rows, context.counter.texts), []
        for place, name in enumerate(rows.names):
            counter = TermCounter(rows.text_field(place, len(rows.names)))
            encoded = self._encode_text(replace(context, counter=counter))
            fields.append(replace(encoded, field=(str(name), place, len(rows.names))))
        return tuple(fields)

    def prepare(self, corpus: EncodedCorpus, rows: Array, seed: int) -> Preparation:
        blocks = [self._text_block(encoded, corpus, rows, seed) for encoded in corpus.texts]
        if corpus.columns is not None:
            blocks += self._column_blocks(corpus, rows, blocks)
        features, center = side_by_side([block.features for block in blocks]), None
        if self.vectorizer.standardize:
            center = np.concatenate([cast(Array, block.center) for block in blocks])
        kept = corpus.with_weight(rows)
        if len(kept) < len(rows):
            features, rows = features.take(kept), rows[kept]
        inputs = tuple(block.input for block in blocks)
        train = corpus.examples(Design(features, center), rows)
        if train.labels.shares is not None:
            train = _as_weighted_rows(train)
        if self.vectorizer.class_names and train.labels.values is None:
            train = _with_class_names(train, inputs, corpus)
        return Preparation(inputs, train, blocks[0].term_scores)

    def _encode_text(self, context: EncodingContext) -> Encoded:
        encoded = self.vectorizer.encode(context)
        if not self.vectorizer.class_names:
            return encoded
        return replace(encoded, class_names=encoded.reader.count(names_as_texts(context.classes)))

    def _text_block(
        self, encoded: Encoded, corpus: EncodedCorpus, rows: Array, seed: int
    ) -> _Block:
        weighting = self.vectorizer.fit(encoded, rows)
        # Fields share the length that a whole text has.
        length = weighting.unit_length / len(corpus.texts) ** 0.5
        weighting = replace(weighting, unit_length=length)
        features = weighting(encoded.matrix, rows)
        ratings = None if corpus.ratings is None else corpus.ratings[rows]
        training = TrainingRows(features, corpus.targets.take(rows), corpus.task, ratings, seed)
        reader = FieldReader(encoded.reader, *encoded.field) if encoded.field else encoded.reader
        if (selection := self.selector.select(training)) is None:
            return self._scaled(reader, FeatureMap(weighting), features)
        feature_map, features = FeatureMap(weighting, (selection.step,)), selection.step(features)
        return replace(self._scaled(reader, feature_map, features), term_scores=selection.scores)

    def _column_blocks(
        self, corpus: EncodedCorpus, rows: Array, texts: list[_Block]
    ) -> list[_Block]:
        """None, if no column is of use."""
        assert corpus.columns is not None
        reader, matrix = cast(ColumnReader, corpus.columns.reader), corpus.columns.matrix.take(rows)
        if self.model.splits_on_columns:
            encoder = fit_encoder_for_trees(reader, matrix.to_array())
        else:
            is_dense = self.vectorizer.is_dense or self.selector.is_dense
            scale = np.sqrt(sum(_variance(block.features) for block in texts)) if is_dense else 1.0
            classes = corpus.task.strata(corpus.targets.take(rows))
            encoder = fit_encoder(reader, matrix.to_array(), classes, scale, is_dense)
        if not encoder.parts:
            return []
        unchanged = ColumnTransform.keeping(np.arange(len(reader)), len(reader))
        return [self._scaled(reader, FeatureMap(unchanged, (encoder,)), encoder(matrix))]

    def _scaled(self, reader: Reader, feature_map: FeatureMap, features: Matrix) -> _Block:
        if not self.vectorizer.standardize:
            return _Block(Input(reader, feature_map), features)
        scaling, center = fit_scaling(features.sparse())
        feature_map = replace(feature_map, steps=(*feature_map.steps, scaling))
        return _Block(Input(reader, feature_map), scaling(features), center)


def _variance(features: Matrix) -> float:
    """The sum of its columns', from the first rows."""
    return float(features.slice(0, _ROWS_FOR_VARIANCE).to_array().var(axis=0).sum())


def _as_weighted_rows(train: Examples) -> Examples:
    assert train.sources is not None
    rows, labels = train.task.as_weighted_rows(train.labels)
    design = Design(train.features.take(rows), train.design.center)
    return replace(train, design=design, labels=labels, sources=train.sources[rows])


def _with_class_names(train: Examples, inputs: Sequence[Input], corpus: EncodedCorpus) -> Examples:
    """A name stands in each text field, and has no columns."""
    named, blocks = classes_to_name(train.labels, train.classes), list[Matrix]()
    for each, encoded in zip(inputs, corpus.encodings, strict=False):
        if encoded.class_names is None:
            blocks.append(Sparse.empty(len(named), each.feature_map.width))
        else:
            blocks.append(each.feature_map(encoded.class_names, named))
    features = side_by_side(blocks)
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
