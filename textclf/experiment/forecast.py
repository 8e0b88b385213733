"""What a trial would cost, from running it on a sample."""

import math
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.machine import memory_bytes
from textclf.evaluation.folds import BLIND_REFIT
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.runner import TrialRunner
from textclf.experiment.trial import PipelineTrial, Trial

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
        self._on_sample: TrialRunner | None = None
        if self._scale > _WORTH_SAMPLING:
            drawn = np.sort(np.random.default_rng(0).choice(corpus.n_train, rows, replace=False))
            sample = replace(corpus.take(drawn), groups=None, times=None)
            self._on_sample = TrialRunner(runner.pool, CorpusCache.holding(sample, trial))

    def forecast(self, trial: PipelineTrial) -> Forecast:
        is_encoded = self._runner.has_encoding(trial)
        if trial.learner.is_pretrained:  # encoding is nearly all of its cost
            counter = self._runner.corpora.counter(trial)
            return Forecast(0.0 if is_encoded else trial.learner.seconds_to_encode(counter))
        if self._on_sample is None:
            return Forecast(0.0)
        (fits,) = self._on_sample.fit([trial], [BLIND_REFIT])
        if fits.error is not None:
            return Forecast(0.0)
        splits = len(trial.fold_numbers) + 1
        rounds = math.ceil(splits / self._runner.pool.size)
        seconds = rounds * sum(fits.splits[BLIND_REFIT].seconds.values())
        if not is_encoded:
            seconds += fits.encoding_seconds * self._texts_a_training_row
        nbytes = self._on_sample.encoded_bytes(trial) * (splits + self._texts_a_training_row)
        return Forecast(
            seconds * self._scale * _SLOWER_AT_SCALE, nbytes * self._scale < memory_bytes() / 2
        )
