"""Takes a word that only one text has for a misspelling of a commoner one (symmetric deletion).

Two words are one slip apart if they are equal once either, or each, has lost one letter.
"""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.jit import at, helper, kernel

_BASE = np.uint64(0x9E3779B97F4A7C15)
_INVERSE = np.uint64(pow(int(_BASE), -1, 2**64))
_LONGEST = 32  # bytes


@helper
def _hash_variants(word: Array, hashes: Array) -> int:
    """Of the word without each letter in turn, and last of the whole word. Returns how many."""
    total, power, letter, letters = np.uint64(0), _BASE, np.uint64(0), 0
    for place in range(len(word)):
        letter = letter << np.uint64(8) | np.uint64(word[place])
        if place + 1 == len(word) or word[place + 1] >> 6 != 2:  # no UTF-8 continuation follows
            hashes[letters] = total
            total += letter * power
            power, letter, letters = power * _BASE, np.uint64(0), letters + 1
    hashes[letters] = total
    for place in range(letters):
        hashes[place] += (total - hashes[place + 1]) * _INVERSE
    return letters + 1


@kernel
def respelt(data: Array, offsets: Array, frequency: Array, eligible: Array) -> Array:
    """Each word's own number; for a misspelling, that of the commonest word one slip from it."""
    sizes = offsets[1:] - offsets[:-1]
    variants = 0
    for word in range(len(frequency)):
        variants += (sizes[word] + 1) * (frequency[word] > 1) * (sizes[word] <= _LONGEST)
    bits = 4
    while 1 << bits < 1.5 * variants:
        bits += 1
    keys, owners = np.zeros(1 << bits, np.uint64), np.full(1 << bits, -1, np.int32)
    meant, hashes = np.arange(len(frequency)).astype(np.int32), np.empty(_LONGEST + 1, np.uint64)
    for registering in (True, False):
        for word in range(len(frequency)):
            wanted = frequency[word] > 1 if registering else frequency[word] == 1
            if not (wanted and eligible[word] and sizes[word] <= _LONGEST):
                continue
            count = _hash_variants(data[offsets[word] : offsets[word + 1]], hashes)
            if count == 2 and not registering:
                continue  # a lone letter or emoji is one slip from every other
            for key in hashes[:count]:
                slot = np.int64(key >> np.uint64(64 - bits))
                while owners[at(slot)] >= 0 and keys[at(slot)] != key:
                    slot = (slot + 1) & (len(keys) - 1)
                owner = owners[slot]
                if registering and (owner < 0 or frequency[word] > frequency[owner]):
                    keys[slot], owners[slot] = key, word
                elif not registering and owner >= 0 and frequency[owner] > frequency[meant[word]]:
                    meant[word] = owner
    return meant
