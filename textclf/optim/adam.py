"""Adam, lazily: a column's moments move only in the batches where it occurs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.minibatch import adam_epoch
from textclf.optim.objective.problem import Problem
from textclf.optim.sgd import INTERCEPT_RATE, Sgd


@dataclass(frozen=True)
class Adam(Sgd):
    """optimizer=adam: mini-batch steps scaled by running moments of the gradient."""

    name = "adam"

    def stable_rate(self, problem: Problem) -> float:
        """Each weight moves by about the rate, so longer rows need a smaller one."""
        return 0.05 / max(float(np.sqrt(problem.design.squared_lengths.mean())), 1.0)

    def rates(self, problem: Problem, epoch: int) -> tuple[float, float]:
        return self.rate / math.sqrt(epoch), INTERCEPT_RATE

    def epochs(self, problem: Problem, weights: Array) -> Callable[..., None]:
        matrix, penalty = problem.design.matrix, problem.l2 * self._row_share(problem)
        found, frequency = matrix.survey(np.arange(len(matrix)))
        shares = np.zeros(len(weights))
        shares[found] = penalty / frequency
        if problem.penalize_intercept:
            shares[-1] = INTERCEPT_RATE * penalty / math.ceil(len(matrix) / self._size(problem))
        moments, decays = np.zeros((3, *weights.shape), weights.dtype), np.ones((len(weights), 2))
        return partial(adam_epoch, shares=shares, moments=moments, decays=decays)
