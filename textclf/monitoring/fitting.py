"""Sets a model's familiarity from the signals of its held-out texts."""

import numpy as np

from textclf.base.arrays import Array
from textclf.monitoring.familiarity import Familiarity

_MOST_FLAGGED, _Z = 0.05, 1.645
_RATE = 0.045
_QUANTILES = 1_000
# The share of held-out texts under -1: on the weighted sum, commonness and information.
_TAILS = 0.035, 0.007, 0.004
_INFORMATION = 1  # its place among the signals
_COMMONNESS_WEIGHT, _LIKENESS_WEIGHT = 0.4, 2.0
_CLASSES_FOR_FULL_CERTAINTY = 20  # with few classes, an unsure text is more often just a hard one


def enough_information(n_texts: int) -> float:
    """That of one word that 1 / sqrt(n) of the texts have. Being short is no sign above this."""
    return float(np.log1p(np.log(n_texts) / 2))


def fit_familiarity(
    signals: Array, is_stock_phrase: Array, n_classes: int, n_texts: int, independent_rows: float
) -> Familiarity:
    """From the held-out texts' signals. With few texts it flags fewer, to keep the limit.

    A stock phrase such as "Okay." says little and may fit many classes, yet it is familiar. Where
    one comes near to being flagged, those two signs are not used.
    """
    certainty = min(np.log(n_classes) / np.log(_CLASSES_FOR_FULL_CERTAINTY), 1)
    found = _fitted(signals, certainty, _TAILS, n_texts, independent_rows)
    if (found.of(found.scores(signals[:, is_stock_phrase])) < 2 * found.rate).any():
        return _fitted(signals, 0.0, _TAILS[:-1], n_texts, independent_rows)
    return found


def _fitted(
    signals: Array,
    certainty: float,
    tails: tuple[float, ...],
    n_texts: int,
    independent_rows: float,
) -> Familiarity:
    weights = np.array([_COMMONNESS_WEIGHT, 0, certainty, _LIKENESS_WEIGHT])
    spreads = signals.std(axis=1)
    weights = np.array([weights / np.where(spreads > 1e-6, spreads, np.inf), *np.eye(4)[:2]])
    weights = weights[: len(tails)]
    offsets = np.zeros(len(weights))
    for place, tail in enumerate(tails):
        scores = weights[place] @ signals
        low, median = np.quantile(scores, [tail, 0.5])
        if weights[place, _INFORMATION]:
            low = min(low, enough_information(n_texts))
        reach = max(median - low, scores.std(), 1e-3)
        weights[place], offsets[place] = weights[place] / reach, -median / reach
    margin = _Z * np.sqrt(_MOST_FLAGGED * (1 - _MOST_FLAGGED) / independent_rows)
    count = min(signals.shape[1], _QUANTILES)
    rate = float(np.clip(_MOST_FLAGGED - margin, min(0.5 / count, _RATE), _RATE))
    scores = Familiarity(weights, offsets, np.zeros(1), rate).scores(signals)
    return Familiarity(
        weights, offsets, np.quantile(scores, (np.arange(count) + 0.5) / count), rate
    )
