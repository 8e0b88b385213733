"""Adam, lazily: a column's moments move only in the batches where it occurs."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.optim.problem import Problem
from textclf.optim.sgd import Sgd


@dataclass(frozen=True)
class Adam(Sgd):
    """optimizer=adam: mini-batch steps scaled by running moments of the gradient."""

    name = "adam"

    def stable_rate(self, problem: Problem) -> float:
        """Each weight moves by about the rate, so longer rows need a smaller one."""
        return 0.05 / max(float(np.sqrt(problem.design.squared_lengths.mean())), 1.0)

    def memory(self, weights: Array) -> tuple[Array, Array]:
        return np.zeros((3, *weights.shape), weights.dtype), np.ones((len(weights), 2))
