"""Fits a trial on a corpus in parts. The workers do all that touches every row.

The vocabulary and the weighting come from sums over the parts. From there the sample takes the
road of any corpus, with the parts in the fit's `Context`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.jobs import Pool, in_order, work_clock
from textclf.base.progress import progress
from textclf.data.corpus import Corpus
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.jobs import SplitFit, fit_split, prepare_split
from textclf.experiment.trial import PipelineTrial
from textclf.features.merging import VocabularyMerger
from textclf.features.vectorizers import Encoded, Ngrams, TermSurvey, Vectorizer
from textclf.kernels.columns import ColumnTransform
from textclf.learning.learner import EncodedCorpus
from textclf.optim.objective.parts import Parts
from textclf.sharded import jobs
from textclf.splits.folds import REFIT

MOST_TERMS, _MOST_WEIGHTS = 4_000_000, 30_000_000  # L-BFGS keeps 15 vectors of the weights


@dataclass(frozen=True, eq=False)
class _Counts:
    key: Hashable
    sample: EncodedCorpus
    # The pool's handles on each part's `Counted`, and on its terms' merged numbers.
    counted: Sequence[Any]
    numbers: Sequence[Any]


@dataclass(frozen=True)
class _Fixed(Vectorizer):
    """A weighting that was fitted on the parts."""

    weighting: ColumnTransform

    def __post_init__(self) -> None:
        """No user sets it."""

    def fit(self, encoded: Encoded, rows: Array) -> ColumnTransform:
        return self.weighting


class ShardedFitter:
    """Keeps the latest counts and features, so that a sweep's trials share them."""

    def __init__(self, pool: Pool, corpora: CorpusCache) -> None:
        self._pool, self._corpora = pool, corpora
        self._counts: _Counts | None = None
        self._rows: dict[Hashable, list[Any]] = {}
        self._features: dict[tuple[Hashable, int], tuple[ColumnTransform, Parts]] = {}

    def fit(self, trial: PipelineTrial, fold: int) -> SplitFit:
        corpus, began = self._corpora.corpus(trial), work_clock()
        counts = self._counted(trial, corpus)
        weighting, parts = self._weighed(trial, corpus, counts, fold)
        seconds, seed = work_clock() - began, trial.evaluation.seed
        learner = replace(trial.learner, vectorizer=_Fixed(False, weighting))
        # Nothing is learnt from the sample's rows, so only those that are probed need features.
        split = self._corpora.folds(trial).split(fold)
        split = replace(split, train=np.union1d(split.probed, split.train[:1]))
        prepared = replace(prepare_split(learner, counts.sample, split, seed), seconds=seconds)
        with progress("Rounds over the parts", None) as advance:
            how = seed, fold == trial.traced_fold, fold == REFIT
            return fit_split(learner, prepared, *how, parts=replace(parts, on_round=advance))

    def _counted(self, trial: PipelineTrial, corpus: Corpus) -> _Counts:
        key = corpus, trial.learner.encoding_key
        if self._counts is not None and self._counts.key == key:
            return self._counts
        self._counts, self._features = None, {}  # frees the workers' copies first
        analyzer, pool = cast(Ngrams, trial.learner.vectorizer).encoding, self._pool
        texts = self._corpora.parts(trial).handles
        counted = [pool.keep(jobs.counted, part, analyzer, corpus.classes) for part in texts]
        merger = VocabularyMerger(analyzer, min(MOST_TERMS, _MOST_WEIGHTS // corpus.n_classes))
        with progress("Finding the terms", len(texts)) as advance:
            for found in in_order(pool, jobs.own_terms, zip(counted, strict=True)):
                merger.add(*found)
                advance(1)
        vocabulary = merger.merged()
        encoded = Encoded(vocabulary, vocabulary.count(corpus.texts))
        shared = pool.send(vocabulary)
        numbers = [pool.keep(jobs.term_numbers, part, shared) for part in counted]
        labels = corpus.targets.of_first_labels(corpus.n_classes)
        sample = EncodedCorpus((encoded,), labels, corpus.classes, corpus.task)
        self._counts = _Counts(key, sample, counted, numbers)
        return self._counts

    def _training_rows(self, trial: PipelineTrial, corpus: Corpus, fold: int) -> list[Any]:
        fraction, near_duplicates = trial.dataset.train_fraction, trial.cv.near_duplicates
        if (key := (corpus, fold, fraction, near_duplicates)) not in self._rows:
            parts, held = self._corpora.parts(trial), None
            if fold != REFIT:
                texts = corpus.texts.take(corpus.validation_rows)
                held = self._pool.send(jobs.HeldTexts(texts, parts.draw, near_duplicates))
            pairs = zip(parts.handles, parts.first_rows, strict=True)
            self._rows[key] = [
                self._pool.keep(jobs.training_rows, *pair, held, fraction) for pair in pairs
            ]
        return self._rows[key]

    def _weighed(
        self, trial: PipelineTrial, corpus: Corpus, counts: _Counts, fold: int
    ) -> tuple[ColumnTransform, Parts]:
        vectorizer = cast(Ngrams, trial.learner.vectorizer)
        settings = vectorizer, trial.dataset.train_fraction, trial.cv.near_duplicates
        if any(other != settings for other, _ in self._features):
            self._features = {}
        if (settings, fold) not in self._features:
            rows, reader = self._training_rows(trial, corpus, fold), counts.sample.texts[0].reader
            by_part = list(zip(counts.counted, counts.numbers, rows, strict=True))
            with_totals = vectorizer.max_features is not None
            survey, label_counts = self._survey(by_part, len(reader), with_totals)
            weighting = vectorizer.weighting_of(reader, survey)
            shared = self._pool.send(weighting), corpus.task, corpus.classes
            handles = [self._pool.keep(jobs.weighed, *part, *shared) for part in by_part]
            parts = Parts(self._pool, handles, weighting.width, survey.n_rows, label_counts)
            self._features[settings, fold] = weighting, parts
        return self._features[settings, fold]

    def _survey(
        self, by_part: Sequence[tuple[Any, ...]], width: int, with_totals: bool
    ) -> tuple[TermSurvey, Array]:
        frequency, totals = np.zeros(width, np.int64), np.zeros(width)
        n_rows, label_counts = 0, np.zeros(1, np.int64)
        calls = ((*part, with_totals) for part in by_part)
        with progress("Counting the terms", len(by_part)) as advance:
            for part, of_labels in in_order(self._pool, jobs.surveyed, calls):
                frequency[part.terms] += part.frequency
                totals[part.terms] += part.totals
                n_rows, label_counts = n_rows + part.n_rows, label_counts + of_labels
                advance(1)
        if not n_rows:
            raise DataError(
                "Every row copies a held-out one, so none is left to train on. If new rows will "
                "repeat these texts too, set cv.near_duplicates=ignore."
            )
        terms = np.flatnonzero(frequency)
        return TermSurvey(n_rows, terms, frequency[terms], totals[terms]), label_counts
