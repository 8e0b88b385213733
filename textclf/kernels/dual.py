"""One pass of dual block coordinate ascent for an L2-penalised linear model.

The weights are the sum over rows of cost * residual * x. A step solves for one row's
residuals, in all classes at once. With q = cost * |x|^2, `duals` holds per row and class:

    softmax   a probability p; the residual is target - p, and `logs` holds log p
    sigmoid   the probability a of the wrong label; the residual is +a or -a, `logs` its logit
    hinges    a multiplier a >= 0; the residual is +a or -a
"""

import math

import numpy as np

from textclf.base.strings import Array
from textclf.kernels.intrinsics import gather, prefetch, scatter
from textclf.kernels.jit import helper, kernel

SOFTMAX, SIGMOID, SQUARED_HINGE, HINGE = range(4)
# A first pass starts each row from the model's own prediction; a measuring pass changes nothing.
FIRST, LATER, MEASURE = range(3)
_NEWTON_STEPS = 40
_NEWTON_TOLERANCE = 0.02  # of the distance moved: later passes finish the job


@helper
def _softmax_step(
    scores: Array, target: Array, q: float, duals: Array, logs: Array, work: Array, mode: int
) -> tuple[float, float]:
    """Solve log p + q (p - p_old) = score - shift with sum(p) = 1. Returns the loss and gap."""
    classes = len(scores)
    top = -np.inf
    for k in range(classes):
        top = max(top, scores[k])
    total = 0.0
    for k in range(classes):
        work[k] = math.exp(np.float32(scores[k] - top))
        total += work[k]
    normaliser = top + math.log(total)
    loss = gap = 0.0
    for k in range(classes):
        model = work[k] / total
        loss += target[k] * (normaliser - scores[k])
        # Half the symmetric divergence stands in for the divergence that is the row's gap.
        gap += 0.5 * (duals[k] - model) * (logs[k] - scores[k] + normaliser)
        work[k] = model if mode == FIRST else duals[k]
        if mode == FIRST:
            logs[k] = scores[k] - normaliser
    if mode == MEASURE:
        return loss, gap
    for _ in range(_NEWTON_STEPS):
        weighted = total = 0.0
        for k in range(classes):
            slope = work[k] / (1 + q * work[k])
            weighted += slope * (scores[k] - logs[k] - q * (work[k] - duals[k]))
            total += slope
        shift = weighted / total
        total = error = 0.0
        for k in range(classes):
            excess = scores[k] - logs[k] - q * (work[k] - duals[k]) - shift
            step = excess / (1 + q * work[k])
            if step > 1:
                # Newton's step in the logarithm overshoots upwards; the root is below this bound.
                step = min(step, math.log(work[k] + excess / q) - logs[k])
            logs[k] += step
            work[k] = math.exp(np.float32(min(logs[k], 60)))
            total += work[k]
            error += work[k] * min(step * step, 1.0)
        normaliser = math.log(total)
        moved = 0.0
        for k in range(classes):
            work[k] /= total
            logs[k] -= normaliser
            moved += abs(work[k] - duals[k])
        if error < _NEWTON_TOLERANCE * moved + 1e-12:
            break
    for k in range(classes):
        scores[k] = duals[k] - np.float32(work[k])
        duals[k] = work[k]
    return loss, gap


@helper
def _sigmoid_step(
    margin: float, q: float, old: float, logit: float, fresh: bool
) -> tuple[float, float, float, float]:
    """Solve logit(a) + q (a - a_old) + margin = 0. Returns a, its logit, the loss and gap."""
    odds = math.exp(np.float32(-abs(margin)))
    model = (odds if margin > 0 else 1.0) / (1 + odds)
    loss = max(-margin, 0.0) + math.log(np.float32(1 + odds))
    gap = 0.5 * (old - model) * (logit + margin)
    goal, value = q * old - margin, old
    if fresh:
        logit, value = -margin, model
    # By symmetry the root has a logit below 0, where the equation is convex.
    mirrored = goal > q / 2
    if mirrored:
        goal, logit, value = q - goal, -logit, 1 - value
    if logit > 0:
        logit, value = 0.0, 0.5
    for _ in range(_NEWTON_STEPS):
        step = (goal - logit - q * value) / (1 + q * value * (1 - value))
        logit = min(logit + step, 0.0)
        odds = math.exp(np.float32(logit))
        value = odds / (1 + odds)
        if abs(step) < 0.3 or logit + q * value - goal < 0.03:
            break
    if mirrored:
        logit, value = -logit, 1 - value
    return value, logit, loss, gap


@helper
def _hinge_step(margin: float, q: float, old: float, squared: bool) -> tuple[float, float, float]:
    """Returns the new multiplier, the loss and the gap."""
    slack = 1 - margin
    loss = max(slack, 0.0)
    if squared:
        value = max(old + (slack - old / 2) / (q + 0.5), 0.0)
        return value, loss * loss, loss * loss + old * old / 4 - old * slack
    return min(max(old + slack / q, 0.0), 1.0), loss, loss - old * slack


@kernel
def dual_pass(
    indptr: Array,
    indices: Array,
    values: Array,
    targets: Array,
    costs: Array,
    lengths: Array,
    constant: float,
    loss_kind: int,
    order: Array,
    mode: int,
    weights: Array,
    duals: Array,
    logs: Array,
    gaps: Array,
) -> float:
    """Visit the rows in `order`, noting each one's duality gap. Returns their summed loss.

    The last row of `weights` is the intercept, a feature whose square is `constant`.
    `lengths` holds each row's |x|^2.
    """
    classes = weights.shape[1]
    intercept = weights[-1]
    scores = np.empty(classes, weights.dtype)
    work = np.empty(classes, np.float64)
    total_loss = 0.0
    for place in range(len(order)):
        # Rows come in random order, so each would otherwise start with cache misses.
        later = order[min(place + 6, len(order) - 1)]
        prefetch(indptr, later)
        prefetch(costs, later)
        prefetch(gaps, later)
        prefetch(lengths, later)
        prefetch(targets, later * classes)
        prefetch(duals, later * classes)
        prefetch(logs, later * classes)
        soon = order[min(place + 2, len(order) - 1)]
        for entry in range(indptr[soon], min(indptr[soon + 1], indptr[soon] + 128) + 15, 16):
            prefetch(indices, entry)
            prefetch(values, entry)

        row = order[place]
        cost = costs[row]
        q = cost * (lengths[row] + constant)
        gather(indices, values, indptr[row], indptr[row + 1], weights, scores)
        for k in range(classes):
            scores[k] += intercept[k]
        # Each step leaves the change in the row's residuals in `scores`.
        if loss_kind == SOFTMAX:
            loss, gap = _softmax_step(scores, targets[row], q, duals[row], logs[row], work, mode)
        else:
            loss = gap = 0.0
            for k in range(classes):
                sign, old = 2.0 * targets[row, k] - 1, np.float64(duals[row, k])
                if loss_kind == SIGMOID:
                    new, logit, own_loss, own_gap = _sigmoid_step(
                        sign * scores[k], q, old, np.float64(logs[row, k]), mode == FIRST
                    )
                    if mode != MEASURE:
                        logs[row, k] = logit
                else:
                    new, own_loss, own_gap = _hinge_step(
                        sign * scores[k], q, old, loss_kind == SQUARED_HINGE
                    )
                if mode != MEASURE:
                    duals[row, k] = new
                scores[k] = sign * (duals[row, k] - old)
                loss += own_loss
                gap += own_gap
        total_loss += cost * loss
        gaps[row] = cost * gap
        if mode == MEASURE:
            continue
        moved = False
        for k in range(classes):
            scores[k] *= cost
            intercept[k] += constant * scores[k]
            moved |= scores[k] != 0
        if moved:
            scatter(indices, values, indptr[row], indptr[row + 1], weights, scores)
    return total_loss
