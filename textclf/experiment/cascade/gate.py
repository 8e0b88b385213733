"""The cheap member whose margins decide which rows an encoder sees."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import field_values
from textclf.calibration.cascade import margins_of
from textclf.experiment.fits import TrialFits
from textclf.experiment.jobs import SplitFit
from textclf.experiment.runner import TrialRunner
from textclf.experiment.trial import PipelineTrial
from textclf.learning.some_rows import SomeRowsLearner
from textclf.splits.folds import REFIT, Folds, Split


@dataclass(frozen=True, eq=False)
class Gate:
    """Gives each row a margin by a model that was not trained on it."""

    runner: TrialRunner
    folds: Folds
    fits: TrialFits

    def threshold(self, share: float) -> float:
        """The margin under which this share of the held-out rows lies."""
        margins = [margins_of(logits) for logits in self.fits.held_out.values()]
        return float(np.quantile(np.concatenate(margins), share))

    def deferred_only(self, fits: TrialFits, threshold: float) -> TrialFits:
        """A dear member's fits, as the saved model knows them. Most rows have no likeness there."""
        splits = {}
        for fold, fit in fits.splits.items():
            is_deferred = self._defers(fold, threshold)[: len(fit.has_known_term)]
            splits[fold] = replace(
                fit, has_known_term=fit.has_known_term & is_deferred, likeness=None
            )
        return replace(fits, splits=splits)

    def rows_to_embed(self, share: float) -> Array:
        """All that any split trains on or scores."""
        splits = self._narrowed(share).values()
        return np.unique(np.concatenate([np.r_[s.train, s.held, s.copies] for s in splits]))

    def fit_on_unsure(
        self, trial: PipelineTrial, share: float, deadline: float | None
    ) -> TrialFits:
        """Fit a pipeline on this share of each split's rows. Other rows get logits of 0."""
        learner = SomeRowsLearner(**field_values(trial.learner), rows=self.rows_to_embed(share))
        trial = replace(trial, learner=learner, params=trial.params | {"unsure_share": share})
        fits, threshold = (
            self.runner.fit_splits(trial, self._narrowed(share), deadline),
            self.threshold(share),
        )
        splits = {fold: self._widened(fit, fold, threshold) for fold, fit in fits.splits.items()}
        return replace(fits, splits=splits)

    def _defers(self, fold: int, threshold: float) -> Array:
        """Flags for a split's held rows, and then for its copies."""
        return np.asarray(margins_of(self.fits.splits[fold].logits) < threshold)

    def _narrowed(self, share: float) -> dict[int, Split]:
        splits, threshold = {}, self.threshold(share)
        for fold, split in self._splits.items():
            margins = self._training_margins[fold][split.train]
            is_known = ~np.isnan(margins)  # no fold holds out an extra row, so all are kept
            train = split.train[~is_known | (margins < np.quantile(margins[is_known], share))]
            of_held, of_copies = np.split(self._defers(fold, threshold), [len(split.held)])
            probed = np.intersect1d(split.probed, train)
            held, copies = split.held[of_held], split.copies[of_copies]
            splits[fold] = replace(split, train=train, held=held, copies=copies, probed=probed)
        return splits

    def _widened(self, fit: SplitFit, fold: int, threshold: float) -> SplitFit:
        is_deferred, n_held = self._defers(fold, threshold), len(self._splits[fold].held)
        logits = np.zeros_like(self.fits.splits[fold].logits)
        logits[is_deferred] = fit.logits
        return replace(fit, logits=logits, has_known_term=is_deferred[:n_held], likeness=None)

    @cached_property
    def _splits(self) -> dict[int, Split]:
        dataset = self.fits.trial.dataset
        how = dataset.train_fraction, 0.0, dataset.extra_weight
        return {fold: self.folds.split(fold, *how) for fold in self.fits.splits}

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        """Of folds in the same repeat."""
        count = self.folds.count
        return [
            (a, b)
            for a, b in combinations(sorted(self.fits.held_out), 2)
            if a // count == b // count
        ]

    @cached_property
    def _training_margins(self) -> dict[int, Array]:
        """For each split, by row: the margin from a model that saw neither it nor the held rows.

        The ordinary out-of-fold margins would not do for a fold, since the other folds' models were
        trained on its labels. So one model is fitted without each pair of folds, and serves both.
        """
        splits, no_rows = self._splits, np.arange(0)
        margins = {fold: np.full(self.folds.corpus.n_fitted, np.nan) for fold in splits}
        for fold in range(self.folds.count):
            held = splits[fold].held
            margins[REFIT][held] = margins_of(self.fits.splits[fold].logits[: len(held)])
        without_pairs = {}
        for place, (a, b) in enumerate(self._pairs):
            train, held = (
                np.intersect1d(splits[a].train, splits[b].train),
                np.r_[splits[a].held, splits[b].held],
            )
            without_pairs[place] = Split(
                train, no_rows, held, no_rows, no_rows, reweighted=splits[a].reweighted
            )
        fits = self.runner.fit_splits(self.fits.trial, without_pairs)
        for (a, b), fit in zip(self._pairs, fits.splits.values(), strict=True):
            of_a, of_b = np.split(margins_of(fit.logits), [len(splits[a].held)])
            margins[b][splits[a].held], margins[a][splits[b].held] = of_a, of_b
        return margins
