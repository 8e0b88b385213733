"""How much a text is like the training texts, with no examples of any other kind.

A text has these signals, each higher for a more familiar text:

    commonness   minus the mean of 1 / (1 + df) over its words; df training texts have the word
    information  log(1 + the sum of log((1 + texts) / df) over its known words)
    certainty    its largest log probability less their mean, which is the maximum logit; or where
                 the classes are no rivals, the log odds of its most probable label
    likeness     with model=kernel, its mean cosine to the three nearest training rows

Its score is the least of three: a weighted sum of all but information, commonness alone, and
information alone. Each is scaled so that held-out texts have a median of 0 and a tail under -1.
Its familiarity is the share of the held-out texts that score lower.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array, row_max, row_sum
from textclf.base.checks import check_array, check_optional
from textclf.features.tokens import Tokens
from textclf.features.words import word_hashes
from textclf.monitoring.rarest_words import rarest_words_hashes
from textclf.outputs.logits import log_odds
from textclf.outputs.predictions import Predictions
from textclf.tasks.base import Task

_SUREST = 1e-6  # the margin of a certainty from 0 and 1
_LEAST = 1e-9  # of a probability
_SOME_NEW = -0.1  # a text that is less common than this has new words


@dataclass(frozen=True, eq=False)
class WordSignals:
    """What each text's words say, whatever the model."""

    commonness: Array
    information: Array
    lengths: Array  # in words

    @classmethod
    def of(cls, sums: Array) -> WordSignals:
        """From each text's sums over its words' rows of a `word_table`."""
        lengths, rarity, information = sums[:, 0], sums[:, 1], sums[:, 2]
        commonness = np.where(lengths > 0, -rarity / np.maximum(lengths, 1), -1)
        return cls(commonness, np.log1p(information), lengths)

    def take(self, places: Array) -> WordSignals:
        return WordSignals(self.commonness[places], self.information[places], self.lengths[places])

    def with_model(self, certainty: Array, likeness: Array | None) -> Array:
        """Signals by texts, in the order of this module's list."""
        likeness = np.zeros_like(certainty) if likeness is None else likeness
        signals = self.commonness, self.information, certainty, likeness
        return np.stack(signals, dtype=np.float64)


def certainty_of(predictions: Predictions, task: Task, by_max_logit: bool) -> Array:
    """A text of another topic gives evidence against no class, which the winner's odds miss."""
    if not by_max_logit:
        return log_odds(task.certainty(predictions), _SUREST)
    logs = np.log(predictions.probabilities.astype(np.float32) + np.float32(_LEAST))
    return row_max(logs) - row_sum(logs) / logs.shape[1]


@dataclass(frozen=True, eq=False)
class WordProfile:
    """The training texts' words, and the range of the held-out texts' signals.

    It holds only a short hash of each word, since a rare one may be a name or a card's number.
    """

    hashes: Array
    frequencies: Array
    n_texts: int
    floors: Array  # of commonness and information: the held-out texts hardly ever go lower
    class_shares: Array | None = None  # None for a model that is not calibrated
    rarest_words: Array | None = None  # the training texts' sorted `rarest_words_hashes`

    def has_near_copy_of(self, tokens: Tokens) -> Array:
        """Flags for the texts whose rarest words are those of a training text."""
        rows = np.arange(len(tokens.offsets) - 1)
        if self.rarest_words is None:
            return np.zeros(len(rows), np.bool_)
        hashes = word_hashes(tokens.lexicon.strings)
        frequencies = np.append(self.frequencies, 0)[self.places_of(hashes)]
        found = rarest_words_hashes(tokens, rows, hashes, frequencies, self.n_texts)
        return np.asarray((np.isin(found, self.rarest_words) & (found != 0)).any(axis=1))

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

    def judge(
        self, predictions: Predictions, words: WordSignals, task: Task, reads_new_words: bool
    ) -> Predictions:
        """With flags for the texts that are out of distribution: past nearly all held-out ones.

        Those keep their labels, with the classes' shares as their probabilities. Not so a text of
        new words, if the model reads those by their characters or their meaning.
        """
        is_outside = (words.commonness < self.floors[0]) | (words.information < self.floors[1])
        predictions = replace(predictions, is_out_of_distribution=is_outside)
        has_new_words = (words.commonness < _SOME_NEW) & (words.lengths > 0)
        gets_shares = is_outside & ~(has_new_words & predictions.has_known_term & reads_new_words)
        if self.class_shares is None or not gets_shares.any():
            return predictions
        shares = predictions.at_places(self.class_shares.astype(predictions.probabilities.dtype))
        probabilities = np.where(gets_shares[:, None], shares, predictions.probabilities)
        confidence = task.confidence(predictions.chosen, probabilities)
        confidence = np.where(gets_shares, confidence, predictions.confidence)
        return replace(predictions, probabilities=probabilities, confidence=confidence)

    def check(self, n_classes: int) -> None:
        check_array(self.hashes, "u4", None)
        check_array(self.frequencies, "i4", len(self.hashes))
        check_array(self.floors, "f8", 2)
        check_optional(self.class_shares, "f8", n_classes)
        check_optional(self.rarest_words, "u4", None)


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Turns signals into the share of the held-out texts that look less familiar."""

    weights: Array  # the three scores by the four signals
    offsets: Array
    quantiles: Array  # of the held-out texts' scores, evenly spaced from the least to the most
    rate: float  # a text is unfamiliar below this
    by_max_logit: bool = False  # which form its certainty has

    def scores(self, signals: Array) -> Array:
        return (self.weights @ signals + self.offsets[:, None]).min(axis=0)

    def of(self, scores: Array) -> Array:
        """Under the least held-out score it falls towards 0, so that far texts keep their order."""
        levels, shares = self._curve
        return np.interp(scores, levels, shares) / (1 + np.maximum(levels[0] - scores, 0))

    @cached_property
    def least_familiar_score(self) -> float:
        """A text that scores lower is unfamiliar."""
        levels, shares = self._curve
        return float(np.interp(self.rate, shares, levels) - max(shares[0] / self.rate - 1, 0))

    def check(self) -> None:
        check_array(self.weights, "f8", None, 4)
        check_array(self.offsets, "f8", len(self.weights))
        check_array(self.quantiles, "f8", None)

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        levels, firsts = np.unique(self.quantiles, return_index=True)
        return levels, (firsts + 0.5) / len(self.quantiles)
