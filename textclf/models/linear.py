"""What logistic regression and the SVMs share: a loss over one weight matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Strength
from textclf.inference.scorers import Linear
from textclf.models.base import Context, Examples, Fitted, Model
from textclf.models.class_weights import ClassWeight, weights_of_rows
from textclf.optim.loop import minimize
from textclf.optim.objective.losses import Loss, Sigmoid
from textclf.optim.objective.parts import Part, Parts, Sums
from textclf.optim.objective.problem import Problem
from textclf.optim.summed import SummedLbfgs


@dataclass(frozen=True)
class LinearModel(Model):
    """A penalised linear model, which an optimizer fits. A subclass gives the loss."""

    handles_weights = handles_parts = True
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
        optimizer = context.optimizer
        if context.parts:
            optimizer = SummedLbfgs(
                optimizer.max_iter, optimizer.tol, False, _LossOfParts(self, context.parts)
            )
        solution = minimize(
            self.penalized(self.problem_of(train)),
            optimizer,
            watched=self.problem_of(context.watched) if context.watched else None,
            trace=context.trace,
            seed=context.seed,
        )
        weights, solved = solution.weights, solution.problem
        scorer = Linear(weights[:-1].astype(np.float32, copy=False), weights[-1].astype(np.float64))
        one_vs_rest = solved.exclusive and isinstance(solved.loss, Sigmoid)
        return Fitted(scorer, solution.report, one_vs_rest)

    def problem_of(self, examples: Examples) -> Problem:
        targets, task = examples.targets, examples.task
        row_weights = weights_of_rows(
            targets, examples.weights, examples.classes, self.class_weight
        )
        exclusive = not task.is_multilabel
        if task.is_binary(targets.shape[1]):
            targets, exclusive = targets[:, 1:].copy(), False
        loss = self.loss_for(exclusive)
        return Problem(examples.design, targets, loss, row_weights, exclusive=exclusive)


@dataclass(frozen=True, eq=False)
class _LossOfParts:
    """A model's loss with no penalty, summed over the parts. See `SummedLoss`."""

    model: LinearModel
    parts: Parts

    def at(self, weights: Array) -> tuple[float, Array]:
        (of_features,), others = self.parts.sum(_loss_and_gradient, self.model, weights)
        return float(others[0]), np.vstack([of_features, others[1:]], dtype=weights.dtype)

    @cached_property
    def moments(self) -> tuple[float, Array, Array]:
        (sums, squares), (total,) = self.parts.sum(_moments, self.model)
        return float(total), sums[:, 0], squares[:, 0]


def _loss_and_gradient(part: Part, model: LinearModel, weights: Array) -> Sums:
    own = weights.take(np.append(part.columns, -1), axis=0)
    problem = model.problem_of(part.examples)
    point = problem.at(own)
    gradient = problem.gradient(own, point.slopes)
    return [gradient[:-1]], np.append(point.data_loss, gradient[-1])


def _moments(part: Part, model: LinearModel) -> Sums:
    weights, matrix = model.problem_of(part.examples).row_weights, part.examples.design.matrix
    sums = [each.transposed_times(weights[:, None]) for each in (matrix, matrix.squared())]
    return sums, np.array([weights.sum()])
