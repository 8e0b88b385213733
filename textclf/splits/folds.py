"""The splits of a corpus: shuffled folds, folds that follow time, or a fixed validation set."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.data.corpus import Corpus
from textclf.metrics.intervals import Clusters
from textclf.splits.dealing import deal, ranks_within
from textclf.splits.overlap import Overlap
from textclf.splits.strata import fair_strata

REFIT = -1  # the split that trains on every training row and is scored on the test rows
NEVER_HELD = -1
_PROBED_ROWS, _PROBED_CELLS = 1000, 20_000
_COPIES_MATTER = 0.1  # the share of rows with a copy, from which the folds set some aside
_ONE_SET_ASIDE_IN = 10
PERMUTED_ROWS = 3_000


@dataclass(frozen=True, eq=False)
class Split:
    """The rows of one fit, by their numbers in the corpus."""

    train: Array
    validation: Array  # taken out of the training rows, for early stopping
    held: Array
    probed: Array  # some of the training rows; see transfer.py
    copies: Array  # held out too, though a copy of each is trained on
    permuted: Array = field(default_factory=lambda: np.arange(0))  # see `Folds.permuted_rows`
    reweighted: tuple[range, float] | None = None  # some rows, and a factor on their weights


@dataclass(frozen=True, eq=False)
class Folds:
    """Deals the training rows into `count` folds, `repeats` times, and never parts a split group.

    Folds are numbered on through the repeats. A validation set is one fold.
    """

    corpus: Corpus
    overlap: Overlap
    count: int
    repeats: int
    seed: int

    def __len__(self) -> int:
        return self.count * self.repeats

    def held_rows(self, fold: int) -> Array:
        if self.corpus.n_validation:
            return self.corpus.validation_rows
        repeat, place = divmod(fold, self.count)
        return np.flatnonzero(self.assignments[repeat] == place)

    @cached_property
    def sets_copies_aside(self) -> bool:
        """Whether enough rows have a copy to matter."""
        return bool(self.overlap.training_clusters.has_copy.mean() >= _COPIES_MATTER)

    def copies_set_aside(self, fold: int) -> Array:
        """Rows that a fold holds out besides its own, while it trains on a copy of each.

        Its own rows show what the model makes of new texts, and these what it makes of a text
        that comes again. They cost no further fit.
        """
        if not self.sets_copies_aside:
            return np.arange(0)
        train = self._training_rows(self.held_rows(fold))
        train, families = (
            train[train < self.corpus.n_train],
            self.overlap.training_clusters.families,
        )
        is_drawn = self._lots[train] == fold % self.count
        drawn, kept = train[is_drawn], train[~is_drawn]
        return np.asarray(drawn[np.isin(families[drawn], families[kept])])

    def permuted_rows(self, fold: int) -> Array:
        """The held rows on which each column's importance is measured: some of the last folds'."""
        if not (self.corpus.texts.columns and 0 <= fold < self.count):
            return np.arange(0)
        held = self.held_rows(fold)
        wanted = max(PERMUTED_ROWS - len(held) * (self.count - 1 - fold), 0)
        return np.sort(np.random.default_rng(0).permutation(held)[:wanted])

    def fold_of(self, rows: Array) -> Array:
        """The fold that holds out each of these rows in the first repeat."""
        return np.zeros_like(rows) if self.corpus.n_validation else self.assignments[0][rows]

    def of_new_groups(self, rows: Array) -> Array:
        """With times and groups: flags for the held-out rows whose group no earlier period has."""
        groups = self.corpus.groups
        if groups is None or self.corpus.times is None:
            return np.zeros(len(rows), np.bool_)
        first_period = np.full(groups.max() + 1, self.count)
        np.minimum.at(first_period, groups[: self.corpus.n_train], self.assignments[0])
        return np.asarray(first_period[groups[rows]] == self.fold_of(rows))

    def clusters(self, rows: Array) -> Clusters:
        """Of rows that are held out."""
        if self.corpus.n_validation:
            return self.overlap.validation_clusters.take(rows - self.corpus.n_fitted)
        return self.overlap.training_clusters.take(rows)

    @cached_property
    def assignments(self) -> list[Array]:
        """For each repeat, the fold that holds out each training row."""
        corpus = self.corpus
        if not self.count or corpus.n_validation:
            return [np.full(corpus.n_train, NEVER_HELD)]
        if corpus.times is not None:
            return [self._by_time(corpus.times[: corpus.n_train])]
        split_groups = self.overlap.training_clusters.split_groups
        if (distinct := int(split_groups.max()) + 1) < self.count:
            what = "texts, near-copies aside" if corpus.groups is None else "groups"
            remedy = f"cv.folds={distinct}" if distinct > 1 else "other data"
            if corpus.groups is None and corpus.n_train >= self.count:
                remedy += ", or cv.near_duplicates=ignore if new rows will repeat these texts"
            raise DataError(
                f"{self.count} folds need as many different {what}, and there are {distinct}. "
                f"Use {remedy}."
            )
        strata, random = (
            fair_strata(self._classes[: len(split_groups)], split_groups),
            np.random.default_rng(self.seed),
        )
        return [deal(strata, split_groups, self.count, random) for _ in range(self.repeats)]

    @cached_property
    def digest(self) -> str:
        """Equal for runs that are validated on the same rows in the same folds."""
        digest = hashlib.sha256(self.corpus.scored_digest.encode())
        if not self.corpus.n_validation:
            digest.update(np.array(self.assignments, "<i2").data)
        return digest.hexdigest()[:16]

    def split(
        self,
        fold: int,
        train_fraction: float = 1.0,
        validation_fraction: float = 0.0,
        extra_weight: float | None = None,
    ) -> Split:
        train, copies = np.arange(self.corpus.n_fitted), np.arange(0)
        if fold == REFIT:
            held = self.corpus.test_rows
        else:
            held, copies = self.held_rows(fold), self.copies_set_aside(fold)
            train = self._training_rows(held)
            train = train[np.isin(train, copies, invert=True)]
        extra = self.corpus.extra_rows
        if extra_weight == 0:  # not even their terms count
            train = train[(train < extra.start) | (train >= extra.stop)]
        if train_fraction < 1:
            train = train[self._ranks[train] < train_fraction]
        validation = train[:0]
        if validation_fraction and len(training_rows := train[train < self.corpus.n_train]):
            validation = self._inner_validation(training_rows, validation_fraction)
            train = self.overlap.apart_from(train, validation)
        if not len(train) or (validation_fraction and not len(validation)):
            raise DataError(
                "A split has no rows left to train or stop early on. Use more rows, a larger "
                "dataset.train_fraction, fewer cv.folds, or optimizer.patience=null."
            )
        probed = train[self._is_probed[train]]
        reweighted = (
            None if extra_weight is None or extra_weight in (0, 1) else (extra, extra_weight)
        )
        return Split(train, validation, held, probed, copies, self.permuted_rows(fold), reweighted)

    def scored_and_tuning(self, rows: Array, parts: Array) -> Iterator[tuple[Array, Array]]:
        """Flags among held-out `rows`: each part to score, and those that may tune its predictions.

        `parts` are the rows' folds. The other folds tune, or in time the earlier ones. A lone
        fold is cut in two.
        """
        times, split_groups = self.corpus.times, self.clusters(rows).split_groups
        is_lone = parts.min() == parts.max()
        if is_lone:
            parts = np.random.default_rng(0).permutation(split_groups.max() + 1)[split_groups] % 2
        if is_lone or times is None:
            yield from ((parts == part, parts != part) for part in np.unique(parts))
            return
        # Nothing was predicted before the first fold, so its earlier half only tunes; or all of
        # it, if it is mostly one group at one time.
        order = times[rows] * self.corpus.n_train + split_groups
        first = np.sort(order[parts == 0])
        early = order < first[len(first) // 2]
        parts = np.where(early if 4 * early.sum() >= len(first) else parts == 0, -1, parts)
        yield from ((parts == part, parts < part) for part in np.unique(parts[parts >= 0]))

    def _training_rows(self, held: Array) -> Array:
        times, rows = self.corpus.times, np.arange(self.corpus.n_fitted)
        if times is not None:
            rows = rows[times < times[held].min()]
        rows = self.overlap.apart_from(rows, held)
        if len(rows):
            return rows
        if self.corpus.n_validation:
            raise DataError(
                "Every training row shares its text or its group with a validation row, so none "
                "is left to train on. Give dataset.validation_path rows of its own. If new rows "
                "will repeat these texts too, set cv.near_duplicates=ignore."
            )
        raise DataError(
            "Every other row shares its group or its text with a row of the fold, so none is left "
            "to train on. Use more rows. If new rows will repeat these texts too, set "
            "cv.near_duplicates=ignore."
        )

    @cached_property
    def _lots(self) -> Array:
        """For each training row, the fold that may set it aside."""
        random = np.random.default_rng([self.seed, 3])
        return random.integers(max(self.count, _ONE_SET_ASIDE_IN), size=self.corpus.n_train)

    @cached_property
    def _is_probed(self) -> Array:
        rows = self.corpus.n_fitted
        flags = np.zeros(rows, np.bool_)
        if self.count:
            wanted = min(rows, _PROBED_ROWS, _PROBED_CELLS // self.corpus.n_classes + 1)
            flags[np.random.default_rng(0).choice(rows, wanted, replace=False)] = True
        return flags

    @cached_property
    def _classes(self) -> Array:
        """Of the fitted rows, numbered so that the test rows' labels change nothing."""
        return np.minimum(self.overlap.classes[: self.corpus.n_fitted], self.corpus.n_classes)

    @cached_property
    def _ranks(self) -> Array:
        """Shuffled places from 0 to 1 within each class: every cut is stratified, and cuts nest."""
        return ranks_within(self._classes, np.random.default_rng([self.seed, 1]))

    def _inner_validation(self, train: Array, fraction: float) -> Array:
        if self.corpus.times is not None:
            times = self.corpus.times[train]
            return np.asarray(train[times > np.quantile(times, 1 - fraction)])
        split_groups = self.overlap.training_clusters.split_groups[train]
        _, first, split_group_of = np.unique(split_groups, return_index=True, return_inverse=True)
        ranks = ranks_within(self._classes[train[first]], np.random.default_rng([self.seed, 2]))
        return np.asarray(train[ranks[split_group_of] >= 1 - fraction])

    def _by_time(self, times: Array) -> Array:
        """The earliest period only trains. Rows with one time stay in one period."""
        _, moment, rows = np.unique(times, return_inverse=True, return_counts=True)
        if len(rows) <= self.count:
            raise DataError(
                f"{self.count} folds in time need {self.count + 1} different times, and "
                "dataset.time "
                f"has {len(rows)}. Use fewer cv.folds, or a finer time."
            )
        steps = np.arange(1, self.count + 1)
        starts = np.searchsorted(np.cumsum(rows), steps * len(times) / (self.count + 1)) + 1
        # Each period needs a moment of its own, even beside one that has most of the rows.
        slack = np.minimum(np.maximum.accumulate(starts - steps), len(rows) - 1 - self.count)
        return np.asarray(np.searchsorted(slack + steps, moment, side="right") - 1)
