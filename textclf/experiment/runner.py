"""Schedules the fits of many trials, so that they share their encodings and fold features."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from textclf.base.jobs import InTurn, Lazy, Pending, Pool, in_order, seconds_until, work_clock
from textclf.base.machine import memory_bytes
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.fits import TrialFits
from textclf.experiment.jobs import fit_split, prepare_and_fit, prepare_split
from textclf.experiment.recent import RecentValues
from textclf.experiment.sharded_fitter import ShardedFitter
from textclf.experiment.trial import PipelineTrial
from textclf.features.vectorizers import EncodingContext
from textclf.learning.learner import EncodedCorpus
from textclf.splits.folds import REFIT, Split

# What is kept for a caller that will come back, besides the latest encoding and features.
_MEMORY_SHARE_OF_ENCODINGS = 0.25
_BYTES_OF_FEATURES = 500_000_000


@dataclass(frozen=True, eq=False)
class _Encoding:
    local: EncodedCorpus
    corpus: Any  # the pool's handle on it
    seconds: float

    @property
    def nbytes(self) -> int:
        return sum(encoded.matrix.nbytes for encoded in self.local.encodings)


@dataclass(frozen=True, eq=False)
class _Submitted:
    fits: TrialFits
    jobs: dict[int, Pending]


class TrialRunner:
    """Fits trials on a pool of workers, and reuses encodings and fold features between them."""

    def __init__(self, pool: Pool, corpora: CorpusCache | None = None) -> None:
        self.pool = pool
        self.corpora = corpora or CorpusCache(pool)
        self._sharded = ShardedFitter(pool, self.corpora)
        self._encodings = RecentValues[_Encoding]()
        self._prepared = RecentValues[dict[int, Any]]()

    def fit(
        self,
        trials: Sequence[PipelineTrial],
        folds: Sequence[int] | None = None,
        advance: Callable[[float], None] = lambda fits: None,
        deadline: float | None = None,
        more_to_come: bool = False,
    ) -> Iterator[TrialFits]:
        """Fit on `folds`, by default all and the refit. Trials that share work come back together.

        A search passes `more_to_come`, so that features outlive the call.
        Raises TimeoutError when `time.monotonic()` passes `deadline`.
        """
        running: deque[_Submitted] = deque()
        try:
            for submitted in self._submit_all(trials, folds, more_to_come, deadline):
                running.append(submitted)
                # Enough is queued to keep every worker busy, and no more: results hold memory.
                while sum(len(later.jobs) for later in list(running)[1:]) >= self.pool.size:
                    yield _collect(running[0], advance, deadline)
                    running.popleft()
            while running:
                yield _collect(running[0], advance, deadline)
                running.popleft()
        finally:
            for submitted in running:
                for job in submitted.jobs.values():
                    job.cancel()
            if running:
                self.pool.interrupt()

    def fit_splits(
        self, trial: PipelineTrial, splits: dict[int, Split], deadline: float | None = None
    ) -> TrialFits:
        """Fit on splits that are not the trial's own. Raises the error of a fit that fails."""
        encoding, seed = self._encoding(trial, deadline), trial.evaluation.seed
        calls = (
            (trial.learner, encoding.corpus, s, seed, key == REFIT) for key, s in splits.items()
        )
        fits = in_order(self.pool, prepare_and_fit, calls, deadline)
        encoder = encoding.local.texts[0].reader.encoder_name
        return TrialFits(trial, encoding.seconds, encoder, dict(zip(splits, fits, strict=True)))

    def context(self, trial: PipelineTrial, deadline: float | None = None) -> EncodingContext:
        """What a learner is given to encode the trial's texts."""
        corpus, counter = self.corpora.corpus(trial), self.corpora.counter(trial)
        context = EncodingContext(
            counter, corpus.n_train, corpus.classes, corpus.unlabelled, self.pool, deadline
        )
        return trial.learner.with_its_texts(context)

    def has_encoding(self, trial: PipelineTrial) -> bool:
        return _encoding_key(trial) in self._encodings

    def encoded_bytes(self, trial: PipelineTrial) -> int:
        return self._encoding(trial).nbytes

    def _submit_all(
        self,
        trials: Sequence[PipelineTrial],
        folds: Sequence[int] | None,
        more_to_come: bool,
        deadline: float | None,
    ) -> Iterator[_Submitted]:
        room_for_encodings = _MEMORY_SHARE_OF_ENCODINGS * memory_bytes() if more_to_come else 0
        room_for_features = _BYTES_OF_FEATURES if more_to_come else 0
        for same_encoding in _grouped(trials, _encoding_key):
            if not self.has_encoding(same_encoding[0]):
                self._encodings.shrink_below(room_for_encodings)
            for same_features in _grouped(same_encoding, _preparation_key):
                if _preparation_key(same_features[0]) not in self._prepared:
                    self._prepared.shrink_below(room_for_features)
                for trial in same_features:
                    submitted = self._submit(trial, folds, deadline)
                    if trial is same_features[-1] and not more_to_come:
                        self._prepared.shrink_below(0)  # frees a fold's features with its last job
                    yield submitted

    def _submit(
        self, trial: PipelineTrial, folds: Sequence[int] | None, deadline: float | None
    ) -> _Submitted:
        folds = [*trial.fold_numbers, REFIT] if folds is None else folds
        if trial.dataset.is_sharded:  # each fit has all the workers, in turn
            return _Submitted(
                TrialFits(trial), {f: Lazy(self._sharded.fit, trial, f) for f in folds}
            )
        # A model that makes jobs of its own is fitted here, one split after another.
        fits_here = trial.learner.model.fits_in_jobs
        pool, for_its_jobs = (InTurn(), (self.pool, deadline)) if fits_here else (self.pool, ())
        try:
            encoding = self._encoding(trial, deadline)
            corpus = encoding.local if fits_here else encoding.corpus
            prepared = self._prepared_splits(trial, pool, corpus, encoding.nbytes, folds)
        except Exception as error:
            if isinstance(error, TimeoutError) and deadline is not None:
                raise
            return _Submitted(TrialFits(trial, error=error), {})
        # The longest jobs go first: the one that records curves, and the one with every row. But
        # in turn the refit comes last, since it keeps its model.
        order = sorted(folds, key=lambda fold: (fold != trial.traced_fold, fold), reverse=fits_here)
        jobs = {}
        for fold in order:
            how = trial.evaluation.seed, fold == trial.traced_fold, fold == REFIT, *for_its_jobs
            jobs[fold] = pool.submit(fit_split, trial.learner, prepared[fold], *how)
        encoder = encoding.local.texts[0].reader.encoder_name
        return _Submitted(TrialFits(trial, encoding.seconds, encoder), jobs)

    def _encoding(self, trial: PipelineTrial, deadline: float | None = None) -> _Encoding:
        key = _encoding_key(trial)
        if key not in self._encodings:
            corpus, context = self.corpora.corpus(trial), self.context(trial, deadline)
            began = work_clock()
            encoded = trial.learner.encode(context)
            targets = corpus.targets.of_first_labels(corpus.n_classes)
            about = corpus.classes, corpus.task, corpus.ratings, self.corpora.columns(trial)
            local = EncodedCorpus(encoded, targets, *about)
            encoding = _Encoding(local, self.pool.send(local), work_clock() - began)
            self._encodings.put(key, encoding, encoding.nbytes)
        return self._encodings.get(key)

    def _prepared_splits(
        self, trial: PipelineTrial, pool: Pool, corpus: Any, nbytes: int, folds: Sequence[int]
    ) -> dict[int, Any]:
        """The pool's handle on each fold's `PreparedSplit`."""
        key = _preparation_key(trial)
        if key not in self._prepared:
            self._prepared.put(key, {}, nbytes * (len(trial.fold_numbers) + 1))
        prepared = self._prepared.get(key)
        fractions = trial.dataset.train_fraction, trial.learner.validation_fraction
        for fold in set(folds) - set(prepared):
            split = self.corpora.folds(trial).split(fold, *fractions, trial.dataset.extra_weight)
            prepared[fold] = pool.share(
                prepare_split, trial.learner, corpus, split, trial.evaluation.seed
            )
        return prepared


def _collect(
    submitted: _Submitted, advance: Callable[[float], None], deadline: float | None
) -> TrialFits:
    fits = submitted.fits
    for fold, job in submitted.jobs.items():
        try:
            fits.splits[fold] = job.result(seconds_until(deadline))
        except Exception as error:
            if isinstance(error, TimeoutError) and deadline is not None:
                raise
            fits.error = fits.error or error
        advance(1)
    return fits


def _encoding_key(trial: PipelineTrial) -> Hashable:
    return trial.dataset.source(), trial.learner.encoding_key


def _preparation_key(trial: PipelineTrial) -> Hashable:
    splits = trial.cv, trial.evaluation.seed, trial.learner.validation_fraction
    return trial.dataset, trial.learner.preparation_key, splits, trial.learner.model.fits_in_jobs


def _grouped(
    trials: Iterable[PipelineTrial], key: Callable[[PipelineTrial], Hashable]
) -> list[list[PipelineTrial]]:
    groups: dict[Hashable, list[PipelineTrial]] = {}
    for trial in trials:
        groups.setdefault(key(trial), []).append(trial)
    return list(groups.values())
