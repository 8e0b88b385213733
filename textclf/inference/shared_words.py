"""Splits texts into words once, for a model's word profile and for its members."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from textclf.base.arrays import Array
from textclf.features.alphabets import WORDS
from textclf.features.terms import Vocabulary
from textclf.features.tokens import tokenize
from textclf.inference.familiarity import WordProfile, WordSignals, word_hashes, word_table
from textclf.inference.member import Batch, Member
from textclf.kernels.lexicon import MISSING, Lexicon
from textclf.kernels.words import hash_spans, renumbered


class SharedWords:
    """Numbers the members' words by a lexicon, and after them the profile's by their hashes."""

    def __init__(self, profile: WordProfile, members: Sequence[Member]) -> None:
        readers = dict.fromkeys(reader for member in members for reader in member.readers)
        vocabularies = [
            reader
            for reader in readers
            if isinstance(reader, Vocabulary) and reader.analyzer.tokenizer == "unicode"
        ]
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

    def read(self, batch: Batch) -> WordSignals:
        """The texts' signals. The members' counts are left in the batch."""
        tokens = tokenize(batch.texts, WORDS["unicode"], cast(Lexicon, self))
        for vocabulary, theirs in self._maps.items():
            words = replace(tokens, ids=renumbered(tokens.ids, theirs))
            batch.keep(vocabulary, vocabulary.count_words(batch.texts, words))
        return WordSignals.of(tokens, np.arange(len(batch.texts)), self._table)
