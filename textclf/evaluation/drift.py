"""Judges what a monitor has watched: the checks on its tally, and the terms that are new."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.evaluation.copies import find_copies, find_repeats
from textclf.evaluation.natural_repeats import without_natural_repeats
from textclf.features.terms import Analyzer, TermCounter
from textclf.features.tokens import Tokens
from textclf.inference.drift import FEWEST_ROWS, Check, DriftProfile, drift_checks
from textclf.inference.monitor import Monitor
from textclf.inference.trained import TrainedModel
from textclf.kernels.lexicon import Lexicon
from textclf.kernels.sparse import Sparse
from textclf.kernels.words import text_frequencies

_LEAST_RISE, _LEAST_SURPRISE = 3.0, 6.0  # of a new term: a factor, and a log likelihood ratio
_FEWEST_TEXTS = 5  # of a word that is compared, in both sets together
_TOLERANCE = 0.008  # of the chi-squared distance: words' frequencies that move by about 9%
_Z, _DRAWS = 3.5, 64  # a sum of squares has a longer tail than a normal
_HALVINGS = 8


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
    profile = model.drift_profile
    checks = drift_checks(profile, monitor.tally, by_saved_rule)
    if not monitor.texts:
        return Drift(checks, [])
    counter = TermCounter(Strings.pack(monitor.texts))
    vocabulary, counts = counter.count(Analyzer("unicode", 1, 1))
    words, presence = vocabulary.tables[0], counts.presence()
    places = Lexicon.frozen(model.word_profile.words).ids_of(words)
    trained = np.append(profile.training.words, 0)[places]
    n_texts = min(model.word_profile.n_texts, profile.training.rows)
    checks.append(_vocabulary_check(profile, n_texts, presence, _families(counter), trained))
    return Drift(checks, _new_terms(words, presence, trained, profile.training.rows))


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


def _families(counter: TermCounter) -> Array:
    """Of the sampled texts, whose classes are not known."""
    tokens, no_classes = counter.words(), np.zeros(len(counter.texts), np.int64)
    copies = find_copies(tokens, find_repeats(counter))
    return without_natural_repeats(copies, tokens, no_classes).families()


def _vocabulary_check(
    profile: DriftProfile, n_texts: int, presence: Sparse, families: Array, trained: Array
) -> Check:
    """An unbiased chi-squared distance between the shares of rows that have each word.

    Words come in company and rows in families, so what chance adds is taken from a wild bootstrap
    over the families. The training rows were `n_texts` different texts.
    """
    size, training = len(presence), profile.training
    # The training words that no text here has come last.
    by_frequency = np.bincount(training.words, minlength=1)
    by_frequency -= np.bincount(trained[trained > 0], minlength=len(by_frequency))
    absent = np.repeat(np.arange(len(by_frequency)), by_frequency)
    counts, trained = np.pad(presence.column_sums(), (0, len(absent))), np.append(trained, absent)
    now, before = counts / size, trained / training.rows
    pooled = (counts + trained) / (size + training.rows)
    weights = (counts + trained >= _FEWEST_TEXTS) / (pooled + 2 / size)
    weights /= weights @ pooled**2 + 1e-12

    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (size, _DRAWS))[families]
    errors = presence.transposed_times((signs - signs.mean(axis=0)) / np.float32(size))
    draws = weights[: presence.width] @ errors**2
    by_chance = draws.mean() + weights @ (before * (1 - before)) / max(n_texts - 1, 1)
    distance = weights @ (now - before) ** 2 - profile.design_effect * by_chance
    spread = profile.design_effect * draws.std() * (1 + size / n_texts)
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
