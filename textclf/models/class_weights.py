"""model.class_weight: how much each class's rows count in a fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import SettingError, suggest
from textclf.data.labels.names import label_key

ClassWeight = str | Mapping[Any, float] | None


def class_weights(by_name: Mapping[Any, float], classes: Sequence[str]) -> Array:
    """Each class's weight; 1 for one that is not named. Letter case counts only to break a tie."""
    exact = {str(name): weight for name, weight in by_name.items()}
    folded = {label_key(name, False): exact[name] for name in exact if name not in classes}
    return np.array([exact.get(name, folded.get(label_key(name, False), 1.0)) for name in classes])


def check_class_weights(by_name: Mapping[Any, float], classes: Sequence[str]) -> None:
    """Refuse weights that name a class which the data lacks."""
    known = {label_key(name, False) for name in classes}
    for name in map(str, by_name):
        if label_key(name, False) not in known:
            raise SettingError(
                f"model.class_weight names {name!r}, which is not a class. {suggest(name, classes)}"
            )


def weights_of_rows(
    targets: Array, weights: Array | None, classes: Sequence[str], class_weight: ClassWeight
) -> Array:
    """Each row's weight times its class's, as in scikit-learn.

    A row with several labels takes the mean of their weights, and one with none takes 1.
    """
    weights = np.ones(len(targets)) if weights is None else weights
    if class_weight is None:
        return weights
    if isinstance(class_weight, Mapping):
        by_class = class_weights(class_weight, classes)
    else:
        sizes = weights @ targets
        by_class = sizes.mean() / np.where(sizes > 0, sizes, 1)
    labels = targets.sum(axis=1)
    by_row = np.where(labels > 0, targets @ by_class / np.maximum(labels, 1), 1.0)
    return np.asarray(weights * by_row)
