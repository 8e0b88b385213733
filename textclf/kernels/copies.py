"""Kernels that find near-copies among tokenised texts. `splits/copies.py` gives the rule.

Texts are rows of word ids. Comparing every pair would be quadratic, so each text registers a few
of its rarest word triples as anchors, and is compared only with the texts that contain them.
"""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.intrinsics import prefetch
from textclf.kernels.jit import at, helper, kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_OWNERS_OF_AN_ANCHOR = 3  # so a family of any size is compared with its first members only
_FEWEST_ANCHORS, _MOST_ANCHORS, _WORDS_AN_ANCHOR = 4, 8, 8


@helper
def _mixed(state: np.uint64, code: np.uint64) -> np.uint64:
    state = (state ^ code) * _MIXER
    return np.uint64(state ^ state >> np.uint64(29))


@helper
def _triple(words: Array, place: int) -> np.uint64:
    first, second = np.uint64(words[at(place)]), np.uint64(words[at(place + 1)])
    third = np.uint64(words[at(place + 2)])
    return np.uint64((first << np.uint64(42) ^ second << np.uint64(21) ^ third) * _MIXER)


@helper
def _pair(words: Array, place: int) -> np.uint64:
    """A hash that is never 0, which marks an empty slot."""
    packed = np.uint64(words[at(place)]) << np.uint64(32) | np.uint64(words[at(place + 1)])
    return np.uint64(packed * _MIXER | np.uint64(1))


@helper
def _bits_for(count: int) -> int:
    bits = 4
    while 1 << bits < count:
        bits += 1
    return bits


@helper
def _anchor_count(words: int) -> int:
    wanted = min(max(words // _WORDS_AN_ANCHOR, _FEWEST_ANCHORS), _MOST_ANCHORS)
    return min(wanted, words - 2)


@kernel
def hash_words(data: Array, offsets: Array, codes: Array) -> None:
    """Each word's hash, which is never 0. Saved models depend on it, so it may not change."""
    for word in range(len(codes)):
        state = np.uint64(1)
        for place in range(at(offsets[word]), at(offsets[word + 1])):
            state = _mixed(state, np.uint64(data[place]))
        codes[word] = state | np.uint64(1)


@kernel
def hash_texts(ids: Array, offsets: Array, codes: Array, hashes: Array, lengths: Array) -> None:
    """Each row's hash and length, from its words' `codes`. A word whose code is 0 is skipped."""
    for row in range(len(hashes)):
        state, length = np.uint64(0), 0
        for place in range(at(offsets[row]), at(offsets[row + 1] - 1)):
            # A sum, so that no step waits for the one before.
            code = codes[at(ids[place])]
            state += _mixed(code * np.uint64(2 * length + 1), np.uint64(0))
            length += code != 0
        hashes[row], lengths[row] = state, length


@kernel
def keep_words(
    ids: Array, offsets: Array, rows: Array, kept_as: Array, words: Array, starts: Array
) -> None:
    """Copy `rows` to `words` and `starts`, each word as `kept_as` says. -1 drops it."""
    used = 0
    for number, row in enumerate(rows):
        for place in range(at(offsets[row]), at(offsets[row + 1] - 1)):
            word = kept_as[at(ids[place])]
            words[at(used)] = word
            used += word >= 0
        starts[number + 1] = used


@kernel
def register_anchors(
    words: Array, starts: Array, weights: Array, fewest_words: int, margin: float
) -> tuple[Array, Array, Array]:
    """A hash table of (anchor, text), a bit filter for it, and each text's total weight.

    A text is cut into equal stretches, and each gives its heaviest triple. A slot holds 32 bits
    of the triple's hash above the text's number plus 1.
    """
    texts = len(starts) - 1
    anchors = np.empty(min(len(words), _MOST_ANCHORS * texts), np.uint64)
    owners, totals = np.empty(len(anchors), np.int32), np.zeros(texts, np.float32)
    count = 0
    for text in range(texts):
        start, length = starts[text], starts[text + 1] - starts[text]
        if length < fewest_words:
            continue
        stretches = _anchor_count(length)
        older, old = weights[at(words[start])], weights[at(words[start + 1])]
        total, place = older + old, start
        for stretch in range(stretches):
            best, heaviest = place, np.float32(-1)
            end = start + (stretch + 1) * (length - 2) // stretches
            while place < end:
                new = weights[at(words[at(place + 2)])]
                if older + old + new > heaviest:
                    best, heaviest = place, older + old + new
                older, old, total, place = old, new, total + new, place + 1
            anchors[count + stretch], owners[count + stretch] = _triple(words, best), text
        totals[text] = total
        if total >= margin:
            count += stretches

    bits = _bits_for(2 * count)
    slots, present = np.zeros(1 << bits, np.uint64), np.zeros(1 << bits, np.uint8)
    shift = np.uint64(64 - bits)
    for number in range(count):
        soon = np.int64(anchors[min(number + 16, count - 1)] >> shift)
        prefetch(slots, soon)
        prefetch(present, soon)
        anchor = anchors[number]
        slot, tag = np.int64(anchor >> shift), anchor >> np.uint64(12) << np.uint64(32)
        present[slot] |= 1 << np.int64(anchor >> shift - np.uint64(3) & np.uint64(7))
        earlier = 0
        while slots[slot] and earlier < _OWNERS_OF_AN_ANCHOR:
            earlier += slots[slot] >> np.uint64(32) == tag >> np.uint64(32)
            slot = (slot + 1) & (len(slots) - 1)
        if earlier < _OWNERS_OF_AN_ANCHOR:
            slots[slot] = tag | np.uint64(owners[number] + 1)
    return slots, present, totals


@kernel
def find_candidates(
    words: Array, starts: Array, slots: Array, present: Array, first_new: int, low: int, high: int
) -> Array:
    """Pairs (owner, text) where a text from `low` to `high` holds enough of the owner's anchors.

    Pairs of two texts before `first_new` are left out.
    """
    shift = np.uint64(64 - _bits_for(len(slots)))
    longest = np.max(starts[low + 1 : high + 1] - starts[low:high])
    triples = np.empty(longest + 1, np.uint64)
    hits = np.zeros(len(starts), np.int32)  # for each owner: 4 * the latest text + its hits there
    pairs, count = np.empty((1024, 2), np.int32), 0
    for text in range(low, high):
        found = 0
        for place in range(starts[text], starts[text + 1] - 2):
            triple = _triple(words, place)
            triples[at(found)] = triple
            bit = triple >> shift - np.uint64(3) & np.uint64(7)
            found += np.int64(present[triple >> shift] >> bit & np.uint64(1))
        for triple in triples[:found]:
            prefetch(slots, np.int64(triple >> shift))
        for triple in triples[:found]:
            slot, tag = np.int64(triple >> shift), triple >> np.uint64(12) & np.uint64(2**32 - 1)
            while slots[at(slot)]:
                entry = slots[at(slot)]
                slot = (slot + 1) & (len(slots) - 1)
                owner = np.int64(entry & np.uint64(2**32 - 1)) - 1
                if (
                    entry >> np.uint64(32) != tag
                    or owner == text
                    or max(int(owner), text) < first_new
                ):
                    continue
                before = max(hits[owner] - 4 * text, 0)
                hits[owner] = 4 * text + min(before + 1, 3)
                anchors = _anchor_count(starts[owner + 1] - starts[owner])
                # A long text's copy holds most of its anchors, and a stranger one or two.
                if before == max(anchors - _FEWEST_ANCHORS, 0) // 2:
                    if count == len(pairs):
                        pairs = np.concatenate((pairs, pairs))
                    pairs[count, 0], pairs[count, 1] = owner, text
                    count += 1
    return pairs[:count]


@kernel
def measure_shared(
    words: Array, starts: Array, weights: Array, pairs: Array, shared: Array, counts: Array
) -> None:
    """For each (owner, text): the weight and number of the owner's words that the text shares.

    A word is shared if it stands in a bigram that both have. `pairs` are sorted by text.
    """
    longest = np.max(starts[1:] - starts[:-1])
    table = np.zeros(1 << _bits_for(4 * longest), np.uint64)
    loaded, bits = -1, 0
    for number in range(len(pairs)):
        prefetch(words, starts[pairs[min(number + 8, len(pairs) - 1), 0]])
        owner, text = pairs[number, 0], pairs[number, 1]
        if text != loaded:
            loaded, bits = text, _bits_for(4 * (starts[text + 1] - starts[text]))
            table[: 1 << bits] = 0
            for place in range(starts[text], starts[text + 1] - 1):
                key = _pair(words, place)
                table[_slot_of(table, bits, key)] = key
        weight, count, with_previous = 0.0, 0, False
        for place in range(starts[owner], starts[owner + 1]):
            with_next = False
            if place + 1 < starts[owner + 1]:
                with_next = table[_slot_of(table, bits, _pair(words, place))] != 0
            weight += weights[at(words[at(place)])] * (with_previous | with_next)
            count += with_previous | with_next
            with_previous = with_next
        shared[number], counts[number] = weight, count


@helper
def _slot_of(table: Array, bits: int, key: np.uint64) -> int:
    """Where `key` is in the first 2 ** `bits` slots, or else the empty slot for it."""
    slot = np.int64(key >> np.uint64(64 - bits))
    while table[at(slot)] and table[at(slot)] != key:
        slot = (slot + 1) & ((1 << bits) - 1)
    return int(slot)
