"""From the logits of held-out rows to calibrated predictions and their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.base.shortlist import Logits
from textclf.base.targets import Targets
from textclf.evaluation import metrics
from textclf.evaluation.folds import Folds
from textclf.evaluation.intervals import Clusters, Estimate
from textclf.evaluation.out_of_fold import AnyCalibrator, LogitsByFold, OutOfFold
from textclf.inference.calibration import Calibration
from textclf.inference.decisions import Decisions

_ROWS_FOR_PAIRS = 4  # a fold

# Fits a calibration on the flagged rows, perhaps from a nearby one.
Choose = Callable[[AnyCalibrator, Array, Calibration | None], Calibration]


@dataclass(frozen=True, eq=False)
class ScoredPredictions:
    """Predictions for some of a corpus's `rows`, by models that never saw them, with scores."""

    rows: Array
    labels: Targets
    decisions: Decisions
    clusters: Clusters
    values: dict[str, float]
    influences: dict[str, Array]
    by_class: dict[str, Array]
    by_fold: list[dict[str, float]]  # empty for a test set
    fold_sizes: list[int]  # the first repeat's folds, which follow one another in `rows`
    withheld: Array | None = None  # flags, under a rule that may abstain

    @property
    def parts(self) -> list[Array]:
        """The places of each fold's rows."""
        return np.split(np.arange(len(self.rows)), np.cumsum(self.fold_sizes[:-1], dtype=int))

    @property
    def is_labelled(self) -> Array:
        """Flags for the rows that are not withheld."""
        return np.ones(len(self.rows), np.bool_) if self.withheld is None else ~self.withheld

    @cached_property
    def by_class_as_labelled(self) -> dict[str, Array]:
        """Each class's scores, where a row that is withheld counts as not found."""
        if self.withheld is None:
            return self.by_class
        given, support = np.flatnonzero(~self.withheld), self.by_class["support"]
        labels, predicted = self.labels.take(given), self.predicted.take(given)
        hits = labels.shared_with(predicted).counts()
        scores = metrics.class_scores(hits, support, predicted.counts())
        return self.by_class | scores | {"withheld": support - labels.counts()}

    @property
    def truth(self) -> Array:
        """The rows' labels, in the form of the decisions' `chosen`."""
        return self.decisions.flags_of(self.labels)

    @property
    def predicted(self) -> Targets:
        return self.decisions.predicted(self.labels.n_labels)

    @cached_property
    def right(self) -> Array:
        return metrics.rows_right(self.labels, self.predicted)

    @cached_property
    def errors(self) -> dict[str, float]:
        """Standard errors."""
        return {name: self.clusters.standard_error(rows) for name, rows in self.influences.items()}

    @property
    def estimates(self) -> dict[str, Estimate]:
        return {
            name: Estimate(value, self.errors.get(name, np.nan))
            for name, value in self.values.items()
        }

    @property
    def spreads(self) -> dict[str, float]:
        """Standard deviations across the folds; for a test set, the standard errors."""
        if not self.by_fold:
            return self.errors
        columns = {
            name: np.array([fold[name] for fold in self.by_fold]) for name in self.by_fold[0]
        }
        return {
            name: 0.0 if np.isnan(values).all() else float(np.nanstd(values))
            for name, values in columns.items()
        }


def by_probability(
    calibrator: AnyCalibrator, flags: Array, start: Calibration | None
) -> Calibration:
    """Fit a calibration whose label is the most probable class."""
    return calibrator.completed(flags, calibrator.fit(flags, start=start))


def by_model(calibrator: AnyCalibrator, flags: Array, start: Calibration | None) -> Calibration:
    """Fit a calibration that leaves each row the model's own label."""
    fitted = calibrator.fit(flags, start=start, keeps_label=not calibrator.multilabel)
    return calibrator.completed(flags, fitted)


def raw(calibrator: AnyCalibrator, flags: Array, start: Calibration | None) -> Calibration:
    """Leave the logits uncalibrated."""
    return calibrator.uncalibrated()


def final_calibration(calibrator: AnyCalibrator, choose: Choose, metric: str) -> Calibration:
    """The one for the refitted model, fitted on all held-out rows."""
    everything = np.ones(len(calibrator.logits[0]), np.bool_)
    return calibrator.with_thresholds(everything, choose(calibrator, everything, None), metric)


def score_folds(
    folds: Folds,
    members: Sequence[LogitsByFold],
    choose: Choose,
    metric: str,
    weights: Array | None = None,
    positive: int | None = None,
) -> tuple[ScoredPredictions, Calibration]:
    """The CV scores, and the calibration for the refitted model.

    Scores and influences are means over the repeats. All else is the first repeat's. `weights` are
    the rows' in the calibration; scores never weigh rows.
    """
    first, *others = sorted({fold // folds.count for fold in members[0]})
    scored, calibration = _score_repeat(folds, members, first, choose, metric, weights, positive)
    if not others:
        return scored, calibration
    places = np.argsort(np.argsort(scored.rows))
    values, influences, by_fold = [scored.values], dict(scored.influences), list(scored.by_fold)
    for repeat in others:
        again, _ = _score_repeat(folds, members, repeat, choose, metric, weights, positive)
        aligned = np.argsort(again.rows)[places]
        influences = {
            name: influences[name] + again.influences[name][aligned] for name in influences
        }
        values.append(again.values)
        by_fold += again.by_fold
    means = {name: float(np.mean([repeat[name] for repeat in values])) for name in scored.values}
    influences = {name: total / len(values) for name, total in influences.items()}
    return replace(scored, values=means, influences=influences, by_fold=by_fold), calibration


def quick_score(
    folds: Folds, fold: int, logits: Logits, choose: Choose, metric: str, positive: int | None
) -> float:
    """One fold's score on its own: enough to steer a search, and never reported."""
    return score_folds(folds, [{fold: logits}], choose, metric, None, positive)[0].values[metric]


def score_rows(
    rows: Array,
    labels: Targets,
    decisions: Decisions,
    clusters: Clusters,
    multilabel: bool,
    positive: int | None = None,
) -> ScoredPredictions:
    """Scores on a test set. A row whose label the model lacks counts as an error."""
    known = decisions.chosen.shape[1]
    if decisions.columns is None and known < labels.n_labels:
        decisions = decisions.renumbered(np.arange(known), labels.n_labels)
    scores = metrics.score(labels, decisions, multilabel, positive)
    values = _weighted_means([scores])
    scored = ScoredPredictions(
        rows, labels, decisions, clusters, values, scores.influences, scores.by_class, [], []
    )
    return _with_calibration_errors(scored)


def relabelled(
    scored: ScoredPredictions, decisions: Decisions, multilabel: bool
) -> ScoredPredictions:
    """The same rows and probabilities, with the labels that a rule gave and their scores."""
    labels, predicted = scored.labels, decisions.predicted(scored.labels.n_labels)
    scores, by_fold = metrics.label_scores(labels, predicted, multilabel), []
    for values, part in zip(scored.by_fold, scored.parts, strict=False):
        of_part = metrics.label_scores(labels.take(part), predicted.take(part), multilabel)
        by_fold.append(values | of_part.values)
    scored = replace(
        scored,
        decisions=decisions,
        values=scored.values | scores.values,
        influences=scored.influences | scores.influences,
        by_class=scored.by_class | scores.by_class,
        by_fold=by_fold,
    )
    return _with_calibration_errors(scored)


def _score_repeat(
    folds: Folds,
    members: Sequence[LogitsByFold],
    repeat: int,
    choose: Choose,
    metric: str,
    weights: Array | None = None,
    positive: int | None = None,
) -> tuple[ScoredPredictions, Calibration]:
    """Each fold is decided by a calibration that was fitted without it."""
    multilabel, out_of_fold = folds.corpus.multilabel, OutOfFold.of(folds, members, repeat)
    rows, calibrator = out_of_fold.rows, out_of_fold.calibrator(weights)
    final = final_calibration(calibrator, choose, metric)

    parts = list(folds.scored_and_tuning(rows, out_of_fold.fold_of_rows))
    places = np.concatenate([np.flatnonzero(scored) for scored, _ in parts])
    all_labels = folds.corpus.class_targets.take(rows)
    rows, labels = rows[places], all_labels.take(places)
    # A start that saw every row saves steps, but leaves a trace, which must not be of the future.
    start = final if folds.corpus.times is None else None
    scores, of_parts = [], []
    for scored, tuning in parts:
        tuning = out_of_fold.with_copies(tuning)
        calibration = calibrator.with_thresholds(tuning, choose(calibrator, tuning, start), metric)
        used = np.flatnonzero(calibration.weights)
        logits = [out_of_fold.logits[member][scored] for member in used.tolist()]
        decided = calibration.of_members(used).decide(logits)
        scores.append(
            metrics.score(all_labels.take(np.flatnonzero(scored)), decided, multilabel, positive)
        )
        of_parts.append(replace(decided, probabilities=decided.probabilities.astype(np.float32)))
    decisions = Decisions.joined(of_parts)
    is_one_fold = np.ptp(out_of_fold.fold_of_rows) == 0
    del calibrator, out_of_fold, of_parts  # frees their copies before the scores over all rows

    values = _weighted_means(scores)
    influences = {
        name: _joined_influences(scores, name, values[name]) for name in scores[0].influences
    }
    if pooled := _taken_over_all_rows(scores, is_one_fold):
        if "auroc" in pooled:
            whole = metrics.score(labels, decisions, multilabel, positive)
        else:
            whole = metrics.label_scores(labels, decisions.predicted(labels.n_labels), multilabel)
        for name in pooled:
            values[name], influences[name] = _weighted_means([whole])[name], whole.influences[name]
    by_class = _pooled([fold.by_class for fold in scores])
    by_fold = [fold.values for fold in scores]
    sizes = [int(scored.sum()) for scored, _ in parts]
    result = ScoredPredictions(
        rows, labels, decisions, folds.clusters(rows), values, influences, by_class, by_fold, sizes
    )
    return _with_calibration_errors(result), final


def _taken_over_all_rows(scores: list[metrics.Scores], is_one_fold: bool) -> list[str]:
    """The metrics for which a mean over the folds would mislead."""
    names: list[str] = []
    # A fold's macro-F1 leaves out the classes that it lacks, which are the hardest.
    if is_one_fold or not all(fold.by_class["support"].all() for fold in scores):
        names += ["f1_macro", "f1_micro"]
    # AUROC compares rows, best under one model; but leaving one out gives no pair.
    if sum(len(fold.influences["accuracy"]) for fold in scores) < _ROWS_FOR_PAIRS * len(scores):
        names += ["auroc", "average_precision"]
    return [name for name in names if name in scores[0].values]


def _with_calibration_errors(scored: ScoredPredictions) -> ScoredPredictions:
    """Over all rows at once, since a calibration error is biased upwards on few."""
    decisions, n_labels = scored.decisions, scored.labels.n_labels
    values = {"ece": metrics.calibration_error(decisions.confidence, scored.right)}
    if decisions.columns is None:
        errors = metrics.class_calibration_errors(scored.truth, decisions.probabilities)
        values["class_ece"] = 0.0 if np.isnan(errors).all() else float(np.nanmean(errors))
        expected = np.einsum("ij->j", decisions.probabilities, dtype="f8")
    else:
        errors = np.full(n_labels, np.nan)
        places = zip(decisions.columns.T, decisions.probabilities.T, strict=True)
        expected = sum(np.bincount(labels, chances, n_labels) for labels, chances in places)
    by_class = {"expected": expected, "ece": errors}
    return replace(scored, values=scored.values | values, by_class=scored.by_class | by_class)


def _weighted_means(folds: list[metrics.Scores]) -> dict[str, float]:
    """Each fold weighs as its rows do. An AUROC that no fold can define is chance."""
    means = {}
    sizes = np.array([len(fold.influences["accuracy"]) for fold in folds])
    for name in folds[0].values:
        values = np.array([fold.values[name] for fold in folds])
        defined = ~np.isnan(values)
        means[name] = 0.5
        if defined.any():
            means[name] = float(np.average(values[defined], weights=sizes[defined]))
    return means


def _joined_influences(folds: list[metrics.Scores], name: str, mean: float) -> Array:
    """About the mean of all folds. About its own, a fold that is one group would seem exact."""
    parts = [fold.influences[name] + np.nan_to_num(fold.values[name] - mean) for fold in folds]
    return np.concatenate(parts, dtype=np.float32)


def _pooled(by_fold: list[dict[str, Array]]) -> dict[str, Array]:
    support = np.sum([fold["support"] for fold in by_fold], axis=0)
    predicted = np.sum([fold["predicted"] for fold in by_fold], axis=0)
    hits = np.sum([fold["recall"] * fold["support"] for fold in by_fold], axis=0)
    areas = np.ma.masked_invalid([fold["auroc"] for fold in by_fold]).mean(axis=0).filled(np.nan)
    return {**metrics.class_scores(hits, support, predicted), "auroc": areas}
