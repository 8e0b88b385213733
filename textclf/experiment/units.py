"""Which rows must stay on one side of any split: repeats of a text, and rows of one group."""

import numpy as np

from textclf.base.strings import Array, Strings
from textclf.features.terms import TermCounter
from textclf.kernels.lexicon import Lexicon

_LONGEST_CHAIN = 0.05  # of the rows


def text_identities(counter: TermCounter) -> Array:
    """Equal for texts with the same words, whatever their case, spacing and punctuation.

    Texts with no words are compared as they are, and empty ones are all different.
    """
    tokens = counter.words()
    sequences = Strings(tokens.ids.view(np.uint8), 4 * tokens.offsets)
    identities = Lexicon.sized_for(sequences).ids_of(sequences).astype(np.int64)
    wordless, seen = np.flatnonzero(np.diff(tokens.offsets) == 1), dict[str, int]()
    for row, text in zip(wordless.tolist(), counter.texts.tolist(wordless), strict=True):
        own = len(identities) + row
        identities[row] = seen.setdefault(text.strip(), own) if text.strip() else own
    return identities


def units_of(identities: Array, groups: Array | None) -> Array:
    """Rows that a chain of shared texts and groups connects get one number, counted from 0.

    A stock phrase can chain most groups into one. Then only the groups are units.
    """
    if groups is None:
        return _renumbered(identities)
    from scipy.sparse import coo_array, csgraph

    texts = int(identities.max()) + 1
    nodes = texts + int(groups.max()) + 1
    links = coo_array(
        (np.ones(len(groups), np.bool_), (identities, texts + groups)), (nodes, nodes)
    )
    chains = csgraph.connected_components(links, directed=False)[1][identities]
    longest = max(_LONGEST_CHAIN * len(groups), np.bincount(groups).max())
    return _renumbered(chains if np.bincount(chains).max() <= longest else groups)


def _renumbered(codes: Array) -> Array:
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])
