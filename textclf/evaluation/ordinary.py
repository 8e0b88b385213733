"""What ordinary texts look like to a model that has not seen them: the held-out rows' profile."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.drift import word_design_effect
from textclf.evaluation.folds import Folds
from textclf.evaluation.scoring import ScoredPredictions
from textclf.inference.familiarity import (
    LONGEST_WORD,
    Familiarity,
    WordProfile,
    WordSignals,
    word_hashes,
    word_table,
)
from textclf.kernels.words import text_frequencies

_MOST_WORDS = 200_000  # past this, the rarest count as unknown
_BEYOND = 0.001  # the share of held-out texts under each floor
_MOSTLY_NEW = -0.5  # a text of higher commonness always has a basis
_NO_FLOOR, _BEYOND_CHANCE = -2.0, 4.0  # under any signal; in standard deviations
_ROUNDING = 1e-4  # so that a text at a floor is not under it in another precision
_MOST_FLAGGED, _Z = 0.05, 1.645
_RATE = 0.045
_QUANTILES = 1_000
# The share of held-out texts under -1: on the weighted sum, commonness and information.
_TAILS = 0.035, 0.007, 0.004
_INFORMATION = 1  # its place among the signals
_COMMONNESS_WEIGHT, _LIKENESS_WEIGHT = 0.4, 2.0
_CLASSES_FOR_FULL_CERTAINTY = 20  # with few classes, an unsure text is more often just a hard one


class OrdinaryWords:
    """The word signals of a corpus's held-out and test rows. No model is needed for them."""

    def __init__(self, folds: Folds) -> None:
        self._folds, self._corpus = folds, folds.corpus
        self._tokens = folds.overlap.counter.words()
        self._words = self._tokens.lexicon.strings
        self._hashes = word_hashes(self._words)

    def profile_for(self, cv: ScoredPredictions, is_calibrated: bool) -> WordProfile:
        """A text with no known word has no basis, unless such held-out texts are labelled well.

        They are where a class is made of codes or misspellings, which character n-grams can read.
        """
        profile, shares = self._profile, self._profile.class_shares
        if not is_calibrated or shares is None:
            return replace(profile, class_shares=None)
        wordless = np.flatnonzero(self._held_out[1].information[cv.rows] == 0)
        given = cv.decisions.take(wordless).predicted(len(shares))
        hits, by_shares = (
            len(cv.labels.take(wordless).shared_with(given).codes),
            shares[given.codes],
        )
        if hits - by_shares.sum() > _BEYOND_CHANCE * np.sqrt(by_shares @ (1 - by_shares) + 1):
            return replace(profile, floors=np.full(2, _NO_FLOOR))
        return profile

    @cached_property
    def _profile(self) -> WordProfile:
        corpus, (held, signals) = self._corpus, self._held_out
        ordinary = signals.take(held)
        lowest = [
            np.quantile(s, _BEYOND, method="lower")
            for s in (ordinary.commonness, ordinary.information)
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

    def _signals(self, rows: Array, frequencies: Array) -> WordSignals:
        frequencies = frequencies * (frequencies >= self._least_frequency)
        table = word_table(self._hashes, frequencies, len(self._counted))
        return WordSignals.of(self._tokens, rows, table)


def ordinary_words(folds: Folds) -> OrdinaryWords:
    """Shared by all trials on these folds."""
    if OrdinaryWords not in folds.shared:
        folds.shared[OrdinaryWords] = OrdinaryWords(folds)
    return folds.shared[OrdinaryWords]


def enough_information(n_texts: int) -> float:
    """That of one word that 1 / sqrt(n) of the texts have. Being short is no sign above this."""
    return float(np.log1p(np.log(n_texts) / 2))


def fit_familiarity(
    signals: Array, is_stock_phrase: Array, n_classes: int, n_texts: int, independent_rows: float
) -> Familiarity:
    """From the held-out texts' signals. With few texts it flags fewer, to keep the limit.

    A stock phrase such as "Okay." says little and may fit many classes, yet it is familiar. Where
    one comes near to being flagged, those two signs are not used.
    """
    certainty = min(np.log(n_classes) / np.log(_CLASSES_FOR_FULL_CERTAINTY), 1)
    found = _fitted(signals, certainty, _TAILS, n_texts, independent_rows)
    if (found.of(signals[:, is_stock_phrase]) < 2 * found.rate).any():
        return _fitted(signals, 0.0, _TAILS[:-1], n_texts, independent_rows)
    return found


def _fitted(
    signals: Array,
    certainty: float,
    tails: tuple[float, ...],
    n_texts: int,
    independent_rows: float,
) -> Familiarity:
    weights = np.array([_COMMONNESS_WEIGHT, 0, certainty, _LIKENESS_WEIGHT])
    spreads = signals.std(axis=1)
    weights = np.array([weights / np.where(spreads > 1e-6, spreads, np.inf), *np.eye(4)[:2]])
    weights = weights[: len(tails)]
    offsets = np.zeros(len(weights))
    for place, tail in enumerate(tails):
        scores = weights[place] @ signals
        low, median = np.quantile(scores, [tail, 0.5])
        if weights[place, _INFORMATION]:
            low = min(low, enough_information(n_texts))
        reach = max(median - low, scores.std(), 1e-3)
        weights[place], offsets[place] = weights[place] / reach, -median / reach
    margin = _Z * np.sqrt(_MOST_FLAGGED * (1 - _MOST_FLAGGED) / independent_rows)
    count = min(signals.shape[1], _QUANTILES)
    rate = float(np.clip(_MOST_FLAGGED - margin, min(0.5 / count, _RATE), _RATE))
    scores = Familiarity(weights, offsets, np.zeros(1), rate).scores(signals)
    return Familiarity(
        weights, offsets, np.quantile(scores, (np.arange(count) + 0.5) / count), rate
    )
