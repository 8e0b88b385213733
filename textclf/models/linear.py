"""What logistic regression and the SVMs share: a loss over one weight matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from textclf.base.settings import Strength
from textclf.inference.scorers import Linear
from textclf.models.base import Context, Examples, Fitted, Model
from textclf.models.class_weights import ClassWeight, weights_of_rows
from textclf.optim.loop import minimize
from textclf.optim.objective.losses import Loss, Sigmoid
from textclf.optim.objective.problem import Problem


@dataclass(frozen=True)
class LinearModel(Model):
    """A penalised linear model, which an optimizer fits. A subclass gives the loss."""

    handles_weights = True
    unused_groups = ()

    C: Strength
    class_weight: Literal["balanced"] | dict[str, Strength] | None

    @property
    def class_weighting(self) -> ClassWeight:
        return self.class_weight

    def loss_for(self, exclusive: bool) -> Loss:
        raise NotImplementedError

    def penalized(self, problem: Problem) -> Problem:
        raise NotImplementedError

    def fit(self, train: Examples, context: Context) -> Fitted:
        assert context.optimizer is not None
        solution = minimize(
            self.penalized(self._problem(train)),
            context.optimizer,
            watched=self._problem(context.watched) if context.watched else None,
            trace=context.trace,
            seed=context.seed,
        )
        weights, solved = solution.weights, solution.problem
        scorer = Linear(weights[:-1].astype(np.float32, copy=False), weights[-1].astype(np.float64))
        one_vs_rest = solved.exclusive and isinstance(solved.loss, Sigmoid)
        return Fitted(scorer, solution.report, one_vs_rest)

    def _problem(self, examples: Examples) -> Problem:
        targets, task = examples.targets, examples.task
        row_weights = weights_of_rows(
            targets, examples.weights, examples.classes, self.class_weight
        )
        exclusive = not task.is_multilabel
        if task.is_binary(targets.shape[1]):
            targets, exclusive = targets[:, 1:].copy(), False
        loss = self.loss_for(exclusive)
        return Problem(examples.design, targets, loss, row_weights, exclusive=exclusive)
