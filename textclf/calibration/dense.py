"""What the calibrations of logits for every class share: weighting the members, and smoothing."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_optional, require
from textclf.base.targets import Targets
from textclf.calibration.base import Calibration, Calibrator, evenly_spaced
from textclf.calibration.newton import bounded_step
from textclf.outputs.logits import IMPOSSIBLE, log_odds, sigmoid

FEWEST_ROWS_TO_FIT, TOLERANCE = 2_000, 1e-2
_CELLS_A_MEMBER, _MOST_ROWS_TRIED = 200_000, 20_000
_CLIP = 1e3  # in typical margins
_PRIOR = 0.05  # keeps the weight finite when every row is right
_LEAST_SPREAD = 0.02  # of the typical margin
_SMOOTHINGS = np.r_[0, np.geomspace(1e-5, 0.1, 16, endpoint=False), np.linspace(0.1, 1, 10)]


@dataclass(frozen=True, eq=False)
class DenseCalibration(Calibration):
    """Its probabilities are mixed with the classes' shares, by how often it is sure and wrong."""

    priors: Array | None = None
    smoothing: float = 0.0  # the share of each probability that is taken from `priors`
    majority_curve: Array | None = None  # see votes.py: slope and intercept, on the confidence

    def weighted(self, logits: Sequence[Array]) -> Array:
        total = self.weights[0] * logits[0]
        for weight, member in zip(self.weights[1:], logits[1:], strict=True):
            total += weight * member
        return total

    def smoothed(self, probabilities: Array) -> Array:
        """In place."""
        if self.priors is not None:
            probabilities *= 1 - self.smoothing
            probabilities += self.smoothing * self.priors
        return probabilities

    def confidence(self, chance: Array) -> Array:
        """From the probability of the chosen labels."""
        if self.majority_curve is None:
            return chance
        return sigmoid(self.majority_curve[0] * log_odds(chance) + self.majority_curve[1])

    def check(self, n_members: int, n_classes: int) -> None:
        super().check(n_members, n_classes)
        check_optional(self.majority_curve, "f8", 2)
        require(type(self.smoothing) is float and 0 <= self.smoothing < 1, "the smoothing")


class DenseCalibrator[Fitted: DenseCalibration](Calibrator[Fitted]):
    """Fits the weights on one sample of the rows, with each member's logits on one scale."""

    def __init__(self, logits: Sequence[Array], labels: Targets, weights: Array | None) -> None:
        super().__init__(logits, labels, weights)
        wanted = max(_CELLS_A_MEMBER * min(len(logits), 3) // labels.n_labels, FEWEST_ROWS_TO_FIT)
        self.sample_size = min(_MOST_ROWS_TRIED, wanted)
        self._rows, stacked, self._truth = self.rows_to_weigh(wanted)
        self.scales = np.array([self._typical_margin(member) for member in stacked])
        # Where one class dominates, the margins are mostly its head start. A weight's prior is on
        # how far the rows differ.
        spreads = [self._typical_margin(_about_medians(member)) for member in stacked]
        self._priors = _PRIOR * np.clip(spreads / self.scales, _LEAST_SPREAD, 1) ** 2
        scaled = np.clip(stacked / self.scales[:, None, None], -_CLIP, _CLIP)
        # Classes by rows: sums over the classes then run along whole rows of memory.
        self._scaled = np.ascontiguousarray(scaled.transpose(0, 2, 1), np.float32)

    @abstractmethod
    def rows_to_weigh(self, wanted: int) -> tuple[Array, Array, Array]:
        """A sample of the rows, with the members' stacked logits and the flags of their labels."""

    @staticmethod
    @abstractmethod
    def margins(logits: Array) -> Array:
        """How far the logits are from choosing other labels."""

    def terms(self, flags: Array, members: Array) -> tuple[Array, Array, Array]:
        """The scaled logits (members by classes by rows), the labels, and the weights' priors."""
        inside = flags[self._rows]
        truth = np.ascontiguousarray(self._truth[inside].T)
        return self._scaled[members].compress(inside, axis=2), truth, self._priors[members]

    def start_of(self, members: Array, start: Fitted | None) -> Array:
        """The members' scaled weights."""
        if start is None:
            return np.full(len(members), 1 / len(members))
        return (start.weights * self.scales)[members]

    def was_learnt(self, flags: Array, calibration: Fitted) -> Array:
        """For the rows of `predict`: flags for the classes that each row's fold had."""
        logits, _ = self.sample(flags, calibration, self.sample_size)
        return np.abs(logits[0]) < -IMPOSSIBLE / 2

    def _typical_margin(self, logits: Array) -> float:
        margins = self.margins(logits[evenly_spaced(len(logits), 1000)])
        margins = margins[(margins > 0) & (margins < -IMPOSSIBLE / 2)]
        return float(np.median(margins)) if len(margins) else 1.0


def fit_smoothing(by_model: Array, by_prior: Array) -> float:
    """From the labels' likelihoods: its posterior mean, so a few rows cannot make a model sure."""
    ratios = (by_model / by_prior + 1e-12).astype(np.float32)
    fits = np.array([np.log(s + (1 - s) * ratios).sum(dtype="f8") for s in _SMOOTHINGS.tolist()])
    posterior = np.exp(fits - fits.max()) * np.gradient(_SMOOTHINGS)
    return float(min(posterior @ _SMOOTHINGS / posterior.sum(), 0.99))


def weights_step(
    centred: Array, errors: Array, curvature: Array, weights: Array, priors: Array
) -> tuple[Array, float]:
    """Newton's step for the weights, once the members' logits are centred; and its decrement."""
    flat = centred.reshape(len(weights), -1)
    gradient = flat @ errors.ravel() + priors * weights
    hessian = (flat * curvature.ravel()) @ flat.T + np.diag(priors)
    step = bounded_step(hessian, gradient, weights)
    return step, float(-gradient @ step)


def _about_medians(logits: Array) -> Array:
    sample = logits[evenly_spaced(len(logits), 300)]
    return sample - np.median(sample, axis=0) if len(sample) else sample
