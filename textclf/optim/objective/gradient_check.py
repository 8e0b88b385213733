"""The analytic gradient against central finite differences."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.products import dot
from textclf.optim.objective.problem import Problem

_DIRECTIONS = 8
_STEP = 1e-5


def gradient_error(problem: Problem, weights: Array, seed: int) -> float:
    """|analytic - numeric| / |analytic + numeric| over random directions, in double precision.

    It is taken near `weights`, not at them: at an optimum both sides are only rounding.
    """
    random = np.random.default_rng(seed)
    origin = weights + 0.01 * random.standard_normal(weights.shape)
    gradient = problem.gradient(origin, problem.at(origin).slopes)

    def smooth_part(at: Array) -> float:
        part = problem.penalized(at)
        return problem.at(at).data_loss + problem.l2 / 2 * dot(part, part)

    analytic, numeric = np.empty((2, _DIRECTIONS))
    for trial in range(_DIRECTIONS):
        step = _STEP * np.asarray(random.standard_normal(weights.shape))
        analytic[trial] = dot(gradient, step)
        numeric[trial] = (smooth_part(origin + step) - smooth_part(origin - step)) / 2
    return float(np.linalg.norm(analytic - numeric) / np.linalg.norm(analytic + numeric))
