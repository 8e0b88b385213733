"""Stratified, shuffled, seeded folds that never part a unit; or folds that follow time."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textclf.base.errors import DataError
from textclf.base.strings import Array
from textclf.data.corpus import Corpus

REFIT = -1  # the split that trains on every training row and is scored on the test rows
BLIND_REFIT = -2  # the same, scored on nothing
NEVER_HELD = -1


@dataclass(frozen=True, eq=False)
class Split:
    train: Array
    validation: Array  # taken out of the training rows, for early stopping
    held: Array


@dataclass(frozen=True, eq=False)
class Folds:
    """`assignment` gives the fold that holds out each training row."""

    corpus: Corpus
    units: Array
    identities: Array  # equal for repeats of a text
    count: int
    seed: int

    @cached_property
    def assignment(self) -> Array:
        if not self.count:
            return np.full(self.corpus.n_train, NEVER_HELD)
        if self.corpus.times is not None:
            return self._by_time(self.corpus.times)
        if (distinct := int(self.units.max()) + 1) < self.count:
            what = "texts" if self.corpus.groups is None else "groups"
            remedy = f"cv.folds={distinct}" if distinct > 1 else "other data"
            raise DataError(
                f"{self.count} folds need as many different {what}, and there are {distinct}. "
                f"Use {remedy}."
            )
        return _deal(self._strata, self.units, self.count, np.random.default_rng(self.seed))

    @cached_property
    def digest(self) -> str:
        """Equal for runs that are validated on the same rows in the same folds."""
        digest = hashlib.sha256(self.assignment.astype("<i2").data)
        digest.update(self.corpus.digest.encode())
        return digest.hexdigest()[:16]

    def split(
        self, fold: int, train_fraction: float = 1.0, validation_fraction: float = 0.0
    ) -> Split:
        corpus, assignment = self.corpus, self.assignment
        if fold < 0:
            end = len(corpus.texts) if fold == REFIT else corpus.n_train
            train, held = np.arange(corpus.n_train), np.arange(corpus.n_train, end)
        elif corpus.times is None:
            train, held = np.flatnonzero(assignment != fold), np.flatnonzero(assignment == fold)
            train = train if corpus.groups is None else self._apart_from(train, held)
        else:
            held = np.flatnonzero(assignment == fold)
            train = self._apart_from(np.flatnonzero(assignment < fold), held)
            if not len(train):
                raise DataError(
                    "Every earlier row shares its group or its text with a row of the next "
                    "period, so none is left to train on. Use dataset.time or dataset.group, "
                    "not both."
                )
        if train_fraction < 1:
            train = train[self._ranks[train] < train_fraction]
        validation = train[:0]
        if validation_fraction:
            validation = self._inner_validation(train, validation_fraction)
            train = self._apart_from(train, validation)
        if not len(train) or (validation_fraction and not len(validation)):
            raise DataError(
                "A split has no rows left to train or stop early on. Use more rows, a larger "
                "dataset.train_fraction, fewer cv.folds, or optimizer.patience=null."
            )
        return Split(train, validation, held)

    def scored_and_tuning(self, rows: Array) -> Iterator[tuple[Array, Array]]:
        """Flags among held-out `rows`: each part to score, and those that may tune its decisions.

        Those are the other folds, or in time the earlier ones. A lone fold is two parts.
        """
        parts, times = self.assignment[rows], self.corpus.times
        if lone := parts.min() == parts.max():
            parts = self.units[rows] % 2
        if lone or times is None:
            yield from ((parts == part, parts != part) for part in np.unique(parts))
            return
        # Nothing was predicted before the first fold, so its earlier half only tunes; or all of
        # it, if it is mostly one group at one time.
        order = times[rows] * len(self.units) + self.units[rows]
        first = np.sort(order[parts == 0])
        early = order < first[len(first) // 2]
        parts = np.where(early if 4 * early.sum() >= len(first) else parts == 0, -1, parts)
        yield from ((parts == part, parts < part) for part in np.unique(parts[parts >= 0]))

    @cached_property
    def _strata(self) -> Array:
        """Each row's class; for multi-label, its rarest."""
        targets = self.corpus.targets[: self.corpus.n_train]
        if not self.corpus.multilabel:
            return np.asarray(targets.argmax(axis=1))
        return np.asarray(targets[:, np.argsort(targets.sum(axis=0), kind="stable")].argmax(axis=1))

    @cached_property
    def _ranks(self) -> Array:
        """Shuffled places from 0 to 1 within each class: every cut is stratified, and cuts nest."""
        return _ranks_within(self._strata, np.random.default_rng([self.seed, 1]))

    def _apart_from(self, rows: Array, others: Array) -> Array:
        """The `rows` that share neither a unit nor a text with `others`."""
        for codes in self.units, self.identities:
            taken = np.zeros(codes.max() + 1, np.bool_)
            taken[codes[others]] = True
            rows = rows[~taken[codes[rows]]]
        return rows

    def _inner_validation(self, train: Array, fraction: float) -> Array:
        if self.corpus.times is not None:
            times = self.corpus.times[train]
            return np.asarray(train[times > np.quantile(times, 1 - fraction)])
        _, first, unit_of = np.unique(self.units[train], return_index=True, return_inverse=True)
        ranks = _ranks_within(self._strata[train[first]], np.random.default_rng([self.seed, 2]))
        return np.asarray(train[ranks[unit_of] >= 1 - fraction])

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


def _ranks_within(strata: Array, random: np.random.Generator) -> Array:
    order = random.permutation(len(strata))
    order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
    sizes, ranks = np.bincount(strata), np.empty(len(strata))
    ranks[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.asarray(ranks / sizes[strata])


def _deal(strata: Array, units: Array, count: int, random: np.random.Generator) -> Array:
    """Large units go first, each to the fold with least of its class; single rows even it out."""
    sizes, classes = np.bincount(units), int(strata.max()) + 1
    stratum_of, fold_of = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.int64)
    stratum_of[units] = strata
    order = random.permutation(len(sizes))
    several, single = order[sizes[order] > 1], order[sizes[order] == 1]
    several = several[np.argsort(-sizes[several], kind="stable")]
    held, totals = [[0] * count for _ in range(classes)], [0] * count
    for unit, size, stratum in np.c_[several, sizes[several], stratum_of[several]].tolist():
        fold_of[unit] = fold = min(zip(held[stratum], totals, range(count), strict=True))[2]
        held[stratum][fold] += size
        totals[fold] += size
    single = single[np.argsort(stratum_of[single].astype(np.int16), kind="stable")]
    ends = np.cumsum(np.bincount(stratum_of[single], minlength=classes))
    filled = np.array(totals)
    for own, members in zip(held, np.split(single, ends[:-1]), strict=True):
        # A fold's places for this class are numbered on from what it holds; the lowest are taken.
        by_total = np.argsort(filled, kind="stable")
        depth = min(len(members), len(members) // count + max(own) + 1)
        places = np.array(own)[by_total, None] + np.arange(depth)
        fold_of[members] = by_total[
            np.argsort(places.ravel(), kind="stable")[: len(members)] // max(depth, 1)
        ]
        filled += np.bincount(fold_of[members], minlength=count)
    return np.asarray(fold_of[units])
