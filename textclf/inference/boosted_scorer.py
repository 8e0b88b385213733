"""Fitted gradient-boosted trees, as arrays. See models/boosting.py."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, check_indices, require
from textclf.inference.scorers import Scorer
from textclf.kernels.dense import Matrix
from textclf.kernels.trees import add_leaves


@dataclass(frozen=True, eq=False)
class BoostedTrees(Scorer):
    """Each output is its intercept plus one leaf of each of its trees."""

    description = "boosted trees"

    intercept: Array
    roots: Array  # outputs by trees
    features: Array  # by node; -1 for a leaf
    values: Array  # a row goes to a node's second child if its feature is above this
    children: Array

    def scores(self, features: Matrix) -> Array:
        rows, scores = (
            np.ascontiguousarray(features.to_array()),
            np.empty((len(features), len(self.roots))),
        )
        scores[:] = self.intercept
        add_leaves(rows, self.roots, self.features, self.values, self.children, scores)
        return scores

    def check(self, width: int, n_classes: int) -> None:
        check_array(self.features, "i4", None)
        n_nodes = len(self.features)
        check_array(self.intercept, "f8", None)
        check_array(self.roots, "i4", len(self.intercept), None)
        check_array(self.values, "f8", n_nodes)
        check_array(self.children, "i4", n_nodes, 2)
        check_indices(self.features, -1, width)
        check_indices(np.append(self.roots, self.children), 0, n_nodes)
        goes_down = (self.children > np.arange(n_nodes)[:, None])[self.features >= 0].all()
        require(goes_down and len(self.intercept) in (1, n_classes), "the trees")
