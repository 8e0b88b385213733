"""Mini-batch stochastic gradient descent. One iteration is one shuffled epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from textclf.base.settings import Count
from textclf.base.strings import Array
from textclf.kernels.minibatch import update_touched
from textclf.optim.base import State
from textclf.optim.design import Design
from textclf.optim.gd import RateOptimizer
from textclf.optim.problem import Problem

_INTERCEPT_RATE = 0.03  # it is in every row, so at the words' rate it would be all noise


@dataclass(frozen=True)
class Sgd(RateOptimizer):
    name = "sgd"

    batch_size: Count

    def stable_rate(self, problem: Problem) -> float:
        """As for descent, with the curvature that the noise of a batch adds."""
        design = Design(problem.design.matrix)
        noise = float(np.mean(problem.row_weights * design.squared_lengths)) / self.batch_size
        curvature = problem.loss.most_curvature * (design.stretch(_INTERCEPT_RATE) + noise)
        return 1.5 / (curvature + problem.l2 / problem.total_weight)

    def moments(self, weights: Array) -> Array:
        return np.zeros((0, 2, weights.shape[1]), weights.dtype)

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        matrix, size = problem.design.matrix, min(self.batch_size, len(problem.targets))
        # Scaled so that a batch's gradient is that of the mean loss.
        scale = len(matrix) / problem.total_weight / size
        row_weights = (problem.row_weights * scale).astype(weights.dtype)[:, None]
        occurrences = np.append(np.bincount(matrix.indices, minlength=matrix.width), 1)
        shares = problem.l2 * scale / np.maximum(occurrences, 1)
        shares[-1] *= _INTERCEPT_RATE * problem.penalize_intercept / math.ceil(len(matrix) / size)
        intercept = np.array([matrix.width], np.int32)
        pending, visits = np.zeros(len(weights)), np.zeros(len(weights), np.int64)
        gradient, moments = problem.zeros(), self.moments(weights)
        random, epoch = np.random.default_rng(seed), 0
        while True:
            point = problem.at(weights)
            yield State.at(problem, weights, point, problem.gradient(weights, point.slopes))
            epoch += 1
            order = random.permutation(len(matrix))
            shuffled = matrix.take(order)
            for first in range(0, len(order), size):
                rows, batch = (
                    order[first : first + size],
                    Design(shuffled.slice(first, first + size)),
                )
                _, slopes = problem.loss.evaluate(batch.scores(weights), problem.targets[rows])
                batch.add_gradient(slopes * row_weights[rows], gradient)
                gradient[-1] *= _INTERCEPT_RATE
                touched = np.concatenate([batch.matrix.indices, intercept])
                # At a constant rate the noise of the batches would never die down.
                rate = self.rate / math.sqrt(epoch)
                update_touched(touched, shares, pending, gradient, rate, weights, moments, visits)
