"""Judges what a monitor has watched: the checks on its tally, and the terms that are new."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.features.terms import Analyzer, TermCounter
from textclf.features.tokens import Tokens
from textclf.features.words import word_hashes
from textclf.kernels.sparse import Sparse
from textclf.kernels.words import text_frequencies
from textclf.monitoring.drift import FEWEST_ROWS, Check, column_checks, drift_checks
from textclf.monitoring.familiarity import WordProfile
from textclf.monitoring.monitor import Monitor
from textclf.splits.copies import find_copies, find_repeats
from textclf.splits.natural_repeats import without_natural_repeats

_LEAST_RISE, _LEAST_SURPRISE = 3.0, 6.0  # of a new term: a factor, and a log likelihood ratio
_FEWEST_TEXTS = 5  # of a word that is compared, in both sets together
_TOLERANCE = 0.008  # of the chi-squared distance: words' frequencies that move by about 9%
_Z, _DRAWS = 3.5, 64  # a sum of squares has a longer tail than a normal
_HALVINGS = 8


@dataclass(frozen=True, eq=False)
class Drift:
    """The checks; and the new terms, each with its share of the training texts and of these.

    Those shares are of `texts_counted`: a sample, in which copies may count once.
    """

    checks: list[Check]
    terms: list[tuple[str, float, float]]
    texts_counted: int = 0

    @property
    def drifted(self) -> list[str]:
        """The names of the checks that found drift."""
        return [check.name for check in self.checks if check.has_drifted]


@dataclass(frozen=True, eq=False)
class _Words:
    """Which words some new rows have, and how many training rows had each of the profile's."""

    presence: Sparse
    families: Array
    frequencies: Array
    training_rows: int
    places: Array  # of the new rows' words in the profile, or -1

    @property
    def trained(self) -> Array:
        """The training rows with each of the new rows' words."""
        return np.append(self.frequencies, 0)[self.places]


def judge_drift(monitor: Monitor, known: WordProfile | None, by_saved_rule: bool = True) -> Drift:
    """The monitor has watched a model that has a profile."""
    assert monitor.profile and monitor.tally and known
    profile = monitor.profile
    checks = drift_checks(profile, monitor.tally, by_saved_rule)
    of_columns = column_checks(profile, monitor.by_column)
    if not monitor.texts:
        return Drift([*checks, *of_columns], [])
    counter = TermCounter(Strings.pack(monitor.texts))
    vocabulary, counts = counter.count(Analyzer("unicode", 1, 1))
    words, presence = vocabulary.tables[0], counts.presence()
    training = profile.training
    places, n_texts = known.places_of(word_hashes(words)), min(known.n_texts, training.rows)
    copies = find_copies(counter.words(), find_repeats(counter))
    families = without_natural_repeats(
        copies, counter.words(), np.zeros(len(presence), int)
    ).families()
    firsts = np.unique(copies.families(), return_index=True)[1]
    # Copies may be how texts come, or only how a file was made. It is drift if it is so both ways.
    by_rows = _Words(presence, families, training.words, training.rows, places)
    by_texts = _Words(
        presence.take(firsts), np.arange(len(firsts)), known.frequencies, known.n_texts, places
    )
    results = [
        (_vocabulary_check(counted, n_texts, profile.word_design_effect), counted)
        for counted in (by_rows, by_texts)
    ]
    check, nearer = min(results, key=lambda result: (result[0].has_drifted, result[0].found))
    terms = _new_terms(words, nearer.presence, nearer.trained, nearer.training_rows)
    return Drift([*checks, check, *of_columns], terms, len(nearer.presence))


def word_design_effect(tokens: Tokens, groups: Array) -> float:
    """How many times more the words differ between random halves of the groups than of the rows."""
    random, n_words, ratios = np.random.default_rng(0), len(tokens.lexicon), []
    if not groups.any():
        return 1.0
    for _ in range(_HALVINGS):
        is_first = (random.permutation(groups.max() + 1) % 2 == 0)[groups]
        halves = np.flatnonzero(is_first), np.flatnonzero(~is_first)
        counts = [text_frequencies(tokens.ids, tokens.offsets, rows, n_words) for rows in halves]
        first, second = (count / len(rows) for count, rows in zip(counts, halves, strict=True))
        total = counts[0] + counts[1]
        pooled = total / len(groups)
        weights = (total >= _FEWEST_TEXTS) / (pooled + 2 / len(groups))
        by_chance = pooled * (1 - pooled) * sum(1 / len(rows) for rows in halves)
        ratios.append(weights @ (first - second) ** 2 / (weights @ by_chance + 1e-12))
    return max(float(np.mean(ratios)), 1.0)


def _vocabulary_check(words: _Words, n_texts: int, design_effect: float) -> Check:
    """An unbiased chi-squared distance between the shares of rows that have each word.

    Words come in company and rows in families, so what chance adds is taken from a wild bootstrap
    over the families. The training rows were `n_texts` different texts.
    """
    presence, trained, size = words.presence, words.trained, len(words.presence)
    # The training words that no text here has come last.
    absent = np.delete(words.frequencies, words.places[words.places >= 0])
    counts, trained = np.pad(presence.column_sums(), (0, len(absent))), np.append(trained, absent)
    now, before = counts / size, trained / words.training_rows
    pooled = (counts + trained) / (size + words.training_rows)
    weights = (counts + trained >= _FEWEST_TEXTS) / (pooled + 2 / size)
    weights /= weights @ pooled**2 + 1e-12

    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (size, _DRAWS))
    signs = signs[words.families]
    errors = presence.transposed_times((signs - signs.mean(axis=0)) / np.float32(size))
    draws = weights[: presence.width] @ errors**2
    by_chance = draws.mean() + weights @ (before * (1 - before)) / max(n_texts - 1, 1)
    distance = weights @ (now - before) ** 2 - design_effect * by_chance
    spread = design_effect * draws.std() * (1 + size / n_texts)
    has_drifted = size >= FEWEST_ROWS and distance > _TOLERANCE + _Z * spread
    return Check("change in the vocabulary", 0.0, float(max(distance, 0) ** 0.5), bool(has_drifted))


def _new_terms(
    words: Strings, presence: Sparse, trained: Array, n_texts: int
) -> list[tuple[str, float, float]]:
    """The words that are far more common than in training, the most surely so first."""
    counts, size = presence.column_sums(), len(presence)
    before, now = trained / n_texts, counts / size
    surprise = _log_likelihood_ratio(counts, trained, size / (size + n_texts))
    surprise[now <= _LEAST_RISE * before] = 0
    best = np.argsort(-surprise, kind="stable")[: np.count_nonzero(surprise > _LEAST_SURPRISE)]
    return list(zip(words.tolist(best), before[best].tolist(), now[best].tolist(), strict=True))


def _log_likelihood_ratio(counts: Array, others: Array, share: float) -> Array:
    """That each word's texts are not parted between the two sets by their sizes (a G-test)."""
    total = np.maximum(counts + others, 1)
    ours = counts * np.log(np.maximum(counts, 1) / (total * share))
    return np.asarray(ours + others * np.log(np.maximum(others, 1) / (total * (1 - share))))
