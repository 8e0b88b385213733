"""What a trial's held-out rows tell its saved model: its thresholds, and which texts are usual."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.calibration.base import Calibration
from textclf.evaluation.out_of_fold import OutOfFold
from textclf.evaluation.rule_curves import RowsLikeTheFile, curves_of, ruled_by_other_folds
from textclf.evaluation.scored import HeldOut, Scored
from textclf.experiment.fits import TrialFits
from textclf.inference.predictor import Predictor
from textclf.metrics.intervals import Clusters
from textclf.monitoring.corpus_words import CorpusWords
from textclf.monitoring.drift_profile import drift_profile, independent_rows
from textclf.monitoring.familiarity import certainty_of
from textclf.monitoring.fitting import fit_familiarity
from textclf.monitoring.shares import HeldOutSample
from textclf.outputs.predictions import Predictions
from textclf.splits.folds import REFIT, Folds


@dataclass(frozen=True, eq=False)
class HeldOutEvidence:
    """`model` has only its members and calibration, and `cv` has that model's own labels."""

    model: Predictor
    folds: Folds
    words: CorpusWords
    members: Sequence[TrialFits]
    cv: Scored
    fold_calibration: Calibration
    is_calibrated: bool

    @cached_property
    def with_familiarity(self) -> Predictor:
        """The model with its word profile and familiarity."""
        cv, model = self.cv, self.model
        profile = self.words.profile_for(cv.rows, cv.predicted, self.is_calibrated)
        words, texts = self.words.of_held_rows(cv.rows), cv.clusters.one_of_each_text
        by_max_logit = model.task.has_rival_classes
        certainty = certainty_of(cv.predictions, model.task, by_max_logit)
        signals = words.with_model(certainty, self._of_folds[1])
        is_stock_phrase = np.isin(cv.rows[texts], self.folds.overlap.stock_phrases)
        sizes = len(model.classes), profile.n_texts, independent_rows(words.commonness, cv.clusters)
        familiarity = fit_familiarity(signals[:, texts], is_stock_phrase, *sizes)
        familiarity = replace(familiarity, by_max_logit=by_max_logit)
        return replace(model, word_profile=profile, familiarity=familiarity)

    @cached_property
    def with_curves(self) -> Predictor:
        """And with the curves that set a rule's thresholds."""
        coverage, class_curves = curves_of(self.held, self.by_rows)
        return replace(self.with_familiarity, coverage=coverage, class_curves=class_curves)

    def with_drift_profile(self) -> Predictor:
        """And with what drift and the classes' shares are judged by. This model is saved."""
        model, cv = self.with_curves, self.cv
        ruled, predicted = model.rule().apply(self.held.predictions), self._labels_of_probes()
        profile = drift_profile(
            self.folds.corpus, self.words, cv.rows, ruled, cv.clusters, predicted
        )
        held, sample = self.held, None
        if self.is_calibrated and held.predictions.columns is None:
            strata = held.labels.rarest(held.labels.counts())
            sample = HeldOutSample.of(held.predictions, held.truth, strata)
        return replace(model, drift_profile=profile, held_out=sample)

    @cached_property
    def held(self) -> HeldOut:
        """The held-out rows, which are new texts, as a rule meets them."""
        cv, (has_known_term, likeness) = self.cv, self._of_folds
        predictions, words = (
            cv.predictions.all_familiar(has_known_term),
            self.words.of_held_rows(cv.rows),
        )
        judged = self.with_familiarity.judge(predictions, words, likeness)
        return HeldOut(cv.labels, judged, cv.clusters)

    def of_test_rows(self, predictions: Predictions) -> Predictions:
        """As a rule meets them."""
        has_known_term, likeness = _known_and_likeness(self.members, [REFIT], np.s_[:])
        predictions = predictions.all_familiar(has_known_term)
        return self.with_familiarity.judge(predictions, self.words.of_test_rows, likeness)

    @cached_property
    def by_rows(self) -> RowsLikeTheFile | None:
        """Rows like the file's. The copies that were set aside stand for all rows that have one."""
        if not self.folds.sets_copies_aside:
            return None
        out_of_fold = OutOfFold.of(self.folds, [fits.held_out for fits in self.members])
        if not len(copies := out_of_fold.copies):
            return None
        has_copy = self.folds.overlap.training_clusters.has_copy
        alone = self.held.take(np.flatnonzero(~self.held.clusters.has_copy))
        wanted = len(alone.labels) * has_copy.sum() // max((~has_copy).sum(), 1) or has_copy.sum()
        drawn = np.resize(np.random.default_rng(0).permutation(len(copies)), wanted)
        of_copies = self.fold_calibration.predict(out_of_fold.copy_logits).take(drawn)
        parts = alone.predictions, of_copies.all_familiar(np.ones(wanted, np.bool_))
        labels = alone.labels.followed_by(self.folds.corpus.class_targets.take(copies[drawn]))
        # A row that is drawn twice is still one piece of evidence.
        sources = np.append(np.arange(len(alone.labels)), len(alone.labels) + drawn)
        held = HeldOut(labels, Predictions.joined(parts), Clusters(sources, sources))
        return RowsLikeTheFile(held, self.folds.overlap.follows_templates)

    def ruled_by_other_folds(self) -> Predictions:
        """The held-out rows' predictions under the model's goal."""
        rule, in_time = self.with_curves.rule(), self.folds.corpus.times is not None
        return ruled_by_other_folds(rule, self.held, self.by_rows, self.cv.parts, in_time)

    @cached_property
    def _of_folds(self) -> tuple[Array, Array | None]:
        """In the order of `cv`."""
        numbers = range(self.folds.count)
        rows = np.concatenate([self.folds.held_rows(fold) for fold in numbers])
        order = np.argsort(rows)
        places = order[np.searchsorted(rows[order], self.cv.rows)]
        return _known_and_likeness(self.members, numbers, places)

    def _labels_of_probes(self) -> Array:
        """How often the refit gives each label to its probed rows. Some models have none."""
        corpus, probes = self.folds.corpus, [fits.splits[REFIT].probe for fits in self.members]
        rows = reduce(np.intersect1d, [probe.rows for probe in probes])
        rows = rows[rows < corpus.n_train]
        if not len(rows):
            return np.zeros(corpus.n_classes, np.int64)
        logits = [probe.logits[np.isin(probe.rows, rows)] for probe in probes]
        return self.model.calibration.predict(logits).labels(corpus.n_classes).counts()


def _known_and_likeness(
    members: Sequence[TrialFits], folds: Sequence[int], places: Any
) -> tuple[Array, Array | None]:
    """At these places among the folds' held rows. The first member with a likeness gives it."""
    known, likeness = [], None
    for fits in members:
        splits = [fits.splits[fold] for fold in folds]
        known.append(np.concatenate([split.has_known_term for split in splits])[places])
        given = [split.likeness for split in splits if split.likeness is not None]
        if likeness is None and len(given) == len(splits):
            likeness = np.concatenate(given)[places]
    return np.any(known, axis=0), likeness
