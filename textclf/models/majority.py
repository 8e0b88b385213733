"""The baseline that ignores the text: each class at its share of the training rows."""

from dataclasses import dataclass

import numpy as np

from textclf.inference.scorers import Linear
from textclf.models.base import Context, Examples, Fitted, Model


@dataclass(frozen=True)
class Majority(Model):
    """model=majority: always the commonest class, as a baseline."""

    handles_weights = True
    is_baseline = True

    def fit(self, train: Examples, context: Context) -> Fitted:
        shares = train.class_sizes / train.row_weights.sum()
        weights = np.zeros((train.n_features, len(shares)), np.float32)
        return Fitted(Linear(weights, train.task.logits_of(shares)))
