"""k nearest neighbours."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from textclf.base.settings import Count
from textclf.features.vectorizers import FeatureTrait
from textclf.inference.neighbors_scorer import Neighbors
from textclf.models.base import Context, Examples, Fitted, Model


@dataclass(frozen=True)
class Knn(Model):
    """model=knn: k nearest neighbours."""

    handles_multilabel = False
    stores_its_rows = True

    k: Count
    distance: Literal["cosine", "euclidean"]

    @property
    def rejects(self) -> frozenset[FeatureTrait]:
        # Centring leaves Euclidean distances as they are, but not angles.
        return frozenset({FeatureTrait.CENTERED} if self.distance == "cosine" else ())

    def fit(self, train: Examples, context: Context) -> Fitted:
        labels = train.labels.codes.astype(np.int64)
        return Fitted(Neighbors(train.design.matrix, labels, self.k, self.distance == "cosine"))
