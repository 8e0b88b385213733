"""What an optimizer is: settings, and a generator of states."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar

from textclf.base.arrays import Array
from textclf.base.settings import Count, NonNegative, Settings
from textclf.optim.objective.problem import Point, Problem


class Trait(Enum):
    """What a model's objective asks of an optimizer."""

    L1 = "an L1 or elastic-net penalty"
    UNPENALIZED = "an objective with no penalty"
    KINK = "the hinge loss, which is not smooth"


@dataclass(frozen=True, eq=False)
class State:
    """Where an optimizer stands after a step.

    `weights` may change with the next step. The loop computes what is None, if it needs it.
    """

    weights: Array
    gap: float | None = None  # how far the objective may be above its minimum, as a share of it
    objective: float | None = None
    gradient_norm: float | None = None

    @classmethod
    def at(cls, problem: Problem, weights: Array, point: Point, gradient: Array) -> State:
        objective = point.data_loss + problem.penalty(weights)
        norm = problem.gradient_norm(weights, gradient)
        if problem.l2 and not problem.l1:
            gap = norm * norm / (2 * problem.l2) + problem.intercept_gap(point, gradient)
            return cls(weights, problem.relative_gap(gap, objective), objective, norm)
        # With no L2 term nothing bounds the gap, so the mean gradient stands in for it.
        return cls(weights, norm / problem.total_weight, objective, norm)


@dataclass(frozen=True)
class EarlyStops:
    """Rules for stopping before convergence.

    The changes are in percent. `patience` needs a share of the rows to validate on.
    """

    grad_change: float = 0.0
    loss_change: float = 0.0
    patience: int | None = None
    validation_fraction: float = 0.0


@dataclass(frozen=True)
class Optimizer(Settings):
    """Settings that step towards a problem's minimum. The loop decides when to stop."""

    section = "optimizer"
    name: ClassVar[str]
    handles: ClassVar[frozenset[Trait]] = frozenset()
    # It gains from merging the columns that one row alone has, which is exact without L1.
    merges: ClassVar[bool] = False
    # It can follow centred columns; other optimizers get them uncentred, with the same optimum.
    centers: ClassVar[bool] = False

    max_iter: Count
    tol: NonNegative
    check_gradient: bool

    @property
    def early_stops(self) -> EarlyStops:
        return EarlyStops()

    @property
    def rate(self) -> float | None:
        """The learning rate, if it has one."""
        return None

    def pose(self, problem: Problem) -> Problem:
        """The problem that this optimizer solves when a model asks for `problem`."""
        return problem

    def solver(self, problem: Problem) -> Optimizer:
        """The optimizer that takes the steps."""
        return self

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        """The state at `weights`, then after each iteration. Ends only if no step helps."""
        raise NotImplementedError

    def advice_on_divergence(self) -> str:
        return "Use a smaller model.C, or vectorizer=tfidf."
