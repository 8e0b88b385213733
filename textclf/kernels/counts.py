"""Term ids to count rows, and count rows to weighted rows."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.intrinsics import prefetch
from textclf.kernels.jit import at, helper, kernel

RAW, BINARY, SUBLINEAR = range(3)


@helper
def _tally(term: int, first: int, size: int, seen: Array, indices: Array, values: Array) -> int:
    """Count a term in the row that starts at `first`. Returns the new number of entries.

    `seen` maps a term's hash to its entry; one before `first` is stale, so it is never cleared.
    """
    mask = len(seen) - 1
    slot = (term * 0x9E3779B1 >> 9) & mask
    while (seen[at(slot)] >= first) & (indices[at(seen[at(slot)])] != term):
        slot = (slot + 1) & mask
    new = seen[at(slot)] < first
    entry = size if new else seen[at(slot)]
    values[at(size)] = 0
    seen[at(slot)], indices[at(entry)] = entry, term
    values[at(entry)] += np.float32(1)
    return size + new


@kernel
def count_terms(
    grams: Array,
    bases: Array,
    offsets: Array,
    chunks: Array,
    chunk_offsets: Array,
    pieces: Array,
    piece_offsets: Array,
    indices: Array,
    values: Array,
) -> Array:
    """Count each row's word n-grams, then the character n-grams of its chunks; return indptr.

    `grams[order, position]` and `pieces` hold ids, or -1. They are shifted by `bases[order]`
    and `bases[-1]`. Entry 0 of `indices` and `values` is left unused, and one more is scratch.
    """
    indptr = np.empty(len(offsets), np.int64)
    indptr[0] = 0
    longest = 0
    for row in range(len(offsets) - 1):
        length = (offsets[row + 1] - offsets[row]) * len(grams)
        if len(chunks):
            for position in range(chunk_offsets[row], chunk_offsets[row + 1] - 1):
                length += piece_offsets[chunks[position] + 1] - piece_offsets[chunks[position]]
        longest = max(longest, length)
    slots = 64
    while slots < 2 * longest or slots < min(16 * longest, 16384):
        slots *= 2
    seen = np.empty(slots, np.int64)
    for slot in range(slots):
        seen[slot] = 0
    size = 1
    for row in range(len(offsets) - 1):
        first = size
        for order in range(len(grams)):
            for position in range(at(offsets[row]), at(offsets[row + 1])):
                if grams[order, position] >= 0:
                    term = grams[order, position] + bases[order]
                    size = _tally(term, first, size, seen, indices, values)
        if len(chunks):
            for position in range(chunk_offsets[row], chunk_offsets[row + 1] - 1):
                chunk = chunks[position]
                for piece in range(at(piece_offsets[chunk]), at(piece_offsets[chunk + 1])):
                    if pieces[piece] >= 0:
                        size = _tally(pieces[piece] + bases[-1], first, size, seen, indices, values)
        indptr[row + 1] = size - 1
    return indptr


@kernel
def survey(indptr: Array, indices: Array, rows: Array, frequency: Array, order: Array) -> int:
    """Add up in how many of `rows` each column occurs, and list columns as they first appear."""
    found = 0
    for row in rows:
        for entry in range(at(indptr[row]), at(indptr[row + 1])):
            column = indices[entry]
            order[at(found)] = column
            found += frequency[at(column)] == 0
            frequency[at(column)] += 1
    return found


@kernel
def cut(
    indptr: Array,
    indices: Array,
    values: Array,
    rows: Array,
    columns: Array,
    weights: Array,
    damping: int,
    unit_length: float,
    boundary: int,
) -> tuple[Array, Array, Array]:
    """Take `rows`, move each column to `columns[column]` (-1 drops it), damp and weigh.

    Unless `unit_length` is 0, the entries on each side of the old column `boundary` are
    then scaled to that Euclidean length.
    """
    capacity = 1
    for row in rows:
        capacity += indptr[row + 1] - indptr[row]
    new_indptr = np.empty(len(rows) + 1, np.int64)
    new_indices = np.empty(capacity, np.int32)
    new_values = np.empty(capacity, np.float32)
    new_indptr[0] = size = 0
    last = len(indices) - 1
    for place in range(len(rows)):
        first = middle = size
        for entry in range(indptr[rows[place]], indptr[rows[place] + 1]):
            prefetch(columns, indices[at(min(entry + 24, last))])
            old = indices[at(entry)]
            column = columns[at(old)]
            new_indices[at(size)], new_values[at(size)] = column, values[at(entry)]
            size += column >= 0
            middle = size if old < boundary else middle
        if damping != RAW:
            for entry in range(at(first), at(size)):
                count = new_values[entry]
                new_values[entry] = 1 + np.log(count) if damping == SUBLINEAR and count > 1 else 1
        for start, end in ((first, middle), (middle, size)):
            squares = 0.0
            for entry in range(at(start), at(end)):
                new_values[entry] *= weights[at(new_indices[entry])]
                squares += np.float64(new_values[entry]) ** 2
            if unit_length and squares:
                scale = np.float32(unit_length / np.sqrt(squares))
                for entry in range(at(start), at(end)):
                    new_values[entry] *= scale
        new_indptr[place + 1] = size
    return new_indptr, new_indices[:size], new_values[:size]


@kernel
def append_to_rows(
    indptr: Array,
    indices: Array,
    values: Array,
    shift: int,
    ends: Array,
    all_indices: Array,
    all_values: Array,
) -> None:
    """Write each row's entries from its place in `ends` on, `shift` columns to the right."""
    for row in range(len(ends)):
        for entry in range(at(indptr[row]), at(indptr[row + 1])):
            all_indices[at(ends[row])] = indices[entry] + shift
            all_values[at(ends[row])] = values[entry]
            ends[row] += 1
