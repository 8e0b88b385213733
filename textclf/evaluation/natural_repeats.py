"""Tells the copies that new rows will have too from those that only this file has.

A chat has "Yeah." a thousand times because a thousand people said it, so each of those rows is
evidence of its own. A file that was doubled or oversampled has repeats too, but there the ordinary
texts repeat as well. So a short text repeats *by nature* if it comes at least twice as often, under
one label, as duplication could explain:

    rows >= 2 x max(the rows that 97% of the file's longer texts stay within,
                    the rows that 75% of its class's texts stay within)
"""

from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.copies import Copies, word_counts
from textclf.features.tokens import Tokens

_SHORT = 5  # fewer words than this
_OF_THE_FILE, _OF_THE_CLASS = 0.97, 0.75
_FEWEST_SOURCES, _MOST_ROWS = 5, 0.5


def without_natural_repeats(copies: Copies, tokens: Tokens, classes: Array) -> Copies:
    """The same copies, except that each row of a text that repeats by nature stands alone."""
    originals, rows = copies.originals, np.arange(len(copies.originals))
    if (originals == rows).all():
        return copies
    n_classes = int(classes.max()) + 1
    pairs, sizes = np.unique(originals * n_classes + classes, return_counts=True)
    texts, labels = np.divmod(pairs, n_classes)
    lengths = np.diff(tokens.offsets)[texts]
    in_file = np.quantile(sizes[lengths >= np.median(lengths)], _OF_THE_FILE, method="higher")
    duplication = np.maximum(in_file, _quantile_by_class(sizes, labels)[labels])
    frequent = texts[sizes >= 2 * duplication]
    is_natural = np.isin(originals, frequent[word_counts(tokens, frequent) < _SHORT])
    return replace(copies.parted(is_natural, rows), is_natural=is_natural)


def without_recurring_templates(copies: Copies, repeats: Array, sources: Array) -> Copies:
    """Where most rows follow texts that many `sources` sent, each source's text stands alone.

    A source is a group or a period. Without this, no fold would have rows left to train on.
    """
    families, n_sources = copies.families(), int(sources.max()) + 1
    senders = np.bincount(np.unique(families * n_sources + sources) // n_sources)
    recurs = senders[families] >= _FEWEST_SOURCES
    if recurs.mean() <= _MOST_ROWS:
        return copies
    _, firsts, text_of = np.unique(
        repeats * n_sources + sources, return_index=True, return_inverse=True
    )
    return replace(copies.parted(recurs, firsts[text_of]), in_template=copies.in_template | recurs)


def _quantile_by_class(sizes: Array, labels: Array) -> Array:
    texts = np.bincount(labels)
    places = np.cumsum(texts) - texts + (_OF_THE_CLASS * texts).astype(np.int64)
    return np.asarray(sizes[np.lexsort([sizes, labels])][places])
