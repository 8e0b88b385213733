"""Text to spans: the stretches of bytes that are words, word pairs or character n-grams.

Every buffer made here ends in spare bytes, because the lexicon reads eight at a time.
"""

from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.jit import at, helper, kernel

PADDING = 8
# What a character does. SOLO is a token alone; UNSPACED belongs to a script without spaces.
SEPARATOR, WORD, SOLO, MARK, UNSPACED, FLAG, IGNORED = range(7)


@kernel
def non_ascii_rows(data: Array, offsets: Array) -> Array:
    """The rows that have a byte outside ASCII."""
    rows = np.empty(len(offsets) - 1, np.int64)
    found = 0
    for row in range(len(rows)):
        bits = np.uint8(0)
        for position in range(at(offsets[row]), at(offsets[row + 1])):
            bits = np.uint8(bits | data[position])
        rows[found] = row
        found += bits >> 7
    return rows[:found]


@helper
def _put(out: Array, size: int, point: Any) -> int:
    """Append one code point as UTF-8."""
    if point < 0x80:
        out[size] = point
        return size + 1
    tail = 1 + (point >= 0x800) + (point >= 0x10000)
    out[size] = (0xFF80 >> tail) & 0xFF | point >> 6 * tail
    for place in range(1, tail + 1):
        out[size + place] = 0x80 | (point >> 6 * (tail - place)) & 0x3F
    return size + tail + 1


@helper
def _put_pairs(out: Array, size: int, units: Array, count: int) -> int:
    """Append each two neighbours among `count` written units, as a word of its own."""
    units[count] = size
    for unit in range(count - 1):
        out[size] = 32
        size += 1
        for position in range(units[unit], units[unit + 2]):
            out[size] = out[position]
            size += out[position] != 32
    return size


@kernel
def respace(points: Array, offsets: Array, kinds: Array, out: Array, units: Array) -> Array:
    """Rewrite code points as UTF-8 in which only spaces and ASCII punctuation separate tokens.

    `out` needs 16 bytes a code point, and `units` one place. Returns the rows' offsets in `out`.
    """
    out_offsets = np.empty(len(offsets), np.int64)
    out_offsets[0] = size = 0
    for row in range(len(offsets) - 1):
        previous, run = SEPARATOR, 0
        for position in range(offsets[row], offsets[row + 1] + 1):
            point = np.int64(points[at(position)]) if position < offsets[row + 1] else 32
            kind = np.int64(kinds[at(point)])
            if kind == IGNORED or (kind == MARK and previous not in (WORD, UNSPACED)):
                continue
            if kind != MARK:
                if run and kind != UNSPACED:
                    size, run = _put_pairs(out, size, units, run), 0
                joins = kind == previous and kind in (WORD, FLAG)
                out[at(size)] = 32
                size += not joins
                if kind == UNSPACED:
                    units[run] = size
                    run += 1
                # Two regional indicators make a flag; a third starts the next.
                previous = SOLO if joins and kind == FLAG else kind
            if kind != SEPARATOR:
                size = _put(out, size, point)
        out_offsets[row + 1] = size
    return out_offsets


@kernel
def word_spans(
    data: Array, row_starts: Array, row_ends: Array, kinds: Array, drop_single: bool
) -> tuple[Array, Array, Array, Array]:
    """Lower-cased bytes, each token's start and end in them, and each row's first token.

    `kinds` covers the 256 bytes. An empty span closes every row, so no n-gram crosses one.
    """
    lowered = np.empty(len(data) + PADDING, np.uint8)
    for position in range(len(data)):
        byte = data[position]
        lowered[position] = byte + 32 if 65 <= byte <= 90 else byte
    starts = np.empty(len(data) + len(row_starts) + 1, np.int64)
    ends = np.empty(len(starts), np.int64)
    offsets = np.empty(len(row_starts) + 1, np.int64)
    offsets[0] = count = 0
    for row in range(len(row_starts)):
        opened = closed = count
        previous = 0
        # No branch depends on the text: a place is overwritten until its token is confirmed.
        for position in range(row_starts[row], row_ends[row]):
            kind = np.int64(kinds[data[at(position)]])
            boundary = (kind & previous & WORD) == 0
            starts[at(opened)] = position
            ends[at(closed)] = position
            opened += boundary & (kind != SEPARATOR)
            closed += boundary & (previous != SEPARATOR)
            previous = kind
        ends[closed] = row_ends[row]
        if drop_single:
            for token in range(count, opened):
                start, end = starts[at(token)], ends[at(token)]
                lead = data[at(start)]
                starts[at(count)], ends[at(count)] = start, end
                count += end - start > 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
        else:
            count = opened
        starts[count] = ends[count] = 0
        count += 1
        offsets[row + 1] = count
    return lowered, starts[:count], ends[:count], offsets


@kernel
def pair_spans(heads: Array, tails: Array) -> tuple[Array, Array, Array]:
    """Each (head, tail) of ids as eight bytes; an empty span where either is missing."""
    pairs = np.empty(2 * len(tails) + PADDING, np.int32)
    starts = np.empty(len(tails), np.int64)
    ends = np.empty(len(tails), np.int64)
    for position in range(len(tails)):
        head, tail = heads[position], tails[position]
        pairs[2 * position], pairs[2 * position + 1] = head, tail
        starts[position] = 8 * position
        ends[position] = 8 * position + (8 if (head | tail) >= 0 else 0)
    return pairs.view(np.uint8), starts, ends


@kernel
def char_spans(
    data: Array, offsets: Array, shortest: int, longest: int
) -> tuple[Array, Array, Array, Array]:
    """The character n-grams of each string with a space on both sides, as `word_spans` returns."""
    size = offsets[-1] + 2 * (len(offsets) - 1)
    padded = np.empty(size + PADDING, np.uint8)
    characters = np.empty(size + 1, np.int64)
    starts = np.empty(size * (longest - shortest + 1), np.int64)
    ends = np.empty(len(starts), np.int64)
    first = np.empty(len(offsets), np.int64)
    first[0] = count = size = 0
    for item in range(len(offsets) - 1):
        length = 0
        for position in range(offsets[item] - 1, offsets[item + 1] + 1):
            byte = data[position] if offsets[item] <= position < offsets[item + 1] else 32
            padded[size], characters[length] = byte, size
            length += byte & 0xC0 != 0x80
            size += 1
        characters[length] = size
        for order in range(min(shortest, length), min(longest, length) + 1):
            for character in range(length - order + 1):
                starts[count], ends[count] = characters[character], characters[character + order]
                count += 1
        first[item + 1] = count
    return padded, starts[:count], ends[:count], first
