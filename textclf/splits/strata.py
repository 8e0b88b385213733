"""Which classes the folds may stratify without flattering the score.

Stratifying keeps the sample's class sizes in every fold. Where chance set those sizes, that rewards
a model for learning them: a held-out row's classmates are spared while other classes lose a fifth
of their rows, and the sample's majority is sure to be each fold's. New rows give no such reward.
So the classes whose sizes are largely chance are dealt as one stratum.
"""

import numpy as np

from textclf.base.arrays import Array

_TINY_CLASS, _SMALL_CLASS, _SMALL_FILE = 4, 40, 300  # fewer texts than this
_SMALL_SHARE = 0.2  # of the texts; with less, the small classes cannot move the score much
_RIVAL_DEVIATIONS = 3
_BALANCED = 0.4  # the sizes' variance over their mean; chance alone gives 1 or more
_MANY_CLASSES, _NEARLY_EQUAL = 10, 2


def fair_strata(classes: Array, split_groups: Array) -> Array:
    """Each row's stratum, from its class and its split group."""
    if _is_balanced_on_purpose(np.bincount(classes)):
        return classes
    class_of_split_group = np.empty(split_groups.max() + 1, np.int64)
    class_of_split_group[split_groups] = classes
    sizes = np.bincount(class_of_split_group, minlength=classes.max() + 1)
    is_pooled = sizes < _SMALL_CLASS
    if sizes[is_pooled].sum() < _SMALL_SHARE * sizes.sum():
        is_pooled = sizes < _TINY_CLASS
    could_be_largest = sizes.max() - sizes < _RIVAL_DEVIATIONS * np.sqrt(sizes.max() + sizes)
    if sizes.sum() < _SMALL_FILE and np.count_nonzero(could_be_largest) > 1:
        is_pooled |= could_be_largest
    return np.where(is_pooled[classes], len(sizes), classes)


def _is_balanced_on_purpose(sizes: Array) -> bool:
    sizes = sizes[sizes > 0]
    is_even = sizes.var() <= _BALANCED * (sizes.mean() - 1)
    return bool(is_even and (len(sizes) >= _MANY_CLASSES or np.ptp(sizes) <= _NEARLY_EQUAL))
