"""Labelled texts, and what became of every row that was read."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from textclf.base.errors import DataError
from textclf.base.settings import Count, Seed, Settings, Share
from textclf.base.strings import Array, Strings

MAX_CLASSES = 5_000
MAX_CELLS = 500_000_000  # rows times classes: the out-of-fold scores alone are 2 GB
_ROWS_SHOWN = 5
_MISSED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Dropped:
    reason: str
    rows: Array
    by_choice: bool = False  # a setting asked for it


@dataclass(frozen=True, eq=False)
class Account:
    """One file's rows: read = used + dropped."""

    part: str
    used: int
    dropped: tuple[Dropped, ...] = ()

    @property
    def read(self) -> int:
        return self.used + sum(len(dropped.rows) for dropped in self.dropped)

    def __str__(self) -> str:
        if not self.dropped:
            return f"{self.part}: {self.used:,} rows read, all used"
        reasons = "; ".join(
            f"{len(dropped.rows):,} {dropped.reason} ({name_rows(dropped.rows)})"
            for dropped in self.dropped
        )
        counts = f"{self.read:,} rows read = {self.used:,} used + {self.read - self.used:,} dropped"
        return f"{self.part}: {counts}: {reasons}"


def name_rows(rows: Array) -> str:
    shown = ", ".join(map(str, rows[:_ROWS_SHOWN]))
    return f"row{'s' * (len(rows) > 1)} {shown}{', ...' * (len(rows) > _ROWS_SHOWN)}"


@dataclass(frozen=True, eq=False)
class Corpus:
    """Labelled texts, in four parts: training, extra, validation and test rows, in that order.

    Extra rows only train. `targets` is rows by `labels`, and the labels past `n_classes` occur
    in the test rows only.
    """

    name: str
    texts: Strings
    targets: Array
    labels: tuple[str, ...]
    n_train: int
    row_numbers: Array  # in the row's own file
    accounts: tuple[Account, ...]
    multilabel: bool = False
    ratings: Array | None = None
    groups: Array | None = None
    times: Array | None = None  # of the training and extra rows, as are `weights`
    weights: Array | None = None
    notes: tuple[str, ...] = ()
    layout: Layout | None = None
    n_unseen: int = 0
    n_extra: int = 0
    n_validation: int = 0

    @property
    def n_classes(self) -> int:
        return len(self.labels) - self.n_unseen

    @property
    def classes(self) -> tuple[str, ...]:
        return self.labels[: self.n_classes]

    @property
    def n_fitted(self) -> int:
        """The rows that the final model is fitted on: the training and the extra ones."""
        return self.n_train + self.n_extra

    @property
    def first_test(self) -> int:
        return self.n_fitted + self.n_validation

    @property
    def n_test(self) -> int:
        return len(self.texts) - self.first_test

    @property
    def validation_rows(self) -> Array:
        return np.arange(self.n_fitted, self.first_test)

    @property
    def test_rows(self) -> Array:
        return np.arange(self.first_test, len(self.texts))

    @cached_property
    def scored_digest(self) -> str:
        """Of the rows that CV scores: the validation rows, or else the training rows."""
        if self.n_validation:
            return self._digest_of_rows(self.n_fitted, self.first_test)
        return self._digest_of_rows(0, self.n_train)

    @cached_property
    def digest(self) -> str:
        """Of all that a run reads; the same for the same content in any file format."""
        others = [self._digest_of_rows(self.n_train, len(self.texts))]
        if self.n_validation:
            others.append(self._digest_of_rows(0, self.n_train))
        sizes = [self.n_extra, self.n_validation, self.multilabel]
        digest = hashlib.sha256(json.dumps([self.scored_digest, others, sizes]).encode())
        for array in self.ratings, self.groups, self.times, self.weights:
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def _digest_of_rows(self, start: int, stop: int) -> str:
        texts, targets = self.texts.slice(start, stop), self.targets[start:stop]
        used = np.flatnonzero(np.einsum("ij->j", targets))
        if len(used) < len(self.labels):
            targets = targets.take(used, axis=1)
        digest = hashlib.sha256(json.dumps([self.labels[k] for k in used]).encode())
        for array in texts.data, texts.offsets, np.packbits(targets):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def dropped_rows(self) -> list[tuple[str, str, str]]:
        """The part, number and reason of each, except those that a setting left out."""
        return [
            (account.part, str(number), entry.reason)
            for account in self.accounts
            for entry in account.dropped
            if not entry.by_choice
            for number in entry.rows.tolist()
        ]

    def limited(self, limit: int | None, seed: int) -> Corpus:
        """With a seeded sample of the training rows."""
        if limit is None or limit >= self.n_train:
            return self
        order = np.random.default_rng(seed).permutation(self.n_train)
        kept, left = np.sort(order[:limit]), np.sort(order[limit:])
        rows = np.append(kept, np.arange(self.n_train, len(self.texts)))
        first, *others = self.accounts
        dropped = *first.dropped, Dropped("left out by dataset.limit", self.row_numbers[left], True)
        return replace(self.take(rows), accounts=(Account(first.part, limit, dropped), *others))

    def take(self, rows: Array) -> Corpus:
        """With these rows only, which are in order."""
        ends = np.searchsorted(rows, [0, self.n_train, self.n_fitted, self.first_test])
        n_train, n_extra, n_validation = np.diff(ends).tolist()

        def kept(values: Array | None) -> Array | None:
            return None if values is None else values[rows[rows < len(values)]]

        return replace(
            self,
            texts=self.texts.take(rows),
            targets=self.targets[rows],
            row_numbers=self.row_numbers[rows],
            ratings=kept(self.ratings),
            groups=kept(self.groups),
            times=kept(self.times),
            weights=kept(self.weights),
            n_train=n_train,
            n_extra=n_extra,
            n_validation=n_validation,
        )

    def with_sorted_labels(self) -> Corpus:
        """Trained labels by name, then those of the test rows only; unused ones are dropped."""
        trained, used = (
            np.einsum("ij->j", rows) for rows in (self.targets[: self.first_test], self.targets)
        )
        order = sorted(np.flatnonzero(used), key=lambda k: (not trained[k], self.labels[k]))
        targets = self.targets if order == [*range(len(used))] else self.targets.take(order, axis=1)
        labels, unseen = tuple(self.labels[k] for k in order), int((used & ~trained).sum())
        return replace(self, targets=targets, labels=labels, n_unseen=unseen)


@dataclass(frozen=True)
class Layout:
    """Where a table keeps its text and labels. A saved model looks there by default."""

    text: tuple[str | int, ...]
    label: str | int | tuple[str | int, ...]  # several are one yes/no column for each label
    label_separator: str | None = None  # empty if the user has said that there is none
    keep_label_case: bool = False
    has_header: bool = True

    @property
    def label_columns(self) -> tuple[str | int, ...]:
        return self.label if isinstance(self.label, tuple) else (self.label,)


def check_size(rows: int, classes: int) -> None:
    if classes > MAX_CLASSES or rows * classes > MAX_CELLS:
        raise DataError(
            f"{rows:,} rows with {classes:,} classes is past the limit of {MAX_CLASSES:,} "
            f"classes and {MAX_CELLS:,} rows times classes. Merge the rare classes."
        )


def _check_labels_agree(corpus: Corpus) -> None:
    """Refuse a file that has none of the training labels, and a validation set that lacks many."""
    if len(corpus.texts) == corpus.n_train:
        return
    sizes = np.einsum("ij->j", corpus.targets[: corpus.n_train], dtype=np.int64)
    parts = {
        "extra": corpus.targets[corpus.n_train : corpus.n_fitted],
        "validation": corpus.targets[corpus.n_fitted : corpus.first_test],
        "test": corpus.targets[corpus.first_test :],
    }
    for part, targets in parts.items():
        present = np.einsum("ij->j", targets)
        if present.any() and not sizes[present].any():
            raise DataError(
                f"No {part} label (such as {corpus.labels[present.argmax()][:60]!r}) is a training "
                f"label (such as {corpus.labels[sizes.argmax()][:60]!r}). Check the {part} file's "
                "label column."
            )
    # Only a class that should have had several rows there is missed.
    is_missed = ~parts["validation"].any(axis=0) & (
        sizes * corpus.n_validation >= 5 * corpus.n_train
    )
    if sizes[is_missed].sum() > _MISSED_SHARE * sizes.sum():
        raise DataError(
            f"The validation file lacks classes, such as {corpus.labels[is_missed.argmax()]!r}, "
            f"that have {sizes[is_missed].sum() / sizes.sum():.0%} of the training labels. Its "
            "scores and calibration would not hold for them. Add rows of each, or use folds."
        )


def indicator(rows: Array, codes: Array, shape: tuple[int, int]) -> Array:
    """Rows by labels, True at each (row, code)."""
    targets = np.zeros(shape, np.bool_)
    targets[rows, codes] = True
    return targets


@dataclass(frozen=True)
class Dataset(Settings):
    section = "dataset"
    has_ratings: ClassVar[bool] = False
    has_word_order: ClassVar[bool] = True

    limit: Count | None
    train_fraction: Share
    seed: Seed

    @property
    def has_validation_set(self) -> bool:
        return False

    def source(self) -> Dataset:
        """Data sets for which this is equal load the same corpus."""
        return replace(self, train_fraction=1.0, seed=self.seed if self.limit else 0)

    def load(self) -> Corpus:
        corpus = self.read().limited(self.limit, self.seed).with_sorted_labels()
        train = corpus.targets[: corpus.n_train]
        trained = np.einsum("ij->j", corpus.targets[: corpus.n_fitted])
        names = [corpus.labels[k] for k in np.flatnonzero(trained)]
        if len(names) < 2:
            found = f"only the class {names[0]!r}" if names else "no label"
            raise DataError(f"The training rows of {corpus.name} have {found}; two are needed.")
        _check_labels_agree(corpus)
        if corpus.multilabel and (train == train[0]).all():
            raise DataError(f"The training rows of {corpus.name} all have the same labels.")
        return corpus

    def read(self) -> Corpus:
        raise NotImplementedError
