"""A cheap stand-in for the inverse Hessian, which evens out how fast the weights can move."""

from dataclasses import dataclass
from typing import Any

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
        sums = (matrix.transposed_times(by_row)[:, 0] for matrix in (design.features, squares))
        return cls.of_moments(problem, by_row.dtype, total, *sums)

    @classmethod
    def of_moments(
        cls, problem: Problem, dtype: Any, total: float, sums: Array, squares: Array
    ) -> Preconditioner:
        """From the rows' summed curvatures, and the features' sums and squares weighed by those."""
        means = sums / total
        diagonal = np.append(np.maximum(squares - total * means**2, 0), total)
        floor = problem.l2 or 1e-3 * float(diagonal.mean())
        if problem.design.center is not None:
            means = means - problem.design.center
        return cls(means.astype(dtype), ((floor + diagonal) ** -0.5).astype(dtype))

    def __call__(self, gradient: Array, out: Array | None = None) -> Array:
        out = np.empty_like(gradient) if out is None else out
        centre_and_scale(gradient, self.means, self.scales, out)
        return out
