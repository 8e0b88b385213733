"""Judges what a monitor has watched: the checks on its tally, and the terms that are new."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.evaluation.copies import find_copies, find_repeats
from textclf.features.terms import TermCounter
from textclf.inference.drift import Check, drift_checks
from textclf.inference.familiarity import WordProfile
from textclf.inference.monitor import Monitor
from textclf.inference.trained import TrainedModel
from textclf.kernels.lexicon import Lexicon
from textclf.kernels.words import text_frequencies

_LEAST_RISE = 3.0
# Log likelihood ratios. A term is listed from the first, and counts towards drift from the second,
# which chance gives about one word in a million.
_LISTED, _CERTAIN = 6.0, 11.0
_MOST_WITH_NEW_TERMS = 0.03  # of the texts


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
    terms, share = _new_terms(model.word_profile, Strings.pack(monitor.texts))
    of_terms = Check("new-term share", 0.0, share, share > _MOST_WITH_NEW_TERMS)
    return Drift(
        [*drift_checks(model.drift_profile, monitor.tally, by_saved_rule), of_terms], terms
    )


def _new_terms(
    profile: WordProfile, texts: Strings
) -> tuple[list[tuple[str, float, float]], float]:
    """The words that are far more common than in training, and the share of texts that have one.

    A text and its copies count once, as in the profile.
    """
    counter = TermCounter(texts)
    tokens = counter.words()
    _, rows = np.unique(find_copies(tokens, find_repeats(counter), 0).families(), return_index=True)
    words = tokens.lexicon.strings
    counts = text_frequencies(tokens.ids, tokens.offsets, rows, len(words))
    trained = np.append(profile.frequencies, 0)[Lexicon.frozen(profile.words).ids_of(words)]
    before, now = trained / profile.n_texts, counts / len(rows)
    surprise = _log_likelihood_ratio(counts, trained, len(rows) / (len(rows) + profile.n_texts))
    surprise[now <= _LEAST_RISE * before] = 0
    best = np.argsort(-surprise, kind="stable")[: np.count_nonzero(surprise > _LISTED)]
    terms = list(zip(words.tolist(best), before[best].tolist(), now[best].tolist(), strict=True))
    is_new = np.append(surprise > _CERTAIN, False)
    has_new = np.logical_or.reduceat(is_new[tokens.ids], tokens.offsets[:-1])
    return terms, float(has_new[rows].mean())


def _log_likelihood_ratio(counts: Array, others: Array, share: float) -> Array:
    """That each word's texts are not parted between the two sets by their sizes (a G-test)."""
    total = np.maximum(counts + others, 1)
    ours = counts * np.log(np.maximum(counts, 1) / (total * share))
    return np.asarray(ours + others * np.log(np.maximum(others, 1) / (total * (1 - share))))
