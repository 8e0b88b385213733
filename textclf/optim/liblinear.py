"""LIBLINEAR's problem, on our own solvers: one-vs-rest, with the intercept penalised."""

from dataclasses import dataclass, replace

from textclf.optim.auto import Auto
from textclf.optim.base import Trait
from textclf.optim.objective.losses import Sigmoid, Softmax
from textclf.optim.objective.problem import Problem


@dataclass(frozen=True)
class Liblinear(Auto):
    """optimizer=liblinear: the problem that LIBLINEAR solves, with a penalised intercept."""

    name = "liblinear"
    handles = frozenset({Trait.L1, Trait.KINK})

    @property
    def overrules(self) -> dict[str, str]:
        return {"model.multiclass": "optimizer=liblinear, which is always one-vs-rest"}

    def pose(self, problem: Problem) -> Problem:
        loss = Sigmoid() if isinstance(problem.loss, Softmax) else problem.loss
        return replace(problem, loss=loss, penalize_intercept=True)
