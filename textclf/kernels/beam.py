"""Beam search down label trees, and the merging of shortlists."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.jit import at, helper, kernel
from textclf.kernels.label_tree import WEIGHT_BITS, WEIGHT_STEP, WEIGHT_ZERO

_LEAST_LOG = -28
_SOFTNESS = 0.2
# An inner node's SVM tells apart whole clusters, so it is less sure than a label's.
_INNER_WEIGHT = 0.7


@helper
def _offer(label: int, score: float, labels: Array, scores: Array, count: int) -> int:
    """Insert into a list that is kept in falling order. Returns its new length."""
    if count == len(labels) and score <= scores[count - 1]:
        return count
    place = min(count, len(labels) - 1)
    while place and scores[place - 1] < score:
        labels[place], scores[place] = labels[place - 1], scores[place - 1]
        place -= 1
    labels[place], scores[place] = label, score
    return min(count + 1, len(labels))


@helper
def _first_from(entries: Array, low: int, high: int, unit: int) -> int:
    """The first place from `low` whose entry's unit is at least this."""
    key = unit << WEIGHT_BITS
    while high - low > 8:
        middle = (low + high) >> 1
        is_before = entries[at(middle)] < key
        low, high = (middle + 1 if is_before else low), (high if is_before else middle)
    while low < high and entries[at(low)] < key:
        low += 1
    return low


@kernel
def search(
    indptr: Array,
    indices: Array,
    values: Array,
    first_child: Array,
    labels_of: Array,
    intercepts: Array,
    starts: Array,
    entries: Array,
    beam: int,
    out_labels: Array,
    out_chances: Array,
) -> None:
    """Each row's best labels, by the mean over the trees of the product of chances along the path.

    Unit 0 is the root, the children of unit u run from `first_child[u]` to `first_child[u + 1]`,
    and the units past the inner ones are `labels_of[tree]`. A feature's `entries` in a tree run
    from `starts[tree, feature]`, in the order of their units.
    """
    trees, inner, n_labels = len(labels_of), len(first_child) - 1, labels_of.shape[1]
    margins, paths = np.empty(intercepts.shape[1], np.float32), np.zeros(inner, np.float32)
    chances, met = np.zeros(n_labels, np.float32), np.empty(n_labels + 1, np.int32)
    nodes, best, best_paths = np.empty(beam, np.int64), np.empty(beam, np.int64), np.empty(beam)
    for row in range(len(out_labels)):
        found = 0
        for tree in range(trees):
            nodes[0], open_nodes = 0, 1
            while open_nodes:
                for node in nodes[:open_nodes]:
                    for unit in range(at(first_child[node]), at(first_child[node + 1])):
                        margins[unit] = intercepts[tree, unit]
                for entry in range(indptr[row], indptr[row + 1]):
                    place, end = starts[tree, indices[entry]], starts[tree, indices[entry] + 1]
                    value = values[entry] * np.float32(WEIGHT_STEP)
                    for node in nodes[:open_nodes]:
                        place = _first_from(entries, place, end, first_child[node])
                        stop = first_child[node + 1] << WEIGHT_BITS
                        while place < end and entries[at(place)] < stop:
                            packed = np.int64(entries[at(place)])
                            level = (packed & (2 * WEIGHT_ZERO - 1)) - WEIGHT_ZERO
                            margins[at(packed >> WEIGHT_BITS)] += value * np.float32(level)
                            place += 1
                kept = 0
                for node in nodes[:open_nodes]:
                    for unit in range(first_child[node], first_child[node + 1]):
                        step = _log_chance(margins[at(unit)])
                        if unit < inner:
                            paths[unit] = paths[node] + np.float32(_INNER_WEIGHT) * step
                            kept = _offer(unit, paths[unit], best, best_paths, kept)
                        else:
                            label = labels_of[tree, at(unit - inner)]
                            met[at(found)] = label
                            found += chances[at(label)] == 0
                            chances[at(label)] += np.exp(
                                max(paths[node] + step, np.float32(_LEAST_LOG))
                            )
                open_nodes = kept
                for place in range(kept):  # in rising order, as the entries are
                    spot = place
                    while spot and nodes[spot - 1] > best[place]:
                        nodes[spot] = nodes[spot - 1]
                        spot -= 1
                    nodes[spot] = best[place]
        listed = 0
        for label in met[:found]:
            listed = _offer(
                label, chances[label] / trees, out_labels[row], out_chances[row], listed
            )
        spare = 0
        while listed < out_labels.shape[1]:
            if chances[spare] == 0:
                out_labels[row, listed], out_chances[row, listed] = (
                    spare,
                    np.exp(_LEAST_LOG - 1) / trees,
                )
                listed += 1
            spare += 1
        for label in met[:found]:
            chances[label] = 0


@helper
def _log_chance(margin: float) -> float:
    """Minus the cubed hinge loss, with its corner rounded so that sure labels keep their order."""
    slack = np.float32(1) - margin
    bent = np.float32(0.5) * (slack + np.sqrt(slack * slack + np.float32(_SOFTNESS)))
    return -bent * bent * bent


@kernel
def merge(labels: Array, gains: Array, offsets: Array, out_labels: Array, out_sums: Array) -> None:
    """Each row's best labels, by their offset plus the sum of their gains in all lists.

    `labels` and `gains` are lists by rows by places.
    """
    sums, is_met = np.zeros(len(offsets)), np.zeros(len(offsets), np.bool_)
    met = np.empty(labels.shape[0] * labels.shape[2] + 1, np.int32)
    for row in range(len(out_labels)):
        found = listed = 0
        for member in range(len(labels)):
            for place in range(labels.shape[2]):
                label = met[found] = labels[member, row, place]
                found += not is_met[label]
                is_met[label] = True
                sums[label] += gains[member, row, place]
        for label in met[:found]:
            total = sums[label] + offsets[label]
            listed = _offer(label, total, out_labels[row], out_sums[row], listed)
            sums[label], is_met[label] = 0, False
