"""What a trial would cost, from running it on a sample."""

import math
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.machine import memory_bytes
from textclf.evaluation.folds import BLIND_REFIT
from textclf.experiment.lab import Lab
from textclf.experiment.trial import Trial
from textclf.features.vectorizers import Ngrams

_SAMPLE_BYTES, _ROWS_A_CLASS = 300_000, 10
_WORTH_SAMPLING = 4  # times the sample's size
_SLOWER_AT_SCALE = 1.5  # a sample fits the processor's cache, and the whole does not
_BYTES_AN_ENTRY = 8


@dataclass(frozen=True)
class Forecast:
    seconds: float
    fits_in_memory: bool = True


class Forecaster:
    def __init__(self, lab: Lab, trial: Trial) -> None:
        self._lab, self._corpus = lab, lab.material(trial).corpus
        corpus = self._corpus
        rows = int(len(corpus.texts) * _SAMPLE_BYTES / len(corpus.texts.data))
        rows = max(rows, _ROWS_A_CLASS * corpus.n_classes)
        self._ratio, self._small = corpus.n_train / rows, Lab(lab.pool)
        if self._ratio > _WORTH_SAMPLING:
            kept = np.sort(np.random.default_rng(0).choice(corpus.n_train, rows, replace=False))
            self._small.adopt(trial, replace(corpus.take(kept), groups=None, times=None))

    def forecast(self, trial: Trial) -> Forecast:
        """Of the folds and the refit. Small data is not worth forecasting, and gives 0."""
        encoded = self._lab.has_encoding(trial)
        if (
            not encoded
            and (seconds := trial.vectorizer.own_estimate(self._corpus.texts)) is not None
        ):
            return Forecast(seconds)
        if self._ratio <= _WORTH_SAMPLING or not isinstance(trial.vectorizer, Ngrams):
            return Forecast(0.0)
        (fits,) = self._small.fit([trial], [BLIND_REFIT])
        if fits.error is not None:
            return Forecast(0.0)
        splits, everything = (
            len(trial.fold_numbers) + 1,
            len(self._corpus.texts) / self._corpus.n_train,
        )
        seconds = sum(fits.splits[BLIND_REFIT].seconds.values()) * math.ceil(
            splits / self._lab.pool.size
        )
        seconds += fits.encoding_seconds * everything * (not encoded)
        memory = self._small.encoding(trial).entries * _BYTES_AN_ENTRY * (splits + everything)
        room = memory_bytes() / 2
        return Forecast(seconds * self._ratio * _SLOWER_AT_SCALE, memory * self._ratio < room)
