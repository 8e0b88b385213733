"""How rare the words of texts are. Rows are as in `Tokens`: each ends in -1."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.jit import at, kernel


@kernel
def text_frequencies(ids: Array, offsets: Array, rows: Array, n_words: int) -> Array:
    """For each word, how many of `rows` have it."""
    counts, last_row = np.zeros(n_words, np.int32), np.full(n_words, -1, np.int32)
    for row in rows:
        for position in range(at(offsets[row]), at(offsets[row + 1] - 1)):
            word = at(ids[position])
            counts[word] += last_row[word] != row
            last_row[word] = row
    return counts


@kernel
def sum_by_text(ids: Array, offsets: Array, rows: Array, by_word: Array) -> Array:
    """For each of `rows`, the sums of the three columns of `by_word`, whose last row is for -1."""
    sums = np.empty((len(rows), 3), np.float32)
    for place in range(len(rows)):
        first = second = third = np.float32(0)
        for position in range(at(offsets[rows[place]]), at(offsets[rows[place] + 1] - 1)):
            word = ids[position]
            first += by_word[word, 0]
            second += by_word[word, 1]
            third += by_word[word, 2]
        sums[place, 0], sums[place, 1], sums[place, 2] = first, second, third
    return sums


@kernel
def renumbered(ids: Array, numbers: Array) -> Array:
    """numbers[ids], without NumPy's copy of the ids in 64 bits."""
    result = np.empty_like(ids)
    for position in range(len(ids)):
        result[position] = numbers[ids[position]]
    return result


@kernel
def hash_spans(data: Array, starts: Array, ends: Array) -> Array:
    """For each span of UTF-8, the sum of its code points times powers of a number, modulo 2^32.

    An exported graph computes the same, and saved models depend on it, so it may not change.
    """
    hashes = np.empty(len(starts), np.uint32)
    for span in range(len(starts)):
        total, power, place = 0, 1, starts[span]
        while place < ends[span]:
            point = np.int64(data[at(place)])
            following = np.int64(point >= 0xC0) + np.int64(point >= 0xE0) + np.int64(point >= 0xF0)
            if following:
                point &= 0x3F >> following
            for further in range(place + 1, min(place + 1 + following, ends[span])):
                point = point << 6 | np.int64(data[at(further)]) & 0x3F
            total = (total + point * power) & 0xFFFFFFFF
            power = power * 0x7F4A7C15 & 0xFFFFFFFF
            place += 1 + following
        hashes[span] = total
    return hashes


@kernel
def lowest_by_text(ids: Array, offsets: Array, rows: Array, by_word: Array, lowest: Array) -> None:
    """Fill each row of `lowest` with the least distinct values of its text's words, in order.

    It comes filled with the largest value.
    """
    last = lowest.shape[1] - 1
    for place in range(len(rows)):
        best = lowest[place]
        for position in range(at(offsets[rows[place]]), at(offsets[rows[place] + 1] - 1)):
            value = by_word[at(ids[position])]
            if value >= best[last]:
                continue
            slot = 0
            while best[slot] < value:
                slot += 1
            if best[slot] != value:
                for later in range(last, slot, -1):
                    best[later] = best[later - 1]
                best[slot] = value
