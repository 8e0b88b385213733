"""Mini-batch stochastic gradient descent. One iteration is one shuffled epoch."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Count
from textclf.kernels.minibatch import sgd_epoch
from textclf.optim.base import State
from textclf.optim.gd import SAFE_STEP, RateOptimizer
from textclf.optim.objective.design import Design
from textclf.optim.objective.problem import Problem

INTERCEPT_RATE = 0.01  # it is in every row, so at the words' rate it would be all noise
_HARMLESS_STEP = 0.25  # over the curvature; the intercept may always move this fast
_SAMPLE_ROWS = 2_000  # tell the curvature well enough, and err towards a smaller rate


@dataclass(frozen=True)
class Sgd(RateOptimizer):
    """optimizer=sgd: mini-batch stochastic gradient descent."""

    name = "sgd"

    batch_size: Count

    def stable_rate(self, problem: Problem) -> float:
        """As for descent, with the curvature that the noise of a batch adds."""
        matrix = problem.design.matrix
        rows = np.arange(0, len(matrix), len(matrix) // _SAMPLE_ROWS + 1)
        sample = Design(matrix.take(rows))
        lengths = problem.row_weights * problem.design.squared_lengths
        noise = float(lengths.mean()) / self.batch_size
        curvature = problem.loss.most_curvature * (sample.stretch(INTERCEPT_RATE) + noise)
        return SAFE_STEP / (curvature + problem.l2 / problem.total_weight)

    def epochs(self, problem: Problem, weights: Array) -> Callable[..., None]:
        """A kernel of `minibatch`, with the arguments that are its own."""
        row_penalty = problem.l2 * self._row_share(problem) / len(problem.targets)
        intercept_penalty = row_penalty if problem.penalize_intercept else 0.0
        return partial(sgd_epoch, row_penalty=row_penalty, intercept_penalty=intercept_penalty)

    def rates(self, problem: Problem, epoch: int) -> tuple[float, float]:
        """The weights' rate in this epoch, and the intercept's as a multiple of it.

        At a constant rate, the noise of the batches would never die down. Under a penalty, the
        weights' rate soon falls as the number of steps grows (Bottou's schedule).
        """
        shrinking = self.rate * problem.l2 * self._row_share(problem)  # in one epoch
        rate = self.rate / (math.sqrt(epoch) + shrinking * (epoch - 1) / 2)
        harmless = min(self.rate, _HARMLESS_STEP / problem.loss.most_curvature)
        of_intercept = max(INTERCEPT_RATE * self.rate, harmless) / math.sqrt(epoch)
        return rate, of_intercept / rate

    def _size(self, problem: Problem) -> int:
        return min(self.batch_size, len(problem.targets))

    def _row_share(self, problem: Problem) -> float:
        """Makes a batch's gradient that of the mean objective."""
        return len(problem.targets) / problem.total_weight / self._size(problem)

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        matrix, targets = problem.design.matrix, np.ascontiguousarray(problem.targets)
        rows = *matrix.arrays, targets, problem.row_weights * self._row_share(problem)
        fixed = *rows, problem.loss.dual_kind, self._size(problem)
        random, epoch = np.random.default_rng(seed), self.epochs(problem, weights)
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
            epoch(*fixed, random.permutation(len(matrix)), *self.rates(problem, number), weights)
