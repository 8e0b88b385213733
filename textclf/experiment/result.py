"""A trial's fits, put together: its scores and the refitted model. Nothing here fits a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textclf import __version__
from textclf.calibration.base import Calibration
from textclf.calibration.cascade import Cascade
from textclf.calibration.transfer import transferred
from textclf.data.corpus import Corpus
from textclf.evaluation.out_of_fold import OutOfFold
from textclf.evaluation.rule_scores import RuleScores, score_rule
from textclf.evaluation.scored import HeldOut, Scored
from textclf.evaluation.slices import SliceScores, score_slices, slices_of
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.fits import TrialFits, distinct_fits, resources_used
from textclf.experiment.held_out import HeldOutEvidence
from textclf.experiment.trial import Trial
from textclf.inference.predictor import Predictor
from textclf.monitoring.corpus_words import CorpusWords
from textclf.optim.loop import Report
from textclf.rules.rule import Rule
from textclf.splits.folds import REFIT, Folds

WITH_COPIES, NEW_GROUPS = "with_copies", "on_new_groups"


@dataclass(frozen=True, eq=False)
class TrialResult:
    """All that is logged, reported and saved of a trial.

    `members` are the fits behind it: one, or those of a blend. `unruled` has the out-of-fold
    predictions before any decision rule, and is None without folds.
    """

    trial: Trial
    folds: Folds
    words: CorpusWords
    members: Sequence[TrialFits]
    unruled: Scored | None
    fold_calibration: Calibration
    is_blend: bool = False
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        corpora: CorpusCache,
        trial: Trial,
        offered: Sequence[TrialFits],
        scores: bool = True,
        cascade: Cascade | None = None,
    ) -> TrialResult:
        """Calibrate the held-out logits, which may blend them. Raises the error of a failed fit.

        A caller that wants only the `calibrated` model saves time without the `scores`.
        """
        for fits in offered:
            if fits.error is not None:
                raise fits.error
        folds, cv = corpora.folds(trial), None
        scoring = replace(trial.scoring(folds, len(offered)), cascade=cascade)
        logits = [fits.held_out for fits in offered]
        if not logits[0]:
            calibration = folds.corpus.task.uncalibrated(
                folds.corpus.n_classes, scoring.calibration.metric
            )
        elif scores:
            cv, calibration = scoring.score(logits)
        else:
            calibration = scoring.final_calibration(logits)
        weighted = np.flatnonzero(calibration.weights).tolist()
        needed = [offered.index(base) for place in weighted for base in offered[place].rests_on]
        used = np.array(list(dict.fromkeys(needed + weighted)))
        members, is_blend = [offered[place] for place in used.tolist()], scoring.calibration.blends
        words = corpora.words(trial)
        return cls(trial, folds, words, members, cv, calibration.of_members(used), is_blend)

    @property
    def corpus(self) -> Corpus:
        return self.folds.corpus

    @property
    def metric(self) -> str:
        return self.trial.evaluation.metric_for(self.corpus)

    @property
    def refitted(self) -> bool:
        return REFIT in self.members[0].splits

    @property
    def encoders(self) -> list[str]:
        """The names of the pretrained encoders that it uses."""
        return list(dict.fromkeys(fits.encoder for fits in self.members if fits.encoder))

    @property
    def is_baseline(self) -> bool:
        return all(fits.trial.learner.model.is_baseline for fits in self.members)

    @property
    def has_rule(self) -> bool:
        return self.trial.decision.goal.is_set

    @cached_property
    def shares(self) -> dict[str, float]:
        """Of a blend, by its members' names."""
        if not self.is_blend:
            return {}
        calibrator = OutOfFold.of(self.folds, [fits.held_out for fits in self.members]).calibrator()
        shares = calibrator.shares(self.fold_calibration).tolist()
        return {fits.name: share for fits, share in zip(self.members, shares, strict=True)}

    @cached_property
    def calibrated(self) -> Predictor:
        """The refitted members, with the folds' calibration carried over to them."""
        corpus, calibration = self.corpus, self.fold_calibration
        refitted = self.members if self.refitted else []
        if refitted and self._is_calibrated:
            probes = [
                (fits.splits[REFIT].probe, [fits.splits[fold].probe for fold in fits.held_out])
                for fits in refitted
            ]
            calibration = calibration.with_stages(lambda stage: transferred(stage, probes))
        members = tuple(fits.member.finished(corpus) for fits in refitted)
        about = {"model": self.trial.params["model"], "textclf": __version__, "data": corpus.digest}
        return Predictor(
            corpus.task,
            corpus.classes,
            members,
            calibration,
            corpus.layout,
            about,
            self.words.fingerprints,
            self.trial.decision.goal,
        )

    @cached_property
    def evidence(self) -> HeldOutEvidence | None:
        if self.unruled is None:
            return None
        of_folds = self.members, self.unruled, self.fold_calibration, self._is_calibrated
        return HeldOutEvidence(self.calibrated, self.folds, self.words, *of_folds)

    @cached_property
    def predictor(self) -> Predictor:
        """The model that is saved."""
        return self.evidence.with_drift_profile() if self.evidence else self.calibrated

    @cached_property
    def rule(self) -> Rule | None:
        """The trial's decision rule, if it has a goal."""
        return self.evidence.with_curves.rule() if self.has_rule and self.evidence else None

    @cached_property
    def cv(self) -> Scored | None:
        """The out-of-fold predictions, with the labels that the saved model would give."""
        if not (self.has_rule and self.evidence):
            return self.unruled
        return self.evidence.cv.relabelled(self.corpus.task, self.evidence.ruled_by_other_folds())

    @cached_property
    def held_test(self) -> HeldOut | None:
        """The saved model's predictions for the test rows, as a rule meets them."""
        corpus = self.corpus
        if not (corpus.n_test and self.refitted):
            return None
        logits = [fits.splits[REFIT].logits for fits in self.members]
        predictions = self.calibrated.calibration.predict(logits)
        if self.evidence:
            predictions = self.evidence.of_test_rows(predictions)
        labels = corpus.targets.take(corpus.test_rows)
        return HeldOut(labels, predictions, self.folds.overlap.test_clusters)

    @cached_property
    def test(self) -> Scored | None:
        """The same under the trial's rule, with their scores."""
        if (held := self.held_test) is None:
            return None
        corpus, held = self.corpus, held.under(self.rule) if self.rule else held
        return Scored.of(corpus.task, corpus.test_rows, held, self.trial.positive_class(corpus))

    @cached_property
    def rule_scores(self) -> dict[str, RuleScores]:
        """Those of the decision rule, if there is one, under `cv` and `test`."""
        parts = {"cv": self.cv, "test": self.test}
        return {part: score_rule(self.rule, s) for part, s in parts.items() if s and self.rule}

    @cached_property
    def slice_scores(self) -> list[SliceScores]:
        """Out of fold, where there are most rows; or else on the test set."""
        if (scored := self.cv or self.test) is None:
            return []
        corpus, positive = self.corpus, self.trial.positive_class(self.corpus)
        slices = slices_of(scored.rows, corpus.slices, corpus.texts)
        return score_slices(scored, slices, corpus.task, self.metric, self.rule, positive)

    @cached_property
    def on_other_rows(self) -> dict[str, float]:
        """Out of fold: the plainest score on rows like the file's, and in time on new groups."""
        cv, task, found = self.cv, self.corpus.task, {}
        if cv is None:
            return {}
        if self.folds.sets_copies_aside and self.evidence and self.evidence.by_rows:
            rows = self.evidence.by_rows.held
            rows = rows.under(self.rule) if self.rule else rows
            name, by_row = task.plainest_score(rows.labels, rows.predictions)
            found[f"{name}_{WITH_COPIES}"] = float(by_row.mean())
        if (is_new := self.folds.of_new_groups(cv.rows)).any():
            name, by_row = task.plainest_score(cv.labels, cv.predictions)
            found[f"{name}_{NEW_GROUPS}"] = float(by_row[is_new].mean())
        return found

    @property
    def share_of_rows_in_folds(self) -> float:
        """The rows that a fold trained on, on average, over those of the refit."""
        return self.metrics["rows_per_fold"] / self.members[0].splits[REFIT].n_rows

    @property
    def traced(self) -> Report | None:
        """The optimizer's report that has the curves."""
        for fits in self.members:
            fit = fits.splits.get(fits.trial.traced_fold)
            if fit is not None and fit.report is not None:
                return fit.report
        return None

    @property
    def fit_report(self) -> Report | None:
        """The report of a fit that did not converge, if there is one; else the refit's."""
        reports = [fit.report for fit in distinct_fits(self.members) if fit.report]
        unfinished = [report for report in reports if report.unfinished]
        return next(iter(unfinished + reports), None)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """By the names that they have in MLflow."""
        values: dict[str, float] = {}
        for part, scored in ("cv", self.cv), ("test", self.test):
            if scored is not None:
                values |= {f"{part}/{name}": value for name, value in scored.values.items()}
                values |= {f"{part}/{name}_std": value for name, value in scored.spreads.items()}
        values |= {f"cv/{name}": value for name, value in self.on_other_rows.items()}
        for part, scores in self.rule_scores.items():
            estimates = scores.estimates.items()
            values |= {
                f"{part}/rule_{name}": e.value for name, e in estimates if not np.isnan(e.value)
            }
        values |= resources_used(self.members) | {
            "n_rows_given": self.corpus.n_in_parts or self.corpus.n_fitted
        }
        if self.fit_report:
            values["iterations"] = self.fit_report.iterations
            if self.fit_report.rate is not None:
                values["learning_rate"] = self.fit_report.rate
        if self.traced and self.traced.gradient_error is not None:
            values["gradient_check"] = self.traced.gradient_error
        return values

    @property
    def _is_calibrated(self) -> bool:
        return bool(self.members[0].held_out) and (self.trial.evaluation.calibrate or self.is_blend)
