"""What a model makes of some rows: their probabilities, labels and confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets

FLAGS = "", "no_known_terms", "unfamiliar", "abstained"


@dataclass(frozen=True, eq=False)
class Predictions:
    """`chosen` flags the predicted labels, and `confidence` is the chance that all are right.

    `probabilities` and `chosen` are rows by labels. With many labels they are rows by places in
    a shortlist, and `columns` has the label at each place. Later steps fill in the other fields.
    """

    probabilities: Array
    chosen: Array
    confidence: Array
    columns: Array | None = None
    # Of ordered labels: the predicted value, the mean, and the ends of a 90% interval.
    value: Any = None
    expected: Any = None
    low: Any = None
    high: Any = None
    # From the members, and from monitoring/familiarity.py.
    has_known_term: Any = None
    is_unfamiliar: Any = None
    is_out_of_distribution: Any = None
    familiarity_score: Any = None
    commonness: Any = None
    lengths: Any = None
    # From the decision rule, if it may abstain or choose other labels.
    withheld: Array | None = None
    chosen_by_model: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence[Predictions]) -> Predictions:
        """The rows of all parts, with the fields that all have."""
        if len(parts) == 1:
            return parts[0]
        fields = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        shared = {name: v for name, v in fields.items() if all(one is not None for one in v)}
        return cls(**{name: np.concatenate(arrays) for name, arrays in shared.items()})

    def __len__(self) -> int:
        return len(self.confidence)

    def take(self, rows: Array) -> Predictions:
        return Predictions(**{k: v[rows] for k, v in vars(self).items() if v is not None})

    def all_familiar(self, has_known_term: Array) -> Predictions:
        """For rows that no word profile judges."""
        no_rows = has_known_term & False
        model = self.probabilities, self.chosen, self.confidence, self.columns
        ordered = self.value, self.expected, self.low, self.high
        return Predictions(*model, *ordered, has_known_term, no_rows, no_rows)

    @property
    def is_novel(self) -> Array:
        """Flags for the rows on which any rule that may abstain does."""
        return ~self.has_known_term | self.is_unfamiliar | self.is_out_of_distribution

    @property
    def is_labelled(self) -> Array:
        return np.ones(len(self), np.bool_) if self.withheld is None else ~self.withheld

    @property
    def flags(self) -> Array:
        """Each row's place in FLAGS."""
        abstained = 0 if self.withheld is None else 3 * self.withheld
        return np.where(self.has_known_term, np.where(self.is_unfamiliar, 2, abstained), 1)

    @property
    def best(self) -> Array:
        """Each row's label, where it has exactly one."""
        places = self.chosen.argmax(axis=1)
        return places if self.columns is None else self.columns[np.arange(len(places)), places]

    def labels(self, n_labels: int) -> Targets:
        """The chosen labels, also of the rows that are withheld."""
        rows, places = np.divmod(np.flatnonzero(self.chosen), self.chosen.shape[1])
        if self.columns is None:
            offsets = np.searchsorted(rows, np.arange(len(self) + 1))
            return Targets(offsets, places, n_labels, values=self.value)
        return Targets.from_pairs(rows, self.columns[rows, places], (len(self), n_labels))

    def as_positive(self, by_label: Array) -> Array:
        """Probabilities or flags, as a rule's positive class has them: a level, or any above."""
        if self.value is None:
            return by_label
        at_least = by_label.astype(np.float64) @ np.tri(by_label.shape[-1])
        return at_least.astype(by_label.dtype)

    def flags_of(self, labels: Targets) -> Array:
        """In the form of `chosen`: True where a row has that label."""
        return labels.dense() if self.columns is None else labels.has(self.columns)

    def at_places(self, by_label: Array) -> Array:
        """A value for each label, in a form that lines up with `chosen`."""
        return by_label if self.columns is None else by_label[self.columns]

    def top(self, count: int) -> tuple[Array, Array]:
        """Each row's most probable labels, and their probabilities."""
        places = np.argsort(-self.probabilities, axis=1, kind="stable")[:, :count].copy()
        labels = places if self.columns is None else np.take_along_axis(self.columns, places, 1)
        return labels, np.take_along_axis(self.probabilities, places, axis=1)

    def renumbered(self, numbers: Array, n_labels: int) -> Predictions:
        """Among `n_labels` labels, of which label k is now `numbers[k]`."""
        if self.columns is not None:
            return replace(self, columns=numbers[self.columns])
        probabilities = np.zeros((len(self), n_labels), self.probabilities.dtype)
        chosen = np.zeros(probabilities.shape, np.bool_)
        probabilities[:, numbers], chosen[:, numbers] = self.probabilities, self.chosen
        return replace(self, probabilities=probabilities, chosen=chosen, chosen_by_model=None)


def chance_of_all_labels(chosen: Array, probabilities: Array) -> Array:
    """Where labels are independent: the chance that the chosen ones are right, and no other is."""
    return np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)
