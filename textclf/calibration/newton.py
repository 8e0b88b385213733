"""Newton's method for a calibration's few parameters, of which a blend's weights are not negative.

Importing scipy.optimize would add 0.3 s to every run, a sixth of a whole job.
"""

from typing import Protocol

import numpy as np

from textclf.base.arrays import Array
from textclf.outputs.logits import sigmoid

_CURVE_PRIOR = 5.0  # draws the curve towards no change, where rows are few


class LogLoss(Protocol):
    """A penalised log loss, as a function of a vector of parameters."""

    def evaluate(self, point: Array) -> tuple[float, Array]:
        """The loss, and the probabilities."""

    def step(self, point: Array, probabilities: Array) -> tuple[Array, float]:
        """Newton's step, and its decrement."""


def solve(problem: LogLoss, point: Array, n_weights: int, tolerance: float) -> Array:
    """From this start, with backtracking. The first `n_weights` parameters stay at 0 or above."""
    floors = np.where(np.arange(len(point)) < n_weights, 0, -np.inf)
    loss, probabilities = problem.evaluate(point)
    for _ in range(50):
        step, decrement = problem.step(point, probabilities)
        if decrement < tolerance:
            break
        for size in 0.5 ** np.arange(20):
            trial = np.maximum(point + size * step, floors)
            trial_loss, trial_probabilities = problem.evaluate(trial)
            if trial_loss < loss:
                point, loss, probabilities = trial, trial_loss, trial_probabilities
                break
        else:
            break
    return point


def bounded_step(hessian: Array, gradient: Array, weights: Array) -> Array:
    """Newton's step, holding at 0 the weights that it would take below."""
    free = (weights > 0) | (gradient < 0)
    while True:
        step = -weights * ~free
        pull = gradient[free] + hessian[free] @ step
        step[free] = -np.linalg.lstsq(hessian[np.ix_(free, free)], pull)[0]
        below = free & (weights + step < 0)
        if not below.any():
            return np.asarray(step)
        # The first to reach 0 along the step.
        free[np.flatnonzero(below)[np.argmax(weights[below] / step[below])]] = False


def fit_curve(log_odds: Array, right: Array) -> Array | None:
    """Platt scaling of claimed log odds: a slope and an intercept, or None if it would fall."""
    features, identity = np.c_[log_odds, np.ones(len(right))], np.array([1.0, 0.0])
    # From a flat start, Newton's steps on a logistic loss do not overshoot.
    curve = np.zeros(2)
    for _ in range(20):
        claimed = sigmoid(features @ curve)
        gradient = (claimed - right) @ features + _CURVE_PRIOR * (curve - identity)
        hessian = (features.T * (claimed * (1 - claimed))) @ features + _CURVE_PRIOR * np.eye(2)
        step = np.linalg.solve(hessian, gradient)
        curve -= step
        if np.abs(step).max() < 1e-2:
            break
    return curve if curve[0] > 0 else None
