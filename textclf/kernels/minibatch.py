"""One epoch of mini-batch steps, each touching only the columns of its batch.

Each occurrence of a column carries `shares[column]` of its L2 penalty, so that an epoch
applies the whole penalty once. The intercept is the last column, and occurs once a batch.
"""

import math

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.dual import SIGMOID, SOFTMAX
from textclf.kernels.intrinsics import gather, prefetch, scatter
from textclf.kernels.jit import at, helper, kernel

_FIRST_DECAY, _SECOND_DECAY, _EPSILON = 0.9, 0.999, 1e-8


@helper
def _to_slopes(scores: Array, target: Array, loss_kind: int, scale: float) -> None:
    """In place: the loss's derivative, times `scale`."""
    top, total = -np.inf, 0.0
    for k in range(len(scores) if loss_kind == SOFTMAX else 0):
        top = max(top, scores[k])
    for k in range(len(scores) if loss_kind == SOFTMAX else 0):
        scores[k] = math.exp(np.float32(scores[k] - top))
        total += scores[k]
    for k in range(len(scores)):
        sign = 2.0 * target[k] - 1
        if loss_kind == SOFTMAX:
            scores[k] = scale * (scores[k] / total - target[k])
        elif loss_kind == SIGMOID:
            scores[k] = -scale * sign / (1 + math.exp(np.float32(sign * scores[k])))
        else:
            scores[k] = -2 * scale * sign * max(1 - sign * scores[k], 0.0)


@helper
def _adam_step(
    column: int, penalty: float, rate: float, weights: Array, moments: Array, decays: Array
) -> None:
    """`moments[0]` is the gradient, and is left zero. `decays` holds the powers that unbias."""
    decays[column, 0] *= _FIRST_DECAY
    decays[column, 1] *= _SECOND_DECAY
    step = rate * math.sqrt(1 - decays[column, 1]) / (1 - decays[column, 0])
    for k in range(weights.shape[1]):
        slope = moments[0, column, k] + penalty * weights[column, k]
        first = _FIRST_DECAY * moments[1, column, k] + (1 - _FIRST_DECAY) * slope
        second = _SECOND_DECAY * moments[2, column, k] + (1 - _SECOND_DECAY) * slope * slope
        moments[0, column, k], moments[1, column, k], moments[2, column, k] = 0, first, second
        weights[column, k] -= step * first / (math.sqrt(second) + _EPSILON)


@kernel
def epoch(
    indptr: Array,
    indices: Array,
    values: Array,
    targets: Array,
    row_weights: Array,
    loss_kind: int,
    shares: Array,
    intercept_rate: float,
    batch_size: int,
    order: Array,
    rate: float,
    weights: Array,
    moments: Array,
    decays: Array,
) -> None:
    """One pass of mini-batch steps: by Adam or, if `decays` is empty, by plain SGD."""
    adam, classes, last = len(decays) > 0, weights.shape[1], len(weights) - 1
    slopes = np.empty((batch_size, classes), weights.dtype)
    receiver, scale = (moments[0], 1.0) if adam else (weights, -rate)
    # For Adam, each column's penalty in this batch. Otherwise its shrinking, taken implicitly,
    # which is stable at any rate.
    penalties = np.empty(len(weights), np.float32)
    for feature in range(len(weights)):
        penalties[feature] = 0 if adam else 1 / (1 + rate * shares[feature])
    for first in range(0, len(order), batch_size):
        rows = order[first : first + batch_size]
        for place, row in enumerate(rows):
            soon = order[min(first + place + 2, len(order) - 1)]
            for ahead in range(indptr[soon], indptr[soon + 1] + 15, 16):
                prefetch(indices, ahead)
                prefetch(values, ahead)
            gather(indices, values, indptr[row], indptr[row + 1], weights, slopes[place])
            for k in range(classes):
                slopes[place, k] += weights[last, k]
            _to_slopes(slopes[place], targets[row], loss_kind, scale * row_weights[row])
        for place, row in enumerate(rows):
            scatter(indices, values, indptr[row], indptr[row + 1], receiver, slopes[place])
            for k in range(classes):
                receiver[last, k] += intercept_rate * slopes[place, k]
            for entry in range(at(indptr[row]), at(indptr[row + 1])):
                column = at(indices[entry])
                if adam:
                    penalties[column] += shares[column] + 1e-30
                elif classes == 1:
                    weights[column, 0] *= penalties[column]
                else:
                    for k in range(classes):
                        weights[column, k] *= penalties[column]
        if not adam:
            for k in range(classes):
                weights[last, k] *= penalties[last]
            continue
        _adam_step(last, shares[last], rate, weights, moments, decays)
        for row in rows:
            for entry in range(indptr[row], indptr[row + 1]):
                if penalties[indices[entry]]:
                    _adam_step(
                        indices[entry], penalties[indices[entry]], rate, weights, moments, decays
                    )
                    penalties[indices[entry]] = 0
