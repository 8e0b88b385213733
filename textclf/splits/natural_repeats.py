"""Tells the copies that new rows will have too from those that only this file has.

A chat has "Yeah." a thousand times because a thousand people said it, so each of those rows is
evidence of its own. A file that was doubled or oversampled has repeats too, but there the ordinary
texts repeat as well. So a short text repeats *by nature* if it comes at least twice as often, under
one label, as duplication could explain:

    rows >= 2 x max(the rows that 97% of the file's rarer texts stay within,
                    the same among its class's rarer texts, two of which may have more,
                    the rows that 75% of all its class's texts stay within)

The *rarer* texts are the half with the largest summed idf: those least likely to be written twice.
"""

from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.features.tokens import Tokens
from textclf.splits.copies import Copies, word_counts

_SHORT = 5  # fewer words than this
_OUTLIERS, _FEWEST_OUTLIERS, _OUTLIERS_OF_ALL = 0.03, 2, 0.25
_FEWEST_SOURCES, _MOST_ROWS = 5, 0.5


def without_natural_repeats(copies: Copies, tokens: Tokens, classes: Array) -> Copies:
    """The same copies, except that each row of a text that repeats by nature stands alone."""
    originals, rows = copies.originals, np.arange(len(copies.originals))
    if (originals == rows).all():
        return copies
    n_classes = int(classes.max()) + 1
    pairs, sizes = np.unique(originals * n_classes + classes, return_counts=True)
    texts, labels = np.divmod(pairs, n_classes)
    words, information = word_counts(tokens, texts)
    is_rarer = information >= np.median(information)
    in_file = np.quantile(sizes[is_rarer], 1 - _OUTLIERS, method="higher")
    is_rarer = information >= _largest_but(information, labels, 0.5)
    of_rarer = _largest_but(sizes * is_rarer, labels, _OUTLIERS / 2, _FEWEST_OUTLIERS)
    of_all = _largest_but(sizes, labels, _OUTLIERS_OF_ALL)
    duplication = np.maximum(in_file, np.maximum(of_rarer, of_all))
    frequent = texts[(sizes >= 2 * duplication) & (words < _SHORT)]
    is_natural = np.isin(originals, frequent)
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


def _largest_but(values: Array, labels: Array, share: float, fewest: int = 0) -> Array:
    """For each text: the largest value in its class, leaving out the top `share` or `fewest`."""
    texts = np.bincount(labels)
    left_out = np.minimum(np.maximum((share * texts).astype(np.int64), fewest), texts - 1)
    return np.asarray(
        values[np.lexsort([values, labels])][(np.cumsum(texts) - 1 - left_out)[labels]]
    )
