"""Each class's share of some unlabelled rows, by EM on their probabilities (Saerens et al. 2002).

It assumes that only the mix of the classes has changed, and not what each class's texts are like.
"""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array
from textclf.metrics.intervals import Z_95
from textclf.outputs.predictions import Predictions

SIGNALS = "familiarity", "length", "confidence"
_MOST_ROWS, _MOST_CELLS = 4_000, 250_000  # of the held-out sample
_DRAWS, _MOST_STEPS, _TOLERANCE = 100, 300, 1e-5
_FEWEST_STEPS, _ROWS_A_STEP = 3, 20
_LEAST = 1e-7  # of a probability
_SIGNAL_TOLERANCE, _Z_OF_SIGNALS = 0.2, 3.0  # standard deviations of a row; of the difference


@dataclass(frozen=True, eq=False)
class HeldOutSample:
    """Held-out rows of every class, by which an estimate's error is simulated."""

    probabilities: Array
    truth: Array  # flags, rows by labels
    signals: Array  # rows by SIGNALS
    weights: Array  # how many held-out rows each stands for

    @classmethod
    def of(cls, predictions: Predictions, truth: Array, strata: Array) -> HeldOutSample:
        """With nearly as many rows of each of the `strata`, so that a rare class has enough."""
        order, sizes = np.random.default_rng(0).permutation(len(strata)), np.bincount(strata)
        order = order[np.argsort(strata[order], kind="stable")]
        ranks = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        wanted = min(_MOST_ROWS, _MOST_CELLS // truth.shape[1])
        rows = order[np.argsort(ranks, kind="stable")[:wanted]]
        weights = sizes[strata[rows]] / np.bincount(strata[rows])[strata[rows]]
        sample = predictions.take(rows)
        return cls(sample.probabilities.astype("f2"), truth[rows], signals_of(sample), weights)

    def check(self, n_classes: int) -> None:
        check_array(self.weights, "f8", None)
        check_array(self.probabilities, "f2", len(self.weights), n_classes)
        check_array(self.truth, "b1", len(self.weights), n_classes)
        check_array(self.signals, "f4", len(self.weights), len(SIGNALS))


def signals_of(predictions: Predictions) -> Array:
    """What must be as the class mix predicts, if nothing else has changed."""
    familiarity = np.clip(predictions.familiarity_score, -3, 3)
    columns = familiarity, np.log1p(predictions.lengths), predictions.confidence
    return np.stack(columns, axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Shares:
    """Each class's, with the ends of its 95% interval."""

    values: Array
    lows: Array
    highs: Array
    signals_that_drifted: list[str]


class ShareEstimator:
    """For classes that exclude each other, or for a `label` and its absence."""

    def __init__(
        self, sample: HeldOutSample, label: int | None = None, sharpness: float = 1.0
    ) -> None:
        """`sharpness` is a power on probabilities that are of one vote."""
        self._sample, self._label, self._sharpness = sample, label, sharpness
        self._codes = (
            sample.truth.argmax(axis=1) if label is None else sample.truth[:, label].astype(int)
        )
        self._factors = np.ones(sample.truth.shape[1] if label is None else 2, np.float32)
        self._sizes = np.bincount(self._codes, minlength=len(self._factors))
        self._totals = np.bincount(self._codes, sample.weights, len(self._factors))
        self._priors = np.maximum(self._totals, 0.5) / np.maximum(self._totals, 0.5).sum()
        self._factors = self._likelihood_factors()
        self._held = self._likelihoods(sample.probabilities)

    def estimate(self, probabilities: Array, signals: Array, n_rows: int) -> Shares:
        """From a random sample of `n_rows` rows."""
        likelihoods = self._likelihoods(probabilities)
        (values,) = self._em(likelihoods, np.ones((len(likelihoods), 1), np.float32)).T
        mix = (values * len(likelihoods) + 0.5) * (self._sizes > 0)
        mix /= mix.sum()
        of_sampling = values * (1 - values) * (1 / len(likelihoods) - 1 / n_rows)
        margins = Z_95 * np.sqrt(self._squared_errors(mix, len(likelihoods)) + of_sampling)
        lows, highs = np.clip([values - margins, values + margins], 0, 1)
        highs[self._sizes == 0] = 1  # nothing shows how well such a class is recognised
        return Shares(values, lows, highs, self._drifted(mix, signals))

    def _likelihoods(self, probabilities: Array) -> Array:
        """Of each row's text under each class, up to a factor for each row."""
        chances = probabilities.astype(np.float32)
        if self._label is not None:
            chances = np.c_[1 - chances[:, self._label], chances[:, self._label]]
        return np.asarray(
            np.maximum(chances, _LEAST) ** self._sharpness * self._factors, np.float32
        )

    def _likelihood_factors(self) -> Array:
        """One over the priors that the probabilities assume: EM then finds the held-out mix."""
        chances, factors = self._likelihoods(self._sample.probabilities), np.ones(len(self._priors))
        weights = self._sample.weights / self._sample.weights.sum()
        for _ in range(50):
            factors *= self._priors / (factors * ((weights / (chances @ factors)) @ chances))
        return np.asarray(factors / self._priors)

    def _squared_errors(self, mix: Array, n_rows: int) -> Array:
        """Of EM on held-out rows that are weighted to this mix: a Bayesian bootstrap.

        Each class's rows vary as much as the new rows and the calibration's rows do together.
        The latter count twice, since the saved model also differs from those of the folds.
        """
        effective = 1 / (2 / np.maximum(self._sizes, 1) + 1 / np.maximum(n_rows * mix, 1))
        shapes = (effective / np.maximum(self._sizes, 1))[self._codes, None]
        weights = np.random.default_rng(0).gamma(shapes, size=(len(shapes), _DRAWS)) + 1e-30
        sums = np.zeros((len(mix), _DRAWS))
        np.add.at(sums, self._codes, weights)
        weights *= mix[self._codes, None] / sums[self._codes]
        errors = self._em(self._held, weights.astype(np.float32)) - mix[:, None]
        return np.square(errors).mean(axis=1)

    def _drifted(self, mix: Array, signals: Array) -> list[str]:
        held = self._sample.signals
        weights = self._sample.weights * (mix / np.maximum(self._totals, 1))[self._codes]
        expected = weights @ held
        spread = np.sqrt(weights @ np.square(held - expected))
        allowed = _SIGNAL_TOLERANCE + _Z_OF_SIGNALS * np.sqrt(weights @ weights + 1 / len(signals))
        has_drifted = np.abs(signals.mean(axis=0) - expected) > allowed * spread + 1e-3
        return [name for name, flag in zip(SIGNALS, has_drifted, strict=True) if flag]

    def _em(self, likelihoods: Array, weights: Array) -> Array:
        """Classes by problems, each of which is a column of weights on the rows.

        A class with few held-out rows stops early. Its likelihoods are rough, and in many steps it
        would take over the rows that no class explains well.
        """
        shares = np.tile(self._priors[:, None], weights.shape[1]).astype(np.float32)
        weights = weights / weights.sum(axis=0)
        n_steps = np.minimum(_FEWEST_STEPS + self._totals / _ROWS_A_STEP, _MOST_STEPS)
        for step in range(int(np.ceil(n_steps.max()))):
            moves = step < n_steps
            updated = (shares * (likelihoods.T @ (weights / (likelihoods @ shares))))[moves]
            # A floor, since numbers near the least of single precision are slow.
            updated = np.maximum(updated, 1e-12)
            updated *= shares[moves].sum(axis=0) / updated.sum(axis=0)
            change, shares[moves] = np.abs(updated - shares[moves]).max(), updated
            if change < _TOLERANCE:
                break
        return shares.astype(np.float64) / shares.sum(axis=0, dtype=np.float64)
