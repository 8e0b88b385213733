"""From the logits of held-out rows to calibrated predictions and their scores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.strings import Array
from textclf.experiment import metrics
from textclf.experiment.calibrating import Calibrator
from textclf.experiment.folds import Folds
from textclf.inference.calibration import Calibration, Decisions, uncalibrated

_ROWS_FOR_PAIRS = 4  # a fold

# Fits a calibration on the flagged rows, perhaps from a nearby one.
Choose = Callable[[Calibrator, Array, Calibration | None], Calibration]


@dataclass(frozen=True, eq=False)
class Judged:
    """Predictions for some of a corpus's `rows`, made by models that never saw them."""

    rows: Array
    truth: Array
    decisions: Decisions
    values: dict[str, float]
    spreads: dict[str, float]  # across the folds; for a test set, the standard error
    errors: dict[str, float]  # standard errors
    influences: dict[str, Array]
    by_class: dict[str, Array]

    @property
    def right(self) -> Array:
        return metrics.rows_right(self.truth, self.decisions.chosen)


def calibrated(calibrator: Calibrator, flags: Array, start: Calibration | None) -> Calibration:
    return calibrator.with_curve(flags, calibrator.fit(flags, start=start))


def raw(calibrator: Calibrator, flags: Array, start: Calibration | None) -> Calibration:
    return uncalibrated(calibrator.targets.shape[1], calibrator.multilabel)


def _rows(folds: Folds, members: Sequence[dict[int, Array]]) -> Array:
    return np.concatenate([np.flatnonzero(folds.assignment == fold) for fold in sorted(members[0])])


def calibrator_for(folds: Folds, members: Sequence[dict[int, Array]]) -> Calibrator:
    corpus = folds.corpus
    logits = [np.concatenate([member[fold] for fold in sorted(member)]) for member in members]
    truth = np.ascontiguousarray(corpus.targets[_rows(folds, members), : corpus.n_classes])
    return Calibrator(logits, truth, corpus.multilabel)


def judge_folds(
    folds: Folds, members: Sequence[dict[int, Array]], choose: Choose, metric: str
) -> tuple[Judged, Calibration]:
    """Each member has its logits by fold. Also returns the calibration for the refitted model."""
    corpus, rows = folds.corpus, _rows(folds, members)
    calibrator, everything = calibrator_for(folds, members), np.ones(len(rows), np.bool_)
    final = calibrator.with_thresholds(everything, choose(calibrator, everything, None), metric)
    parts = list(folds.scored_and_tuning(rows))
    places = np.concatenate([np.flatnonzero(scored) for scored, _ in parts])
    rows, truth = rows[places], calibrator.targets[places]
    decisions = Decisions(
        np.empty(truth.shape, np.float32), np.empty_like(truth), np.empty(len(rows))
    )
    scores, done = [], 0
    for scored, tuning in parts:
        calibration = calibrator.with_thresholds(tuning, choose(calibrator, tuning, final), metric)
        used = np.flatnonzero(calibration.weights)
        own = calibration.of_members(used).decide(
            [calibrator.logits[member][scored] for member in used.tolist()]
        )
        part = slice(done, done := done + len(own.confidence))
        scores.append(_score(truth[part], own, corpus.multilabel))
        for name, values in vars(own).items():
            getattr(decisions, name)[part] = values
    values, spreads = _across_folds(scores)
    influences = {
        name: _joined_influences(scores, name, values[name]) for name in scores[0].influences
    }
    # A calibration error is biased upwards on few rows, so it is taken over all folds at once.
    values["ece"] = metrics.calibration_error(
        decisions.confidence, metrics.rows_right(truth, decisions.chosen)
    )
    by_class = _pooled([own.by_class for own in scores])
    # A fold's macro-F1 leaves out the classes that it lacks, which are the hardest.
    overall = ["f1_macro"] * (not all(own.by_class["support"].all() for own in scores))
    # AUROC compares rows, best under one model; but leaving one out gives no pair.
    overall += ["auroc"] * (len(rows) < _ROWS_FOR_PAIRS * len(scores))
    if overall:
        whole = _score(truth, decisions, corpus.multilabel)
        pooled, _ = _across_folds([whole])
        for name in overall:
            values[name], influences[name] = pooled[name], whole.influences[name]
    errors = {
        name: metrics.standard_error(own, folds.units[rows]) for name, own in influences.items()
    }
    return Judged(rows, truth, decisions, values, spreads, errors, influences, by_class), final


def quick_score(folds: Folds, fold: int, logits: Array, metric: str) -> float:
    """One fold's score on its own: enough to steer a search, and never reported."""
    return judge_folds(folds, [{fold: logits}], calibrated, metric)[0].values[metric]


def judge(rows: Array, truth: Array, decisions: Decisions, multilabel: bool) -> Judged:
    """`truth` may have more labels than the model knows. A row with one counts as an error."""
    if unknown := truth.shape[1] - decisions.chosen.shape[1]:
        padded = (
            np.pad(a, ((0, 0), (0, unknown))) for a in (decisions.probabilities, decisions.chosen)
        )
        decisions = Decisions(next(padded), next(padded), decisions.confidence)
    scores = _score(truth, decisions, multilabel)
    errors = {name: metrics.standard_error(own) for name, own in scores.influences.items()}
    values, _ = _across_folds([scores])
    return Judged(
        rows, truth, decisions, values, errors, errors, scores.influences, scores.by_class
    )


def _score(truth: Array, decided: Decisions, multilabel: bool) -> metrics.Scores:
    return metrics.score(
        truth, decided.probabilities, decided.chosen, decided.confidence, multilabel
    )


def _across_folds(folds: list[metrics.Scores]) -> tuple[dict[str, float], dict[str, float]]:
    """Means by rows, and standard deviations. An AUROC that no fold can define is chance."""
    means, spreads = {}, {}
    sizes = np.array([len(fold.influences["accuracy"]) for fold in folds])
    for name in folds[0].values:
        values = np.array([fold.values[name] for fold in folds])
        means[name], spreads[name] = 0.5, 0.0
        if (defined := ~np.isnan(values)).any():
            means[name] = float(np.average(values[defined], weights=sizes[defined]))
            spreads[name] = float(values[defined].std())
    return means, spreads


def _joined_influences(folds: list[metrics.Scores], name: str, mean: float) -> Array:
    """About the mean of all folds. About its own, a fold that is one group would seem exact."""
    parts = [fold.influences[name] + np.nan_to_num(fold.values[name] - mean) for fold in folds]
    return np.concatenate(parts, dtype=np.float32)


def _pooled(by_fold: list[dict[str, Array]]) -> dict[str, Array]:
    support, predicted = (
        np.sum([fold[key] for fold in by_fold], axis=0) for key in ("support", "predicted")
    )
    hits = np.sum([fold["recall"] * fold["support"] for fold in by_fold], axis=0)
    areas = np.ma.masked_invalid([fold["auroc"] for fold in by_fold]).mean(axis=0).filled(np.nan)
    return {**metrics.class_scores(hits, support, predicted), "auroc": areas}
