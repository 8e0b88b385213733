"""What a trial's held-out rows tell a shipped model: its promises, and what is ordinary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import blank
from textclf.base.targets import Targets
from textclf.evaluation import rules
from textclf.evaluation.folds import Folds
from textclf.evaluation.intervals import Clusters
from textclf.evaluation.ordinary import OrdinaryWords, fit_familiarity
from textclf.evaluation.rules import HeldOut, RowsLikeTheFile
from textclf.evaluation.scoring import ScoredPredictions
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.decisions import Decisions
from textclf.inference.drift import DriftProfile, TrainingCounts, binned, tally
from textclf.inference.familiarity import Familiarity, WordProfile, WordSignals, signal_matrix
from textclf.inference.rule import Policy, Rule

_LENGTH_BINS = 10


@dataclass(frozen=True, eq=False)
class HeldOutEvidence:
    """`cv` has the model's own labels. `known` and `likeness` are of its rows.

    `copies` are the rows that the folds set aside, with the `copy_decisions` that they got.
    """

    folds: Folds
    words: OrdinaryWords
    profile: WordProfile
    cv: ScoredPredictions
    known: Array
    likeness: Array | None
    reads_new_words: bool
    rule: Rule
    copies: Array
    copy_decisions: Decisions | None

    @cached_property
    def familiarity(self) -> Familiarity:
        texts = self.cv.clusters.one_of_each_text
        is_stock_phrase = np.isin(self.cv.rows[texts], self.folds.overlap.stock_phrases)
        sizes = self.folds.corpus.n_classes, self.profile.n_texts, self._independent_rows
        return fit_familiarity(self._signals[:, texts], is_stock_phrase, *sizes)

    @cached_property
    def held(self) -> HeldOut:
        """The held-out rows, which are new texts."""
        cv = self.cv
        return self._as_met(
            cv.labels, cv.decisions, cv.clusters, self._words, self.known, self._is_unfamiliar
        )

    @cached_property
    def by_rows(self) -> RowsLikeTheFile | None:
        """Rows like the file's. The copies that were set aside stand for all rows that have one."""
        if self.copy_decisions is None:
            return None
        has_copy = self.folds.overlap.training_clusters.has_copy
        alone = self.held.take(np.flatnonzero(~self.held.clusters.has_copy))
        wanted = len(alone.labels) * has_copy.sum() // max((~has_copy).sum(), 1) or has_copy.sum()
        drawn = np.resize(np.random.default_rng(0).permutation(len(self.copies)), wanted)
        labels = self.folds.corpus.class_targets.take(self.copies[drawn])
        # A row that is drawn twice is still one piece of evidence.
        sources = np.append(np.arange(len(alone.labels)), len(alone.labels) + drawn)
        held = HeldOut(
            alone.labels.followed_by(labels),
            Decisions.joined([alone.decisions, self.copy_decisions.take(drawn)]),
            Clusters(sources, sources),
            np.pad(alone.is_doubtful, (0, len(drawn))),
            np.pad(alone.lacks_basis, (0, len(drawn))),
        )
        return RowsLikeTheFile(held, self.folds.overlap.follows_templates)

    @cached_property
    def promises(self) -> tuple[Coverage, ClassCurves]:
        return rules.evidence_of(self.held, self.by_rows)

    def policy(self, rule: Rule | None = None) -> Policy:
        """By default of the trial's own rule."""
        corpus = self.folds.corpus
        return Policy(rule or self.rule, corpus.classes, corpus.multilabel, *self.promises)

    def ruled_by_other_folds(self) -> tuple[Decisions, Array]:
        """The held-out rows' decisions under the trial's rule, and flags for those withheld."""
        in_time = self.folds.corpus.times is not None
        return rules.ruled_by_other_folds(
            self.policy(), self.held, self.by_rows, self.cv.parts, in_time
        )

    def drift_profile(self, predicted: Array) -> DriftProfile:
        """`predicted` counts the saved model's labels on some of its training rows."""
        corpus = self.folds.corpus
        is_blank = blank(corpus.texts.slice(0, corpus.first_test))
        held, trained = (
            np.flatnonzero(~is_blank[rows]) for rows in (self.cv.rows, np.s_[: corpus.n_train])
        )
        words = self._words.take(held)
        cuts = np.quantile(
            self._words.lengths, np.arange(1, _LENGTH_BINS) / _LENGTH_BINS, method="lower"
        )
        edges = np.unique(np.append(0, cuts + 1)).astype(np.int64)
        _, withheld = rules.ruled(self.policy(), self.held)
        of_texts = -words.commonness, self.cv.predicted.take(held).counts(), words.lengths
        expected = tally(self._is_unfamiliar[held], withheld[held], *of_texts, edges)
        training = TrainingCounts(
            len(trained),
            self.words.training_rows_by_word,
            corpus.class_targets.take(trained).counts(),
            predicted,
            binned(self.words.of_training_rows.lengths[trained], edges),
            corpus.accounts[0].blank_share + 1 - len(trained) / corpus.n_train,
        )
        return DriftProfile(
            expected,
            self._independent_rows,
            edges,
            training,
            self._design_effect,
            self.words.design_effect,
        )

    def of_test_rows(self, decided: Decisions, known: Array, likeness: Array | None) -> HeldOut:
        """The test rows, as the saved model meets them."""
        corpus, words = self.folds.corpus, self.words.of_test_rows
        familiarity = self.familiarity.of(
            signal_matrix(words, decided, likeness, corpus.multilabel)
        )
        labels, clusters = corpus.targets.take(corpus.test_rows), self.folds.overlap.test_clusters
        return self._as_met(
            labels, decided, clusters, words, known, familiarity < self.familiarity.rate
        )

    def _as_met(
        self,
        labels: Targets,
        decided: Decisions,
        clusters: Clusters,
        words: WordSignals,
        known: Array,
        is_unfamiliar: Array,
    ) -> HeldOut:
        is_read, lacks_basis = known & self.reads_new_words, self.profile.lacks_basis(words)
        decided = self.profile.with_priors(decided, words, is_read, self.folds.corpus.multilabel)
        return HeldOut(labels, decided, clusters, is_unfamiliar | ~known, lacks_basis)

    @cached_property
    def _design_effect(self) -> float:
        """The largest that the groups have on what is tallied."""
        if not self.cv.clusters.grouped:
            return 1.0
        texts = self.cv.clusters.one_of_each_text
        commonest = self.cv.predicted.counts().argsort()[-1:]
        is_commonest = np.diff(self.cv.predicted.of_labels(commonest).offsets)
        signals = self._words.commonness, np.log1p(self._words.lengths), is_commonest
        clusters = self.cv.clusters.take(texts)
        effects = [clusters.design_effect(values[texts]) for values in signals]
        return max(effects)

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
