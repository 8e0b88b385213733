"""Self-training: a learner that also trains on unlabelled texts, under labels that it guesses.

Each split guesses for itself, from its own training rows, so no guess knows a held-out label.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.jobs import check_cancelled
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import EncodingContext
from textclf.inference.classifier import Classifier
from textclf.inference.kernel_scorer import unit_rows
from textclf.kernels.dense import Dense
from textclf.kernels.sparse import Sparse
from textclf.learning.learner import EncodedCorpus, Learner, Preparation
from textclf.models.base import Context, Examples, fit_classifier
from textclf.outputs.logits import standardized

_ROUNDS, _NEIGHBORS = 4, 8
_SHRINKAGE = 0.2  # of the covariance, towards a sphere
_SHARPNESS = 3.0  # of the softmax over standardised scores
_BALANCING_STEPS = 2
_LABELLED_WEIGHT = 3.0  # in a class's mean, against a guessed row's 1
_GUESSED_WEIGHT = 0.1  # in the final fit, against the labelled rows' mean
_SHARE_KEPT = 0.9  # of each class's guesses, the surest first
_ROWS_A_STEP = 1_000


@dataclass(frozen=True)
class SelfTrainingLearner(Learner):
    """The unlabelled texts are encoded after the corpus's own, as further rows."""

    @property
    def encoding_key(self) -> Hashable:
        return SelfTrainingLearner, super().encoding_key

    @property
    def preparation_key(self) -> Hashable:
        return self  # the guesses are its model's

    def with_its_texts(self, context: EncodingContext) -> EncodingContext:
        assert context.unlabelled is not None
        texts = Strings.concatenate([context.counter.texts, context.unlabelled])
        return replace(context, counter=TermCounter(texts))

    def prepare(self, corpus: EncodedCorpus, rows: Array, seed: int) -> Preparation:
        unlabelled = np.arange(len(corpus.targets), len(corpus.texts[0].matrix))
        labelled = super().prepare(corpus, rows, seed)
        classifier, _ = fit_classifier(self.model, labelled.train, Context(seed, self.optimizer))
        features = labelled.features(corpus, unlabelled)
        if not classifier.learnt.any():
            return labelled
        if length := corpus.task.shortlist_length:
            best = classifier.shortlist(features, length)
            codes, confidence = best.labels[:, 0], best.scores[:, 0] - best.scores[:, 1]
        else:
            codes, confidence = _guesses(classifier, labelled.train, features)
        weights = np.full(len(codes), _GUESSED_WEIGHT * corpus.targets.row_weights[rows].mean())
        guessed = replace(Targets.one_a_row(codes, corpus.targets.n_labels), weights=weights)
        with_guesses = replace(corpus, targets=corpus.targets.followed_by(guessed))
        kept = unlabelled[_surest(codes, confidence) & features.has_entries()]
        return super().prepare(with_guesses, np.append(rows, kept), seed)


def _guesses(
    classifier: Classifier, train: Examples, features: Sparse | Dense
) -> tuple[Array, Array]:
    """Each unlabelled text's likeliest class, and its probability."""
    learnt, train = np.flatnonzero(classifier.learnt), train.of_classes(classifier.learnt)
    scores = classifier.logits(features)[:, learnt]
    if isinstance(features, Dense):
        chances = _refined(scores, train, features.values)
    else:
        chances = _balanced(scores, train)
    return learnt[chances.argmax(axis=1)], chances.max(axis=1)


def _balanced(scores: Array, train: Examples) -> Array:
    """Probabilities whose sums are drawn towards the labelled rows' class shares."""
    scores = _SHARPNESS * standardized(scores)
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    for _ in range(_BALANCING_STEPS):
        chances /= chances.sum(axis=1, keepdims=True)
        chances *= np.sqrt(train.class_sizes / chances.sum(axis=0))
    return chances / chances.sum(axis=1, keepdims=True)


def _refined(scores: Array, train: Examples, unlabelled: Array) -> Array:
    """Rounds of shrinkage LDA on the guesses, each smoothed over a row's nearest neighbours."""
    labelled = train.features.values
    rows = unit_rows(np.concatenate([labelled, unlabelled]), labelled.mean(axis=0))
    others = rows[len(train.labels) :]
    neighbors, scatter = _nearest(others), rows.T @ rows
    for round_number in range(_ROUNDS + 1):
        check_cancelled()
        chances = _balanced(scores, train)
        chances = (chances + chances[neighbors].mean(axis=1)) / 2
        if round_number == _ROUNDS:
            break
        guesses = chances.argmax(axis=1)[:, None] == np.arange(chances.shape[1])
        members = np.concatenate([train.targets, guesses], dtype=np.float32)
        sums = members.T @ rows
        within = (scatter - (sums.T / members.sum(axis=0)) @ sums) / len(rows)
        sphere = np.eye(len(within)) * (np.trace(within) / len(within) + 1e-12)
        members[: len(train.labels)] *= _LABELLED_WEIGHT
        means = members.T @ rows / members.sum(axis=0)[:, None]
        directions = np.linalg.solve((1 - _SHRINKAGE) * within + _SHRINKAGE * sphere, means.T)
        lengths = np.sqrt((means.T * directions).sum(axis=0)) + 1e-12
        scores = others @ (directions / lengths).astype(np.float32)
    return np.asarray(chances)


def _nearest(rows: Array) -> Array:
    """Each row's nearest rows by cosine, itself among them."""
    count = min(_NEIGHBORS + 1, len(rows))
    blocks = np.split(rows, range(_ROWS_A_STEP, len(rows), _ROWS_A_STEP))
    return np.concatenate([np.argpartition(b @ rows.T, -count)[:, -count:].copy() for b in blocks])


def _surest(codes: Array, confidence: Array) -> Array:
    """Flags for the surest guesses of each class."""
    order = np.lexsort([-confidence, codes])
    sizes = np.bincount(codes)
    ranks = np.empty(len(codes))
    ranks[order] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks < _SHARE_KEPT * sizes[codes]
