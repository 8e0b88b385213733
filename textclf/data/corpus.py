"""Labelled texts, and what became of every row that was read."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.rows import Column, FeatureColumn, Rows
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.outputs.scale import Scale
from textclf.tasks.base import Task
from textclf.tasks.choosing import task_of
from textclf.tasks.ordered import Ordered

MAX_CLASSES = 500_000
NO_TEXT = "with no text"  # a reason to drop a row
_ROWS_SHOWN = 5


@dataclass(frozen=True)
class Layout:
    """Where a table keeps its text and labels. A saved model looks there by default."""

    text: tuple[Column, ...] = ("text",)
    label: Column | tuple[Column, ...] = "label"  # several are one yes/no column for each label
    label_separator: str | None = None  # empty if the user has said that there is none
    keep_label_case: bool = False
    has_header: bool = True
    missing_labels: tuple[str, ...] = ()  # each stands for an empty cell
    row_per_label: bool = False  # a text with several labels has a row for each
    features: tuple[FeatureColumn, ...] = ()
    order: tuple[str, ...] | Literal["numeric"] | None = None  # of the classes, from low to high
    votes: tuple[Column, ...] = ()  # in place of the label, where a file has them

    @property
    def label_columns(self) -> tuple[Column, ...]:
        return self.label if isinstance(self.label, tuple) else (self.label,)


@dataclass(frozen=True, eq=False)
class Dropped:
    """The rows that were left out for one reason."""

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

    @property
    def blank_share(self) -> float:
        """The rows with no text, beside those that could be used."""
        blank = sum(len(entry.rows) for entry in self.dropped if entry.reason == NO_TEXT)
        left = sum(len(entry.rows) for entry in self.dropped if entry.by_choice)
        return blank / (blank + self.used + left)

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
    """Row numbers as a message gives them."""
    shown = ", ".join(map(str, rows[:_ROWS_SHOWN]))
    if len(rows) == 1:
        return f"row {shown}"
    return f"rows {shown}, ..." if len(rows) > _ROWS_SHOWN else f"rows {shown}"


@dataclass(frozen=True, eq=False)
class Corpus:
    """Labelled texts, in four parts: training, extra, validation and test rows, in that order.

    Extra rows only train. `targets` are places in `labels`, and the labels past `n_classes` occur
    in the test rows only.
    """

    name: str
    texts: Rows
    targets: Targets
    labels: tuple[str, ...]
    n_train: int
    row_numbers: Array  # in the row's own file
    accounts: tuple[Account, ...]
    multilabel: bool = False
    ratings: Array | None = None
    groups: Array | None = None
    times: Array | None = None  # of the training and extra rows
    notes: tuple[str, ...] = ()
    layout: Layout = field(default_factory=Layout)
    n_unseen: int = 0
    n_extra: int = 0
    n_validation: int = 0
    unlabelled: Strings | None = None
    scale: Scale | None = None  # of ordered labels
    n_in_parts: int = 0  # if these rows are a sample: all that the final model is fitted on
    digest_of_parts: str = ""
    fingerprints_of_parts: Array | None = None  # sorted; see `text_fingerprints`
    slices: Mapping[str, Array] = field(default_factory=dict)  # by column: each row's group's name

    @property
    def n_classes(self) -> int:
        return len(self.labels) - self.n_unseen

    @property
    def classes(self) -> tuple[str, ...]:
        return self.labels[: self.n_classes]

    @cached_property
    def task(self) -> Task:
        if self.scale is not None:
            return Ordered(self.scale)
        return task_of(self.multilabel, self.n_train, self.n_classes)

    @property
    def n_fitted(self) -> int:
        """The rows that the final model is fitted on: the training and the extra ones."""
        return self.n_train + self.n_extra

    @property
    def extra_rows(self) -> range:
        """Those of dataset.extra_path. The descriptions come after them."""
        n_described = sum(part.used for part in self.accounts if part.part == "descriptions")
        return range(self.n_train, max(self.n_fitted - n_described, self.n_train))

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
    def class_targets(self) -> Targets:
        """Of the rows before the test set, without the labels that only it has."""
        return self.targets.slice(0, self.first_test).of_first_labels(self.n_classes)

    @cached_property
    def fitted_counts(self) -> Array:
        """For each label, the number of rows that the final model learns it from."""
        return self.targets.slice(0, self.n_fitted).counts()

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
        for array in self.ratings, self.groups, self.times, self.targets.weights:
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        for array in self.targets.values, self.targets.shares:
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        digest.update(self.digest_of_parts.encode())
        for column, values in self.texts.columns.items():
            digest.update(
                "\n".join(values.tolist()).encode() if column.kind == "category" else values.data
            )
        if self.unlabelled is not None:
            digest.update(self.unlabelled.data.tobytes() + self.unlabelled.offsets.tobytes())
        return digest.hexdigest()[:16]

    def _digest_of_rows(self, start: int, stop: int) -> str:
        texts, targets = self.texts.slice(start, stop), self.targets.slice(start, stop)
        used = np.flatnonzero(targets.counts())
        targets = targets.of_labels(used)
        digest = hashlib.sha256(json.dumps([self.labels[k] for k in used]).encode())
        for array in texts.data, texts.offsets, targets.offsets, targets.codes:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def row_names(self, rows: Array) -> Strings:
        """Such as `row 12 (billing)`. Empty for a row that is not fitted."""
        names = []
        for row in rows.tolist():
            if not 0 <= row < self.n_fitted:
                names.append("")
                continue
            labels = ", ".join(self.labels[k] for k in self.targets.of_row(row))
            kind = "row" if row < self.n_train else "extra row"
            names.append(f"{kind} {self.row_numbers[row]} ({labels})")
        return Strings.pack(names)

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
            targets=self.targets.take(rows),
            row_numbers=self.row_numbers[rows],
            slices={column: names[rows] for column, names in self.slices.items()},
            ratings=kept(self.ratings),
            groups=kept(self.groups),
            times=kept(self.times),
            n_train=n_train,
            n_extra=n_extra,
            n_validation=n_validation,
        )

    def on_scale(self, scale: Scale, names: Sequence[str]) -> Corpus:
        """With each row's label the level that is nearest its value."""
        assert self.targets.values is not None
        codes = scale.levels_of(self.targets.values).astype(np.int32)
        targets = replace(self.targets, codes=codes, n_labels=len(scale))
        return replace(self, targets=targets, labels=tuple(names), scale=scale)

    def with_sorted_labels(self) -> Corpus:
        """Trained labels by name, then those of the test rows only; unused ones are dropped."""
        trained = self.targets.slice(0, self.first_test).counts() > 0
        used = self.targets.counts() > 0
        if (shares := self.targets.shares) is not None:  # a class may never win a majority
            trained, used = shares[: self.first_test].any(axis=0), shares.any(axis=0)
        order = sorted(np.flatnonzero(used), key=lambda k: (not trained[k], self.labels[k]))
        targets = self.targets.of_labels(np.array(order, np.int64))
        labels, unseen = tuple(self.labels[k] for k in order), int((used & ~trained).sum())
        return replace(self, targets=targets, labels=labels, n_unseen=unseen)


def check_size(classes: int) -> None:
    """Refuse data with more classes than the stated limit."""
    if classes > MAX_CLASSES:
        raise DataError(
            f"{classes:,} classes is past the limit of {MAX_CLASSES:,}. Merge the rare classes."
        )
