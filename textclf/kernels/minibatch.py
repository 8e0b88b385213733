"""Weight updates that touch only the columns of one mini-batch."""

import math

from textclf.base.strings import Array
from textclf.kernels.jit import at, kernel

FIRST_DECAY, SECOND_DECAY, EPSILON = 0.9, 0.999, 1e-8


@kernel
def update_touched(
    indices: Array,
    shares: Array,
    pending: Array,
    gradient: Array,
    rate: float,
    weights: Array,
    moments: Array,
    visits: Array,
) -> None:
    """Step each row of `weights` that `indices` names, by Adam or, with no `moments`, plainly.

    Each occurrence of a column carries `shares[column]` of its L2 penalty, so that an epoch
    applies the whole penalty once. `pending` and `gradient` are left zero.
    """
    for column in indices:
        pending[at(column)] += shares[at(column)] + 1e-30
    for index in indices:
        column = at(index)
        penalty = pending[column]
        if penalty == 0:
            continue
        pending[column] = 0
        if len(moments):
            visits[column] += 1
            unbiased = math.sqrt(1 - SECOND_DECAY ** float(visits[column]))
            step = rate * unbiased / (1 - FIRST_DECAY ** float(visits[column]))
            for k in range(weights.shape[1]):
                slope = gradient[column, k] + penalty * weights[column, k]
                first = FIRST_DECAY * moments[column, 0, k] + (1 - FIRST_DECAY) * slope
                second = SECOND_DECAY * moments[column, 1, k] + (1 - SECOND_DECAY) * slope * slope
                moments[column, 0, k], moments[column, 1, k] = first, second
                weights[column, k] -= step * first / (math.sqrt(second) + EPSILON)
                gradient[column, k] = 0
        else:
            # Taking the penalty's step implicitly is stable at any rate.
            shrink = 1 / (1 + rate * penalty)
            for k in range(weights.shape[1]):
                weights[column, k] = (weights[column, k] - rate * gradient[column, k]) * shrink
                gradient[column, k] = 0
