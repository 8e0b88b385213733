"""How much a text is like the training texts, with no examples of any other kind.

A text has these signals, each higher for a more familiar text:

    commonness   minus the mean of 1 / (1 + df) over its words; df training texts have the word
    information  log(1 + the sum of log((1 + texts) / df) over its known words)
    certainty    the log odds of its label; for multi-label, of its most probable
    likeness     with model=kernel, its mean cosine to the three nearest training rows

Its score is the least of three: a weighted sum of all but information, commonness alone, and
information alone. Each is scaled so that held-out texts have a median of 0 and a tail under -1.
Its familiarity is the share of the held-out texts that score lower.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.features.tokens import Tokens
from textclf.inference.decisions import Decisions, confidence_of
from textclf.kernels.words import hash_spans, sum_by_text
from textclf.optim.losses import row_max

SUREST = 1 - 1e-6
SOME_NEW = -0.1  # a text that lacks a basis and is less common than this has new words
LONGEST_WORD = 100  # bytes; a profile leaves out any longer
_MARKS = list(map(ord, "!?؟"))  # tokens that are no words, by their hashes


@dataclass(frozen=True, eq=False)
class WordSignals:
    """What each text's words say, whatever the model."""

    commonness: Array
    information: Array
    lengths: Array  # in words

    @classmethod
    def of(cls, tokens: Tokens, rows: Array, by_word: Array) -> WordSignals:
        lengths, rarity, information = sum_by_text(tokens.ids, tokens.offsets, rows, by_word).T
        return cls(
            np.where(lengths > 0, -rarity / np.maximum(lengths, 1), -1),
            np.log1p(information),
            lengths,
        )

    def take(self, places: Array) -> WordSignals:
        return WordSignals(self.commonness[places], self.information[places], self.lengths[places])


def word_hashes(words: Strings) -> Array:
    """What a profile knows these words by."""
    return hash_spans(words.data, words.offsets[:-1], words.offsets[1:])


def word_table(hashes: Array, frequencies: Array, n_texts: int) -> Array:
    """For each word, then for an unknown one: 1, its rarity and its information. A mark has 0."""
    counts = np.append(frequencies, 0).astype(np.float32)
    information = np.log((1 + n_texts) / np.maximum(counts, 1)) * (counts > 0)
    table = np.stack([np.ones_like(counts), 1 / (1 + counts), information], axis=1, dtype="f4")
    table[np.flatnonzero(np.isin(hashes, _MARKS))] = 0
    return table


@dataclass(frozen=True, eq=False)
class WordProfile:
    """The training texts' words, and the range of the held-out texts' signals.

    It holds only a short hash of each word, since a rare one may be a name or a card's number.
    """

    hashes: Array
    frequencies: Array
    n_texts: int
    floors: Array  # of commonness and information: the held-out texts hardly ever go lower
    class_shares: Array | None  # None for a model that is not calibrated

    def places_of(self, hashes: Array) -> Array:
        """Where each of these is among its own; -1 if it is not."""
        ordered, order = self._sorted
        nearest = np.searchsorted(ordered[:-1], hashes)
        return np.where(ordered[nearest] == hashes, order[nearest], -1)

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        """Its hashes in order, and their places. The last of each is for one that is past all."""
        order = np.argsort(self.hashes, kind="stable")
        return np.append(self.hashes[order], np.uint32(0)), np.append(order, -1)

    def lacks_basis(self, signals: WordSignals) -> Array:
        """Flags for texts with no known word, or so unlike all held-out ones that none vouches."""
        return (signals.commonness < self.floors[0]) | (signals.information < self.floors[1])

    def with_priors(
        self, decided: Decisions, signals: WordSignals, reads_new_words: Array, multilabel: bool
    ) -> Decisions:
        """A text that lacks a basis keeps its labels, with their shares as its probabilities.

        Not so a text of new words, in a row for which the model `reads_new_words`: by their
        characters or their meaning, it knows better than this profile.
        """
        has_new_words = (signals.commonness < SOME_NEW) & (signals.lengths > 0)
        rows = np.flatnonzero(self.lacks_basis(signals) & ~(has_new_words & reads_new_words))
        if not len(rows) or self.class_shares is None:
            return decided
        probabilities, confidence = decided.probabilities.copy(), decided.confidence.copy()
        shares = self.class_shares
        probabilities[rows] = shares if decided.columns is None else shares[decided.columns[rows]]
        confidence[rows] = confidence_of(decided.chosen[rows], probabilities[rows], multilabel)
        return replace(decided, probabilities=probabilities, confidence=confidence)


def signal_matrix(
    words: WordSignals, decided: Decisions, likeness: Array | None, multilabel: bool
) -> Array:
    """Signals by texts, in the order of this module's list."""
    surest = np.clip(
        row_max(decided.probabilities) if multilabel else decided.confidence, 1 - SUREST, SUREST
    )
    likeness = np.zeros(len(decided)) if likeness is None else likeness
    return np.array([words.commonness, words.information, np.log(surest / (1 - surest)), likeness])


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Turns signals into the share of ordinary texts that look less familiar."""

    weights: Array  # the three scores by the four signals
    offsets: Array
    quantiles: Array  # of the held-out texts' scores, evenly spaced from the least to the most
    rate: float  # a text is unfamiliar below this

    def scores(self, signals: Array) -> Array:
        return np.asarray((self.weights @ signals + self.offsets[:, None]).min(axis=0))

    def of(self, signals: Array) -> Array:
        """Under the least held-out score it falls towards 0, so that far texts keep their order."""
        scores, (levels, shares) = self.scores(signals), self._curve
        return np.interp(scores, levels, shares) / (1 + np.maximum(levels[0] - scores, 0))

    @property
    def least_familiar_score(self) -> float:
        """A text that scores lower is unfamiliar."""
        levels, shares = self._curve
        return float(np.interp(self.rate, shares, levels) - max(shares[0] / self.rate - 1, 0))

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        levels, firsts = np.unique(self.quantiles, return_index=True)
        return levels, (firsts + 0.5) / len(self.quantiles)
