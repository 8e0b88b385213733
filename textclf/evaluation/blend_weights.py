"""Projected Newton steps for a blend's weights, which may not be negative.

Importing scipy.optimize would add 0.3 s to every run, a sixth of a whole job.
"""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.optim.losses import Sigmoid, Softmax


@dataclass(frozen=True, eq=False)
class WeightProblem:
    """A blend's log loss as a function of its weights. `scaled` is members by classes by rows."""

    scaled: Array
    truth: Array
    priors: Array  # the precision of each weight's normal prior
    multilabel: bool

    def evaluate(self, weights: Array, offsets: Array | None) -> tuple[float, Array]:
        logits = np.einsum("m,mkn->kn", weights.astype(np.float32), self.scaled)
        if offsets is not None:
            logits += offsets.astype(np.float32)[:, None]
        if not self.multilabel:
            # Far below the winner, exp gives denormal numbers, which are slow.
            np.maximum(logits, logits.max(axis=0) - 60, out=logits, where=~self.truth)
        losses, slopes = (Sigmoid() if self.multilabel else Softmax()).evaluate(
            logits.T, self.truth.T
        )
        loss = losses.sum(dtype=np.float64) + self.priors @ weights**2 / 2
        return float(loss), slopes.T + self.truth

    def solve(self, weights: Array, offsets: Array) -> tuple[Array, Array]:
        """From this start. Only multi-label moves the offsets."""
        loss, probabilities = self.evaluate(weights, offsets)
        for _ in range(50):
            step, shift, promised = self._step(weights, probabilities)
            if promised < 1e-2:
                break
            for size in 0.5 ** np.arange(20):
                trial = np.maximum(weights + size * step, 0), offsets + size * shift
                trial_loss, trial_probabilities = self.evaluate(*trial)
                if trial_loss < loss:
                    (weights, offsets), loss, probabilities = trial, trial_loss, trial_probabilities
                    break
            else:
                break
        return weights, offsets

    def _step(self, weights: Array, probabilities: Array) -> tuple[Array, Array | float, float]:
        """Centring takes out a softmax's normaliser, or each label's free offset."""
        errors = probabilities - self.truth
        if self.multilabel:
            curvature = probabilities * (1 - probabilities)
            totals = curvature.sum(axis=1) + 1
            means = np.einsum("mkn,kn->mk", self.scaled, curvature) / totals
            centred = self.scaled - means[:, :, None]
        else:
            curvature = probabilities
            centred = self.scaled - np.einsum("mkn,kn->mn", self.scaled, curvature)[:, None]
        flat = centred.reshape(len(weights), -1)
        gradient = flat @ errors.ravel() + self.priors * weights
        hessian = (flat * curvature.ravel()) @ flat.T + np.diag(self.priors)
        step = bounded_step(hessian, gradient, weights)
        if not self.multilabel:
            return step, 0.0, float(-gradient @ step)
        free_shift = -errors.sum(axis=1) / totals
        return step, free_shift - step @ means, float(-gradient @ step + free_shift**2 @ totals)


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
