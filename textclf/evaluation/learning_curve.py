"""What more labelled rows would give, from a model's scores on parts of those that it has.

The error falls as a power law: floor + size * rows ** -exponent (Cortes et al. 1994). Five noisy
points do not fix three numbers, so each floor and exponent on a grid is weighed by its fit.
"""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.intervals import Estimate
from textclf.evaluation.metrics import LOWER_IS_BETTER

FEWEST_POINTS = 3
_EXPONENTS = np.linspace(0.05, 1.0, 39)  # 1 is the fastest that theory allows
_FLOORS = np.linspace(0.0, 0.98, 50)  # as shares of the least error
# The points share their held-out rows, so only this much of a standard error is each one's own.
_OWN_ERROR = 0.5
_DOUBT_IN_THE_LAW = 0.2  # of the predicted gain


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """A score and its standard error at each number of training rows, in rising order."""

    metric: str
    rows: Array
    scores: Array
    errors: Array

    def at(self, rows: float) -> Estimate:
        """The score that a model would have, with this many training rows."""
        losses = self._loss(self.scores)
        floors, exponents = (
            grid.reshape(-1, 1) for grid in np.meshgrid(_FLOORS * losses.min(), _EXPONENTS)
        )
        shapes = (self.rows / self.rows[-1]) ** -exponents
        precisions = np.maximum(_OWN_ERROR * self.errors, 1e-6) ** -2.0
        sizes = (shapes * (losses - floors)) @ precisions / (shapes**2 @ precisions)
        misfits = (floors + sizes[:, None] * shapes - losses) ** 2 @ precisions
        # Where even the best law fits badly, the points are noisier than their errors say.
        dispersion = max(misfits.min() / max(len(self.rows) - FEWEST_POINTS, 1), 1.0)
        weights = np.exp((misfits.min() - misfits) / (2 * dispersion))
        predicted = floors[:, 0] + sizes * (rows / self.rows[-1]) ** -exponents[:, 0]
        loss = np.average(predicted, weights=weights)
        variance = np.average((predicted - loss) ** 2, weights=weights)
        variance += self.errors[-1] ** 2 + (_DOUBT_IN_THE_LAW * (losses[-1] - loss)) ** 2
        return Estimate(float(self._loss(loss)), float(np.sqrt(variance)))

    def _loss(self, scores: Array) -> Array:
        """What falls towards 0. It is its own inverse."""
        return scores if self.metric in LOWER_IS_BETTER else 1 - scores
