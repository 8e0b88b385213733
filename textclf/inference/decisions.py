"""What a model makes of some rows: their probabilities, labels and confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets


@dataclass(frozen=True, eq=False)
class Decisions:
    """`chosen` flags the predicted labels, and `confidence` is the chance that all are right.

    `probabilities` and `chosen` are rows by labels. With many labels they are rows by places in
    a shortlist, and `columns` has the label at each place.
    """

    probabilities: Array
    chosen: Array
    confidence: Array
    columns: Array | None = field(default=None, kw_only=True)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts."""
        if len(parts) == 1:
            return parts[0]
        names = [name for name, value in vars(parts[0]).items() if value is not None]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], **arrays)

    def __len__(self) -> int:
        return len(self.confidence)

    def take(self, rows: Array) -> Self:
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})

    @property
    def best(self) -> Array:
        """Each row's label, where it has exactly one."""
        places = self.chosen.argmax(axis=1)
        return places if self.columns is None else self.columns[np.arange(len(places)), places]

    def predicted(self, n_labels: int) -> Targets:
        """The chosen labels."""
        rows, places = np.divmod(np.flatnonzero(self.chosen), self.chosen.shape[1])
        if self.columns is None:
            return Targets(np.searchsorted(rows, np.arange(len(self) + 1)), places, n_labels)
        return Targets.from_pairs(rows, self.columns[rows, places], (len(self), n_labels))

    def flags_of(self, labels: Targets) -> Array:
        """In the form of `chosen`: True where a row has that label."""
        return labels.dense() if self.columns is None else labels.has(self.columns)

    def top(self, count: int) -> tuple[Array, Array]:
        """Each row's most probable labels, and their probabilities."""
        ranked = self.probabilities if count else self.probabilities[:, :0]
        places = np.argsort(-ranked, axis=1, kind="stable")[:, :count].copy()
        labels = places if self.columns is None else np.take_along_axis(self.columns, places, 1)
        return labels, np.take_along_axis(self.probabilities, places, axis=1)

    def all_probabilities(self, n_labels: int, multilabel: bool) -> Array:
        """Rows by labels. Those off a shortlist share what is left, or for multi-label have 0."""
        if self.columns is None:
            return self.probabilities
        left = np.zeros(len(self)) if multilabel else self.unlisted_probability(n_labels)
        everything = np.repeat(left[:, None], n_labels, axis=1)
        np.put_along_axis(everything, self.columns, self.probabilities, axis=1)
        return everything

    def unlisted_probability(self, n_labels: int) -> Array:
        """Of each class that is off a row's shortlist."""
        left = np.maximum(1 - self.probabilities.sum(axis=1, dtype=np.float64), 0)
        return left / max(n_labels - self.probabilities.shape[1], 1)

    def renumbered(self, numbers: Array, n_labels: int) -> Decisions:
        """Among `n_labels` labels, of which label k is now `numbers[k]`."""
        if self.columns is not None:
            columns = numbers[self.columns]
            return Decisions(self.probabilities, self.chosen, self.confidence, columns=columns)
        probabilities = np.zeros((len(self), n_labels), self.probabilities.dtype)
        chosen = np.zeros(probabilities.shape, np.bool_)
        probabilities[:, numbers], chosen[:, numbers] = self.probabilities, self.chosen
        return Decisions(probabilities, chosen, self.confidence)


def confidence_of(chosen: Array, probabilities: Array, multilabel: bool) -> Array:
    """The chance that each row's chosen labels are right, and for multi-label no other is."""
    if_left_out = 1 - probabilities if multilabel else 1
    return np.asarray(np.where(chosen, probabilities, if_left_out).prod(axis=1))
