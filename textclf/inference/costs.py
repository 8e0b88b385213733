"""The cheapest action for each row, under `decision.costs`."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import SettingError, suggest
from textclf.inference.decisions import Decisions

Costs = Mapping[str, Any]
ABSTAIN, ERROR = "abstain", "error"
FALSE_POSITIVE, FALSE_NEGATIVE = "false_positive", "false_negative"
_KINDS = ABSTAIN, ERROR, FALSE_POSITIVE, FALSE_NEGATIVE


class CostTable:
    """What each mistake costs. A more particular entry overrules a more general one."""

    def __init__(
        self, costs: Costs, classes: Sequence[str], positive: int | None, multilabel: bool
    ) -> None:
        named = [name for name in _KINDS if name in costs and not isinstance(costs[name], Mapping)]
        kinds = {name: _cost(costs[name], name) for name in named}
        for name in set(kinds) & set(classes):
            raise SettingError(
                f"In decision.costs, {name} could be the class of that name. Give that class's "
                f"costs by what it is mistaken for, as in {{{name}:{{OTHER:5}}}}."
            )
        self._by_class = {name: cost for name, cost in costs.items() if name not in kinds}
        self._classes, self._positive, self._multilabel = classes, positive, multilabel
        self._error = kinds.get(ERROR, 1.0)
        self._sides = {
            side: kinds.get(side, self._error) for side in (FALSE_POSITIVE, FALSE_NEGATIVE)
        }
        self.of_abstaining = kinds.get(ABSTAIN)
        if multilabel and self._by_class:
            raise SettingError(f"For multi-label, decision.costs takes only {', '.join(_KINDS)}.")
        if positive is None and not multilabel and set(kinds) & set(self._sides):
            raise SettingError("false_positive and false_negative need decision.positive=CLASS.")
        self._check_classes()

    def cheapest(self, decided: Decisions) -> tuple[Array, Array]:
        """Flags for the labels with the least expected cost, and that cost."""
        chances = decided.probabilities
        if self._multilabel:
            if_given = (1 - chances) * self._sides[FALSE_POSITIVE]
            if_left_out = chances * self._sides[FALSE_NEGATIVE]
            expected = np.minimum(if_given, if_left_out).sum(axis=1)
            return if_given < if_left_out, expected
        expected = self._expected(decided)
        chosen = np.arange(chances.shape[1]) == expected.argmin(axis=1)[:, None]
        return chosen, expected.min(axis=1)

    def of_rows(self, true: Array, given: Array) -> Array:
        """For one label a row: what giving these labels costs. The arrays broadcast."""
        costs = np.full(np.broadcast_shapes(true.shape, given.shape), self._error)
        if self._positive is not None:
            costs = np.where(given == self._positive, self._sides[FALSE_POSITIVE], costs)
            costs = np.where(true == self._positive, self._sides[FALSE_NEGATIVE], costs)
        for name, entry in self._by_class.items():
            is_true = true == self._classes.index(name)
            if not isinstance(entry, Mapping):
                costs = np.where(is_true, entry, costs)
                continue
            for other, cost in entry.items():
                costs = np.where(is_true & (given == self._classes.index(str(other))), cost, costs)
        return np.where(true == given, 0, costs)

    def of_mistakes(self, false_positives: Array, false_negatives: Array) -> Array:
        """For multi-label: what these numbers of wrong and missing labels cost."""
        return (
            false_positives * self._sides[FALSE_POSITIVE]
            + false_negatives * self._sides[FALSE_NEGATIVE]
        )

    def _expected(self, decided: Decisions) -> Array:
        chances, columns = decided.probabilities, decided.columns
        if columns is None:
            classes = np.arange(chances.shape[1])
            return np.asarray(chances @ self.of_rows(classes[:, None], classes))
        expected = self._error * (1 - chances.sum(axis=1, keepdims=True))  # of the unlisted classes
        for true, chance in zip(columns.T, chances.T, strict=True):
            expected = expected + chance[:, None] * self.of_rows(true[:, None], columns)
        return np.asarray(expected)

    def _check_classes(self) -> None:
        for name, entry in self._by_class.items():
            by_label = entry if isinstance(entry, Mapping) else {name: entry}
            for label, cost in by_label.items():
                _cost(cost, name)
                for unknown in {name, str(label)} - set(self._classes):
                    hint = suggest(unknown, [*self._classes, *_KINDS])
                    raise SettingError(f"decision.costs has no use for {unknown!r}. {hint}")


def _cost(value: Any, name: str) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and isfinite(value) and value >= 0):
        raise SettingError(f"The cost of {name} must be a number of at least 0, not {value!r}.")
    return float(value)
