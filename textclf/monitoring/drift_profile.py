"""What a model keeps of its training texts, for drift to be judged against."""

from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import blank
from textclf.data.corpus import Corpus
from textclf.metrics.intervals import Clusters
from textclf.monitoring.columns import ColumnProfile
from textclf.monitoring.corpus_words import CorpusWords
from textclf.monitoring.drift import DriftProfile, Tally, TrainingCounts, binned
from textclf.outputs.predictions import Predictions

_LENGTH_BINS = 10


def drift_profile(
    corpus: Corpus,
    words: CorpusWords,
    rows: Array,
    predictions: Predictions,
    clusters: Clusters,
    predicted: Array,
) -> DriftProfile:
    """From the `predictions` for the held-out `rows`, under the model's rule.

    `predicted` counts the saved model's labels on some of its training rows.
    """
    is_blank = blank(corpus.texts.slice(0, corpus.first_test))
    cuts = np.quantile(
        predictions.lengths, np.arange(1, _LENGTH_BINS) / _LENGTH_BINS, method="lower"
    )
    edges = np.unique(np.append(0, cuts + 1)).astype(np.int64)
    expected = replace(Tally.of(predictions, is_blank[rows], corpus.n_classes, edges), blank=0)
    trained = np.flatnonzero(~is_blank[: corpus.n_train])
    training = TrainingCounts(
        len(trained),
        words.training_rows_by_word,
        corpus.class_targets.take(trained).counts(),
        predicted,
        binned(words.of_training_rows.lengths[trained], edges),
        corpus.accounts[0].blank_share + 1 - len(trained) / corpus.n_train,
    )
    effects = _design_effect(predictions, clusters, expected.labels), words.design_effect
    evidence = independent_rows(predictions.commonness, clusters)
    columns = [ColumnProfile.of(c, v[: corpus.n_train]) for c, v in corpus.texts.columns.items()]
    return DriftProfile(expected, evidence, edges, training, *effects, tuple(columns))


def independent_rows(commonness: Array, clusters: Clusters) -> float:
    """As many as would give the texts' mean commonness the same standard error."""
    commonness = commonness.astype(np.float64)
    error = clusters.standard_error((commonness - commonness.mean()) / (commonness.std() + 1e-9))
    return float(min(error**-2, clusters.n_texts))


def _design_effect(predictions: Predictions, clusters: Clusters, label_counts: Array) -> float:
    """The largest that the groups have on what is tallied."""
    if not clusters.grouped:
        return 1.0
    commonest = predictions.labels(len(label_counts)).of_labels(label_counts.argsort()[-1:])
    signals = predictions.commonness, np.log1p(predictions.lengths), np.diff(commonest.offsets)
    texts = clusters.one_of_each_text
    return max(clusters.take(texts).design_effect(values[texts]) for values in signals)
