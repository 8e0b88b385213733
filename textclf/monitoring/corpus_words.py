"""What a corpus's texts look like to a model that has not seen them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array, distinct
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.features.words import LONGEST_WORD, word_hashes, word_table
from textclf.kernels.words import sum_by_text, text_frequencies
from textclf.monitoring.familiarity import WordProfile, WordSignals
from textclf.monitoring.fitting import enough_information
from textclf.monitoring.judging import word_design_effect
from textclf.monitoring.rarest_words import rarest_words_hashes
from textclf.splits.copies import text_fingerprints
from textclf.splits.folds import Folds

_MOST_WORDS = 200_000  # past this, the rarest count as unknown
_BEYOND = 0.001  # the share of held-out texts under each floor
_MOSTLY_NEW = -0.5  # a text of higher commonness is never out of distribution
_NO_FLOOR, _BEYOND_CHANCE = -2.0, 4.0  # under any signal; in standard deviations
_ROUNDING = 1e-4  # so that a text at a floor is not under it in another precision


class CorpusWords:
    """The word signals of a corpus's held-out and test rows. No model is needed for them."""

    def __init__(self, folds: Folds) -> None:
        self._folds, self._corpus = folds, folds.corpus
        self._tokens = folds.overlap.counter.words()

    def profile_for(self, rows: Array, predicted: Targets, is_calibrated: bool) -> WordProfile:
        """For a model that `predicted` these labels for the held-out `rows`.

        A text with no known word is out of distribution, unless such held-out texts are labelled
        well. They are where a class is made of codes, which character n-grams can read.
        """
        profile, shares = self._profile, self._profile.class_shares
        if not is_calibrated or shares is None:
            return replace(profile, class_shares=None)
        wordless = np.flatnonzero(self.of_held_rows(rows).information == 0)
        given, labels = predicted.take(wordless), self._corpus.class_targets.take(rows[wordless])
        hits, by_shares = len(labels.shared_with(given).codes), shares[given.codes]
        if hits - by_shares.sum() > _BEYOND_CHANCE * np.sqrt(by_shares @ (1 - by_shares) + 1):
            return replace(profile, floors=np.full(2, _NO_FLOOR))
        return profile

    @cached_property
    def fingerprints(self) -> Array:
        """Those of the fitted texts, in order."""
        if self._corpus.fingerprints_of_parts is not None:
            return self._corpus.fingerprints_of_parts
        return distinct(text_fingerprints(self._tokens)[: self._corpus.n_fitted])

    @cached_property
    def _words(self) -> Strings:
        return self._tokens.lexicon.strings

    @cached_property
    def _hashes(self) -> Array:
        return word_hashes(self._words)

    @cached_property
    def _profile(self) -> WordProfile:
        corpus, (held, signals) = self._corpus, self._held_out
        held_out = signals.take(held)
        lowest = [
            np.quantile(s, _BEYOND, method="lower")
            for s in (held_out.commonness, held_out.information)
        ]
        # A text that the model was trained on says less to it than it did when it was held out.
        says, stock_phrases = self.of_training_rows.information, self._folds.overlap.stock_phrases
        lowest[1] = says[stock_phrases].min(initial=min(lowest[1], np.quantile(says, _BEYOND)))
        floors = (
            np.minimum(lowest, [_MOSTLY_NEW, enough_information(len(self._counted))]) - _ROUNDING
        )
        return WordProfile(
            self._hashes[self._known],
            self._frequencies[self._known],
            len(self._counted),
            np.maximum(floors, [_NO_FLOOR, _ROUNDING]),
            corpus.fitted_counts[: corpus.n_classes] / corpus.n_fitted,
            self._rarest_words(),
        )

    def _rarest_words(self) -> Array:
        frequencies = self._without_rarest(self._frequencies)
        rows, n_texts = np.arange(self._corpus.n_fitted), len(self._counted)
        return distinct(
            rarest_words_hashes(self._tokens, rows, self._hashes, frequencies, n_texts).ravel()
        )

    @cached_property
    def training_rows_by_word(self) -> Array:
        """How many training rows, copies included, have each of the profile's words."""
        return self._count(np.arange(self._corpus.n_train))[self._known]

    @cached_property
    def of_training_rows(self) -> WordSignals:
        return self._signals(np.arange(self._corpus.n_train), self._frequencies)

    @cached_property
    def design_effect(self) -> float:
        """Of the groups on the words; 1 without groups."""
        if self._corpus.groups is None:
            return 1.0
        _, groups = np.unique(self._corpus.groups[: self._corpus.n_train], return_inverse=True)
        return word_design_effect(self._tokens, groups)

    def of_held_rows(self, rows: Array) -> WordSignals:
        return self._held_out[1].take(rows)

    @cached_property
    def of_test_rows(self) -> WordSignals:
        return self._signals(self._corpus.test_rows, self._frequencies)

    @cached_property
    def _counted(self) -> Array:
        """The fitted rows, with each text and its copies once."""
        firsts = self._folds.overlap.training_clusters.one_of_each_text
        return np.append(firsts, np.arange(self._corpus.n_train, self._corpus.n_fitted))

    @cached_property
    def _frequencies(self) -> Array:
        return self._count(self._counted)

    @cached_property
    def _known(self) -> Array:
        """The profile's words, in the order of their hashes and not of the texts."""
        known = np.flatnonzero(self._frequencies >= self._least_frequency)
        return known[np.unique(self._hashes[known], return_index=True)[1]]

    @cached_property
    def _least_frequency(self) -> int:
        at_least = np.cumsum(np.bincount(self._frequencies)[::-1])[::-1]
        return max(int(np.count_nonzero(at_least > _MOST_WORDS)), 1)

    @cached_property
    def _held_out(self) -> tuple[Array, WordSignals]:
        """The rows that are held out, and the signals of every row before the test set."""
        values, held = np.zeros((3, self._corpus.first_test), np.float32), []
        for rows, frequencies in self._unseen():
            values[:, rows] = list(vars(self._signals(rows, frequencies)).values())
            held.append(rows)
        return np.concatenate(held), WordSignals(*values)

    def _unseen(self) -> Iterator[tuple[Array, Array]]:
        """Held-out rows, with the words' frequencies in texts that are apart from them."""
        corpus, folds = self._corpus, self._folds
        if corpus.groups is None and corpus.times is None and not corpus.n_validation:
            # Leaving out only the text itself is nearest to what the final model will meet.
            yield np.arange(corpus.n_train), np.maximum(self._frequencies - 1, 0)
            return
        for fold in range(folds.count):
            split = folds.split(fold)
            yield split.held, self._count(self._counted[np.isin(self._counted, split.train)])

    def _count(self, rows: Array) -> Array:
        counts = text_frequencies(self._tokens.ids, self._tokens.offsets, rows, len(self._words))
        return np.asarray(counts * (self._words.lengths <= LONGEST_WORD))

    def _without_rarest(self, frequencies: Array) -> Array:
        """With 0 for the words that the profile has no room for."""
        return np.asarray(frequencies * (frequencies >= self._least_frequency))

    def _signals(self, rows: Array, frequencies: Array) -> WordSignals:
        table = word_table(self._hashes, self._without_rarest(frequencies), len(self._counted))
        return WordSignals.of(sum_by_text(self._tokens.ids, self._tokens.offsets, rows, table))
