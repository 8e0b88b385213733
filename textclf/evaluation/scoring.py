"""Cross-validation: from the logits of held-out rows to calibrated predictions and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.calibration.base import Calibration, CalibrationSettings, Calibrator
from textclf.calibration.cascade import Cascade, CascadeCalibrator
from textclf.evaluation.out_of_fold import LogitsByFold, OutOfFold
from textclf.evaluation.scored import Scored, weighted_means
from textclf.metrics.scores import Scores, class_scores
from textclf.outputs.predictions import Predictions
from textclf.splits.folds import Folds

_ROWS_FOR_PAIRS = 4  # a fold


@dataclass(frozen=True, eq=False)
class Scoring:
    """How a trial's held-out logits are calibrated and scored."""

    folds: Folds
    calibration: CalibrationSettings
    weights: Array | None = None  # the rows', in the calibration; scores never weigh rows
    positive: int | None = None
    cascade: Cascade | None = None

    def final_calibration(self, members: Sequence[LogitsByFold]) -> Calibration:
        """The one for the refitted model, fitted on all held-out rows."""
        return self._calibrator(OutOfFold.of(self.folds, members)).calibrate(self.calibration)

    def score(self, members: Sequence[LogitsByFold]) -> tuple[Scored, Calibration]:
        """The CV scores, and the final calibration.

        Scores and influences are means over the repeats. All else is the first repeat's.
        """
        first, *others = sorted({fold // self.folds.count for fold in members[0]})
        scored, calibration = self._score_repeat(members, first)
        if not others:
            return scored, calibration
        places = np.argsort(np.argsort(scored.rows))
        values, influences, by_fold = [scored.values], dict(scored.influences), list(scored.by_fold)
        for repeat in others:
            again, _ = self._score_repeat(members, repeat)
            aligned = np.argsort(again.rows)[places]
            influences = {
                name: influences[name] + again.influences[name][aligned] for name in influences
            }
            values.append(again.values)
            by_fold += again.by_fold
        means = {
            name: float(np.mean([repeat[name] for repeat in values])) for name in scored.values
        }
        influences = {name: total / len(values) for name, total in influences.items()}
        return replace(scored, values=means, influences=influences, by_fold=by_fold), calibration

    def _calibrator(self, out_of_fold: OutOfFold) -> Calibrator[Any] | CascadeCalibrator:
        whole = out_of_fold.calibrator(self.weights)
        return whole if self.cascade is None else CascadeCalibrator(whole, self.cascade)

    def _score_repeat(
        self, members: Sequence[LogitsByFold], repeat: int
    ) -> tuple[Scored, Calibration]:
        """Each fold is predicted by a calibration that was fitted without it."""
        folds, task = self.folds, self.folds.corpus.task
        out_of_fold = OutOfFold.of(folds, members, repeat)
        calibrator = self._calibrator(out_of_fold)
        final = calibrator.calibrate(self.calibration)
        # A start that saw every row saves steps, but must leave no trace of the future.
        start = final if folds.corpus.times is None else None
        scores, of_parts, rows_of_parts = [], [], []
        for scored, tuning in folds.scored_and_tuning(out_of_fold.rows, out_of_fold.fold_of_rows):
            calibration = calibrator.calibrate(
                self.calibration, out_of_fold.with_copies(tuning), start
            )
            used = np.flatnonzero(calibration.weights)
            logits = [out_of_fold.logits[member][scored] for member in used.tolist()]
            part, rows = calibration.of_members(used).predict(logits), out_of_fold.rows[scored]
            scores.append(task.score(folds.corpus.class_targets.take(rows), part, self.positive))
            of_parts.append(replace(part, probabilities=part.probabilities.astype(np.float32)))
            rows_of_parts.append(rows)
        predictions, rows = Predictions.joined(of_parts), np.concatenate(rows_of_parts)
        is_one_fold = np.ptp(out_of_fold.fold_of_rows) == 0
        del calibrator, out_of_fold, of_parts  # frees their copies before the scores over all rows

        labels, values = folds.corpus.class_targets.take(rows), weighted_means(scores)
        influences = {
            name: _joined_influences(scores, name, values[name]) for name in scores[0].influences
        }
        if pooled := _taken_over_all_rows(scores, is_one_fold):
            if not set(pooled) <= {"f1_macro", "f1_micro"}:
                whole = task.score(labels, predictions, self.positive)
            else:
                whole = task.label_scores(labels, predictions)
            for name in pooled:
                values[name], influences[name] = (
                    weighted_means([whole])[name],
                    whole.influences[name],
                )
        by_class, by_fold = _pooled([fold.by_class for fold in scores]), [f.values for f in scores]
        sizes, clusters = list(map(len, rows_of_parts)), folds.clusters(rows)
        cv = Scored(
            labels, predictions, clusters, rows, values, influences, by_class, by_fold, sizes
        )
        return cv.with_calibration_errors(), final


def _taken_over_all_rows(scores: list[Scores], is_one_fold: bool) -> list[str]:
    """The metrics for which a mean over the folds would mislead."""
    names = ["rmse", "r2", "qwk"]  # which are no means over the rows
    # A fold's macro-F1 leaves out the classes that it lacks, which are the hardest.
    if is_one_fold or not all(fold.by_class["support"].all() for fold in scores):
        names += ["f1_macro", "f1_micro"]
    # AUROC compares rows, best under one model; but leaving one out gives no pair.
    if sum(len(fold.influences["accuracy"]) for fold in scores) < _ROWS_FOR_PAIRS * len(scores):
        names += ["auroc", "average_precision", "spearman"]
    return [name for name in names if name in scores[0].values]


def _joined_influences(folds: list[Scores], name: str, mean: float) -> Array:
    """About the mean of all folds. About its own, a fold that is one group would seem exact."""
    parts = [fold.influences[name] + np.nan_to_num(fold.values[name] - mean) for fold in folds]
    return np.concatenate(parts, dtype=np.float32)


def _pooled(by_fold: list[dict[str, Array]]) -> dict[str, Array]:
    support = np.sum([fold["support"] for fold in by_fold], axis=0)
    predicted = np.sum([fold["predicted"] for fold in by_fold], axis=0)
    hits = np.sum([fold["recall"] * fold["support"] for fold in by_fold], axis=0)
    areas = np.ma.masked_invalid([fold["auroc"] for fold in by_fold]).mean(axis=0).filled(np.nan)
    return {**class_scores(hits, support, predicted), "auroc": areas}
