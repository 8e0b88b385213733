"""What more labelled rows would give, from a model's scores on parts of those that it has.

The error falls as a power of the rows (Cortes et al. 1994), which is a line on log axes.
"""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.metrics.intervals import Estimate
from textclf.metrics.scores import LOWER_IS_BETTER

FEWEST_POINTS = 3
_STEEPEST = -1.0  # the fastest fall that theory allows
# The points share their held-out rows, so only this much of a standard error is each one's own.
_OWN_ERROR = 0.5
# The line bends, so a point may be off it by this times its squared distance from the last one.
_BEND = 0.1
_ERROR_OF_THE_LAW = 0.2  # of the predicted gain
_LEAST_LOSS = 1e-6


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """A score and its standard error at each number of training rows, in rising order."""

    metric: str
    rows: Array
    scores: Array
    errors: Array

    def at(self, rows: float) -> Estimate:
        """The score that a model would have, with this many training rows."""
        losses = np.maximum(self._loss(self.scores), _LEAST_LOSS)
        distances = np.log(self.rows / self.rows[-1])
        noise = np.hypot(_OWN_ERROR * self.errors / losses, _BEND * distances**2) + _LEAST_LOSS
        (slope, level), covariance = np.polyfit(
            distances, np.log(losses), 1, w=1 / noise, cov="unscaled"
        )
        distance = np.log(rows / self.rows[-1])
        loss = np.exp(level + np.clip(slope, _STEEPEST, 0) * distance)
        of_the_slope = loss * distance * np.sqrt(covariance[0, 0])
        of_the_law = _ERROR_OF_THE_LAW * (losses[-1] - loss)
        error = np.linalg.norm([self.errors[-1], of_the_slope, of_the_law])
        return Estimate(float(self._loss(loss)), float(error))

    def _loss(self, scores: Array) -> Array:
        """What falls towards 0. It is its own inverse."""
        return scores if self.metric in LOWER_IS_BETTER else 1 - scores
