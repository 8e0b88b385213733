"""The linear SVM of scikit-learn's LinearSVC: one-vs-rest, with the intercept penalised."""

from dataclasses import dataclass, replace
from typing import Literal

from textclf.base.errors import IncompatibleError
from textclf.models.linear import LinearModel
from textclf.optim.base import Trait
from textclf.optim.objective.losses import Hinge, Loss, SquaredHinge
from textclf.optim.objective.problem import Problem


@dataclass(frozen=True)
class Svm(LinearModel):
    """model=svm: a linear support vector machine."""

    loss: Literal["squared_hinge", "hinge"]
    penalty: Literal["l2", "l1"]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.traits) > 1:
            raise IncompatibleError("model.penalty=l1 needs model.loss=squared_hinge.")

    @property
    def traits(self) -> frozenset[Trait]:
        wanted = {Trait.KINK: self.loss == "hinge", Trait.L1: self.penalty == "l1"}
        return frozenset(trait for trait in wanted if wanted[trait])

    def loss_for(self, exclusive: bool) -> Loss:
        return Hinge() if self.loss == "hinge" else SquaredHinge()

    def penalized(self, problem: Problem) -> Problem:
        l1, l2 = (1 / self.C, 0.0) if self.penalty == "l1" else (0.0, 1 / self.C)
        return replace(problem, l1=l1, l2=l2, penalize_intercept=True)
