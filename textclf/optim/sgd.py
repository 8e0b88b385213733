"""Mini-batch stochastic gradient descent. One iteration is one shuffled epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Count
from textclf.kernels.minibatch import epoch
from textclf.optim.base import State
from textclf.optim.design import Design
from textclf.optim.gd import RateOptimizer
from textclf.optim.problem import Problem

_INTERCEPT_RATE = 0.03  # it is in every row, so at the words' rate it would be all noise


@dataclass(frozen=True)
class Sgd(RateOptimizer):
    """optimizer=sgd: mini-batch stochastic gradient descent."""

    name = "sgd"

    batch_size: Count

    def stable_rate(self, problem: Problem) -> float:
        """As for descent, with the curvature that the noise of a batch adds."""
        design = Design(problem.design.matrix)
        noise = float(np.mean(problem.row_weights * design.squared_lengths)) / self.batch_size
        curvature = problem.loss.most_curvature * (design.stretch(_INTERCEPT_RATE) + noise)
        return 1.5 / (curvature + problem.l2 / problem.total_weight)

    def memory(self, weights: Array) -> tuple[Array, Array]:
        """The moments and decays of `minibatch.epoch`."""
        return np.zeros((1, 0, 0), weights.dtype), np.ones((0, 2))

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        matrix, size = problem.design.matrix, min(self.batch_size, len(problem.targets))
        # Scaled so that a batch's gradient is that of the mean loss.
        scale = len(matrix) / problem.total_weight / size
        found, frequency = matrix.survey(np.arange(len(matrix)))
        shares = np.zeros(len(weights))
        shares[found] = problem.l2 * scale / frequency
        if problem.penalize_intercept:
            shares[-1] = _INTERCEPT_RATE * problem.l2 * scale / math.ceil(len(matrix) / size)
        rows = *matrix.arrays, np.ascontiguousarray(problem.targets), problem.row_weights * scale
        fixed = *rows, problem.loss.dual_kind, shares, _INTERCEPT_RATE, size
        random, (moments, decays) = np.random.default_rng(seed), self.memory(weights)
        previous, settling = None, max(self.tol, self.loss_change / 100)
        for number in count(1):
            point = problem.at(weights)
            objective = point.data_loss + problem.penalty(weights)
            # The gradient costs a third of an epoch, and no rule needs it while the loss falls.
            if (
                previous
                and not self.grad_change
                and abs(previous - objective) > settling * previous
            ):
                yield State(weights, objective=objective)
            else:
                yield State.at(problem, weights, point, problem.gradient(weights, point.slopes))
            previous = objective
            # At a constant rate the noise of the batches would never die down.
            rate = self.rate / math.sqrt(number)
            epoch(*fixed, random.permutation(len(matrix)), rate, weights, moments, decays)
