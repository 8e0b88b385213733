"""Selection by least squares with an L1 or elastic-net penalty."""

from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.settings import Positive, Share
from textclf.features.selectors.base import Selection, TrainingRows, largest
from textclf.features.selectors.univariate import Supervised
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.sparse import Sparse
from textclf.optim.coordinate import Coordinate
from textclf.optim.loop import minimize
from textclf.optim.objective.design import Design
from textclf.optim.objective.losses import SquaredError
from textclf.optim.objective.problem import Problem

_SOLVER = Coordinate(max_iter=200, tol=1e-5, check_gradient=False)
_PATH_STEP, _PATH_LENGTH = 0.7, 26  # down to a ten-thousandth of the first penalty


@dataclass(frozen=True)
class ElasticNet(Supervised):
    """Lowers the penalty until `k` terms have a weight, or uses `alpha`, as scikit-learn's."""

    alpha: Positive | None
    l1_ratio: Share

    @property
    def overrules(self) -> dict[str, str]:
        return {} if self.alpha is None else {"selector.k": "a fixed selector.alpha"}

    def select(self, training: TrainingRows) -> Selection:
        matrix, responses = training.matrix, self.responses(training)
        responses = (responses - responses.mean(axis=0)).astype(np.float32)
        screened = _Screened(matrix, responses)
        if self.alpha is None:
            penalties = screened.pull.max() * _PATH_STEP ** np.arange(1, _PATH_LENGTH + 1)
        else:
            penalties = np.array([self.alpha * self.l1_ratio * len(matrix)])
        for l1 in penalties[penalties > 0].tolist():
            screened.solve(l1, l1 * (1 / self.l1_ratio - 1))
            if np.count_nonzero(screened.sizes) >= self.k:
                break
        if not (used := int(np.count_nonzero(screened.sizes))):
            raise DataError("The selector kept no term. Lower selector.alpha, or set it to null.")
        kept = largest(screened.sizes, min(used, self.k) if self.alpha is None else used)
        return Selection(ColumnTransform.keeping(kept, matrix.width), screened.sizes)


class _Screened:
    """Solves on the few columns that pull against the penalty, and checks that no other does."""

    def __init__(self, matrix: Sparse, responses: Array) -> None:
        self.matrix = matrix
        self.problem = Problem(Design(matrix), responses, SquaredError(), np.ones(len(matrix)))
        self.columns = np.empty(0, np.int64)
        self.weights = np.zeros((1, responses.shape[1]), np.float32)
        self.sizes = np.zeros(matrix.width)
        self._measure_pull(responses)

    def solve(self, l1: float, l2: float) -> None:
        while True:
            # The margin lets in most of the columns that the next penalty will want.
            if (self.pull > l1).any():
                self._admit(np.flatnonzero(self.pull > _PATH_STEP * l1))
            if not len(self.columns):
                return
            problem = replace(self.problem, l1=l1, l2=l2)
            self.weights = minimize(problem, _SOLVER, start=self.weights).weights
            self.sizes[self.columns] = np.abs(self.weights[:-1]).max(axis=1)
            self._measure_pull(problem.at(self.weights).slopes)
            if not (self.pull > l1).any():
                return

    def _admit(self, columns: Array) -> None:
        self.columns = np.append(self.columns, columns)
        zeros = np.zeros((len(columns), self.weights.shape[1]), np.float32)
        self.weights = np.vstack([self.weights[:-1], zeros, self.weights[-1:]])
        narrow = ColumnTransform.keeping(self.columns, self.matrix.width)(self.matrix)
        self.problem = replace(self.problem, design=Design(narrow))

    def _measure_pull(self, residuals: Array) -> None:
        """Of the columns that are not yet admitted."""
        self.pull = np.abs(self.matrix.transposed_times(residuals)).max(axis=1)
        self.pull[self.columns] = 0
