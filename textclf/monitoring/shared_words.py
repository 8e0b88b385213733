"""Splits texts into words once, for a model's word profile and for its members."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.features.alphabets import WORDS
from textclf.features.reader import Reader
from textclf.features.tokens import tokenize
from textclf.features.words import word_hashes, word_table
from textclf.kernels.dense import Matrix
from textclf.kernels.lexicon import MISSING, Lexicon
from textclf.kernels.words import hash_spans, renumbered, sum_by_text
from textclf.monitoring.familiarity import WordProfile, WordSignals


class SharedWords:
    """Numbers the members' words by a lexicon, and after them the profile's by their hashes."""

    def __init__(self, profile: WordProfile, readers: Iterable[Reader]) -> None:
        vocabularies = [v for reader in dict.fromkeys(readers) for v in reader.default_vocabularies]
        growing = Lexicon()
        numbers = [growing.ids_of(vocabulary.tables[0]) for vocabulary in vocabularies]
        self._profile, self._lexicon = profile, Lexicon.frozen(growing.strings)
        hashes = word_hashes(growing.strings)
        frequencies = np.append(profile.frequencies, 0)[profile.places_of(hashes)]
        self._table = word_table(
            np.append(hashes, profile.hashes),
            np.append(frequencies, profile.frequencies),
            profile.n_texts,
        )
        self._maps = {}
        for vocabulary, ours in zip(vocabularies, numbers, strict=True):
            self._maps[vocabulary] = np.full(len(self._table), MISSING, np.int32)
            self._maps[vocabulary][ours] = np.arange(len(ours))

    def ids(self, padded: Array, starts: Array, ends: Array) -> Array:
        """As a lexicon's."""
        ids = self._lexicon.ids(padded, starts, ends)
        others = np.flatnonzero((ids == MISSING) & (starts < ends))
        if len(others):
            places = self._profile.places_of(hash_spans(padded, starts[others], ends[others]))
            ids[others] = np.where(places < 0, MISSING, len(self._lexicon) + places)
        return ids

    def read(self, texts: Strings) -> tuple[WordSignals, dict[Reader, Matrix]]:
        """The texts' signals, and their counts under each vocabulary that shares the words."""
        tokens = tokenize(texts, WORDS["unicode"], cast(Lexicon, self))
        counts: dict[Reader, Matrix] = {}
        for vocabulary, theirs in self._maps.items():
            words = replace(tokens, ids=renumbered(tokens.ids, theirs))
            counts[vocabulary] = vocabulary.count_words(texts, words)
        sums = sum_by_text(tokens.ids, tokens.offsets, np.arange(len(texts)), self._table)
        return WordSignals.of(sums), counts
