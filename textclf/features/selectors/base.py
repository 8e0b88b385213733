"""What a selector is."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Settings
from textclf.base.targets import Targets
from textclf.features.feature_map import Projection
from textclf.features.vectorizers import FeatureTrait
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Matrix
from textclf.kernels.sparse import Sparse
from textclf.tasks.base import Task


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """What a selector may look at: a fold's training rows."""

    features: Matrix
    labels: Targets
    task: Task
    ratings: Array | None
    seed: int

    @cached_property
    def matrix(self) -> Sparse:
        return self.features.sparse()

    @cached_property
    def targets(self) -> Array:
        """Rows by classes, True where the row has the class."""
        return self.labels.dense()


@dataclass(frozen=True, eq=False)
class Selection:
    """The step that reduces the features, and the scores that chose them."""

    step: ColumnTransform | Projection
    scores: Array | None = None  # of every candidate column, where the selector ranks them


@dataclass(frozen=True)
class Selector(Settings):
    """Settings that choose features from a fold's training rows. This one keeps them all."""

    section = "selector"
    rejects: ClassVar[frozenset[FeatureTrait]] = frozenset()
    is_dense: ClassVar[bool] = False  # whatever it is given
    traits: ClassVar[frozenset[FeatureTrait]] = frozenset()

    @property
    def needs_ratings(self) -> bool:
        return False

    def select(self, training: TrainingRows) -> Selection | None:
        return None


def largest(scores: Array, count: int) -> Array:
    """The places of the `count` largest, in their own order; a tie goes to the earlier one."""
    if count >= len(scores):
        return np.arange(len(scores))
    bar = np.partition(scores, -count)[-count]
    chosen = scores > bar
    chosen[np.flatnonzero(scores == bar)[: count - chosen.sum()]] = True
    return np.flatnonzero(chosen)
