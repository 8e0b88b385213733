"""Drift in the columns beside the text: in their values, and in how many are missing."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, require
from textclf.base.rows import FeatureColumn
from textclf.base.strings import Strings

_BINS, _LEVELS = 10, 20
_LEAST_SHARE, _LEAST_ROWS = 0.01, 10  # of a category that has a bin of its own


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """How many training rows fall in each of a column's bins. The last is for missing values.

    A date has one other bin, since new rows are always later.
    """

    column: FeatureColumn
    edges: Array  # between a number's bins
    levels: Strings  # a category's commonest values, after which one bin takes all others
    counts: Array

    @classmethod
    def of(cls, column: FeatureColumn, values: Array) -> ColumnProfile:
        edges, levels, given = np.empty(0), [], values[~column.is_missing(values)]
        if column.kind == "number" and len(given):
            cuts = np.quantile(given, np.arange(1, _BINS) / _BINS, method="lower")
            # The bins past the ends, which no training row is in, show a change of unit.
            edges = np.unique([np.nextafter(given.min(), -np.inf), *cuts, given.max()])
        if column.kind == "category":
            least = max(_LEAST_SHARE * len(values), _LEAST_ROWS)
            levels = [
                name for name, size in Counter(given.tolist()).most_common(_LEVELS) if size >= least
            ]
        profile = cls(column, edges, Strings.pack(levels), np.empty(0))
        return replace(profile, counts=profile.binned(values))

    def binned(self, values: Array) -> Array:
        """How many of these fall in each bin."""
        last = len(self.edges) + len(self.levels) + 1
        if self.column.kind == "category":
            places = {level: place for place, level in enumerate(self.levels.tolist())}
            bins = np.fromiter(
                map(places.get, values.tolist(), repeat(last - 1)), np.int64, len(values)
            )
        else:
            bins = np.searchsorted(self.edges, values)
        return np.bincount(np.where(self.column.is_missing(values), last, bins), minlength=last + 1)

    def check(self) -> None:
        self.levels.check()
        check_array(self.edges, "f8", None)
        check_array(self.counts, "i8", len(self.edges) + len(self.levels) + 2)
        require(self.counts.sum() > 0, "a column's profile")
