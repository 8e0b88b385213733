"""Picks the fastest optimizer that suits the problem."""

from dataclasses import dataclass

import numpy as np

from textclf.optim.base import Optimizer, Trait
from textclf.optim.coordinate import Coordinate
from textclf.optim.dual_cd import DualCd
from textclf.optim.lbfgs import Lbfgs
from textclf.optim.newton_cg import NewtonCg
from textclf.optim.objective.losses import Hinge, SquaredHinge
from textclf.optim.objective.problem import Problem

# The dual is slow only where C * |x|^2 is large and many rows compete for each column.
_STIFF, _CROWDED, _TALL = 100.0, 200, 10
_HINGE_CURVATURE = 8.0  # of the squared hinge, against the most that a logistic loss has


@dataclass(frozen=True)
class Auto(Optimizer):
    """optimizer=auto: picks the fastest optimizer for the problem."""

    name = "auto"
    handles = frozenset(Trait)

    def solver(self, problem: Problem) -> Optimizer:
        return _fastest(problem)(self.max_iter, self.tol, self.check_gradient)


def _fastest(problem: Problem) -> type[Optimizer]:
    if problem.l1:
        return Coordinate
    if not problem.l2:
        return Lbfgs
    if isinstance(problem.loss, Hinge):
        return DualCd
    if problem.design.is_dense:
        return NewtonCg  # its steps are matrix products
    stiffness = np.mean(problem.row_weights * problem.design.squared_lengths) / problem.l2
    if isinstance(problem.loss, SquaredHinge):
        stiffness *= _HINGE_CURVATURE
    matrix = problem.design.matrix
    crowded = len(matrix.values) > _CROWDED * matrix.width or len(matrix) > _TALL * matrix.width
    return NewtonCg if crowded and stiffness > _STIFF else DualCd
