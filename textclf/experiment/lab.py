"""Runs trials so that they share one load, one tokenisation and one set of fold features."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from textclf.base.strings import Array
from textclf.data.corpus import Corpus, Dataset
from textclf.evaluation.folds import BLIND_REFIT, REFIT, Folds
from textclf.evaluation.overlap import Overlap
from textclf.experiment.executors import Pending, Pool
from textclf.experiment.jobs import Shared, SplitFit, Task, fit_path, prepare, score_rows
from textclf.experiment.trial import Trial
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import Reader
from textclf.kernels.jit import work_clock

Item = TypeVar("Item")
# At a looser tolerance, where a fit starts changes a few predictions, and so a trial's score.
_SAME_END_TOL = 1e-8


@dataclass(eq=False)
class Fits:
    """A trial's fits by fold, or the first error among them."""

    trial: Trial
    reader: Reader | None = None
    encoding_seconds: float = 0.0
    splits: dict[int, SplitFit] = field(default_factory=dict)
    error: Exception | None = None

    @property
    def held_out(self) -> dict[int, Array]:
        return {fold: fit.logits for fold, fit in self.splits.items() if fold >= 0}


class Material:
    """A corpus, and all that depends on it alone."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.counter = corpus, TermCounter(corpus.texts)
        self._overlaps: dict[str, Overlap] = {}
        self._folds: dict[Hashable, Folds] = {}

    def overlap(self, trial: Trial) -> Overlap:
        rule = trial.cv.near_duplicates
        return self._overlaps.setdefault(
            rule, Overlap(self.corpus, self.counter, rule == "together")
        )

    def folds(self, trial: Trial) -> Folds:
        dealing = self.overlap(trial), trial.fold_count, trial.repeats, trial.evaluation.seed
        return self._folds.setdefault(dealing, Folds(self.corpus, *dealing))


@dataclass(frozen=True, eq=False)
class _Encoding:
    reader: Reader
    shared: Any
    entries: int
    seconds: float


class Lab:
    """A loop around `fit` can raise how many encodings and feature sets outlive a call."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.kept_encodings, self.kept_features = 1, 0
        self._materials: dict[Dataset, Material] = {}
        self._encodings: dict[Hashable, _Encoding] = {}
        self._features: dict[Hashable, dict[int, Any]] = {}

    def adopt(self, trial: Trial, corpus: Corpus) -> None:
        """Use `corpus` in place of the trial's data set."""
        self._materials[trial.dataset.source()] = Material(corpus)

    def material(self, trial: Trial) -> Material:
        source = trial.dataset.source()
        if source not in self._materials:
            self._materials[source] = Material(source.load())
        return self._materials[source]

    def fit(
        self,
        trials: Sequence[Trial],
        folds: Sequence[int] | None = None,
        advance: Callable[[float], None] = lambda fits: None,
        deadline: float | None = None,
    ) -> Iterator[Fits]:
        """On `folds`, by default all and the refit. Trials come back grouped by what they share.

        Raises TimeoutError when `time.monotonic()` passes `deadline`.
        """
        running: deque[tuple[list[Fits], dict[int, Pending]]] = deque()
        try:
            for submitted in self._submit_all(trials, folds):
                running.append(submitted)
                # Enough is queued to keep every worker busy, and no more: results hold memory.
                while sum(len(jobs) for _, jobs in list(running)[1:]) >= self.pool.size:
                    yield from _collect(*running[0], advance, deadline)
                    running.popleft()
            while running:
                yield from _collect(*running[0], advance, deadline)
                running.popleft()
        finally:
            for _, jobs in running:
                for job in jobs.values():
                    job.cancel()
            if running:
                self.pool.interrupt()

    def score_test(self, members: Sequence[Fits]) -> None:
        """Fill in the test rows' logits of fits that were made with `BLIND_REFIT`."""
        jobs = []
        for fits in members:
            rows = self.material(fits.trial).folds(fits.trial).split(REFIT).held
            shared = self.encoding(fits.trial).shared
            jobs.append(self.pool.submit(score_rows, shared, fits.splits[BLIND_REFIT], rows))
        for fits, job in zip(members, jobs, strict=True):
            fits.splits[REFIT] = job.result()
            del fits.splits[BLIND_REFIT]

    def has_encoding(self, trial: Trial) -> bool:
        return _encoding_key(trial) in self._encodings

    def encoding(self, trial: Trial) -> _Encoding:
        key = _encoding_key(trial)
        if key not in self._encodings:
            _forget(self._encodings, self.kept_encodings - 1)
            material, began = self.material(trial), work_clock()
            corpus, encoded = material.corpus, trial.vectorizer.encode(material.counter)
            targets = np.ascontiguousarray(corpus.targets[:, : corpus.n_classes])
            shared = self.pool.send(
                Shared(
                    encoded,
                    targets,
                    corpus.multilabel,
                    corpus.ratings,
                    corpus.weights,
                    corpus.classes,
                )
            )
            self._encodings[key] = _Encoding(
                encoded.reader, shared, len(encoded.matrix.values), work_clock() - began
            )
        self._encodings[key] = self._encodings.pop(key)
        return self._encodings[key]

    def _submit_all(
        self, trials: Sequence[Trial], folds: Sequence[int] | None
    ) -> Iterator[tuple[list[Fits], dict[int, Pending]]]:
        for same_encoding in _grouped(trials, _encoding_key):
            for same_features in _grouped(same_encoding, _features_key):
                paths = _grouped(same_features, _path_key)
                for path in paths:
                    ordered = sorted(path, key=lambda trial: (trial.model.path() or (0, 0))[1])
                    yield self._submit(ordered, folds, last=path is paths[-1])

    def _submit(
        self, path: list[Trial], folds: Sequence[int] | None, last: bool
    ) -> tuple[list[Fits], dict[int, Pending]]:
        first = path[0]
        folds = [*first.fold_numbers, REFIT] if folds is None else folds
        try:
            encoding = self.encoding(first)
            features = self._fold_features(first, encoding, folds)
        except Exception as error:
            return [Fits(trial, error=error) for trial in path], {}
        if last:
            _forget(self._features, self.kept_features)
        # The longest jobs go first: the one that records curves, and the one with every row.
        traced = traced_fold(first)
        jobs = {}
        for fold in sorted(folds, key=lambda fold: (fold != traced, fold)):
            roles = first.evaluation.seed, fold == traced, fold < 0
            tasks = [Task(trial.model, trial.optimizer, *roles) for trial in path]
            jobs[fold] = self.pool.submit(fit_path, features[fold], tasks)
        return [Fits(trial, encoding.reader, encoding.seconds) for trial in path], jobs

    def _fold_features(
        self, trial: Trial, encoding: _Encoding, folds: Sequence[int]
    ) -> dict[int, Any]:
        key = _features_key(trial)
        features = self._features[key] = self._features.pop(key, {})
        fractions = trial.dataset.train_fraction, trial.validation_fraction
        for fold in set(folds) - set(features):
            split = self.material(trial).folds(trial).split(fold, *fractions)
            settings = trial.vectorizer, trial.selector, trial.evaluation.seed
            features[fold] = self.pool.share(prepare, encoding.shared, split, *settings)
        return features


def traced_fold(trial: Trial) -> int:
    """The fit whose curves are logged: the refit if it has validation rows, else the first fold."""
    return REFIT if trial.validation_fraction or not trial.fold_numbers else 0


def _collect(
    path: list[Fits],
    jobs: dict[int, Pending],
    advance: Callable[[float], None],
    deadline: float | None,
) -> list[Fits]:
    for fold, job in jobs.items():
        try:
            results = job.result(None if deadline is None else max(deadline - time.monotonic(), 0))
        except TimeoutError:
            raise
        except Exception as error:
            results = [error] * len(path)
        for fits, result in zip(path, results, strict=True):
            if isinstance(result, Exception):
                fits.error = fits.error or result
            else:
                fits.splits[fold] = result
        advance(len(path))
    return path


def _encoding_key(trial: Trial) -> Hashable:
    return trial.dataset.source(), trial.vectorizer.encoding


def _features_key(trial: Trial) -> Hashable:
    splits = trial.cv, trial.evaluation.seed, trial.validation_fraction
    return trial.dataset, trial.vectorizer, trial.selector, splits


def _path_key(trial: Trial) -> Hashable:
    path = trial.model.path()
    optimizer = trial.optimizer
    if path is None or not (optimizer and optimizer.warm_starts and optimizer.tol <= _SAME_END_TOL):
        return trial
    return path[0], optimizer


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _forget(cache: dict[Hashable, Any], keep: int) -> None:
    """All but the `keep` most recently used."""
    for key in list(cache)[: max(len(cache) - keep, 0)]:
        del cache[key]
