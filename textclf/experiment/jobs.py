"""What a worker does: one split's features, and the fits on them. It returns values only."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from textclf.base.errors import DataError
from textclf.base.strings import Array
from textclf.evaluation.folds import Split
from textclf.evaluation.transfer import Probe
from textclf.features.feature_map import FeatureMap, Projection, fit_scaling
from textclf.features.selectors.base import Evidence, Selector
from textclf.features.vectorizers import Encoded, Vectorizer
from textclf.inference.classifier import IMPOSSIBLE, Classifier
from textclf.kernels.jit import work_clock
from textclf.kernels.sparse import Cut, Sparse
from textclf.models.base import Context, Examples, Model, fit_classifier
from textclf.optim.base import Optimizer
from textclf.optim.design import Design
from textclf.optim.loop import CONVERGED, CancelledError, Report, check_cancelled
from textclf.optim.losses import row_max


@dataclass(frozen=True, eq=False)
class Shared:
    """All that jobs need of a corpus. It is sent to each worker once."""

    encoded: Encoded
    targets: Array
    multilabel: bool
    ratings: Array | None
    weights: Array | None = None
    classes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Prepared:
    feature_map: FeatureMap
    term_scores: Array | None
    train: Examples
    validation: Examples | None
    held: Examples
    probed: Sparse
    probed_rows: Array
    seconds: float

    def __sizeof__(self) -> int:
        """By this a cluster sends fits to the features, and not features to the fits."""
        return sum(array.nbytes for array in self.train.design.matrix.arrays)


@dataclass(frozen=True)
class Task:
    model: Model
    optimizer: Optimizer | None
    seed: int
    trace: bool  # record the curves
    keep: bool  # return the fitted model


@dataclass(frozen=True, eq=False)
class Kept:
    feature_map: FeatureMap
    classifier: Classifier
    term_scores: Array | None


@dataclass(frozen=True, eq=False)
class SplitFit:
    logits: Array  # of the held rows
    report: Report | None
    n_features: int
    seconds: dict[str, float]
    kept: Kept | None
    probe: Probe


def prepare(
    shared: Shared, split: Split, vectorizer: Vectorizer, selector: Selector, seed: int
) -> Prepared:
    """Everything here is learnt from `split.train` alone."""
    check_cancelled()
    began, counts = work_clock(), shared.encoded.matrix
    weighting = vectorizer.fit(shared.encoded, split.train)
    train, targets = weighting(counts, split.train), shared.targets[split.train]
    ratings = None if shared.ratings is None else shared.ratings[split.train]
    steps: list[Cut | Projection] = []
    if selection := selector.select(Evidence(train, targets, shared.multilabel, ratings, seed)):
        steps.append(selection.step)
        train = selection.step(train)
    center = None
    if vectorizer.standardize:
        scaling, center = fit_scaling(train)
        steps.append(scaling)
        train = scaling(train)
    feature_map = FeatureMap(weighting, tuple(steps))

    def examples(rows: Array) -> Examples:
        design = Design(feature_map(counts, rows))
        return Examples(design, shared.targets[rows], shared.multilabel, None, shared.classes)

    weights = None if shared.weights is None else shared.weights[split.train]
    if weights is not None and not weights.all():
        # The solvers divide by a row's weight.
        kept = np.flatnonzero(weights)
        if not len(kept):
            raise DataError("Every row that a fold trains on has a weight of 0.")
        train, targets, weights = train.take(kept), targets[kept], weights[kept]
    return Prepared(
        feature_map,
        selection.scores if selection else None,
        Examples(Design(train, center), targets, shared.multilabel, weights, shared.classes),
        examples(split.validation) if len(split.validation) else None,
        examples(split.held),
        feature_map(counts, split.probed),
        split.probed,
        work_clock() - began,
    )


def fit_path(prepared: Prepared, tasks: list[Task]) -> list[SplitFit | Exception]:
    """Each fit starts from the one before, where both converge. One failure spares the rest."""
    results: list[SplitFit | Exception] = []
    start = None
    for task in tasks:
        try:
            result, following = _fit(prepared, task, start)
            if start is not None and result.report and result.report.stop_reason != CONVERGED:
                result, following = _fit(prepared, task, None)
            results.append(result)
            start = following
        except CancelledError:
            raise
        except Exception as error:
            results.append(error)
    return results


def _fit(prepared: Prepared, task: Task, start: Array | None) -> tuple[SplitFit, Array | None]:
    check_cancelled()
    # Held rows are only ever watched for the curves: early stopping has rows of its own.
    watched = prepared.validation or (prepared.held if task.trace and not task.keep else None)
    context = Context(task.seed, task.optimizer, watched, task.trace, start)
    began = work_clock()
    classifier, fitted = fit_classifier(task.model, prepared.train, context)
    ended = work_clock()
    logits = _logits(classifier, prepared.held.design.matrix)
    rows = prepared.probed_rows[:0] if task.model.stores_its_rows else prepared.probed_rows
    probe = Probe(rows, _logits(classifier, prepared.probed.slice(0, len(rows))))
    seconds = {
        "vectorize": prepared.seconds,
        "fit": ended - began - (fitted.report.tracing_seconds if fitted.report else 0.0),
        "predict": work_clock() - ended,
    }
    kept = Kept(prepared.feature_map, classifier, prepared.term_scores) if task.keep else None
    return SplitFit(
        logits, fitted.report, prepared.train.design.matrix.width, seconds, kept, probe
    ), fitted.start


def score_rows(shared: Shared, fit: SplitFit, rows: Array) -> SplitFit:
    assert fit.kept is not None
    features = fit.kept.feature_map(shared.encoded.matrix, rows)
    return replace(fit, logits=_logits(fit.kept.classifier, features))


def _logits(classifier: Classifier, features: Sparse) -> Array:
    """In single precision, which is enough once each row's largest is moved to 0."""
    if not len(features):
        return np.empty((0, len(classifier.learnt)), np.float32)
    logits = classifier.logits(features)
    if classifier.link != "multilabel":
        logits = logits - row_max(logits)[:, None]
    if np.isnan(logits).any():
        raise ArithmeticError("The model's scores are not numbers.")
    return np.clip(logits, IMPOSSIBLE, -IMPOSSIBLE).astype(np.float32)
