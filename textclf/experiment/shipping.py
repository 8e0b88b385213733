"""What a trial's held-out rows tell a shipped model: its promises, and what is ordinary."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation import rules
from textclf.evaluation.folds import Folds
from textclf.evaluation.ordinary import OrdinaryWords, fit_familiarity
from textclf.evaluation.rules import HeldOut, RuleScores
from textclf.evaluation.scoring import ScoredPredictions
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.decisions import Decisions
from textclf.inference.drift import DriftProfile, tally
from textclf.inference.familiarity import Familiarity, WordProfile, WordSignals, signal_matrix
from textclf.inference.rule import Policy, Rule

_LENGTH_BINS = 10


@dataclass(frozen=True, eq=False)
class HeldOutEvidence:
    """`known` and `likeness` are of the rows of `cv`, as its members give them."""

    folds: Folds
    words: OrdinaryWords
    profile: WordProfile
    cv: ScoredPredictions
    known: Array
    likeness: Array | None
    rule: Rule

    @cached_property
    def familiarity(self) -> Familiarity:
        signals = self._signals[:, self.cv.clusters.one_of_each_text]
        return fit_familiarity(
            signals, self.folds.corpus.n_classes, self.profile.n_texts, self._independent_rows
        )

    @cached_property
    def held(self) -> HeldOut:
        cv = self.cv
        decisions = self.profile.tempered(cv.decisions, self._words, self.folds.corpus.multilabel)
        return HeldOut(cv.labels, decisions, cv.clusters, self._is_unfamiliar | ~self.known)

    @cached_property
    def promises(self) -> tuple[Coverage, ClassCurves]:
        return rules.evidence_of(self.held)

    def policy(self, rule: Rule | None = None) -> Policy:
        """By default of the trial's own rule."""
        corpus = self.folds.corpus
        return Policy(rule or self.rule, corpus.classes, corpus.multilabel, *self.promises)

    @cached_property
    def rule_scores(self) -> RuleScores:
        return rules.cross_score_rule(self.policy(), self.folds, self.cv.rows, self.held)

    @cached_property
    def drift_profile(self) -> DriftProfile:
        lengths = self._words.lengths
        cuts = np.quantile(lengths, np.arange(1, _LENGTH_BINS) / _LENGTH_BINS, method="lower")
        edges = np.unique(np.append(0, cuts + 1)).astype(np.int64)
        _, withheld = self.policy().apply(self.held.decisions, self.held.is_doubtful)
        of_texts = -self._words.commonness, self.cv.predicted.counts(), lengths
        expected = tally(self._is_unfamiliar, withheld, *of_texts, edges)
        return DriftProfile(expected, self._independent_rows, edges)

    def unfamiliar_in_test(self, decided: Decisions, likeness: Array | None) -> Array:
        signals = signal_matrix(
            self.words.of_test_rows, decided, likeness, self.folds.corpus.multilabel
        )
        return np.asarray(self.familiarity.of(signals) < self.familiarity.rate)

    @cached_property
    def _words(self) -> WordSignals:
        return self.words.of_held_rows(self.cv.rows)

    @cached_property
    def _signals(self) -> Array:
        return signal_matrix(
            self._words, self.cv.decisions, self.likeness, self.folds.corpus.multilabel
        )

    @cached_property
    def _is_unfamiliar(self) -> Array:
        return np.asarray(self.familiarity.of(self._signals) < self.familiarity.rate)

    @cached_property
    def _independent_rows(self) -> float:
        """As many as would give the texts' mean commonness the same standard error."""
        commonness = self._words.commonness.astype(np.float64)
        standardized = (commonness - commonness.mean()) / (commonness.std() + 1e-9)
        error = self.cv.clusters.standard_error(standardized)
        return float(min(error**-2, self.cv.clusters.n_texts))
