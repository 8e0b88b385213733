"""Gradient-boosted trees from scikit-learn, for a value or for each class against the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.base.jobs import check_cancelled
from textclf.inference.boosted_scorer import BoostedTrees
from textclf.models.base import Context, Examples, Fitted, Model

TREES, MOST_ROWS = 100, 50_000
# Small trees and slow steps, since the first features already hold most of the answer.
_SETTINGS = {"learning_rate": 0.07, "max_leaf_nodes": 8, "l2_regularization": 5.0, "max_bins": 127}


@dataclass(frozen=True)
class Boosting(Model):
    """The last candidate of model=auto, on the other members' scores and the columns."""

    handles_weights = True
    splits_on_columns = True
    stores_its_rows = True

    def fit(self, train: Examples, context: Context) -> Fitted:
        from sklearn import ensemble  # slow to import
        from threadpoolctl import threadpool_limits

        rows = np.random.default_rng(context.seed).permutation(len(train.labels))[:MOST_ROWS]
        features, labels = train.features.take(rows).to_array(), train.labels.take(rows)
        is_binary = train.task.is_binary(labels.n_labels)
        kind, targets = ensemble.HistGradientBoostingRegressor, [labels.values]
        if labels.values is None:
            kind, targets = (
                ensemble.HistGradientBoostingClassifier,
                [*labels.dense().T[int(is_binary) :]],
            )
        ensembles = []
        for target in targets:
            check_cancelled()
            trees = kind(
                max_iter=TREES, early_stopping=False, random_state=context.seed, **_SETTINGS
            )
            with threadpool_limits(1, "openmp"):  # the folds already share the cores
                ensembles.append(trees.fit(features, target, labels.weights))
        return Fitted(as_arrays(ensembles), None, not is_binary, labels.values is not None)


def as_arrays(ensembles: list[Any]) -> BoostedTrees:
    """scikit-learn has no public view of these trees. A test holds the scores to its own."""
    trees = [tree.nodes for ensemble in ensembles for (tree,) in ensemble._predictors]
    nodes, starts = np.concatenate(trees), offsets_of(np.array(list(map(len, trees))))
    is_leaf: Array = nodes["is_leaf"] > 0
    children = (
        np.c_[nodes["left"], nodes["right"]] + np.repeat(starts[:-1], np.diff(starts))[:, None]
    )
    return BoostedTrees(
        np.array([ensemble._baseline_prediction.item() for ensemble in ensembles]),
        starts[:-1].reshape(len(ensembles), -1).astype(np.int32),
        np.where(is_leaf, -1, nodes["feature_idx"]).astype(np.int32),
        np.where(is_leaf, nodes["value"], nodes["num_threshold"]),
        children.astype(np.int32),
    )
