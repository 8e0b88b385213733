"""Calibration for one class a row.

1. The logits are weighted and summed, and each class's offset is added. For one member of two
   classes this is Platt scaling; for several members it is their blend.
2. The softmax is smoothed.
3. A logistic curve corrects the probability of the most probable class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textclf.base.arrays import Array, row_max, row_sum
from textclf.base.checks import require
from textclf.calibration.base import sample_rows
from textclf.calibration.dense import (
    FEWEST_ROWS_TO_FIT,
    TOLERANCE,
    DenseCalibration,
    DenseCalibrator,
    fit_smoothing,
    weights_step,
)
from textclf.calibration.newton import fit_curve, solve
from textclf.optim.objective.losses import Softmax
from textclf.outputs.logits import IMPOSSIBLE, log_odds, sigmoid, softmax
from textclf.outputs.predictions import Predictions

_ODDS_LIMIT, _RUNNER_UP_POWER = 30.0, -0.98
_NEARLY_ALL = 0.95
_OFFSET_CELLS, _OFFSET_STEPS = 1_000_000, 12
_CHANCE = 2.0  # variances; a class that misses its size by less has no offset of its own
# Over the square of the classes: a few cannot show that their offsets vary little.
_LEAST_VARIANCE = 20.0
_SIGNIFICANT = 2.0  # standard errors
_LABEL_OFFSETS = np.linspace(0, 4, 17)


@dataclass(frozen=True, eq=False)
class SoftmaxCalibration(DenseCalibration):
    """Chooses one class for each row."""

    preference: Array | None = None  # added to the logits that choose the label, and to no other
    keeps_label: bool = False  # the label is the members' own, whichever class is most probable
    label_offset: float = 0.0  # added to the logit of that label
    curve: Array | None = None  # slope and intercept, on the most probable class's log odds

    def predict(self, logits: Sequence[Array]) -> Predictions:
        scores, labels = self.logits_and_labels(logits)
        rows, chosen = np.arange(len(scores)), np.zeros_like(scores, np.bool_)
        probabilities = self.smoothed(softmax(scores))
        most_probable = probabilities.argmax(axis=1)
        if self.curve is not None:
            _correct_winners(probabilities, (rows, most_probable), self.curve)
        cells = rows, most_probable if labels is None else labels
        chosen[cells] = True
        return Predictions(probabilities, chosen, self.confidence(probabilities[cells]))

    def logits_and_labels(self, logits: Sequence[Array]) -> tuple[Array, Array | None]:
        """The calibrated logits; and the labels, unless they are the most probable classes."""
        scores = self.weighted(logits)
        labels = scores.argmax(axis=1) if self.keeps_label else None
        if self.offsets is not None:
            scores += self.offsets
        if self.label_offset:
            scores[np.arange(len(scores)), labels] += self.label_offset
        if self.preference is not None:
            labels = (scores + self.preference).argmax(axis=1)
        return scores, labels

    def for_labels_only(self) -> Self:
        return replace(self, curve=None, majority_curve=None)

    def centred(self, logits: Array) -> Array:
        return logits - logits.mean(axis=-1, keepdims=True)

    def check(self, n_members: int, n_classes: int) -> None:
        super().check(n_members, n_classes)
        most = 100 * (self.keeps_label is True)
        require(0 <= self.label_offset <= most, "the label's offset")


def _odds_against(probabilities: Array, winners: tuple[Array, Array]) -> tuple[Array, Array]:
    """The winners' probabilities, which are set to 0 in place, and the odds against them."""
    of_winners = probabilities[winners]
    probabilities[winners] = 0
    return of_winners, row_sum(probabilities) / of_winners


def _winners_log_odds(odds_against: Array) -> Array:
    return -np.log(np.maximum(odds_against, np.exp(-_ODDS_LIMIT)))


def _correct_winners(probabilities: Array, winners: tuple[Array, Array], curve: Array) -> None:
    """In place: the winners' log odds follow the curve, and the other classes share the rest."""
    before, others = _odds_against(probabilities, winners)
    runner_up = probabilities[winners[0], probabilities.argmax(axis=1)] / before
    wanted = np.exp(-(curve[0] * _winners_log_odds(others) + curve[1]))
    # The runner-up may come close to the winner, and never past it. The power keeps the
    # rows in order where this bound holds.
    most = np.maximum(runner_up, 1e-300) ** _RUNNER_UP_POWER
    scales = np.minimum(wanted / (others + 1e-300), most)
    after = 1 / (1 + scales * others)
    probabilities *= (scales * after / before)[:, None]
    probabilities[winners] = after


@dataclass(frozen=True, eq=False)
class _LogLoss:
    """Of the members' weights."""

    scaled: Array
    truth: Array
    priors: Array  # the precision of each weight's normal prior
    offsets: Array | None = None

    def evaluate(self, point: Array) -> tuple[float, Array]:
        logits = np.einsum("m,mkn->kn", point.astype(np.float32), self.scaled)
        if self.offsets is not None:
            logits += self.offsets.astype(np.float32)[:, None]
        # Far below the winner, exp gives denormal numbers, which are slow.
        np.maximum(logits, logits.max(axis=0) - 60, out=logits, where=~self.truth)
        losses, slopes = Softmax().evaluate(logits.T, self.truth.T)
        return float(losses.sum(dtype="f8") + self.priors @ point**2 / 2), slopes.T + self.truth

    def step(self, point: Array, probabilities: Array) -> tuple[Array, float]:
        centred = self.scaled - np.einsum("mkn,kn->mn", self.scaled, probabilities)[:, None]
        return weights_step(centred, probabilities - self.truth, probabilities, point, self.priors)


class SoftmaxCalibrator(DenseCalibrator[SoftmaxCalibration]):
    """Fits the weights with offsets that follow the classes' log sizes, and then the rest."""

    @staticmethod
    def identity(n_classes: int) -> SoftmaxCalibration:
        return SoftmaxCalibration(np.ones(1))

    @staticmethod
    def margins(logits: Array) -> Array:
        return np.diff(np.sort(logits)[:, -2:])

    def rows_to_weigh(self, wanted: int) -> tuple[Array, Array, Array]:
        rows = sample_rows(np.arange(len(self.labels)), wanted, self.weights)
        stacked = np.stack([member[rows] for member in self.logits])
        truth = self.labels.take(rows).dense()
        # A label that a fold never saw says nothing about how confident the model should be.
        usable = ~((np.abs(stacked) > -IMPOSSIBLE / 2).any(axis=0) & truth).any(axis=1)
        # Without those rows the classes' sizes are not what they seem.
        self._sizes_hold = usable.sum() >= _NEARLY_ALL * len(rows)
        return rows[usable], stacked[:, usable], truth[usable]

    def fit(
        self, flags: Array, members: Array, start: SoftmaxCalibration | None, keeps_label: bool
    ) -> SoftmaxCalibration:
        scaled, truth, priors = self.terms(flags, members)
        sizes = np.log(truth.sum(axis=1) + 1)
        sizes = (sizes - sizes.mean()) * self._sizes_hold
        # The sizes are two more members, one for each sign.
        of_sizes = np.multiply.outer([sizes, -sizes], np.ones(truth.shape[1]))
        scaled = np.concatenate([scaled, of_sizes], dtype=np.float32)
        problem = _LogLoss(scaled, truth, np.append(priors, [priors.min()] * 2))
        point = np.append(self.start_of(members, start), [0, 0])
        point = solve(problem, point, len(point), TOLERANCE)
        weights, offsets = self.of_all_members(members, point[:-2]), (point[-2] - point[-1]) * sizes
        return SoftmaxCalibration(weights, offsets, keeps_label=keeps_label)

    def loss(self, flags: Array, calibration: SoftmaxCalibration) -> float:
        members = np.flatnonzero(calibration.weights)
        problem = _LogLoss(*self.terms(flags, members), calibration.offsets)
        return problem.evaluate(self.start_of(members, calibration))[0]

    def completed(self, flags: Array, calibration: SoftmaxCalibration) -> SoftmaxCalibration:
        calibration = self._with_class_offsets(flags, calibration)
        if calibration.keeps_label and (offset := self._label_offset(flags, calibration)):
            calibration = self._with_class_offsets(flags, replace(calibration, label_offset=offset))
        return self._with_curve(flags, self._with_smoothing(flags, calibration))

    def _with_class_offsets(
        self, flags: Array, calibration: SoftmaxCalibration
    ) -> SoftmaxCalibration:
        """Makes each class's probabilities sum to its rows, where they miss by more than chance.

        Each offset has a normal prior whose variance is estimated from the misses (empirical
        Bayes): that of all the classes together, or the class's own if it is larger.
        """
        if not self._sizes_hold:
            return calibration
        classes = self.labels.n_labels
        size = max(_OFFSET_CELLS // classes, FEWEST_ROWS_TO_FIT)
        logits, labels = self.sample(flags, calibration, size)
        of_used, truth = calibration.of_members(np.flatnonzero(calibration.weights)), labels.dense()
        scores, _ = of_used.logits_and_labels(logits)
        scores = (scores - row_max(scores)[:, None]).astype(np.float32)
        was_learnt = (np.array(logits)[:, truth] > IMPOSSIBLE / 2).all(axis=0)
        odds, sizes = np.exp(np.maximum(scores[was_learnt], -40)), truth[was_learnt].sum(axis=0)
        squares = np.square(odds)

        def misses_and_variances(shifts: Array) -> tuple[Array, Array]:
            factors = np.exp(shifts).astype(np.float32)
            shares = 1 / (odds @ factors)
            expected = factors * (shares @ odds)
            variances = expected - factors**2 * (shares**2 @ squares)
            return sizes - expected, np.maximum(variances, 0).astype(np.float64) + 1

        shifts = np.zeros(classes)
        misses, variances = misses_and_variances(shifts)
        common = (misses**2 - variances).sum() / (variances**2).sum()
        common = max(common, _LEAST_VARIANCE / classes**2)
        spreads = np.maximum((misses**2 - _CHANCE * variances) / variances**2, common)
        for _ in range(_OFFSET_STEPS):
            # Half of Newton's step, since two classes that trade rows would each take the whole.
            shifts += np.clip((misses - shifts / spreads) / (variances + 1 / spreads) / 2, -1, 1)
            misses, variances = misses_and_variances(shifts)
        return replace(calibration, offsets=calibration.offsets + shifts)

    def _label_offset(self, flags: Array, calibration: SoftmaxCalibration) -> float:
        """Where the offsets overrule the model's own label, it is often right more than they allow.

        This is the shift of that label's log odds which makes those rows' confidence hold.
        """
        predictions, labels = self.predict(flags, calibration)
        is_overruled = predictions.confidence < row_max(predictions.probabilities)
        claimed = np.clip(predictions.confidence[is_overruled], 1e-6, 0.5)
        right = (labels.codes == predictions.best)[is_overruled].sum()
        if right - claimed.sum() < _SIGNIFICANT * np.sqrt(claimed @ (1 - claimed) + 1):
            return 0.0
        expected = [sigmoid(log_odds(claimed) + offset).sum() for offset in _LABEL_OFFSETS]
        return float(np.interp(right, expected, _LABEL_OFFSETS))

    def _with_smoothing(self, flags: Array, calibration: SoftmaxCalibration) -> SoftmaxCalibration:
        predictions, labels = self.predict(flags, calibration)
        priors = (labels.counts() + 1) / (len(labels) + labels.n_labels)
        # A class that a fold lacked is known to the final model, and so no reason to smooth.
        rows = np.flatnonzero(self.was_learnt(flags, calibration)[labels.rows, labels.codes])
        codes = labels.codes[rows]
        smoothing = fit_smoothing(predictions.probabilities[rows, codes], priors[codes])
        return replace(calibration, priors=priors, smoothing=smoothing)

    def _with_curve(self, flags: Array, calibration: SoftmaxCalibration) -> SoftmaxCalibration:
        predictions, labels = self.predict(flags, calibration)
        winners = predictions.probabilities.argmax(axis=1)
        _, others = _odds_against(predictions.probabilities, (labels.rows, winners))
        curve = fit_curve(_winners_log_odds(others), labels.codes == winners)
        return replace(calibration, curve=curve)
