"""One epoch of mini-batch steps, each touching only the columns of its batch.

The last row of the weights is the intercept, which moves at `intercept_rate` times the rate.
`row_weights` and the penalties are scaled so that a batch's gradient is that of the mean objective.
"""

import math

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.dual import SIGMOID, SOFTMAX
from textclf.kernels.intrinsics import gather, prefetch, scatter
from textclf.kernels.jit import at, helper, kernel

_FIRST_DECAY, _SECOND_DECAY, _EPSILON = 0.9, 0.999, 1e-8
_SMALLEST_SCALE = 1e-4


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


@helper
def _fetch_soon(indptr: Array, indices: Array, values: Array, order: Array, place: int) -> None:
    """Rows come in random order, so each would otherwise start with cache misses."""
    prefetch(indptr, order[min(place + 8, len(order) - 1)])
    soon = order[min(place + 3, len(order) - 1)]
    for entry in range(indptr[soon], indptr[soon + 1] + 15, 16):
        prefetch(indices, entry)
        prefetch(values, entry)


@helper
def _rescale(weights: Array, scale: float) -> None:
    for column in range(len(weights) - 1):
        for k in range(weights.shape[1]):
            weights[column, k] *= scale


@kernel
def sgd_epoch(
    indptr: Array,
    indices: Array,
    values: Array,
    targets: Array,
    row_weights: Array,
    loss_kind: int,
    batch_size: int,
    order: Array,
    rate: float,
    intercept_rate: float,
    weights: Array,
    row_penalty: float,
    intercept_penalty: float,
) -> None:
    """Plain SGD. Each row of a batch brings `row_penalty` of the L2 penalty.

    The penalty shrinks all weights alike, so it goes into one `scale` that multiplies them. It is
    taken implicitly, which is stable at any rate.
    """
    classes, intercept, scale = weights.shape[1], weights[-1], 1.0
    slopes = np.empty((batch_size, classes), weights.dtype)
    for first in range(0, len(order), batch_size):
        rows = order[first : first + batch_size]
        for place, row in enumerate(rows):
            _fetch_soon(indptr, indices, values, order, first + place)
            gather(indices, values, indptr[row], indptr[row + 1], weights, slopes[place])
            for k in range(classes):
                slopes[place, k] = scale * slopes[place, k] + intercept[k]
            _to_slopes(slopes[place], targets[row], loss_kind, -rate * row_weights[row] / scale)
        for place, row in enumerate(rows):
            scatter(indices, values, indptr[row], indptr[row + 1], weights, slopes[place])
            for k in range(classes):
                intercept[k] += intercept_rate * scale * slopes[place, k]
        for k in range(classes):
            intercept[k] /= 1 + intercept_rate * rate * intercept_penalty * len(rows)
        scale /= 1 + rate * row_penalty * len(rows)
        if scale < _SMALLEST_SCALE:
            _rescale(weights, scale)
            scale = 1.0
    _rescale(weights, scale)


@kernel
def adam_epoch(
    indptr: Array,
    indices: Array,
    values: Array,
    targets: Array,
    row_weights: Array,
    loss_kind: int,
    batch_size: int,
    order: Array,
    rate: float,
    intercept_rate: float,
    weights: Array,
    shares: Array,
    moments: Array,
    decays: Array,
) -> None:
    """Adam. Each occurrence of a column carries `shares[column]` of its L2 penalty.

    An epoch thus applies the whole penalty once. The intercept occurs once a batch.
    """
    classes, last, gradient = weights.shape[1], len(weights) - 1, moments[0]
    slopes = np.empty(classes, weights.dtype)
    penalties = np.zeros(len(weights), np.float32)  # above 0 for the columns of this batch
    for first in range(0, len(order), batch_size):
        rows = order[first : first + batch_size]
        for place, row in enumerate(rows):
            _fetch_soon(indptr, indices, values, order, first + place)
            gather(indices, values, indptr[row], indptr[row + 1], weights, slopes)
            for k in range(classes):
                slopes[k] += weights[last, k]
            _to_slopes(slopes, targets[row], loss_kind, row_weights[row])
            scatter(indices, values, indptr[row], indptr[row + 1], gradient, slopes)
            for k in range(classes):
                gradient[last, k] += intercept_rate * slopes[k]
            for entry in range(at(indptr[row]), at(indptr[row + 1])):
                penalties[at(indices[entry])] += shares[at(indices[entry])] + 1e-30
        _adam_step(last, shares[last], rate, weights, moments, decays)
        for row in rows:
            for entry in range(indptr[row], indptr[row + 1]):
                column = indices[entry]
                if penalties[column]:
                    _adam_step(column, penalties[column], rate, weights, moments, decays)
                    penalties[column] = 0
