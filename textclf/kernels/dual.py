"""One pass of dual block coordinate ascent for an L2-penalised linear model.

The weights are the sum over rows of cost * residual * x. A step solves for one row's
residuals, in all classes at once. With q = cost * |x|^2, `duals` holds per row and class:

    softmax   a probability p; the residual is target - p, and `logs` holds log p
    sigmoid   the probability a of the wrong label; the residual is +a or -a, `logs` its logit
    hinges    a multiplier a >= 0; the residual is +a or -a
"""

import math
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.intrinsics import gather, prefetch, scatter
from textclf.kernels.jit import helper, kernel

SOFTMAX, SIGMOID, SQUARED_HINGE, HINGE = range(4)
# A first pass starts each row from the model's own prediction; a measuring pass changes nothing.
FIRST, LATER, MEASURE = range(3)
_NEWTON_STEPS = 40

# The loops over classes are in single precision and free of calls, so that they vectorise.
F = np.float32
_ZERO, _HALF, _ONE = F(0), F(0.5), F(1)


@helper
def _exp(x: Any) -> Any:
    """To within a few units of the last place; `x` is clipped to keep the result normal."""
    x = min(max(x, F(-60)), F(60))
    whole = np.int32(x * F(1.442695041) + F(127.5))
    rest = x - (F(whole) - F(127)) * F(0.6931471806)
    tail = F(1 / 24) + rest * (F(1 / 120) + rest * F(1 / 720))
    series = _ONE + rest * (_ONE + rest * (_HALF + rest * (F(1 / 6) + rest * tail)))
    return series * np.int32(whole << 23).view(F)


@helper
def _rough_log1p(x: Any) -> Any:
    """For `x` from 0 to 1, to 4 digits: the loss here only sets the scale of the gap."""
    ratio = x / (F(2) + x)
    square = ratio * ratio
    return ratio * (F(2) + square * (F(2 / 3) + square * F(0.43)))


@helper
def _softmax_step(
    scores: Array, target: Array, q: Any, duals: Array, logs: Array, work: Array, mode: int
) -> tuple[Any, Any]:
    """Solve log p + q (p - p_old) = score - shift with sum(p) = 1. Returns the loss and gap."""
    classes, goals, chances, steps = len(scores), work[0], work[1], work[2]
    top = F(scores[0])
    for k in range(classes):
        top = max(top, F(scores[k]))
    total = loss = gap = _ZERO
    for k in range(classes):
        goals[k] = F(scores[k]) - top
        chances[k] = _exp(goals[k])
        total += chances[k]
    normaliser, inverse = math.log(total), _ONE / total
    for k in range(classes):
        model, log_model, old = chances[k] * inverse, goals[k] - normaliser, F(duals[k])
        loss -= F(target[k]) * log_model
        # Half the symmetric divergence stands in for the divergence that is the row's gap.
        gap += _HALF * (old - model) * (logs[k] - log_model)
        chances[k] = model if mode == FIRST else old
        logs[k] = log_model if mode == FIRST else logs[k]
        goals[k] = log_model + q * old
    if mode == MEASURE:
        return loss, gap
    for _ in range(_NEWTON_STEPS):
        weighted = total = _ZERO
        for k in range(classes):
            steps[k] = _ONE / (_ONE + q * chances[k])
            weighted += chances[k] * steps[k] * (goals[k] - logs[k] - q * chances[k])
            total += chances[k] * steps[k]
        shift, leaps = weighted / total, np.int32(0)
        for k in range(classes):
            steps[k] *= goals[k] - logs[k] - q * chances[k] - shift
            leaps = np.int32(leaps + (steps[k] > _ONE))
        for k in range(classes if leaps else 0):
            if steps[k] > _ONE:
                # Newton's step in the logarithm overshoots upwards; the root is below this bound.
                bound = chances[k] + steps[k] * (_ONE / q + chances[k])
                steps[k] = min(steps[k], math.log(bound) - logs[k])
        total = error = moved = _ZERO
        for k in range(classes):
            logs[k] += steps[k]
            chances[k] = _exp(logs[k])
            total += chances[k]
            error += chances[k] * min(steps[k] * steps[k], _ONE)
        normaliser, inverse = math.log(total), _ONE / total
        for k in range(classes):
            chances[k] *= inverse
            logs[k] -= normaliser
            moved += abs(chances[k] - F(duals[k]))
        if error < F(0.02) * moved + F(1e-12):  # later passes finish the job
            break
    for k in range(classes):
        scores[k] = duals[k] - chances[k]
        duals[k] = chances[k]
    return loss, gap


@helper
def _sigmoid_step(
    scores: Array, target: Array, q: Any, duals: Array, logs: Array, work: Array, mode: int
) -> tuple[Any, Any]:
    """Solve logit(a) + q (a - a_old) + margin = 0 for each class. Returns the loss and gap."""
    classes, goals, values, logits, mirrors = len(scores), work[0], work[1], work[2], work[3]
    loss = gap = _ZERO
    for k in range(classes):
        margin, old = F(scores[k]) if target[k] else -F(scores[k]), F(duals[k])
        odds = _exp(-abs(margin))
        model = (odds if margin > _ZERO else _ONE) / (_ONE + odds)
        loss += max(-margin, _ZERO) + _rough_log1p(odds)
        gap += _HALF * (old - model) * (logs[k] + margin)
        goals[k] = q * old - margin
        values[k], logits[k] = (model, -margin) if mode == FIRST else (old, logs[k])
    if mode == MEASURE:
        return loss, gap
    for k in range(classes):
        # By symmetry the root has a logit below 0, where the equation is convex.
        mirrored = goals[k] > _HALF * q
        mirrors[k] = -_ONE if mirrored else _ONE
        goals[k] = q - goals[k] if mirrored else goals[k]
        values[k] = min(_ONE - values[k] if mirrored else values[k], _HALF)
        logits[k] = min(mirrors[k] * logits[k], _ZERO)
    for _ in range(_NEWTON_STEPS):
        unsettled = np.int32(0)
        for k in range(classes):
            step = (goals[k] - logits[k] - q * values[k]) / (
                _ONE + q * values[k] * (_ONE - values[k])
            )
            logit = min(logits[k] + step, _ZERO)
            odds = _exp(logit)
            logits[k], values[k] = logit, odds / (_ONE + odds)
            far = (abs(step) > F(0.3)) & (logit + q * values[k] - goals[k] > F(0.03))
            unsettled = np.int32(unsettled + far)
        if not unsettled:
            break
    for k in range(classes):
        new = values[k] if mirrors[k] > _ZERO else _ONE - values[k]
        scores[k] = new - duals[k] if target[k] else duals[k] - new
        duals[k], logs[k] = new, mirrors[k] * logits[k]
    return loss, gap


@helper
def _hinge_step(
    scores: Array, target: Array, q: Any, duals: Array, squared: bool, mode: int
) -> tuple[Any, Any]:
    """A clipped step to the optimum of each class. Returns the loss and gap."""
    damping, ceiling = (_HALF, F(np.inf)) if squared else (_ZERO, _ONE)
    rate = _ZERO if mode == MEASURE else _ONE / (q + damping)
    loss = gap = _ZERO
    for k in range(len(scores)):
        slack, old = _ONE - scores[k] if target[k] else _ONE + scores[k], duals[k]
        excess = max(slack, _ZERO)
        loss += F(excess * excess if squared else excess)
        # The terms of the gap, grouped so that none is lost in cancelling.
        shortfall = (excess - _HALF * old) ** 2 if squared else excess * (_ONE - old)
        gap += F(shortfall + old * (excess - slack))
        new = min(max(old + (slack - damping * old) * rate, _ZERO), ceiling)
        scores[k] = new - old if target[k] else old - new
        duals[k] = new
    return loss, gap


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
    work = np.empty((4, classes), F)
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
        q = F(cost * (lengths[row] + constant))
        gather(indices, values, indptr[row], indptr[row + 1], weights, scores)
        for k in range(classes):
            scores[k] += intercept[k]
        # Each step leaves the change in the row's residuals in `scores`.
        if loss_kind == SOFTMAX:
            loss, gap = _softmax_step(scores, targets[row], q, duals[row], logs[row], work, mode)
        elif loss_kind == SIGMOID:
            loss, gap = _sigmoid_step(scores, targets[row], q, duals[row], logs[row], work, mode)
        else:
            squared = loss_kind == SQUARED_HINGE
            loss, gap = _hinge_step(scores, targets[row], q, duals[row], squared, mode)
        total_loss += cost * loss
        gaps[row] = cost * gap
        if mode == MEASURE:
            continue
        moved = np.int32(0)
        for k in range(classes):
            scores[k] *= F(cost)
            intercept[k] += F(constant) * scores[k]
            moved = np.int32(moved + (scores[k] != _ZERO))
        if moved:
            scatter(indices, values, indptr[row], indptr[row + 1], weights, scores)
    return total_loss
