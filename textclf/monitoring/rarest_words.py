"""Recognises a near-copy of a training text by a hash of its rarest words.

A changed number, a greeting or a signature seldom changes those, and two texts that are no copies
seldom have the same ones. Each text has two hashes. The second leaves out the words that only one
training text has, such as a typo or part of a link.
"""

import numpy as np

from textclf.base.arrays import Array
from textclf.features.tokens import Tokens
from textclf.features.words import numbers_among
from textclf.kernels.words import lowest_by_text

_N_WORDS = 4
_LEAST_INFORMATION = 2.0  # their summed idf, in units of log(texts)
_NO_WORD = np.iinfo(np.int64).max


def rarest_words_hashes(
    tokens: Tokens, rows: Array, hashes: Array, frequencies: Array, n_texts: int
) -> Array:
    """Two for each row; 0 where its words are too few or too common to tell.

    `hashes` and training `frequencies` are those of the words of `tokens`.
    """
    # Rarest first, and ties by the hash, which is the same in any file.
    ranks = frequencies.astype(np.int64) << 32 | hashes
    is_word = ~numbers_among(tokens.lexicon.strings)
    found = np.zeros((len(rows), 2), np.uint32)
    for column, least_frequency in enumerate([1, 2]):
        by_word = np.where(is_word & (frequencies >= least_frequency), ranks, _NO_WORD)
        rarest = np.full((len(rows), _N_WORDS), _NO_WORD)
        lowest_by_text(tokens.ids, tokens.offsets, rows, by_word, rarest)
        product = (rarest >> 32).astype(np.float64).prod(axis=1)
        is_rare = product <= float(n_texts) ** (_N_WORDS - _LEAST_INFORMATION)
        is_telling = is_rare & (rarest[:, -1] != _NO_WORD)
        found[:, column] = is_telling * _mixed(rarest.astype(np.uint32))
    return found


def _mixed(hashes: Array) -> Array:
    mixed = np.zeros(len(hashes), np.uint64)
    for column in hashes.T:
        mixed = (mixed ^ mixed >> np.uint64(29) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)).astype(np.uint32)
