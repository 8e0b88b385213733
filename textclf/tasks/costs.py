"""The cheapest labels for each row, under `decision.costs`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import SettingError, suggest
from textclf.base.targets import Targets
from textclf.outputs.predictions import Predictions

ABSTAIN, ERROR = "abstain", "error"
FALSE_POSITIVE, FALSE_NEGATIVE = "false_positive", "false_negative"
_KINDS = ABSTAIN, ERROR, FALSE_POSITIVE, FALSE_NEGATIVE


class CostTable(ABC):
    """What each mistake costs. A more particular entry overrules a more general one."""

    def __init__(
        self, costs: Mapping[str, Any], classes: Sequence[str], positive: int | None
    ) -> None:
        named = [name for name in _KINDS if name in costs and not isinstance(costs[name], Mapping)]
        self._kinds = kinds = {name: _cost(costs[name], name) for name in named}
        for name in set(kinds) & set(classes):
            raise SettingError(
                f"In decision.costs, {name} could be the class of that name. Give that class's "
                f"costs by what it is mistaken for, as in {{{name}:{{OTHER:5}}}}."
            )
        self._by_class = {name: cost for name, cost in costs.items() if name not in kinds}
        self._classes, self._positive = classes, positive
        self._error = kinds.get(ERROR, 1.0)
        self._false_positive = kinds.get(FALSE_POSITIVE, self._error)
        self._false_negative = kinds.get(FALSE_NEGATIVE, self._error)
        self.of_abstaining = kinds.get(ABSTAIN)
        self._check()

    @abstractmethod
    def cheapest(self, predictions: Predictions) -> tuple[Array, Array]:
        """Flags for the labels with the least expected cost, and that cost."""

    @abstractmethod
    def of_rows(self, labels: Targets, predicted: Targets) -> Array:
        """What each row's predicted labels cost."""

    @abstractmethod
    def _check(self) -> None: ...


class LabelCosts(CostTable):
    """For several labels a row: each that is wrong or missing has a cost."""

    def cheapest(self, predictions: Predictions) -> tuple[Array, Array]:
        if_given = (1 - predictions.probabilities) * self._false_positive
        if_left_out = predictions.probabilities * self._false_negative
        return if_given < if_left_out, np.minimum(if_given, if_left_out).sum(axis=1)

    def of_rows(self, labels: Targets, predicted: Targets) -> Array:
        hits = np.diff(labels.shared_with(predicted).offsets)
        wrong, missing = np.diff(predicted.offsets) - hits, np.diff(labels.offsets) - hits
        return wrong * self._false_positive + missing * self._false_negative

    def _check(self) -> None:
        if self._by_class:
            raise SettingError(f"For multi-label, decision.costs takes only {', '.join(_KINDS)}.")


class ClassCosts(CostTable):
    """For one class a row: each pair of a true and a given class has a cost."""

    def cheapest(self, predictions: Predictions) -> tuple[Array, Array]:
        expected = self._expected(predictions.probabilities, predictions.columns)
        chosen = np.arange(expected.shape[1]) == (-expected).argmax(axis=1)[:, None]
        return chosen, expected.min(axis=1)

    def of_rows(self, labels: Targets, predicted: Targets) -> Array:
        return self._of_pairs(labels.codes, predicted.codes)

    def _of_pairs(self, true: Array, given: Array) -> Array:
        """The arrays broadcast."""
        costs = np.full(np.broadcast_shapes(true.shape, given.shape), self._error)
        if self._positive is not None:
            costs = np.where(given == self._positive, self._false_positive, costs)
            costs = np.where(true == self._positive, self._false_negative, costs)
        for name, entry in self._by_class.items():
            is_true = true == self._classes.index(name)
            if not isinstance(entry, Mapping):
                costs = np.where(is_true, entry, costs)
                continue
            for other, cost in entry.items():
                costs = np.where(is_true & (given == self._classes.index(str(other))), cost, costs)
        return np.where(true == given, 0, costs)

    def _expected(self, chances: Array, columns: Array | None) -> Array:
        if columns is None:
            classes = np.arange(chances.shape[1])
            return chances @ self._of_pairs(classes[:, None], classes)
        expected = self._error * (1 - chances.sum(axis=1, keepdims=True))  # of the unlisted classes
        for true, chance in zip(columns.T, chances.T, strict=True):
            expected = expected + chance[:, None] * self._of_pairs(true[:, None], columns)
        return expected

    def _check(self) -> None:
        if self._positive is None and {FALSE_POSITIVE, FALSE_NEGATIVE} & set(self._kinds):
            raise SettingError("false_positive and false_negative need decision.positive=CLASS.")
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
