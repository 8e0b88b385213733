"""Fitted k nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, check_indices, check_offsets, require
from textclf.base.jobs import check_cancelled
from textclf.inference.scorers import Scorer
from textclf.kernels.dense import Matrix
from textclf.kernels.neighbors import nearest
from textclf.kernels.sparse import Sparse

_SPARE_VOTE = 0.1  # shared among all classes, so that none is ruled out
_ENTRIES_A_STEP = 3 * 10**7  # a few hundredths of a second, and bounded memory


@dataclass(frozen=True, eq=False)
class Neighbors(Scorer):
    """The log of each class's share among the `k` nearest training rows."""

    description = "nearest neighbours"

    rows: Sparse
    labels: Array
    k: int
    cosine: bool

    def scores(self, rows: Matrix) -> Array:
        features = rows.sparse()
        lengths = self.rows.squared_lengths()
        if self.cosine:
            offsets, scales = 0 * lengths, 1 / np.sqrt(np.where(lengths > 0, lengths, 1))
        else:
            offsets, scales = lengths, np.full(len(lengths), 2)
        stored = *self.rows.arrays, offsets.astype(np.float32), scales.astype(np.float32)
        classes, k = int(self.labels.max()) + 1, min(self.k, len(self.rows))
        shares, step = (
            np.empty((len(features), classes)),
            32 * (1 + _ENTRIES_A_STEP // (len(self.rows.values) + 256 * k + features.width)),
        )
        for first in range(0, len(features), step):
            check_cancelled()
            queries = features.slice(first, first + step)
            found = np.empty((len(queries), k), np.int32)
            nearest(*stored, *queries.arrays, features.width, found)
            cells = self.labels[found] + classes * np.arange(len(found))[:, None]
            votes = np.bincount(cells.ravel(), minlength=classes * len(found))
            shares[first : first + step] = votes.reshape(-1, classes) / k
        if self.cosine:
            # Every row ties for a text with no term, and the file's first rows must not decide.
            shares[np.diff(features.indptr) == 0] = np.bincount(self.labels) / len(self.labels)
        return np.log(shares + _SPARE_VOTE / k / classes)

    def check(self, width: int, n_classes: int) -> None:
        rows = self.rows
        check_array(rows.indices, "i4", None)
        check_array(rows.values, "f4", len(rows.indices))
        check_offsets(rows.indptr, len(rows.indices))
        check_indices(rows.indices, 0, width)
        check_array(self.labels, "i8", len(rows))
        check_indices(self.labels, 0, n_classes)
        require(type(self.k) is int and self.k > 0 and self.labels.max() == n_classes - 1, "k")
