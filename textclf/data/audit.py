"""Faults in a corpus that show without training a model."""

from dataclasses import dataclass

import numpy as np

from textclf.base.strings import Array
from textclf.kernels.sparse import Cut, Sparse

NEAR = 0.7  # the least Jaccard similarity of two texts' words and word pairs
_BANDS, _HASHES_A_BAND = 12, 3  # finds 99% of the pairs at NEAR
_GIVEAWAY_PRECISION, _GIVEAWAY_RECALL, _GIVEAWAY_ROWS = 0.97, 0.5, 10


def repeated(identities: Array) -> list[Array]:
    """The sets of rows that share a text, largest first."""
    rows = np.flatnonzero(np.bincount(identities)[identities] > 1)
    rows = rows[np.argsort(identities[rows], kind="stable")]
    sets = np.split(rows, np.flatnonzero(np.diff(identities[rows])) + 1) if len(rows) else []
    return sorted(sets, key=len, reverse=True)


def near_duplicates(counts: Sparse, identities: Array) -> tuple[Array, Array]:
    """Pairs of rows with nearly the same terms, and their similarity. MinHash proposes them."""
    distinct = np.unique(identities, return_index=True)[1]
    rows = np.sort(distinct[np.diff(counts.indptr)[distinct] > 0])
    if len(rows) < 2:
        return np.empty((0, 2), np.int64), np.empty(0)
    terms, random, proposed = counts.take(rows).presence(), np.random.default_rng(0), []
    for _ in range(_BANDS):
        keys = np.zeros(len(rows), np.uint64)
        for hashes in random.integers(0, 2**32, (_HASHES_A_BAND, terms.width), np.uint32):
            keys = keys * np.uint64(2**31 - 1) + np.minimum.reduceat(
                hashes[terms.indices], terms.indptr[:-1]
            )
        order = np.argsort(keys, kind="stable")
        same = np.flatnonzero(np.diff(keys[order]) == 0)
        proposed.append(order[same] * len(rows) + order[same + 1])
    first, second = np.divmod(np.unique(np.concatenate(proposed)), len(rows))
    matrix, sizes = terms.to_scipy(), np.diff(terms.indptr)
    shared = matrix[first].multiply(matrix[second]).sum(axis=1)
    similarity = shared / (sizes[first] + sizes[second] - shared)
    near = np.argsort(-similarity, kind="stable")[: np.count_nonzero(similarity >= NEAR)]
    return np.c_[rows[first], rows[second]][near], similarity[near]


@dataclass(frozen=True)
class Giveaway:
    term: int
    label: int
    precision: float  # of the rows with the term, the share in the class
    recall: float  # of the class's rows, the share with the term


def giveaways(counts: Sparse, targets: Array) -> list[Giveaway]:
    """Terms that are in most rows of one class and in almost no other row."""
    terms, frequency = counts.survey(np.arange(len(counts)))
    common = terms[frequency >= _GIVEAWAY_ROWS]
    both = Cut.keeping(common, counts.width)(counts).presence().sums_by_label(targets)
    precision = both / frequency[frequency >= _GIVEAWAY_ROWS][:, None]
    recall, shares = both / np.maximum(targets.sum(axis=0), 1), targets.mean(axis=0)
    # Any common word is precise for a class that has nearly every row.
    telling = (1 - precision <= (1 - _GIVEAWAY_PRECISION) * (1 - shares)) & (
        recall >= _GIVEAWAY_RECALL
    )
    found = [Giveaway(common[j], k, precision[j, k], recall[j, k]) for j, k in np.argwhere(telling)]
    return sorted(found, key=lambda giveaway: -giveaway.recall)
