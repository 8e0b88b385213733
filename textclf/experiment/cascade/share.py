"""Chooses the share of the rows that a cascade defers to its encoders."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textclf.calibration.cascade import Cascade, CascadeCalibration
from textclf.evaluation.out_of_fold import OutOfFold
from textclf.experiment.cascade.gate import Gate
from textclf.experiment.fits import TrialFits
from textclf.experiment.trial import Trial
from textclf.metrics.scores import oriented

SHARES = 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5
_MOST_LOSS = 0.002  # of the metric, with one standard error added


def least_share(
    gate: Gate, trial: Trial, cheap: Sequence[TrialFits], dear: Sequence[TrialFits], most: float
) -> float:
    """The least that scores nearly as well, out of fold, as the `most` that encoders have seen."""
    folds, corpus = gate.folds, gate.folds.corpus
    scoring, metric = trial.scoring(folds), trial.evaluation.metric_for(corpus)
    members = [fits.held_out for fits in (*cheap, *dear)]
    out_of_fold = OutOfFold.of(folds, members)
    widest = Cascade(len(cheap), gate.threshold(most)) if most < 1 else None
    best = replace(scoring, cascade=widest).final_calibration(members)
    if not best.weights[len(cheap) :].any():
        return most
    alone = scoring.final_calibration(members[: len(cheap)])
    alone = replace(alone, weights=np.pad(alone.weights, (0, len(dear))))

    labels, clusters = corpus.class_targets.take(out_of_fold.rows), folds.clusters(out_of_fold.rows)
    whole = corpus.task.score(labels, best.predict(out_of_fold.logits), scoring.positive)
    for share in (share for share in SHARES if share < most):
        cascade = Cascade(len(cheap), gate.threshold(share))
        both = CascadeCalibration(
            best.weights, cascade=cascade, sure=alone, deferred=best.stages[-1]
        )
        scores = corpus.task.score(labels, both.predict(out_of_fold.logits), scoring.positive)
        loss = oriented(metric, whole.values[metric]) - oriented(metric, scores.values[metric])
        error = clusters.standard_error(
            whole.influences[metric] - scores.influences[metric], metric
        )
        if loss + error <= _MOST_LOSS:
            return share
    return most
