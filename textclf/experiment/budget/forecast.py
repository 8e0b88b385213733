"""What a trial would cost, from running it on a sample."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.machine import memory_bytes
from textclf.experiment.budget import pace
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.runner import TrialRunner
from textclf.experiment.trial import PipelineTrial, Trial
from textclf.features.vectorizers import EncodingCost
from textclf.splits.folds import REFIT

_SAMPLE_BYTES, _ROWS_A_CLASS = 300_000, 10
_WORTH_SAMPLING = 4  # times the sample's size
_SLOWER_AT_SCALE = 1.5  # a sample fits the processor's cache, and the whole does not


@dataclass(frozen=True)
class Forecast:
    """The cost of a trial's folds and refit."""

    seconds: float
    fits_in_memory: bool = True


class Forecaster:
    """Forecasts trials on one data set. Small data is not worth it, and gives 0 seconds."""

    def __init__(self, runner: TrialRunner, trial: Trial) -> None:
        corpus = runner.corpora.corpus(trial)
        rows = int(len(corpus.texts) * _SAMPLE_BYTES / len(corpus.texts.data))
        rows = max(rows, _ROWS_A_CLASS * corpus.n_classes)
        self._runner = runner
        self._scale = corpus.n_train / rows
        self._texts_a_training_row = len(corpus.texts) / corpus.n_train
        self._costs: dict[Hashable, EncodingCost] = {}
        self._on_sample: TrialRunner | None = None
        if self._scale > _WORTH_SAMPLING:
            drawn = np.sort(np.random.default_rng(0).choice(corpus.n_train, rows, replace=False))
            sample = replace(corpus.take(drawn), groups=None, times=None)
            self._on_sample = TrialRunner(runner.pool, CorpusCache.holding(sample, trial))

    def forecast(self, trial: PipelineTrial) -> Forecast:
        is_encoded = self._runner.has_encoding(trial)
        splits, rounds = self._splits_and_rounds(trial)
        if trial.learner.vectorizer.is_pretrained:
            return self.of_pretrained(trial)
        if self._on_sample is None:
            return Forecast(0.0)
        (fits,) = self._on_sample.fit([trial], [REFIT])
        if fits.error is not None:
            return Forecast(0.0)
        seconds = rounds * sum(fits.splits[REFIT].seconds.values())
        if not is_encoded:
            seconds += fits.encoding_seconds * self._texts_a_training_row
        nbytes = self._on_sample.encoded_bytes(trial) * (splits + self._texts_a_training_row)
        return Forecast(
            seconds * self._scale * _SLOWER_AT_SCALE, nbytes * self._scale < memory_bytes() / 2
        )

    def of_pretrained(
        self, trial: PipelineTrial, trained: float = 1, embedded: float = 1
    ) -> Forecast:
        """The encoder is timed on a few texts, and the model counts its multiplications.

        The shares are of the rows that are `trained` on, and of the texts that are `embedded`.
        """
        corpus = self._runner.corpora.corpus(trial)
        key, (splits, rounds) = trial.learner.encoding_key, self._splits_and_rounds(trial)
        if key not in self._costs:
            self._costs[key] = trial.learner.vectorizer.encoding_cost(self._runner.context(trial))
        cost, n_rows = self._costs[key], round(trained * corpus.n_fitted)
        seconds = 0.0 if self._runner.has_encoding(trial) else embedded * cost.seconds
        operations = trial.learner.model.operations(n_rows, cost.width)
        seconds += rounds * operations * pace.seconds_a_multiplication()
        nbytes = 4 * cost.width * (len(corpus.texts) + splits * n_rows)
        return Forecast(seconds, nbytes < memory_bytes() / 2)

    def _splits_and_rounds(self, trial: PipelineTrial) -> tuple[int, int]:
        """How many fits a trial has, and how many of those run one after another."""
        splits = len(trial.fold_numbers) + 1
        at_once = 1 if trial.learner.model.fits_in_jobs else self._runner.pool.size
        return splits, math.ceil(splits / at_once)
