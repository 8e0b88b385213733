"""The best step along a direction. Scores are linear in it, so no trial needs the matrix."""

from textclf.base.arrays import Array
from textclf.kernels.products import add_scaled, dot
from textclf.optim.objective.problem import Point, Problem

_TRIALS = 30
_FLAT_ENOUGH = 0.3


def advance(problem: Problem, weights: Array, point: Point, direction: Array) -> Point | None:
    """Move `weights` in place to where the slope has mostly gone; None if it is not downhill.

    `direction` is scaled in place to the step that was taken.
    Slopes are compared, not values, because they keep their precision near the optimum.
    """
    change = problem.design.scores(direction)
    weighed = problem.weighed(change)
    along = problem.penalized(direction)
    linear = problem.l2 * dot(problem.penalized(weights), along)
    quadratic = problem.l2 * dot(along, along)
    first_slope = dot(point.slopes, weighed) + linear
    if not first_slope < 0:
        return None
    low, high, step = 0.0, float("inf"), 1.0
    for _ in range(_TRIALS):
        reached = problem.at_scores(point.scores + change.dtype.type(step) * change)
        slope = dot(reached.slopes, weighed) + linear + step * quadratic
        rise = reached.data_loss - point.data_loss + step * (linear + step * quadratic / 2)
        if abs(slope) <= -_FLAT_ENOUGH * first_slope and rise <= 1e-6 * point.data_loss:
            if step != 1:
                direction *= step
            add_scaled(weights, direction, 1.0)
            return reached
        low, high = (step, high) if slope < 0 else (low, step)
        curvature = dot(problem.loss.bend(reached.slopes, problem.targets, change), weighed)
        newton = step - slope / max(curvature + quadratic, 1e-300)
        step = newton if low < newton < min(high, 1e3 * step) else min((low + high) / 2, 10 * step)
    return None
