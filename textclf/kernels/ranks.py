"""Where scores fall among sorted levels. `np.searchsorted` mispredicts a branch at every step."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.jit import at, kernel

_BLOCK = 256  # scores that take each step together, so that their loads overlap


@kernel
def slots_among(levels: Array, scores: Array) -> Array:
    """2 i + 1 for a score that equals level i, and 2 i for one just under it."""
    slots = np.zeros(len(scores), np.int64)
    for first in range(0, len(scores), _BLOCK):
        block, size = range(at(first), at(min(first + _BLOCK, len(scores)))), len(levels)
        while size > 1:
            half = size // 2
            for row in block:
                slots[row] += half * (levels[at(slots[row] + half)] <= scores[row])
            size -= half
        for row in block:
            level = levels[at(slots[row])]
            slots[row] = 2 * slots[row] + (level <= scores[row]) + (level < scores[row])
    return slots
