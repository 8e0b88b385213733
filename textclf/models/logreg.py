"""Logistic regression: binary, softmax, one-vs-rest and multi-label."""

from dataclasses import dataclass, replace
from typing import Literal

from textclf.base.settings import Share
from textclf.models.linear import LinearModel
from textclf.optim.base import Trait
from textclf.optim.objective.losses import Loss, Sigmoid, Softmax
from textclf.optim.objective.problem import Problem


@dataclass(frozen=True)
class LogisticRegression(LinearModel):
    """model=logreg: logistic regression."""

    penalty: Literal["l2", "l1", "elasticnet", "none"] | None
    l1_ratio: Share
    multiclass: Literal["softmax", "ovr"]

    @property
    def traits(self) -> frozenset[Trait]:
        if self.penalty in ("none", None):
            return frozenset({Trait.UNPENALIZED})
        return frozenset() if self.penalty == "l2" else frozenset({Trait.L1})

    @property
    def overrules(self) -> dict[str, str]:
        idle = {
            "model.l1_ratio": self.penalty != "elasticnet",
            "model.C": Trait.UNPENALIZED in self.traits,
        }
        return {key: f"model.penalty={self.penalty or 'none'}" for key in idle if idle[key]}

    def loss_for(self, exclusive: bool) -> Loss:
        return Softmax() if exclusive and self.multiclass == "softmax" else Sigmoid()

    def penalized(self, problem: Problem) -> Problem:
        if self.penalty in ("none", None):
            return problem
        ratio = {"l2": 0.0, "l1": 1.0, "elasticnet": self.l1_ratio}[self.penalty]
        return replace(problem, l1=ratio / self.C, l2=(1 - ratio) / self.C)
