"""Adam, lazily: a column's moments move only in the batches where it occurs."""

from dataclasses import dataclass

import numpy as np

from textclf.base.strings import Array
from textclf.optim.sgd import Sgd


@dataclass(frozen=True)
class Adam(Sgd):
    name = "adam"

    def moments(self, weights: Array) -> Array:
        return np.zeros((len(weights), 2, weights.shape[1]), weights.dtype)
