"""What a user wants of a model's labels: a precision, a recall, or the least cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from textclf.base.errors import SettingError, suggest
from textclf.data.labels.names import label_key
from textclf.tasks.base import Task
from textclf.tasks.costs import CostTable

NONE = "none"  # as an override of the positive class, drops the saved rule


@dataclass(frozen=True, eq=False)
class Goal:
    """What the user wants of the labels. With no field set, they are the model's own."""

    positive: str | None = None
    precision: float | None = None
    recall: float | None = None
    costs: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for name, share in ("precision", self.precision), ("recall", self.recall):
            if share is not None and not (isinstance(share, Real) and 0 < share < 1):
                raise SettingError(
                    f"The {name} must be between 0 and 1, such as 0.95, not {share!r}."
                )
        if sum(bool(goal) for goal in (self.precision, self.recall, self.costs)) > 1:
            raise SettingError("A decision rule has one goal: a precision, a recall or costs.")

    @property
    def is_set(self) -> bool:
        return bool(self.precision or self.recall or self.costs)

    def __str__(self) -> str:
        """Such as `a precision of 0.95`."""
        if self.costs:
            return "the least cost"
        return (
            f"a {'precision' if self.precision else 'recall'} of {self.precision or self.recall:g}"
        )

    def overridden(
        self, positive: Any, precision: Any, recall: Any, classes: Sequence[str]
    ) -> Goal:
        """A new goal replaces the saved one, and keeps its class unless another is named."""
        goal = self
        if precision is not None or recall is not None:
            goal = Goal(self.positive, precision, recall)
        if positive is None:
            return goal
        if positive == NONE and not (NONE in classes and goal is not self):
            return Goal(None, precision, recall)
        if not goal.is_set:
            raise SettingError("A positive class needs a precision or a recall to aim for.")
        return replace(goal, positive=str(positive))

    def positive_among(self, classes: Sequence[str], task: Task) -> int | None:
        """The positive class's number. Its letter case matters only if two classes differ by it."""
        if self.positive is None:
            return None
        if self.positive in classes:
            return classes.index(self.positive)
        if (k := task.class_at(self.positive)) is not None:
            return k
        keys = [label_key(name, False) for name in classes]
        if keys.count(label_key(self.positive, False)) != 1:
            hint = suggest(self.positive, classes)
            raise SettingError(
                f"The positive class {self.positive!r} is not one of the classes. {hint}"
            )
        return keys.index(label_key(self.positive, False))

    def check(self, classes: Sequence[str], task: Task) -> None:
        """Raise if it cannot apply to these classes."""
        if (positive := self.positive_among(classes, task)) is None and self.recall:
            task.require("recall of all classes")
        if positive == 0:
            task.require("the first class as positive")
        self.cost_table(classes, task)

    def cost_table(self, classes: Sequence[str], task: Task) -> CostTable | None:
        return (
            task.costs(self.costs, classes, self.positive_among(classes, task))
            if self.costs
            else None
        )
