"""Loads each data set once, however many trials use it."""

from collections.abc import Hashable
from typing import cast

from textclf.base.jobs import InTurn, Pool
from textclf.data.corpus import Corpus
from textclf.data.files import FileDataset
from textclf.experiment.trial import Trial
from textclf.features.columns.reader import ColumnReader
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import Encoded
from textclf.monitoring.corpus_words import CorpusWords
from textclf.sharded.loading import TextParts, load_in_parts
from textclf.splits.folds import Folds
from textclf.splits.overlap import Overlap


class CorpusCache:
    """Gives a trial its corpus, tokens, near-copies and folds. None of them depends on a model."""

    def __init__(self, pool: Pool | None = None) -> None:
        self._pool = pool or InTurn()  # which reads a corpus that stays in parts
        self._corpora: dict[Hashable, Corpus] = {}
        self._parts: dict[Corpus, TextParts] = {}
        self._counters: dict[Corpus, TermCounter] = {}
        self._columns: dict[Corpus, Encoded] = {}
        self._overlaps: dict[Hashable, Overlap] = {}
        self._folds: dict[Hashable, Folds] = {}
        self._words: dict[Folds, CorpusWords] = {}

    @classmethod
    def holding(cls, corpus: Corpus, trial: Trial) -> CorpusCache:
        """A cache in which `corpus` stands for the trial's data set."""
        cache = cls()
        cache.put(trial, corpus)
        return cache

    def put(self, trial: Trial, corpus: Corpus) -> None:
        self._corpora[trial.dataset.source()] = corpus

    def forget(self, trial: Trial) -> None:
        del self._corpora[trial.dataset.source()]

    def corpus(self, trial: Trial) -> Corpus:
        source = trial.dataset.source()
        if source not in self._corpora and trial.dataset.is_sharded:
            return self._sample_of_parts(cast(FileDataset, source), trial)
        if source not in self._corpora:
            self._corpora[source] = source.load()
        return self._corpora[source]

    def parts(self, trial: Trial) -> TextParts:
        return self._parts[self.corpus(trial)]

    def _sample_of_parts(self, source: FileDataset, trial: Trial) -> Corpus:
        draw = bool(trial.fold_count), trial.evaluation.seed
        if (source, draw) not in self._corpora:
            corpus, parts = load_in_parts(source, self._pool, *draw)
            self._corpora[source, draw], self._parts[corpus] = corpus, parts
        return self._corpora[source, draw]

    def counter(self, trial: Trial) -> TermCounter:
        corpus = self.corpus(trial)
        if corpus not in self._counters:
            self._counters[corpus] = TermCounter(corpus.texts)
        return self._counters[corpus]

    def columns(self, trial: Trial) -> Encoded | None:
        corpus = self.corpus(trial)
        if corpus.texts.columns and corpus not in self._columns:
            reader = ColumnReader.of(corpus.texts.slice(0, corpus.first_test))
            self._columns[corpus] = Encoded(reader, reader.count(corpus.texts))
        return self._columns.get(corpus)

    def overlap(self, trial: Trial) -> Overlap:
        corpus, near_duplicates = self.corpus(trial), trial.cv.near_duplicates
        overlap = Overlap(corpus, self.counter(trial), near_duplicates)
        return self._overlaps.setdefault((corpus, near_duplicates), overlap)

    def folds(self, trial: Trial) -> Folds:
        dealing = self.overlap(trial), trial.fold_count, trial.cv.repeats, trial.evaluation.seed
        return self._folds.setdefault(dealing, Folds(self.corpus(trial), *dealing))

    def words(self, trial: Trial) -> CorpusWords:
        folds = self.folds(trial)
        return self._words.setdefault(folds, CorpusWords(folds))
