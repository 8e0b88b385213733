"""Fitted label trees. See models/tree.py."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, check_indices, check_offsets, require
from textclf.inference.scorers import Scorer
from textclf.kernels import beam
from textclf.kernels.dense import Matrix
from textclf.kernels.label_tree import WEIGHT_BITS, WEIGHT_STEP, WEIGHT_ZERO
from textclf.kernels.sparse import Sparse
from textclf.outputs.shortlist import Shortlist

_LONGEST_LIST = 500
_LEAST_TOP_WEIGHT = 0.5


def unit_length(features: Matrix) -> Sparse:
    """The rows at unit length, which the penalty and the pruning assume."""
    rows = features.sparse()
    lengths = np.sqrt(rows.squared_lengths())
    if np.allclose(lengths[lengths > 0], 1, atol=1e-4):
        return rows
    scales = (1 / np.maximum(lengths, 1e-30)).astype(np.float32)
    return rows.with_values(rows.values * np.repeat(scales, np.diff(rows.indptr)))


@dataclass(frozen=True, eq=False)
class LabelTrees(Scorer):
    """Trees of one shape, whose units are numbered level by level. `beam.search` has the layout."""

    first_child: Array
    labels: Array  # trees by leaves
    intercepts: Array  # trees by units
    starts: Array  # trees by features, and one more
    entries: Array
    beam: int

    def scores(self, features: Matrix) -> Array:
        n_labels = self.labels.shape[1]
        return self._search(features, min(n_labels, _LONGEST_LIST)).dense(n_labels)

    def shortlist(self, features: Matrix, length: int) -> Shortlist | None:
        return self._search(features, length) if length <= self.labels.shape[1] else None

    def _search(self, features: Matrix, length: int) -> Shortlist:
        """With the log odds of each label's chance."""
        shape = len(features), length
        labels, chances = np.empty(shape, np.int32), np.empty(shape, np.float32)
        trees = self.first_child, self.labels, self.intercepts, self.starts, self.entries
        beam.search(*unit_length(features).arrays, *trees, self.beam, labels, chances)
        return Shortlist(labels, np.log(chances / (np.float32(1.001) - chances)))

    def contributions(self, row: Matrix) -> tuple[Array, Array]:
        """Each feature's part in the margins along the path, over the trees."""
        row, n_units = unit_length(row), self.intercepts.shape[1]
        parents = np.repeat(np.arange(len(self.first_child) - 1), np.diff(self.first_child))
        parts = np.zeros((len(row.indices), self.labels.shape[1]), np.float32)
        for starts, labels in zip(self.starts, self.labels, strict=True):
            for place, feature in enumerate(row.indices.tolist()):
                units, weights = _unpacked(self.entries[starts[feature] : starts[feature + 1]])
                by_unit = np.bincount(units, weights, n_units)
                path = np.arange(n_units - len(labels), n_units)
                while path[0]:
                    parts[place, labels] += by_unit[path]
                    path = parents[path - 1]
        parts = parts * row.values[:, None] / len(self.labels)
        return parts, self.scores(row)[0] - parts.sum(axis=0)  # its logit is no sum

    def top_features(self, count: int, n_classes: int) -> tuple[Array, Array, Array]:
        """Those of the first tree's leaves."""
        starts, first_leaf = self.starts[0], len(self.first_child) - 1
        entries = self.entries[: starts[-1]]
        least = WEIGHT_ZERO + int(_LEAST_TOP_WEIGHT / WEIGHT_STEP)
        is_large = entries & (2 * WEIGHT_ZERO - 1) >= least
        places = np.flatnonzero(is_large & (entries >= first_leaf << WEIGHT_BITS))
        places = places[np.argsort(entries[places], kind="stable")[::-1]]
        units, weights = _unpacked(entries[places])
        is_kept = np.arange(len(units)) - np.searchsorted(-units, -units) < count
        features = np.searchsorted(starts, places[is_kept], side="right") - 1
        return self.labels[0, units[is_kept] - first_leaf], features, weights[is_kept]

    def check(self, width: int, n_classes: int) -> None:
        first_child = self.first_child
        check_array(first_child, "i8", None)
        inner = len(first_child) - 1
        has_children = (np.diff(first_child) > 0).all() and first_child[0] == 1
        require(inner > 0 and has_children and first_child[-1] == inner + n_classes, "the tree")
        check_array(self.labels, "i4", None, n_classes)
        require(
            (np.sort(self.labels) == np.arange(n_classes)).all() and len(self.labels), "the leaves"
        )
        check_array(self.intercepts, "f4", len(self.labels), inner + n_classes)
        check_array(self.starts, "i8", len(self.labels), width + 1)
        check_array(self.entries, "u4", None)
        check_offsets(self.starts.ravel(), len(self.entries))
        check_indices(self.entries, 0, (inner + n_classes) << WEIGHT_BITS)
        require(type(self.beam) is int and 0 < self.beam <= 1000, "the beam")


def _unpacked(entries: Array) -> tuple[Array, Array]:
    """Their units and weights."""
    units, levels = np.divmod(entries.astype(np.int64), 2 * WEIGHT_ZERO)
    return units, (levels - WEIGHT_ZERO) * WEIGHT_STEP
