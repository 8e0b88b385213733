"""Finds the rows that repeat or nearly copy each other, so that no split parts them.

Two texts are *repeats* if they have the same words. They are *near-copies* if they differ only in
numbers, or if one mostly stands in the other. For that, each word weighs its inverse document
frequency, log(texts / texts with the word), in units of log(texts). A nearly copies B if

    shared - alone / 2 >= margin    and    alone <= max(1.5, shared / 5)

where `shared` is the weight of A's words that B has too, and `alone` that of its others. So a
stock phrase is too light to make a copy, and a long text may not differ by more than a sixth.
The margin rises from 1.3 to 1.85 with the number of texts, as more of them agree by chance.
A word that only one text has is read as a commoner word that is one slip from it, if there is one.
Otherwise it is left out, since a model could not recognise it; and so are numbers.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from textclf.base import arrays
from textclf.base.arrays import Array
from textclf.base.machine import core_count
from textclf.base.strings import Strings
from textclf.features.alphabets import WORDS
from textclf.features.terms import TermCounter
from textclf.features.tokens import Tokens
from textclf.features.words import numbers_among, word_hashes, word_table
from textclf.kernels import copies
from textclf.kernels.lexicon import Lexicon
from textclf.kernels.spans import UNSPACED
from textclf.kernels.typos import respelt
from textclf.kernels.words import sum_by_text, text_frequencies

_LEAST_MARGIN, _MOST_MARGIN = 1.3, 1.85
_SHORT_ADDITION, _LONG_TEXT_RATIO = 1.5, 5
_UNSPACED_WEIGHT = 0.4
_FEWEST_SHARED_WORDS = 4
_FEWEST_WORDS_BESIDE_NUMBERS = 2
_LARGEST_CHAIN = 32  # texts
_TEMPLATE_SHARE, _TEMPLATE_ROWS, _FOLD_SHARE = 0.1, 8, 0.2
_TEXTS_A_BATCH = 50_000


@dataclass(frozen=True, eq=False)
class Copies:
    """Which of a corpus's first rows copy which.

    `originals` gives each row the first row with its text, numbers aside. `links` are the pairs
    of originals that are near-copies. `in_template` flags rows that were set free: wording that
    a tenth of the rows share is how such texts are written, and new rows will have it too.
    `is_natural` flags the rows of short texts that repeat by nature, which are free as well.
    """

    originals: Array
    links: Array
    in_template: Array
    is_natural: Array

    @classmethod
    def exact(cls, repeats: Array) -> Copies:
        """With repeats alone."""
        no_rows = np.zeros(len(repeats), np.bool_)
        return cls(repeats, np.empty((0, 2), np.int64), no_rows, no_rows)

    def parted(self, flags: Array, originals: Array) -> Copies:
        """With new `originals` for the flagged rows, which then have no near-copies."""
        links = self.links[~flags[self.links].any(axis=1)]
        return replace(self, originals=np.where(flags, originals, self.originals), links=links)

    def of_rows(self, rows: Array) -> Array:
        """Flags for every row that is one of `rows`, or a copy of one."""
        given = np.zeros(len(self.originals), np.bool_)
        given[self.originals[rows]] = True
        reached = given.copy()
        reached[self.links[given[self.links[:, 0]], 1]] = True
        reached[self.links[given[self.links[:, 1]], 0]] = True
        return np.asarray(reached[self.originals])

    def families(self) -> Array:
        """Each row's family, named by one of its rows.

        If A copies B and B copies C, the three are one family. But the ends of a long chain have
        nothing in common, so there a family is only one text and its direct copies.
        """
        linked, ends = np.unique(self.links, return_inverse=True)
        components = connected_components(len(linked), ends)
        in_chain = np.bincount(components)[components] > _LARGEST_CHAIN
        heads = np.where(in_chain, _centres(len(linked), ends), components)
        family_of = np.arange(len(self.originals))
        family_of[linked] = linked[heads]
        return np.asarray(family_of[self.originals])


def find_repeats(counter: TermCounter) -> Array:
    """Each row's first row with the same words, whatever their case, spacing and punctuation.

    Texts with no words are compared as they are, and empty ones are all different.
    """
    tokens = counter.words()
    firsts, lengths = _first_with_same_words(tokens, np.zeros(len(tokens.lexicon), np.bool_))
    wordless = np.flatnonzero(lengths == 0)
    seen: dict[str, int] = {}
    for row, text in zip(wordless.tolist(), counter.texts.tolist(wordless), strict=True):
        firsts[row] = seen.setdefault(text.strip(), row) if text.strip() else row
    return firsts


def find_copies(tokens: Tokens, repeats: Array, first_new: int = 0) -> Copies:
    """Among the first `len(repeats)` rows, and from them alone: later rows change nothing.

    Links between two rows before `first_new` are not looked for.
    """
    rows = len(repeats)
    tokens = Tokens(tokens.ids, tokens.offsets[: rows + 1], tokens.lexicon)
    is_number = numbers_among(tokens.lexicon.strings)
    originals, lengths = _first_with_same_words(tokens, is_number)
    originals = np.where(lengths >= _FEWEST_WORDS_BESIDE_NUMBERS, originals, repeats)
    distinct = np.flatnonzero(originals == np.arange(rows))
    links = distinct.astype(np.int32)[_near_pairs(tokens, distinct, is_number, first_new)]
    return _without_templates(originals, links, repeats)


def text_fingerprints(tokens: Tokens) -> Array:
    """A hash of each text's words that is the same in any corpus, and 0 for a text with none."""
    return _hash_texts(tokens, np.zeros(len(tokens.lexicon), np.bool_))[0]


def word_counts(tokens: Tokens, rows: Array) -> tuple[Array, Array]:
    """How many words each of these texts has, and their summed idf. Numbers and marks are none."""
    words = tokens.lexicon.strings
    frequencies = text_frequencies(tokens.ids, tokens.offsets, rows, len(words))
    by_word = word_table(word_hashes(words), frequencies, len(rows))
    by_word[np.flatnonzero(numbers_among(words))] = 0
    by_word[_unspaced_among(words)] *= _UNSPACED_WEIGHT
    lengths, _, information = sum_by_text(tokens.ids, tokens.offsets, rows, by_word).T
    return lengths, information


def connected_components(nodes: int, edges: Array) -> Array:
    """Each node's component, named by its lowest node. SciPy's takes 0.2 s to import."""
    roots = np.arange(nodes)
    while len(edges := roots[edges][roots[edges[:, 0]] != roots[edges[:, 1]]]):
        np.minimum.at(roots, edges.max(axis=1), edges.min(axis=1))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots


def _hash_texts(tokens: Tokens, skipped: Array) -> tuple[Array, Array]:
    words, rows = tokens.lexicon.strings, len(tokens.offsets) - 1
    codes = np.empty(len(words), np.uint64)
    copies.hash_words(words.data, words.offsets, codes)
    codes[skipped] = 0
    hashes, lengths = np.empty(rows, np.uint64), np.empty(rows, np.int64)
    copies.hash_texts(tokens.ids, tokens.offsets, codes, hashes, lengths)
    return hashes, lengths


def _first_with_same_words(tokens: Tokens, skipped: Array) -> tuple[Array, Array]:
    """For each row: the first with the same words but for `skipped` ones, and how many it has."""
    hashes, lengths = _hash_texts(tokens, skipped)
    keys = Strings(hashes.view(np.uint8), 8 * np.arange(len(hashes) + 1))
    codes = Lexicon.sized_for(keys).ids_of(keys)
    # Codes are given in order of first appearance.
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    return np.flatnonzero(is_first)[codes], lengths


def _unspaced_among(words: Strings) -> Array:
    """The tokens of scripts without spaces. Each character of those stands in three tokens."""
    wide = np.flatnonzero(words.data[words.offsets[:-1]] >= 0xE0)
    initials = np.array([ord(word[0]) for word in words.tolist(wide)], np.int64)
    return np.asarray(wide[WORDS["unicode"].kinds(initials)[initials] == UNSPACED])


def _near_pairs(tokens: Tokens, rows: Array, is_number: Array, first_new: int) -> Array:
    """Pairs of places in `rows` that pass the module's rule, each once."""
    frequency = text_frequencies(tokens.ids, tokens.offsets, rows, len(is_number))
    idf = np.log(len(rows) / np.maximum(frequency, 1))
    weights = (idf / math.log(max(len(rows), 2))).astype(np.float32)
    spellings, unspaced = tokens.lexicon.strings, _unspaced_among(tokens.lexicon.strings)
    weights[unspaced] *= _UNSPACED_WEIGHT
    is_spelt = ~is_number
    is_spelt[unspaced] = False
    kept_as = respelt(spellings.data, spellings.offsets, frequency, is_spelt)
    kept_as[is_number | (frequency[kept_as] < 2)] = -1
    words, starts = np.empty(tokens.offsets[-1], np.int32), np.zeros(len(rows) + 1, np.int64)
    copies.keep_words(tokens.ids, tokens.offsets, rows, kept_as, words, starts)

    margin = min(max(math.log(len(rows)) / 5, _LEAST_MARGIN), _MOST_MARGIN)
    slots, present, totals = copies.register_anchors(
        words, starts, weights, _FEWEST_SHARED_WORDS, margin
    )
    first_place = int(np.searchsorted(rows, first_new))

    def near_pairs_from(low: int) -> Array:
        high = min(low + _TEXTS_A_BATCH, len(rows))
        pairs = copies.find_candidates(words, starts, slots, present, first_place, low, high)
        shared, counts = np.empty(len(pairs)), np.empty(len(pairs), np.int64)
        copies.measure_shared(words, starts, weights, pairs, shared, counts)
        alone = totals[pairs[:, 0]] - shared
        is_near = (shared - alone / 2 >= margin) & (counts >= _FEWEST_SHARED_WORDS)
        is_near &= alone <= np.maximum(_SHORT_ADDITION, shared / _LONG_TEXT_RATIO)
        return np.asarray(pairs[is_near])

    with ThreadPoolExecutor(core_count()) as threads:
        found = list(threads.map(near_pairs_from, range(0, len(rows), _TEXTS_A_BATCH)))
    pairs = np.concatenate(found).astype(np.int64)
    codes = arrays.distinct(pairs.min(axis=1) * len(rows) + pairs.max(axis=1))
    return np.stack(np.divmod(codes, len(rows)), axis=1)


def _without_templates(originals: Array, links: Array, repeats: Array) -> Copies:
    rows = len(originals)
    # Repeats are counted once, so that a file which is doubled gives the same families.
    is_distinct = repeats == np.arange(rows)
    sizes = np.bincount(originals[is_distinct], minlength=rows)
    reach = sizes + np.bincount(links.ravel(), sizes[links[:, ::-1]].ravel(), rows)
    texts = is_distinct.sum()
    largest = min(max(_TEMPLATE_SHARE * texts, _TEMPLATE_ROWS), _FOLD_SHARE * texts)
    is_template = reach > max(largest, 1)
    in_template = is_template.copy()
    in_template[links[is_template[links].any(axis=1)]] = True
    found = Copies(originals, links, in_template[originals], np.zeros(rows, np.bool_))
    return found.parted(is_template[originals], repeats)


def _centres(nodes: int, edges: Array) -> Array:
    """Each node's centre: itself, or a neighbour. The best connected nodes become centres first."""
    degrees = np.bincount(edges.ravel(), minlength=nodes)
    # Ties are shuffled, since a chain in order would settle only one centre a round.
    order = np.lexsort((np.random.default_rng(0).permutation(nodes), -degrees))
    ranks = np.argsort(order)
    centres = np.full(nodes, -1)
    sources, targets = np.concatenate([edges, edges[:, ::-1]]).T
    while (free := centres < 0).any():
        open_edges = free[sources] & free[targets]
        sources, targets = sources[open_edges], targets[open_edges]
        is_centre = free.copy()
        is_centre[targets[ranks[sources] < ranks[targets]]] = False
        best_rank = np.where(is_centre, ranks, nodes)
        np.minimum.at(best_rank, targets[is_centre[sources]], ranks[sources[is_centre[sources]]])
        centres[best_rank < nodes] = order[best_rank[best_rank < nodes]]
    return centres
