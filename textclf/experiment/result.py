"""A trial's fits, put together: its scores, its costs and the refitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from textclf import __version__
from textclf.base.arrays import Array, distinct
from textclf.base.machine import peak_memory_mb
from textclf.data.corpus import Corpus
from textclf.evaluation import scoring
from textclf.evaluation.copies import text_fingerprints
from textclf.evaluation.folds import REFIT, Folds
from textclf.evaluation.ordinary import ordinary_words
from textclf.evaluation.out_of_fold import OutOfFold
from textclf.evaluation.rule_scores import RuleScores, score_labels
from textclf.evaluation.rules import HeldOut, ruled
from textclf.evaluation.scoring import ScoredPredictions
from textclf.evaluation.transfer import transferred
from textclf.experiment.jobs import SplitFit
from textclf.experiment.runner import TrialFits
from textclf.experiment.shipping import HeldOutEvidence
from textclf.experiment.trial import Trial
from textclf.inference.calibration import Calibration, uncalibrated
from textclf.inference.decisions import Decisions
from textclf.inference.member import Member
from textclf.inference.predictor import Predictor
from textclf.inference.shortlist_calibration import ShortlistCalibration
from textclf.optim.loop import Report

WITH_COPIES, NEW_GROUPS = "accuracy_with_copies", "accuracy_on_new_groups"


@dataclass(frozen=True, eq=False)
class TrialResult:
    """All that is logged, reported and saved of a trial.

    `members` are the fits behind it: one, or those of a blend. `unruled` has the out-of-fold
    predictions before any decision rule, and is None without folds.
    """

    trial: Trial
    folds: Folds
    members: Sequence[TrialFits]
    unruled: ScoredPredictions | None
    fold_calibration: Calibration
    remarks: tuple[str, ...] = ()
    shares: dict[str, float] = field(default_factory=dict)  # of a blend, by its members' names

    @classmethod
    def of(cls, fits: TrialFits, folds: Folds) -> TrialResult:
        """Calibrate and score one pipeline's held-out logits. Raises the error of a failed fit."""
        if fits.error is not None:
            raise fits.error
        trial, corpus = fits.trial, folds.corpus
        if not fits.held_out:
            unchanged = ShortlistCalibration.unchanged if corpus.has_many_labels else uncalibrated
            return cls(trial, folds, [fits], None, unchanged(corpus.n_classes, corpus.multilabel))
        cv, calibration = scoring.score_folds(
            folds,
            [fits.held_out],
            trial.calibration_rule,
            trial.evaluation.metric_for(corpus),
            trial.calibration_weights(corpus),
            trial.positive_class(corpus),
        )
        return cls(trial, folds, [fits], cv, calibration)

    @classmethod
    def unscored(cls, fits: TrialFits, folds: Folds) -> TrialResult:
        """With the same calibration and no `cv`, for a caller that wants only the model."""
        if fits.error is not None or not fits.held_out:
            return cls.of(fits, folds)
        trial, corpus = fits.trial, folds.corpus
        weights, metric = trial.calibration_weights(corpus), trial.evaluation.metric_for(corpus)
        calibrator = OutOfFold.of(folds, [fits.held_out]).calibrator(weights)
        calibration = scoring.final_calibration(calibrator, trial.calibration_rule, metric)
        return cls(trial, folds, [fits], None, calibration)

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

    @cached_property
    def calibration(self) -> Calibration:
        """The folds' calibration, carried over to the refitted model."""
        if self.fold_calibration.priors is None:
            return self.fold_calibration  # nothing was calibrated, or only shortlists
        probes = [
            (fits.splits[REFIT].probe, [fits.splits[fold].probe for fold in fits.held_out])
            for fits in self.members
        ]
        return transferred(self.fold_calibration, probes, self.corpus.multilabel)

    @cached_property
    def cv(self) -> ScoredPredictions | None:
        """The out-of-fold predictions, with the labels that the saved model would give."""
        if not self.has_rule or self.evidence is None:
            return self.unruled
        return self._under_rule(self.evidence.cv, *self.evidence.ruled_by_other_folds())

    @cached_property
    def test(self) -> ScoredPredictions | None:
        """The saved model's predictions for the test rows."""
        corpus = self.corpus
        if not (corpus.n_test and self.refitted):
            return None
        held = self.held_test
        labels, clusters = corpus.targets.take(corpus.test_rows), self.folds.overlap.test_clusters
        scored = scoring.score_rows(
            corpus.test_rows,
            labels,
            self._test_decisions if held is None else held.decisions,
            clusters,
            corpus.multilabel,
            self.trial.positive_class(corpus),
        )
        if not self.has_rule or self.evidence is None or held is None:
            return scored
        held = replace(held, decisions=scored.decisions)
        return self._under_rule(scored, *ruled(self.evidence.policy(), held))

    @property
    def has_rule(self) -> bool:
        return self.trial.decision.rule.has_goal

    @cached_property
    def evidence(self) -> HeldOutEvidence | None:
        """What the held-out rows tell the saved model."""
        if (cv := self.unruled) is None:
            return None
        out_of_fold = OutOfFold.of(self.folds, [fits.held_out for fits in self.members])
        order = np.argsort(out_of_fold.rows)
        known, likeness = self._known_and_likeness(
            np.unique(out_of_fold.fold_of_rows).tolist(),
            order[np.searchsorted(out_of_fold.rows[order], cv.rows)],
        )
        words = ordinary_words(self.folds)
        profile = words.profile_for(cv, self.trial.evaluation.calibrate or bool(self.shares))
        refits = [fit.member for fit in self._fits() if fit.member]
        reads_new_words = any(member.reads_new_words for member in refits)
        copies, rule = out_of_fold.copies, self.trial.decision.rule
        decided = self.fold_calibration.decide(out_of_fold.copy_logits) if len(copies) else None
        return HeldOutEvidence(
            self.folds, words, profile, cv, known, likeness, reads_new_words, rule, copies, decided
        )

    @cached_property
    def held_test(self) -> HeldOut | None:
        """The test rows, as a rule meets them."""
        if not (self.corpus.n_test and self.refitted) or self.evidence is None:
            return None
        known, likeness = self._known_and_likeness([REFIT], np.arange(self.corpus.n_test))
        return self.evidence.of_test_rows(self._test_decisions, known, likeness)

    @cached_property
    def rule_scores(self) -> dict[str, RuleScores]:
        """Those of the decision rule, if there is one, under `cv` and `test`."""
        if not self.has_rule or self.evidence is None:
            return {}
        policy, parts = self.evidence.policy(), {"cv": self.cv, "test": self.test}
        return {part: score_labels(policy, scored) for part, scored in parts.items() if scored}

    @cached_property
    def other_accuracies(self) -> dict[str, float]:
        """Out of fold: on rows like the file's if many have copies, and in time on new groups."""
        cv, found = self.cv, {}
        if cv is None:
            return {}
        if self.folds.sets_copies_aside and self.evidence and self.evidence.by_rows:
            rows = self.evidence.by_rows.held
            decided = ruled(self.evidence.policy(), rows)[0] if self.has_rule else rows.decisions
            found[WITH_COPIES] = float(replace(rows, decisions=decided).right.mean())
        if (is_new := self.folds.of_new_groups(cv.rows)).any():
            found[NEW_GROUPS] = float(cv.right[is_new].mean())
        return found

    @property
    def share_of_rows_in_folds(self) -> float:
        """The rows that a fold trained on, on average, over those of the refit."""
        return self.metrics["rows_per_fold"] / self.members[0].splits[REFIT].n_rows

    def _under_rule(
        self, scored: ScoredPredictions, decided: Decisions, withheld: Array
    ) -> ScoredPredictions:
        assert self.evidence is not None
        if not np.array_equal(decided.chosen, scored.decisions.chosen):
            scored = scoring.relabelled(scored, decided, self.corpus.multilabel)
        return replace(scored, withheld=withheld) if self.evidence.policy().may_abstain else scored

    @cached_property
    def _test_decisions(self) -> Decisions:
        return self.calibration.decide([fits.splits[REFIT].logits for fits in self.members])

    def _known_and_likeness(self, folds: list[int], places: Array) -> tuple[Array, Array | None]:
        """At these places among the folds' held rows. The first member with a likeness gives it."""
        known, likeness = np.zeros(len(places), np.bool_), None
        for fits in self.members:
            splits = [fits.splits[fold] for fold in folds]
            known |= np.concatenate([split.known for split in splits])[places]
            given = [split.likeness for split in splits if split.likeness is not None]
            if likeness is None and len(given) == len(splits):
                likeness = np.concatenate(given)[places]
        return known, likeness

    @cached_property
    def predictor(self) -> Predictor:
        """The model that is saved."""
        corpus = self.corpus
        members = tuple(_refitted_member(fits).finished(corpus) for fits in self.members)
        about = {"model": self.trial.params["model"], "textclf": __version__, "data": corpus.digest}
        model = Predictor(
            corpus.classes,
            members,
            self.calibration,
            layout=corpus.layout,
            about=about,
            training_texts=self._training_texts(),
            rule=self.trial.decision.rule,
        )
        if (evidence := self.evidence) is None:
            return model
        coverage, class_curves = evidence.promises
        return replace(
            model,
            coverage=coverage,
            class_curves=class_curves,
            word_profile=evidence.profile,
            familiarity=evidence.familiarity,
            drift_profile=evidence.drift_profile(self._labels_of_probes()),
        )

    def _labels_of_probes(self) -> Array:
        """How often the refit gives each label to its probed rows. Some models have none."""
        probes = [fits.splits[REFIT].probe for fits in self.members]
        rows = reduce(np.intersect1d, [probe.rows for probe in probes])
        rows = rows[rows < self.corpus.n_train]
        if not len(rows):
            return np.zeros(self.corpus.n_classes, np.int64)
        logits = [probe.logits[np.isin(probe.rows, rows)] for probe in probes]
        return self.calibration.decide(logits).predicted(self.corpus.n_classes).counts()

    def _training_texts(self) -> Array:
        tokens = self.folds.overlap.counter.words()
        return distinct(text_fingerprints(tokens)[: self.corpus.n_fitted])

    @property
    def traced(self) -> Report | None:
        """The optimizer's report that has the curves."""
        for fits in self.members:
            fit = fits.splits.get(fits.trial.traced_fold)
            if fit is not None and fit.report is not None:
                return fit.report
        return None

    @property
    def decisive(self) -> Report | None:
        """The report of a fit that did not converge, if there is one; else the refit's."""
        reports = [fit.report for fit in self._fits() if fit.report]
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
        values |= {f"cv/{name}": value for name, value in self.other_accuracies.items()}
        for part, scores in self.rule_scores.items():
            estimates = scores.estimates.items()
            values |= {
                f"{part}/rule_{name}": e.value for name, e in estimates if not np.isnan(e.value)
            }
        return values | self._costs()

    def _costs(self) -> dict[str, float]:
        fits = self._fits()
        costs = {
            f"time/{stage}": sum(fit.seconds[stage] for fit in fits) for stage in fits[0].seconds
        }
        encodings = {m.trial.learner.encoding_key: m.encoding_seconds for m in self.members}
        costs["time/vectorize"] += sum(encodings.values())
        costs["time/total"] = sum(costs.values())
        largest_fits = [member.splits[min(member.splits)] for member in self._distinct()]
        costs["n_features"] = sum(fit.n_features for fit in largest_fits)
        costs["peak_memory_mb"] = peak_memory_mb()
        costs["n_rows_given"] = self.corpus.n_fitted
        first = self.members[0]
        if first.held_out:
            costs["rows_per_fold"] = float(
                np.mean([first.splits[f].n_rows for f in first.held_out])
            )
        if self.refitted:
            costs["time/refit"] = sum(fit.seconds["fit"] for fit in largest_fits)
            costs["model_mb"] = sum(fit.member.nbytes for fit in largest_fits if fit.member) / 1e6
        if self.decisive:
            costs["iterations"] = self.decisive.iterations
            if self.decisive.rate is not None:
                costs["learning_rate"] = self.decisive.rate
        if self.traced and self.traced.gradient_error is not None:
            costs["gradient_check"] = self.traced.gradient_error
        return costs

    def _fits(self) -> list[SplitFit]:
        """Each member's refit comes before its folds."""
        return [
            member.splits[fold] for member in self._distinct() for fold in sorted(member.splits)
        ]

    def _distinct(self) -> list[TrialFits]:
        """A blend can hold one fit in two forms."""
        return list({member.trial: member for member in self.members}.values())


def _refitted_member(fits: TrialFits) -> Member:
    member = fits.splits[REFIT].member
    assert member is not None
    return member
