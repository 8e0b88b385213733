"""Which rows of a corpus overlap: by their text, or by the user's groups."""

from functools import cached_property
from typing import Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.data.corpus import Corpus
from textclf.features.terms import TermCounter
from textclf.metrics.intervals import Clusters
from textclf.splits.copies import Copies, connected_components, find_copies, find_repeats
from textclf.splits.giveaways import Giveaway, blatant_giveaways
from textclf.splits.natural_repeats import without_natural_repeats, without_recurring_templates

_LONGEST_CHAIN = 0.05  # of the rows
_PERIODS, _OFTEN = 10, 10

NearDuplicates = Literal["together", "apart", "ignore"]


class Overlap:
    """Tells folds which rows to keep together, and intervals which are not independent.

    A *family* is a text with its copies. A *split group* is never parted by a fold: it is a family
    or, with `dataset.group`, the groups that share families. Copies are looked for in three steps,
    so that the extra and validation rows do not change the folds, and the test rows change nothing.
    """

    def __init__(
        self, corpus: Corpus, counter: TermCounter, near_duplicates: NearDuplicates = "together"
    ) -> None:
        self.corpus = corpus
        self.counter = counter
        self.near_duplicates = near_duplicates

    @cached_property
    def repeats(self) -> Array:
        """For each row, the first row with the same words."""
        return find_repeats(self.counter)

    @cached_property
    def classes(self) -> Array:
        """Each row's class; for multi-label, its rarest."""
        targets = self.corpus.targets
        return targets.rarest(targets.slice(0, self.corpus.n_train).counts())

    @cached_property
    def in_training(self) -> Copies:
        return self._copies(0, self.corpus.n_train)

    @cached_property
    def before_test(self) -> Copies:
        if self.corpus.first_test == self.corpus.n_train:
            return self.in_training
        return self._copies(self.corpus.n_train, self.corpus.first_test)

    @cached_property
    def with_test(self) -> Copies:
        return self._copies(self.corpus.first_test, len(self.corpus.texts))

    @cached_property
    def training_clusters(self) -> Clusters:
        return self._clusters(self.in_training, np.arange(self.corpus.n_train))

    @cached_property
    def validation_clusters(self) -> Clusters:
        return self._clusters(self.before_test, self.corpus.validation_rows)

    @cached_property
    def test_clusters(self) -> Clusters:
        return self._clusters(self.with_test, self.corpus.test_rows)

    @cached_property
    def repeated_in_test(self) -> Array:
        """Flags for the test rows that repeat a training, extra or validation row."""
        return np.asarray(self.repeats[self.corpus.test_rows] < self.corpus.first_test)

    @cached_property
    def copied_in_test(self) -> Array:
        """Flags for the test rows that repeat or nearly copy a row of another part."""
        if not self.corpus.n_test:
            return self.repeated_in_test
        copied = self.with_test.of_rows(np.arange(self.corpus.first_test))
        return np.asarray(copied[self.corpus.test_rows] | self.repeated_in_test)

    @cached_property
    def stock_phrases(self) -> Array:
        """The training rows whose text repeats by nature, and often."""
        repeats = self.repeats[: self.corpus.n_train]
        return np.flatnonzero(
            self.in_training.is_natural & (np.bincount(repeats)[repeats] >= _OFTEN)
        )

    @cached_property
    def follows_templates(self) -> bool:
        """Whether families have many different texts, or more rows than oversampling gives most."""
        sizes = np.bincount(self.training_clusters.families)
        texts = np.count_nonzero(np.bincount(self.repeats[: self.corpus.n_train]))
        return bool(texts >= _OFTEN * len(sizes) or np.median(sizes) > _OFTEN)

    @cached_property
    def giveaways(self) -> list[Giveaway]:
        """The terms that overlap with the label."""
        return blatant_giveaways(self.corpus)

    def apart_from(self, rows: Array, others: Array) -> Array:
        """The `rows` that neither copy one of `others` nor share its group. None is a test row.

        In time the groups do not count, since the future holds returning groups too.
        """
        n_train, groups = self.corpus.n_train, self.corpus.groups
        taken = np.zeros(self.corpus.first_test, np.bool_)
        taken[:n_train] = self.in_training.of_rows(others[others < n_train])
        if self.before_test is not self.in_training:
            added = self.before_test.of_rows(others[others < n_train])
            taken[n_train:] = added[n_train:]
            taken |= self.before_test.of_rows(others[others >= n_train])
        if groups is not None and self.corpus.times is None:
            taken |= np.isin(groups[: len(taken)], groups[others])
        return np.asarray(rows[~taken[rows]])

    def all_near_copies(self) -> Array:
        """Pairs of rows, in any part, that are near-copies and not repeats."""
        copies = find_copies(self.counter.words(), self.repeats)
        rows = np.arange(len(self.repeats))
        renumbered = rows[(self.repeats == rows) & (copies.originals != rows)]
        return np.concatenate([np.c_[copies.originals[renumbered], renumbered], copies.links])

    def _copies(self, first_new: int, end: int) -> Copies:
        if self.near_duplicates == "ignore":
            return Copies.exact(np.arange(end))
        tokens, repeats = self.counter.words(), self.repeats[:end]
        if self.near_duplicates == "apart":
            return Copies.exact(repeats)
        copies = find_copies(tokens, repeats, first_new)
        copies = without_natural_repeats(copies, tokens, self.classes[:end])
        sources = self._sources(end)
        return copies if sources is None else without_recurring_templates(copies, repeats, sources)

    def _sources(self, end: int) -> Array | None:
        """The period or the group of each row before `end`, where all of them have one."""
        times, groups = self.corpus.times, self.corpus.groups
        if times is not None and end <= len(times):
            cuts = np.quantile(times[: self.corpus.n_train], np.arange(1, _PERIODS) / _PERIODS)
            return np.searchsorted(cuts, times[:end])
        if groups is None:
            return None
        # A row with no group is a group of its own, and its repeats are not other senders.
        groups = groups[:end]
        return np.where(np.bincount(groups)[groups] > 1, groups, groups[self.repeats[:end]])

    def _clusters(self, copies: Copies, rows: Array) -> Clusters:
        families = _renumbered(copies.families()[rows])
        if self.corpus.groups is None:
            return Clusters(families, families)
        return Clusters(_split_groups(families, _renumbered(self.corpus.groups[rows])), families)


def _split_groups(families: Array, groups: Array) -> Array:
    """Groups that share a family are joined, unless a stock phrase would chain many of them."""
    first_group = int(families.max()) + 1
    edges = np.c_[families, first_group + groups]
    chains = connected_components(int(edges.max()) + 1, edges)[families]
    longest = max(_LONGEST_CHAIN * len(groups), int(np.bincount(groups).max()))
    return _renumbered(chains) if np.bincount(chains).max() <= longest else groups


def _renumbered(codes: Array) -> Array:
    """The same partition, numbered from 0."""
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])
