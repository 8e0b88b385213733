"""What each column adds: how much worse the held-out rows score when its values are shuffled."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from textclf.base.rows import FeatureColumn
from textclf.experiment.result import TrialResult
from textclf.features.reader import Reader
from textclf.inference.trained import TrainedModel
from textclf.kernels.dense import Matrix
from textclf.metrics.intervals import Estimate
from textclf.metrics.scores import oriented
from textclf.outputs.predictions import Predictions


def permutation_importances(result: TrialResult) -> dict[FeatureColumn, Estimate]:
    """In the run's metric, the largest first. Each fold's rows are scored by its own model."""
    corpus, folds, metric = result.corpus, result.folds, result.metric
    by_fold = {fold: folds.permuted_rows(fold) for fold in result.members[0].held_out}
    by_fold = {fold: rows for fold, rows in by_fold.items() if len(rows)}
    if not by_fold:
        return {}
    parts = defaultdict[FeatureColumn | None, list[Predictions]](list)
    for fold, rows in by_fold.items():
        model, text_counts = _of_fold(result, fold)
        texts, order = corpus.texts.take(rows), np.random.default_rng(fold).permutation(len(rows))
        for column in None, *texts.columns:
            shuffled = {c: v[order] if c == column else v for c, v in texts.columns.items()}
            scored = model.scored(replace(texts, columns=shuffled), dict(text_counts))
            parts[column].append(model.calibration.predict([each.logits for each in scored]))
    rows = np.concatenate(list(by_fold.values()))
    labels, positive = corpus.class_targets.take(rows), result.trial.positive_class(corpus)
    scores = {
        c: corpus.task.score(labels, Predictions.joined(p), positive) for c, p in parts.items()
    }
    whole, clusters = scores[None], folds.clusters(rows)
    found = {
        column: Estimate(
            oriented(metric, whole.values[metric])
            - oriented(metric, scores[column].values[metric]),
            clusters.standard_error(
                whole.influences[metric] - scores[column].influences[metric], metric
            ),
        )
        for column in corpus.texts.columns
    }
    return dict(sorted(found.items(), key=lambda item: -item[1].value))


def _of_fold(result: TrialResult, fold: int) -> tuple[TrainedModel, dict[Reader, Matrix]]:
    """Its model, and what that read in the texts. Reading them again could take an encoder."""
    members, counts = [], dict[Reader, Matrix]()
    for fits in result.members:
        fit = fits.splits[fold]
        assert fit.member is not None
        members.append(fit.member)
        if not fits.rests_on:
            counts.update(
                zip((each.reader for each in fit.member.inputs), fit.text_counts, strict=False)
            )
    corpus = result.corpus
    return TrainedModel(
        corpus.task, corpus.classes, tuple(members), result.fold_calibration
    ), counts
