"""Logits, which are rows by classes, and the usual functions of them."""

import numpy as np

from textclf.base.arrays import Array, row_sum

# The logit of a class that the training rows lacked. Finite, so that no arithmetic gives NaN.
IMPOSSIBLE = -1e30
_HALVES = np.array([-0.5, 0.5])


def softmax(scores: Array) -> Array:
    """In place."""
    scores -= scores[np.arange(len(scores)), scores.argmax(axis=1)][:, None]
    np.exp(scores, out=scores)
    scores /= row_sum(scores)[:, None]
    return scores


def sigmoid(logits: Array) -> Array:
    """The logistic function, without overflow."""
    return 1 / (1 + np.exp(np.minimum(-logits, 700.0)))


def log_odds(probabilities: Array, margin: float = 1e-13) -> Array:
    """The inverse of `sigmoid`, of probabilities that are kept this far from 0 and 1."""
    clipped = np.minimum(np.maximum(probabilities, margin), 1 - margin)
    return np.log(clipped / (1 - clipped))


def for_each_class(scores: Array, n_classes: int) -> Array:
    """Two classes may share one column of log odds."""
    return scores * _HALVES if (scores.shape[1], n_classes) == (1, 2) else scores


def standardized(logits: Array) -> Array:
    """Each row at mean 0 and standard deviation 1, over the classes that were learnt."""
    is_possible = logits > IMPOSSIBLE / 2
    centred = logits - logits.mean(axis=1, where=is_possible, keepdims=True)
    squares = (centred * is_possible) ** 2
    deviations = np.sqrt(squares.mean(axis=1, where=is_possible, keepdims=True))
    return np.where(is_possible, centred / (deviations + 1e-6), logits)
