"""The loops that build a label tree: clustering labels, and posing and pruning a node's problem.

A weight is stored as one 32-bit entry: its unit in the high 20 bits, and its value in the low 12.
"""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.jit import at, kernel

WEIGHT_BITS, WEIGHT_ZERO, WEIGHT_STEP = 12, 2048, 1 / 256  # from -8 to 8
_ITERATIONS = 10


@kernel
def label_profiles(
    indptr: Array,
    indices: Array,
    values: Array,
    width: int,
    row_offsets: Array,
    rows: Array,
    most: int,
) -> tuple[Array, Array, Array]:
    """For each label, the `most` largest features in the sum of its rows, at unit length."""
    labels = len(row_offsets) - 1
    sums, met = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    seen_for = np.full(width, -1, np.int32)
    new_indptr = np.zeros(labels + 1, np.int64)
    new_indices, new_values = np.empty(labels * most, np.int32), np.empty(labels * most, np.float32)
    for label in range(labels):
        count = 0
        for row in rows[row_offsets[label] : row_offsets[label + 1]]:
            for entry in range(at(indptr[row]), at(indptr[row + 1])):
                column = indices[entry]
                met[at(count)] = column
                count += seen_for[at(column)] != label
                seen_for[at(column)] = label
                sums[at(column)] += values[entry]
        sizes = np.empty(count, np.float32)
        for place in range(count):
            sizes[place] = abs(sums[met[place]])
        bar = np.partition(sizes, count - most)[count - most] if count > most else np.float32(0)
        first = size = new_indptr[label]
        squares = 1e-30
        for place in range(count):
            if sizes[place] >= bar and size < first + most:
                new_indices[size], new_values[size] = met[place], sums[met[place]]
                squares += sizes[place] ** 2
                size += 1
            sums[met[place]] = 0
        for entry in range(first, size):
            new_values[entry] /= np.sqrt(squares)
        new_indptr[label + 1] = size
    return new_indptr, new_indices[: new_indptr[-1]], new_values[: new_indptr[-1]]


@kernel
def bisect(
    indptr: Array, indices: Array, values: Array, labels: Array, left: int, centres: Array
) -> None:
    """Balanced spherical 2-means: reorders `labels` so that the first `left` are one cluster.

    It starts from the first label and the last. `centres` is features by 2, and zero, as it ends.
    """
    sides = np.full(len(labels), -1, np.int64)
    sides[0], sides[-1] = 0, 1
    leanings, order = np.empty(len(labels), np.float32), np.arange(len(labels))
    for _ in range(_ITERATIONS):
        squares = np.full(2, 1e-30)
        for place in range(len(labels)):
            side = sides[place]
            for entry in range(indptr[labels[place]], indptr[labels[place] + 1] * (side >= 0)):
                value = values[at(entry)]
                squares[side] += value * (2 * centres[at(indices[at(entry)]), side] + value)
                centres[at(indices[at(entry)]), side] += value
        scale_0, scale_1 = np.float32(squares[0] ** -0.5), np.float32(squares[1] ** -0.5)
        for place in range(len(labels)):
            leaning = np.float32(0)
            for entry in range(at(indptr[labels[place]]), at(indptr[labels[place] + 1])):
                column = at(indices[entry])
                difference = scale_1 * centres[column, 1] - scale_0 * centres[column, 0]
                leaning += values[entry] * difference
            leanings[place] = leaning
        for label in labels:
            for entry in range(at(indptr[label]), at(indptr[label + 1])):
                centres[at(indices[entry]), 0] = centres[at(indices[entry]), 1] = 0
        order, moved = np.argsort(leanings, kind="mergesort"), 0
        for rank in range(len(labels)):
            moved += sides[order[rank]] != (rank >= left)
            sides[order[rank]] = rank >= left
        if 100 * moved <= len(labels):
            break
    before = labels.copy()
    for rank in range(len(labels)):
        labels[rank] = before[order[rank]]


@kernel
def node_rows(
    row_offsets: Array, rows: Array, labels: Array, children: Array, width: int, places: Array
) -> tuple[Array, Array]:
    """The rows that have one of `labels`, and their flags for `width` children.

    `children` has each label's child. `places` has -1 for every row, as it does at the end.
    """
    capacity = 0
    for label in labels:
        capacity += row_offsets[label + 1] - row_offsets[label]
    capacity = min(capacity, len(places))
    found, targets, count = np.empty(capacity, np.int64), np.zeros((capacity, width), np.bool_), 0
    for place in range(len(labels)):
        for row in rows[row_offsets[labels[place]] : row_offsets[labels[place] + 1]]:
            if places[row] < 0:
                places[row], found[count] = count, row
                count += 1
            targets[places[row], children[place]] = True
    for place in range(count):
        places[found[place]] = -1
    return found[:count], targets[:count]


@kernel
def node_features(
    indptr: Array, indices: Array, values: Array, rows: Array, numbers: Array
) -> tuple[Array, Array, Array, Array]:
    """These rows, with their columns numbered from 0; and each new column's old one.

    `numbers` has -1 for every old column, as it does at the end.
    """
    new_indptr = np.zeros(len(rows) + 1, np.int64)
    for place in range(len(rows)):
        new_indptr[place + 1] = new_indptr[place] + indptr[rows[place] + 1] - indptr[rows[place]]
    new_indices = np.empty(new_indptr[-1], np.int32)
    new_values = np.empty(new_indptr[-1], np.float32)
    columns = np.empty(min(new_indptr[-1], len(numbers)) + 1, np.int32)
    size = count = 0
    for row in rows:
        for entry in range(at(indptr[row]), at(indptr[row + 1])):
            column = indices[entry]
            is_new = numbers[at(column)] < 0
            number = count if is_new else numbers[at(column)]
            numbers[at(column)], columns[at(count)] = number, column
            count += is_new
            new_indices[at(size)], new_values[at(size)] = number, values[entry]
            size += 1
    for place in range(count):
        numbers[columns[place]] = -1
    return new_indptr, new_indices, new_values, columns[:count]


@kernel
def pruned(
    weights: Array, columns: Array, children: int, first_unit: int, threshold: float
) -> tuple[Array, Array]:
    """The weights of at least this size: each one's column, and its entry."""
    bar, count = np.float32(max(threshold, WEIGHT_STEP / 2)), 0
    for place in range(len(columns)):
        for child in range(children):
            count += abs(weights[place, child]) >= bar
    features, entries = np.empty(count + 1, np.int32), np.empty(count + 1, np.uint32)
    size = 0
    for place in range(len(columns)):
        largest = np.float32(0)
        for child in range(children):
            largest = max(largest, abs(weights[place, child]))
        for child in range(children if largest >= bar else 0):
            weight = weights[place, child]
            level = int(weight * np.float32(1 / WEIGHT_STEP) + np.float32(WEIGHT_ZERO + 0.5))
            level = min(max(level, 0), 2 * WEIGHT_ZERO - 1)
            features[at(size)] = columns[place]
            entries[at(size)] = (first_unit + child) << WEIGHT_BITS | level
            size += abs(weight) >= bar
    return features[:count], entries[:count]


@kernel
def count_entries(features: Array, counts: Array) -> None:
    """Adds each feature's number of entries to `counts`."""
    for feature in features:
        counts[at(feature)] += 1


@kernel
def place_entries(features: Array, entries: Array, ends: Array, out: Array) -> None:
    """Appends each entry to its feature's list in `out`, which so far ends at `ends`."""
    for place in range(len(features)):
        out[at(ends[at(features[place])])] = entries[place]
        ends[at(features[place])] += 1
