"""A cheap stand-in for the inverse Hessian, which evens out how fast the weights can move."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array, row_sum
from textclf.kernels.dense import Matrix
from textclf.kernels.products import centre_and_scale
from textclf.optim.objective.problem import Point, Problem


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """Turns a gradient into the step that it would be if the columns were centred and scaled.

    Centring parts the weights from the intercept. The objective and its optimum stay the same.
    """

    means: Array  # of the columns
    scales: Array  # of each column's step, then of the intercept's

    @classmethod
    def at(cls, problem: Problem, point: Point, squares: Matrix) -> Preconditioner:
        """Scales of 1 / sqrt(the Hessian's diagonal). `squares` are those of the features.

        The full inverse of the diagonal would scatter the many eigenvalues that equal the penalty.
        """
        design = problem.design
        # One curvature for all classes keeps a softmax's rows of weights summing to zero.
        by_row = problem.weighed(problem.loss.curvature(point.slopes, problem.targets))
        by_row = row_sum(by_row)[:, None] / by_row.dtype.type(by_row.shape[1])
        total = float(by_row.sum()) + 1e-30
        means = design.features.transposed_times(by_row)[:, 0] / total
        spreads = np.maximum(squares.transposed_times(by_row)[:, 0] - total * means**2, 0)
        diagonal = np.append(spreads, total)
        floor = problem.l2 or 1e-3 * float(diagonal.mean())
        if design.center is not None:
            means = means - design.center
        return cls(means.astype(by_row.dtype), ((floor + diagonal) ** -0.5).astype(by_row.dtype))

    def __call__(self, gradient: Array, out: Array | None = None) -> Array:
        out = np.empty_like(gradient) if out is None else out
        centre_and_scale(gradient, self.means, self.scales, out)
        return out
