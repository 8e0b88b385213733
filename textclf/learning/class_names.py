"""A class's name as one more training row, where the class has few rows and its name is words."""

import re

import numpy as np

from textclf.base.arrays import Array
from textclf.base.rows import Rows
from textclf.base.targets import Targets

_FEW_ROWS = 50
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SEPARATORS = re.compile(r"[\s_./:|>-]+")
_CODE = re.compile(r"\d|://|^[\0-\x7f]{0,2}$")


def names_as_texts(classes: tuple[str, ...]) -> Rows:
    """`cardArrival` and `card_arrival` read as two words. A code such as `p17` gives no text."""
    return Rows.pack(
        "" if _CODE.search(name) else _SEPARATORS.sub(" ", _CAMEL_CASE.sub(" ", name)).strip()
        for name in classes
    )


def classes_to_name(labels: Targets, classes: tuple[str, ...]) -> Array:
    """A class with no row here is left out: only a held-out row could have told of it."""
    counts = np.bincount(labels.codes, labels.row_weights[labels.rows], labels.n_labels)
    is_words = np.array([not _CODE.search(name) for name in classes])
    return np.flatnonzero(is_words & (counts > 0) & (counts < _FEW_ROWS))
