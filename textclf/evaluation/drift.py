"""Judges what a monitor has watched: the checks on its tally, and the terms that are new."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.evaluation.copies import find_copies, find_repeats
from textclf.features.terms import Analyzer, TermCounter
from textclf.inference.drift import FEWEST_ROWS, Check, drift_checks
from textclf.inference.familiarity import WordProfile
from textclf.inference.monitor import Monitor
from textclf.inference.trained import TrainedModel
from textclf.kernels.lexicon import Lexicon
from textclf.kernels.sparse import Sparse

_LEAST_RISE, _LEAST_SURPRISE = 3.0, 6.0  # of a new term: a factor, and a log likelihood ratio
_FEWEST_TEXTS = 5  # of a word that is compared, in both sets together
_TOLERANCE = 0.008  # of the chi-squared distance: words' frequencies that move by about 9%
_Z, _DRAWS = 3.5, 64  # a sum of squares has a longer tail than a normal


@dataclass(frozen=True, eq=False)
class Drift:
    """The checks; and the new terms, each with its share of the training texts and of these."""

    checks: list[Check]
    terms: list[tuple[str, float, float]]

    @property
    def drifted(self) -> list[str]:
        """The names of the checks that found drift."""
        return [check.name for check in self.checks if check.has_drifted]


def judge_drift(model: TrainedModel, monitor: Monitor, by_saved_rule: bool = True) -> Drift:
    """The monitor has watched a model that has a profile."""
    assert model.drift_profile and model.word_profile and monitor.tally
    words, presence = _words_by_text(Strings.pack(monitor.texts))
    profile = model.word_profile
    trained = np.append(profile.frequencies, 0)[Lexicon.frozen(profile.words).ids_of(words)]
    checks = drift_checks(model.drift_profile, monitor.tally, by_saved_rule)
    checks.append(_vocabulary_check(profile, presence, trained))
    return Drift(checks, _new_terms(words, presence, trained, profile.n_texts))


def _words_by_text(texts: Strings) -> tuple[Strings, Sparse]:
    """Which words each text has. A text and its copies count once, as in the profile."""
    counter = TermCounter(texts)
    families = find_copies(counter.words(), find_repeats(counter), 0).families()
    vocabulary, counts = counter.count(Analyzer("unicode", 1, 1))
    return vocabulary.tables[0], counts.take(np.unique(families, return_index=True)[1]).presence()


def _vocabulary_check(profile: WordProfile, presence: Sparse, trained: Array) -> Check:
    """An unbiased chi-squared distance between the shares of texts that have each word.

    Words come in company, so its spread is taken from a wild bootstrap over the texts.
    """
    size, n_texts = len(presence), profile.n_texts
    # The training words that no text here has come last.
    by_frequency = np.bincount(profile.frequencies, minlength=1)
    by_frequency -= np.bincount(trained[trained > 0], minlength=len(by_frequency))
    absent = np.repeat(np.arange(len(by_frequency)), by_frequency)
    counts, trained = np.pad(presence.column_sums(), (0, len(absent))), np.append(trained, absent)
    now, before, pooled = counts / size, trained / n_texts, (counts + trained) / (size + n_texts)
    weights = (counts + trained >= _FEWEST_TEXTS) / (pooled + 2 / size)
    by_chance = now * (1 - now) / max(size - 1, 1) + before * (1 - before) / max(n_texts - 1, 1)
    scale = weights @ pooled**2 + 1e-12
    distance = weights @ ((now - before) ** 2 - by_chance) / scale

    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (size, _DRAWS))
    errors = presence.transposed_times((signs - signs.mean(axis=0)) / np.float32(size))
    spread = (weights[: presence.width] @ errors**2).std() * (1 + size / n_texts) / scale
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
