"""Boosted trees on a blend's out-of-fold scores and the columns."""

import math

import numpy as np

from textclf.data.corpus import Corpus
from textclf.evaluation.out_of_fold import OutOfFold
from textclf.experiment.budget import pace
from textclf.experiment.result import TrialResult
from textclf.experiment.trial import PipelineTrial, Trial
from textclf.features.selectors.base import Selector
from textclf.features.stacking import BlendReader, BlendScores, with_lengths
from textclf.features.vectorizers import Encoded
from textclf.learning.learner import Learner
from textclf.models.boosting import MOST_ROWS, TREES, Boosting
from textclf.splits.folds import REFIT

BOOSTED_TREES = "boosted_trees"  # the candidate's name
# In the steps of `pace`: importing scikit-learn, growing a tree, and each row and column in that.
_STEPS_TO_IMPORT, _STEPS_A_TREE, _STEPS_A_CELL = 8e6, 1.2e4, 0.08


def stacked_on(blend: TrialResult, trial: Trial) -> PipelineTrial:
    """The trial of the trees. They are logged as one part of the `trial` of model=auto."""
    corpus, members, refitted = blend.corpus, blend.members, blend.calibrated.calibration
    out_of_fold = OutOfFold.of(blend.folds, [fits.held_out for fits in members])
    held = blend.fold_calibration.scores(out_of_fold.logits)
    # A row that no fold holds out still shows what the columns tell.
    scores = np.tile(held.mean(axis=0), (len(corpus.texts), 1))
    scores[out_of_fold.rows] = held
    if corpus.n_test:
        scores[corpus.test_rows] = refitted.scores([fits.splits[REFIT].logits for fits in members])
    encoded = Encoded(BlendReader(refitted, held.shape[1]), with_lengths(scores, corpus.texts))
    return PipelineTrial(
        dataset=members[0].trial.dataset,  # with its weight on the extra rows
        cv=trial.cv,
        evaluation=trial.evaluation,
        decision=trial.decision,
        params=trial.params | {"model": BOOSTED_TREES},
        config=trial.config,
        overrides=trial.overrides,
        learner=Learner(BlendScores(False, encoded), Selector(), Boosting(), None),
    )


def seconds_to_boost(corpus: Corpus, n_splits: int, n_workers: int) -> float:
    """A forecast."""
    n_outputs = (
        1 if corpus.task.is_binary(corpus.n_classes) or corpus.layout.order else corpus.n_classes
    )
    width = n_outputs + sum(3 if c.kind == "number" else 15 for c in corpus.texts.columns)
    a_tree = _STEPS_A_TREE + _STEPS_A_CELL * min(corpus.n_fitted, MOST_ROWS) * width
    n_trees = math.ceil(n_splits / n_workers) * n_outputs * TREES
    return (_STEPS_TO_IMPORT + n_trees * a_tree) * pace.seconds_a_step()
