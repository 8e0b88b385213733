"""What a selector is."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from textclf.base.settings import Settings
from textclf.base.strings import Array
from textclf.features.feature_map import Projection
from textclf.features.vectorizers import FeatureTrait
from textclf.kernels.sparse import Cut, Sparse


@dataclass(frozen=True, eq=False)
class Evidence:
    """A fold's training rows."""

    matrix: Sparse
    targets: Array
    multilabel: bool
    ratings: Array | None
    seed: int


@dataclass(frozen=True, eq=False)
class Selection:
    step: Cut | Projection
    scores: Array | None = None  # of every candidate column, where the selector ranks them


@dataclass(frozen=True)
class Selector(Settings):
    """Keeps every column."""

    section = "selector"
    rejects: ClassVar[frozenset[FeatureTrait]] = frozenset()
    traits: ClassVar[frozenset[FeatureTrait]] = frozenset()

    @property
    def needs_ratings(self) -> bool:
        return False

    def select(self, evidence: Evidence) -> Selection | None:
        return None


def largest(scores: Array, count: int) -> Array:
    """The places of the `count` largest, in their own order; a tie goes to the earlier one."""
    if count >= len(scores):
        return np.arange(len(scores))
    bar = np.partition(scores, -count)[-count]
    chosen = scores > bar
    chosen[np.flatnonzero(scores == bar)[: count - chosen.sum()]] = True
    return np.flatnonzero(chosen)
