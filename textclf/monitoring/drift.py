"""Whether new texts differ from the held-out training texts, by more than is too little to matter.

Each check tests the hypothesis that the change is within its tolerance, so more rows never turn a
small change into an alarm. The levels of all checks add up to under 5%.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, require
from textclf.monitoring.columns import ColumnProfile
from textclf.outputs.predictions import Predictions

FEWEST_ROWS = 30
RETRAIN = (
    "This model has no profile of its training texts. Retraining it with cross-validation would "
    "add familiarity, the unfamiliar flag, drift checks, and a precision or recall for one class."
)
_Z = 2.4  # one-sided 0.8%, for each of the checks here
_Z_OF_COLUMNS = 3.0  # since there may be many
_UNFAMILIAR_TOLERANCE, _ABSTAINED_TOLERANCE, _BLANK_TOLERANCE = 0.015, 0.05, 0.05  # of the rows
_RARITY_TOLERANCE = 0.1  # standard deviations
_MIX_TOLERANCE = 0.25  # Cohen's w
_LEAST_EXPECTED = 5  # rows in a cell of a chi-squared test


@dataclass(frozen=True, eq=False)
class Tally:
    """What drift is judged by, summed over some rows."""

    rows: int
    unfamiliar: int
    abstained: int
    rarity: float  # the sum of minus each text's commonness
    rarity_squares: float
    labels: Array  # how often each is predicted
    lengths: Array  # how many texts fall in each bin
    blank: int = 0  # further rows, which have no text

    @classmethod
    def of(cls, predictions: Predictions, is_blank: Array, n_labels: int, edges: Array) -> Tally:
        """Of the model's own labels. Blank texts are only counted."""
        rows = np.flatnonzero(~is_blank)
        if predictions.chosen_by_model is not None:
            predictions = replace(predictions, chosen=predictions.chosen_by_model)
        rarity = -predictions.commonness[rows]
        return cls(
            len(rows),
            int(predictions.is_unfamiliar[rows].sum()),
            int((~predictions.is_labelled[rows]).sum()),
            float(rarity.sum(dtype="f8")),
            float(np.square(rarity).sum(dtype="f8")),
            predictions.labels(n_labels).take(rows).counts(),
            binned(predictions.lengths[rows], edges),
            len(is_blank) - len(rows),
        )

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True, eq=False)
class TrainingCounts:
    """How many of the training file's rows have each word, label and length. Extra rows are not."""

    rows: int
    words: Array  # in the order of the word profile's
    labels: Array
    predicted: Array  # by the saved model, on a sample of them
    lengths: Array
    blank_share: float


@dataclass(frozen=True, eq=False)
class DriftProfile:
    """What a model's rows are like.

    `expected` is the tally of the held-out texts, whose evidence is that of `independent_rows`.
    """

    expected: Tally
    independent_rows: float
    length_edges: Array  # in words; each starts a bin
    training: TrainingCounts
    design_effect: float = 1.0  # rows that come in groups vary as this many times fewer would
    word_design_effect: float = 1.0  # the same for their words
    columns: tuple[ColumnProfile, ...] = ()

    def check(self, n_classes: int, n_words: int) -> None:
        for counts in self.expected.labels, self.training.labels, self.training.predicted:
            check_array(counts, "i8", n_classes)
        for by_bin in self.length_edges, self.training.lengths:
            check_array(by_bin, "i8", len(self.expected.lengths))
        check_array(self.training.words, "i4", n_words)
        for column in self.columns:
            column.check()
        has_rows = self.expected.rows > 0 and self.training.rows > 0
        require(has_rows and self.length_edges[0] == 0 and self.design_effect >= 1, "the profile")


@dataclass(frozen=True)
class Check:
    """One way in which texts can drift."""

    name: str
    expected: float
    found: float
    has_drifted: bool


def binned(lengths: Array, edges: Array) -> Array:
    """How many of the texts fall in each bin of length."""
    return np.bincount(np.searchsorted(edges, lengths, side="right") - 1, minlength=len(edges))


def drift_checks(profile: DriftProfile, found: Tally, by_saved_rule: bool) -> list[Check]:
    """The abstained share is checked only under the rule that the profile was made with."""
    expected, training = profile.expected, profile.training
    of_blanks = [_of_blanks(training, found)] if found.blank else []
    if not found.rows:
        return of_blanks
    # A difference between the two samples varies as the mean of this many rows.
    rows = 1 / (profile.design_effect / found.rows + 1 / profile.independent_rows)

    def rise(name: str, before: float, now: float, tolerance: float, spread: float) -> Check:
        return Check(name, before, now, bool(now > before + tolerance + _Z * spread / rows**0.5))

    def of_share(name: str, tolerance: float) -> Check:
        before, now = (getattr(part, name) / part.rows for part in (expected, found))
        allowed = min(before + tolerance, 1)
        return rise(f"{name} share", before, now, tolerance, (allowed * (1 - allowed)) ** 0.5)

    mean = expected.rarity / expected.rows
    spread = max(expected.rarity_squares / expected.rows - mean**2, 1e-4) ** 0.5
    now = found.rarity / found.rows
    mixes = [expected.labels, training.labels, training.predicted]
    checks = [
        of_share("unfamiliar", _UNFAMILIAR_TOLERANCE),
        rise("rarity of the words", mean, now, _RARITY_TOLERANCE * spread, spread),
        _of_mix("change in the class mix", mixes, found.labels, rows),
        _of_mix("change in the lengths", [expected.lengths, training.lengths], found.lengths, rows),
    ]
    if by_saved_rule and expected.abstained:
        checks.insert(1, of_share("abstained", _ABSTAINED_TOLERANCE))
    return of_blanks + checks


def column_checks(profile: DriftProfile, found: Sequence[Array]) -> list[Check]:
    """From the new rows' counts in each column's bins."""
    checks = []
    for column, counts in zip(profile.columns, found, strict=True):
        name, expected = column.column.name, column.counts
        rows = 1 / (profile.design_effect / counts.sum() + 1 / profile.independent_rows)
        if column.column.kind != "date" and expected[:-1].any():
            given = rows * counts[:-1].sum() / counts.sum()
            checks.append(_of_mix(f"change in {name}", [expected[:-1]], counts[:-1], given))
        before, now = expected[-1] / expected.sum(), counts[-1] / counts.sum()
        allowed = np.clip(now, before - _BLANK_TOLERANCE, before + _BLANK_TOLERANCE)
        has_drifted = abs(now - allowed) > _Z_OF_COLUMNS * np.sqrt(allowed * (1 - allowed) / rows)
        checks.append(Check(f"{name} missing share", float(before), float(now), bool(has_drifted)))
    return checks


def _of_blanks(training: TrainingCounts, found: Tally) -> Check:
    rows, allowed = found.rows + found.blank, min(training.blank_share + _BLANK_TOLERANCE, 1)
    bar = allowed + _Z * (allowed * (1 - allowed) * (1 / rows + 1 / training.rows)) ** 0.5
    return Check("blank share", training.blank_share, found.blank / rows, found.blank / rows > bar)


def _of_mix(name: str, before: list[Array], now: Array, rows: float) -> Check:
    """A chi-squared test against a noncentral null. It gives Cohen's w, less what chance adds.

    The saved model knows more than the folds did, and most about its own rows. So the mix may lie
    anywhere between those `before`: of the held-out rows, and of the training rows.
    """
    if not now.sum():
        return Check(name, 0.0, 0.0, False)
    ends = np.array([counts / counts.sum() for counts in before if counts.any()])
    shares = ends.mean(axis=0)
    # Cells are pooled, the smallest first, until each expects rows enough.
    order = np.argsort(shares, kind="stable")
    cells, filled, cell = np.empty(len(shares), np.int64), 0.0, 0
    for place, share in zip(order.tolist(), shares[order].tolist(), strict=True):
        if filled * rows >= _LEAST_EXPECTED:
            cell, filled = cell + 1, 0.0
        cells[place], filled = cell, filled + share
    pooled = np.array([np.bincount(cells, end) for end in ends])
    found = np.bincount(cells, now / now.sum())
    expected = np.maximum(np.clip(found, pooled.min(axis=0), pooled.max(axis=0)), 1e-12)
    squared, freedom = float((np.square(found - expected) / expected).sum()), cell
    # Patnaik's approximation, then Wilson and Hilferty's.
    shift = rows * _MIX_TOLERANCE**2
    variance = 2 * (freedom + 2 * shift) / (9 * (freedom + shift) ** 2)
    bar = (freedom + shift) * (1 - variance + _Z * variance**0.5) ** 3
    size = max(squared - freedom / rows, 0) ** 0.5
    return Check(name, 0.0, size, bool(freedom and rows * squared > bar))
