"""Each row's labels, stored sparsely."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from textclf.base.arrays import Array, offsets_of, places_of_rows


@dataclass(frozen=True, eq=False)
class Targets:
    """The labels and weight of each row. Row `i` has `codes[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    codes: Array
    n_labels: int
    weights: Array | None = None  # None if every row weighs 1
    values: Array | None = None  # of ordered labels: the number that each row's stands for
    shares: Array | None = None  # of votes: rows by labels. The `codes` are then the majority's

    @classmethod
    def one_a_row(cls, codes: Array, n_labels: int) -> Targets:
        return cls(np.arange(len(codes) + 1), codes.astype(np.int32), n_labels)

    @classmethod
    def from_pairs(cls, rows: Array, codes: Array, shape: tuple[int, int]) -> Targets:
        """From (row, label) pairs in any order. `shape` is rows by labels."""
        n_rows, n_labels = shape
        cells = np.sort(rows * n_labels + codes)  # np.unique hashes, which is far slower here
        rows, codes = np.divmod(cells[np.diff(cells, prepend=-1) > 0], max(n_labels, 1))
        return cls(
            offsets_of(np.bincount(rows, minlength=n_rows)), codes.astype(np.int32), n_labels
        )

    @classmethod
    def from_dense(cls, flags: Array) -> Targets:
        rows, codes = np.nonzero(flags)
        return cls.from_pairs(rows, codes, (len(flags), flags.shape[1]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def has_one_a_row(self) -> bool:
        return len(self.codes) == len(self) and bool(np.diff(self.offsets).all())

    @property
    def rows(self) -> Array:
        """The row of each of `codes`."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def of_row(self, row: int) -> Array:
        return self.codes[self.offsets[row] : self.offsets[row + 1]]

    def counts(self) -> Array:
        """The number of rows with each label."""
        return np.bincount(self.codes, minlength=self.n_labels)

    def dense(self) -> Array:
        """Rows by labels, True where the row has the label. For solvers and scores that need it."""
        flags = np.zeros((len(self), self.n_labels), np.bool_)
        flags[self.rows, self.codes] = True
        return flags

    def has(self, labels: Array) -> Array:
        """For rows by some labels of each: True where the row has that label."""
        flags, sizes = np.zeros(labels.shape, np.bool_), np.diff(self.offsets)
        rows = np.flatnonzero(sizes)
        for place in range(int(sizes.max(initial=0))):
            rows = rows[sizes[rows] > place]
            flags[rows] |= labels[rows] == self.codes[self.offsets[rows] + place, None]
        return flags

    def shared_with(self, other: Targets) -> Targets:
        """The labels that each row has in both."""
        if self.has_one_a_row and other.has_one_a_row:
            is_same = self.codes == other.codes
            return Targets(offsets_of(is_same), self.codes[is_same], self.n_labels)
        ours, theirs = (part.rows * self.n_labels + part.codes for part in (self, other))
        rows, codes = np.divmod(np.intersect1d(ours, theirs, assume_unique=True), self.n_labels)
        return Targets(np.searchsorted(rows, np.arange(len(self) + 1)), codes, self.n_labels)

    def take(self, rows: Array) -> Targets:
        if self.has_one_a_row:
            return self._part(np.arange(len(rows) + 1), rows, rows)
        places, offsets = places_of_rows(self.offsets, rows)
        return self._part(offsets, places, rows)

    def slice(self, start: int, stop: int) -> Targets:
        offsets = self.offsets[start : stop + 1]
        return self._part(offsets - offsets[0], np.s_[offsets[0] : offsets[-1]], np.s_[start:stop])

    def _part(self, offsets: Array, places: Any, rows: Any) -> Targets:
        weights = None if self.weights is None else self.weights[rows]
        values = None if self.values is None else self.values[rows]
        shares = None if self.shares is None else self.shares[rows]
        return Targets(offsets, self.codes[places], self.n_labels, weights, values, shares)

    def of_labels(self, labels: Array) -> Targets:
        """With only these labels, numbered in this order."""
        numbers = np.full(self.n_labels, -1, np.int32)
        numbers[labels] = np.arange(len(labels))
        codes = numbers[self.codes]
        is_kept, shares = codes >= 0, None if self.shares is None else self.shares[:, labels]
        if self.has_one_a_row and is_kept.all():
            return replace(self, codes=codes, n_labels=len(labels), shares=shares)
        kept = Targets.from_pairs(self.rows[is_kept], codes[is_kept], (len(self), len(labels)))
        return replace(kept, weights=self.weights, values=self.values, shares=shares)

    def of_first_labels(self, count: int) -> Targets:
        """Without the labels from `count` on."""
        return self if count == self.n_labels else self.of_labels(np.arange(count))

    def as_weighted_rows(self, is_exclusive: bool) -> tuple[Array, Targets]:
        """The shares as rows with plain labels, and the row that each of those comes from.

        Shares of 0.6 and 0.4 are a row of each label at that weight. If labels do not exclude each
        other, they are a row with both at 0.4, with the first at 0.2, and with neither at 0.4.
        """
        assert self.shares is not None
        if is_exclusive:
            rows, codes = np.nonzero(self.shares)
            labels, parts = Targets.one_a_row(codes, self.n_labels), self.shares[rows, codes]
        else:
            tops = np.c_[np.sort(self.shares, axis=1), np.ones(len(self), self.shares.dtype)]
            rows, places = np.nonzero(steps := np.diff(tops, prepend=0))
            labels = Targets.from_dense(self.shares[rows] >= tops[rows, places, None])
            parts = steps[rows, places]
        return rows, replace(labels, weights=parts * self.row_weights[rows])

    def rarest(self, counts: Array) -> Array:
        """Each row's label with the least of these `counts`; for a row with none, `n_labels`."""
        if self.has_one_a_row:
            return self.codes
        by_count = np.append(np.argsort(counts, kind="stable"), self.n_labels)
        ranks = np.full(len(self), self.n_labels)
        np.minimum.at(ranks, self.rows, np.argsort(by_count)[self.codes])
        return np.asarray(by_count[ranks])

    def followed_by(self, other: Targets) -> Targets:
        weights = None
        if self.weights is not None or other.weights is not None:
            weights = np.concatenate([self.row_weights, other.row_weights])
        values = None if other.values is None else np.append(cast(Array, self.values), other.values)
        offsets = np.append(self.offsets, other.offsets[1:] + len(self.codes))
        return Targets(offsets, np.append(self.codes, other.codes), self.n_labels, weights, values)

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights
