"""Fits calibrations, and so blends, to out-of-fold logits by log loss."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.evaluation.blend_weights import WeightProblem
from textclf.evaluation.logistic_curve import fit_curve
from textclf.evaluation.metrics import macro_f1
from textclf.evaluation.thresholds import best_thresholds
from textclf.inference.calibration import Calibration, sigmoid, uncalibrated, winner_log_odds
from textclf.inference.classifier import IMPOSSIBLE
from textclf.inference.decisions import Decisions
from textclf.optim.losses import row_max

_CELLS_A_MEMBER, _FEWEST_ROWS = 200_000, 2_000
_CLIP = 1e3  # in typical margins
_PRIOR = 0.05  # keeps the weight finite when every row is right
_LEAST_SPREAD = 0.02  # of the typical margin
_LEAST_WEIGHT = 1e-3  # keeps the ranking when no row is
_CURVE_ROWS = 20_000
_NEARLY_ALL = 0.95
_OFFSET_CELLS, _OFFSET_STEPS = 1_000_000, 12
_CHANCE = 2.0  # variances; a class that misses its size by less has no offset of its own
# Over the square of the classes: a few cannot show that their offsets vary little.
_LEAST_VARIANCE = 20.0
_SIGNIFICANT = 2.0  # standard errors
_BONUSES = np.linspace(0, 4, 17)
_DOUBTS = np.r_[0, np.geomspace(1e-5, 0.1, 16, endpoint=False), np.linspace(0.1, 1, 10)]


class Calibrator:
    """Fits calibrations on chosen subsets of the same out-of-fold logits."""

    def __init__(
        self,
        logits: Sequence[Array],
        targets: Array,
        multilabel: bool,
        weights: Array | None = None,
    ) -> None:
        """Rows are sampled in proportion to their `weights`."""
        self.logits, self.targets, self.multilabel = logits, targets, multilabel
        self._weights = weights
        rows, classes = targets.shape
        wanted = max(_CELLS_A_MEMBER * min(len(logits), 3) // classes, _FEWEST_ROWS)
        sample = sample_rows(
            np.arange(rows), rows if multilabel and rows < 10 * wanted else wanted, weights
        )
        stacked = np.stack([member[sample] for member in logits])
        unknown = (np.abs(stacked) > -IMPOSSIBLE / 2).any(axis=0)
        # A label that a fold never saw says nothing about how confident the model should be.
        if multilabel:
            self._truth = np.where(unknown, stacked[0] > 0, targets[sample])
        else:
            usable = ~(unknown & targets[sample]).any(axis=1)
            sample, stacked = sample[usable], stacked[:, usable]
            self._truth = targets[sample]
        self._sample, self._curve_rows = sample, min(_CURVE_ROWS, wanted)
        # Without those rows the classes' sizes are not what they seem.
        self._sizes_hold = len(sample) >= _NEARLY_ALL * len(unknown)
        self._scales = np.array([_typical_margin(member, multilabel) for member in stacked])
        # Where one class dominates, the margins are mostly its head start. A weight's prior is on
        # how far the rows differ.
        spreads = [_typical_margin(_centred(member), multilabel) for member in stacked]
        self._priors = _PRIOR * np.clip(spreads / self._scales, _LEAST_SPREAD, 1) ** 2
        scaled = stacked / self._scales[:, None, None]
        # Classes by rows: sums over the classes then run along whole rows of memory.
        self._scaled = np.ascontiguousarray(np.clip(scaled, -_CLIP, _CLIP).transpose(0, 2, 1), "f4")

    def fit(
        self,
        flags: Array,
        members: Array | None = None,
        start: Calibration | None = None,
        keeps_label: bool = False,
    ) -> Calibration:
        """The members' weights on the flagged rows, with 0 for any member that is not listed.

        The offsets are each label's own for multi-label, and otherwise a multiple of the
        classes' log sizes.
        """
        members = np.arange(len(self.logits)) if members is None else members
        problem, count = self._problem(flags, members), len(members)
        weights, offsets = np.full(count, 1 / count), np.zeros(self.targets.shape[1])
        if start is not None:
            weights = (start.weights * self._scales)[members]
        if self.multilabel:
            if start is not None and start.offsets is not None:
                offsets = start.offsets
            weights, offsets = problem.solve(weights, offsets)
        else:
            # The sizes are two more members, one for each sign.
            sizes = log_sizes(problem.truth.T) * self._sizes_hold
            extra = np.multiply.outer([sizes, -sizes], np.ones(problem.truth.shape[1]))
            scaled = np.concatenate([problem.scaled, extra], dtype="f4")
            priors = np.append(problem.priors, [problem.priors.min()] * 2)
            problem = replace(problem, scaled=scaled, priors=priors)
            weights, _ = problem.solve(np.append(weights, [0, 0]), offsets)
            weights, offsets = weights[:count], (weights[-2] - weights[-1]) * sizes
        if not weights.max() > _LEAST_WEIGHT:
            weights[weights.argmax()] = _LEAST_WEIGHT
        full = np.zeros(len(self.logits))
        full[members] = weights / self._scales[members]
        return Calibration(full, offsets, keeps_label=keeps_label)

    def completed(self, flags: Array, calibration: Calibration) -> Calibration:
        """With what is fitted once the weights are known: offsets, bonus, doubt and curve."""
        if not flags.any():
            return calibration
        if self._sizes_hold and not self.multilabel:
            calibration = self._with_class_offsets(flags, calibration)
        if calibration.keeps_label and not self.multilabel:
            calibration = self._with_bonus(flags, calibration)
        if calibration.bonus and self._sizes_hold:
            calibration = self._with_class_offsets(flags, calibration)
        calibration = self._with_doubt(flags, calibration)
        return calibration if self.multilabel else self._with_curve(flags, calibration)

    def shares(self, calibration: Calibration) -> Array:
        """How much each member moves the blend, as parts of 1."""
        pulls = calibration.weights * self._scales
        return pulls / pulls.sum()

    def loss(self, flags: Array, calibration: Calibration) -> float:
        """The summed log loss on a sample of the flagged rows."""
        members = np.flatnonzero(calibration.weights)
        problem = self._problem(flags, members)
        weights = (calibration.weights * self._scales)[members]
        return problem.evaluate(weights, calibration.offsets)[0]

    def _with_class_offsets(self, flags: Array, calibration: Calibration) -> Calibration:
        """Makes each class's probabilities sum to its rows, where they miss by more than chance.

        Each offset has a normal prior whose variance is estimated from the misses (empirical
        Bayes): that of all the classes together, or the class's own if it is larger.
        """
        assert calibration.offsets is not None
        classes = self.targets.shape[1]
        logits, truth = self._sampled(
            flags, calibration, max(_OFFSET_CELLS // classes, _FEWEST_ROWS)
        )
        of_used = calibration.of_members(np.flatnonzero(calibration.weights))
        scores = of_used.combine(logits)
        if calibration.bonus:
            own_labels = of_used.weighted(logits).argmax(axis=1)
            scores[np.arange(len(scores)), own_labels] += calibration.bonus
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

    def _with_bonus(self, flags: Array, calibration: Calibration) -> Calibration:
        """Where the offsets overrule the model's own label, it is often right more than they allow.

        The bonus is the shift of that label's log odds which makes those rows' confidence hold.
        """
        decided, truth = self.decide(flags, calibration)
        is_overruled = decided.confidence < row_max(decided.probabilities)
        claimed = np.clip(decided.confidence[is_overruled], 1e-6, 0.5)
        right = truth[decided.chosen][is_overruled].sum()
        if right - claimed.sum() < _SIGNIFICANT * np.sqrt(claimed @ (1 - claimed) + 1):
            return calibration
        log_odds = np.log(claimed / (1 - claimed))
        expected = [sigmoid(log_odds + bonus).sum() for bonus in _BONUSES]
        return replace(calibration, bonus=float(np.interp(right, expected, _BONUSES)))

    def _with_doubt(self, flags: Array, calibration: Calibration) -> Calibration:
        """The posterior mean of the doubt, so a few rows cannot make a model sure."""
        labels = self.targets.shape[1]
        unthresholded = (
            replace(calibration, thresholds=np.ones(labels)) if self.multilabel else calibration
        )
        decided, truth = self.decide(flags, unthresholded)
        priors = (truth.sum(axis=0) + 1) / (len(truth) + (2 if self.multilabel else labels))
        if self.multilabel:
            by_model = np.where(truth, decided.probabilities, 1 - decided.probabilities).ravel()
            by_prior = np.where(truth, priors, 1 - priors).ravel()
        else:
            by_model, by_prior = decided.probabilities[truth], priors[truth.argmax(axis=1)]
        # A class that a fold lacked is known to the final model, and so no reason for doubt.
        was_learnt = (
            np.abs(self._sampled(flags, calibration, self._curve_rows)[0][0]) < -IMPOSSIBLE / 2
        )
        was_learnt = was_learnt.ravel() if self.multilabel else was_learnt[truth]
        ratios = (by_model / by_prior + 1e-12)[was_learnt].astype(np.float32)
        fits = np.array(
            [np.log(doubt + (1 - doubt) * ratios).sum(dtype="f8") for doubt in _DOUBTS.tolist()]
        )
        posterior = np.exp(fits - fits.max()) * np.gradient(_DOUBTS)
        doubt = min(posterior @ _DOUBTS / posterior.sum(), 0.99)
        return replace(calibration, priors=priors, doubt=float(doubt))

    def _with_curve(self, flags: Array, calibration: Calibration) -> Calibration:
        decided, truth = self.decide(flags, calibration)
        probabilities = decided.probabilities
        winners = np.arange(len(truth)), probabilities.argmax(axis=1)
        of_winners = probabilities[winners]
        probabilities[winners] = 0
        others = probabilities.sum(axis=1) / of_winners
        return replace(calibration, curve=fit_curve(winner_log_odds(others), truth[winners]))

    def uncalibrated(self) -> Calibration:
        return uncalibrated(self.targets.shape[1], self.multilabel)

    def log_sizes(self, flags: Array) -> Array:
        return log_sizes(self.targets[flags])

    def macro_f1(self, flags: Array, calibration: Calibration) -> float:
        decided, truth = self.decide(flags, calibration)
        return macro_f1(Targets.from_dense(truth), decided.predicted(truth.shape[1]))

    def decide(self, flags: Array, calibration: Calibration) -> tuple[Decisions, Array]:
        """For a sample of the flagged rows, with their targets."""
        logits, truth = self._sampled(flags, calibration, self._curve_rows)
        return calibration.of_members(np.flatnonzero(calibration.weights)).decide(logits), truth

    def _sampled(
        self, flags: Array, calibration: Calibration, wanted: int
    ) -> tuple[list[Array], Array]:
        """The logits of the members in use and the targets, for some of the flagged rows."""
        rows = sample_rows(np.flatnonzero(flags), wanted, self._weights)
        used = np.flatnonzero(calibration.weights).tolist()
        return [self.logits[member][rows] for member in used], self.targets[rows]

    def with_thresholds(self, flags: Array, calibration: Calibration, metric: str) -> Calibration:
        """For multi-label: the best for `metric` on the flagged rows."""
        if not self.multilabel:
            return calibration
        probabilities = calibration.label_probabilities([member[flags] for member in self.logits])
        thresholds = best_thresholds(probabilities, self.targets[flags], metric)
        return replace(calibration, thresholds=thresholds)

    def _problem(self, flags: Array, members: Array) -> WeightProblem:
        inside = flags[self._sample]
        scaled = self._scaled[members].compress(inside, axis=2)
        truth = np.ascontiguousarray(self._truth[inside].T)
        return WeightProblem(scaled, truth, self._priors[members], self.multilabel)


def sample_rows(rows: Array, wanted: int, weights: Array | None) -> Array:
    """A systematic sample of `rows`, in which a heavy row may recur."""
    if weights is None or not weights[rows].any():
        return np.asarray(rows[_spread(len(rows), wanted)])
    totals = np.cumsum(weights[rows])
    count = min(int(np.count_nonzero(weights[rows])), wanted)
    return np.asarray(rows[np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)])


def log_sizes(targets: Array) -> Array:
    """The log of each class's rows, about their mean."""
    logs = np.log(targets.sum(axis=0) + 1)
    return logs - logs.mean()


def _spread(rows: int, wanted: int) -> Array:
    return np.linspace(0, rows - 1, min(rows, wanted)).astype(np.int64)


def _centred(logits: Array) -> Array:
    """A sample of the rows, each class about its median."""
    sample = logits[_spread(len(logits), 300)]
    return np.asarray(sample - np.median(sample, axis=0)) if len(sample) else sample


def _typical_margin(logits: Array, multilabel: bool) -> float:
    sample = logits[_spread(len(logits), 1000)]
    margins = np.abs(sample) if multilabel else np.diff(np.sort(sample)[:, -2:])
    margins = margins[(margins > 0) & (margins < -IMPOSSIBLE / 2)]
    return float(np.median(margins)) if len(margins) else 1.0
