"""How rare and how informative each word is, among some texts."""

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.kernels.words import hash_spans

LONGEST_WORD = 100  # bytes; a word profile leaves out any longer
_MARKS = list(map(ord, "!?؟"))  # tokens that are no words, by their hashes


def word_hashes(words: Strings) -> Array:
    """What a word profile knows these words by."""
    return hash_spans(words.data, words.offsets[:-1], words.offsets[1:])


def word_table(hashes: Array, frequencies: Array, n_texts: int) -> Array:
    """For each word, then for an unknown one: 1, its rarity and its information. A mark has 0."""
    counts = np.append(frequencies, 0).astype(np.float32)
    information = np.log((1 + n_texts) / np.maximum(counts, 1)) * (counts > 0)
    table = np.stack([np.ones_like(counts), 1 / (1 + counts), information], axis=1, dtype="f4")
    table[np.flatnonzero(np.isin(hashes, _MARKS))] = 0
    return table


def numbers_among(words: Strings) -> Array:
    """Flags for those that are all digits."""
    not_digits = np.cumsum((words.data < ord("0")) | (words.data > ord("9")))
    return np.asarray(np.diff(not_digits[words.offsets[1:] - 1], prepend=0) == 0)
