"""Splits texts into words once, for a model's word profile and for its members."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textclf.features.alphabets import WORDS
from textclf.features.terms import Vocabulary
from textclf.features.tokens import tokenize
from textclf.inference.familiarity import WordProfile, WordSignals, word_table
from textclf.inference.member import Batch, Member
from textclf.kernels.lexicon import MISSING, Lexicon
from textclf.kernels.words import renumbered


class SharedWords:
    """One lexicon of the profile's words and the members', with a map to each member's numbers."""

    def __init__(self, profile: WordProfile, members: Sequence[Member]) -> None:
        readers = dict.fromkeys(reader for member in members for reader in member.readers)
        vocabularies = [
            reader
            for reader in readers
            if isinstance(reader, Vocabulary) and reader.analyzer.tokenizer == "unicode"
        ]
        growing = Lexicon()
        growing.ids_of(profile.words)
        numbers = [growing.ids_of(vocabulary.tables[0]) for vocabulary in vocabularies]
        words = growing.strings
        self._lexicon = Lexicon.frozen(words)
        frequencies = np.pad(profile.frequencies, (0, len(words) - len(profile.words)))
        self._table = word_table(words, frequencies, profile.n_texts)
        self._maps = {}
        for vocabulary, ours in zip(vocabularies, numbers, strict=True):
            self._maps[vocabulary] = np.full(len(words) + 1, MISSING, np.int32)
            self._maps[vocabulary][ours] = np.arange(len(ours))

    def read(self, batch: Batch) -> WordSignals:
        """The texts' signals. The members' counts are left in the batch."""
        tokens = tokenize(batch.texts, WORDS["unicode"], self._lexicon)
        for vocabulary, theirs in self._maps.items():
            words = replace(tokens, ids=renumbered(tokens.ids, theirs))
            batch.keep(vocabulary, vocabulary.count_words(batch.texts, words))
        return WordSignals.of(tokens, np.arange(len(batch.texts)), self._table)
