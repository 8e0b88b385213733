"""Token ids to term counts. A row's counts depend on its text alone, so folds share them."""

import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.base.checks import check_indices, require
from textclf.base.strings import Strings
from textclf.features.alphabets import CHUNKS, WORDS, Alphabet
from textclf.features.reader import Reader
from textclf.features.tokens import Tokens, tokenize
from textclf.kernels import counts, spans
from textclf.kernels.lexicon import MISSING, Lexicon
from textclf.kernels.sparse import Sparse

_BATCH = 1 << 15
_NO_IDS, _NO_OFFSETS = np.empty(0, np.int32), np.zeros(1, np.int64)


@dataclass(frozen=True)
class Analyzer:
    """Which terms a text has. `char_max` is 0 without character n-grams."""

    tokenizer: str
    ngram_min: int
    ngram_max: int
    stop_words: tuple[str, ...] = ()
    char_min: int = 0
    char_max: int = 0


@dataclass(frozen=True, eq=False)
class Vocabulary(Reader):
    """Terms, numbered through the tables in order.

    The tables are: words; then one for each longer n-gram, whose entries are two int32 ids
    (the n-gram without its last word, and that word); then character n-grams.
    """

    analyzer: Analyzer
    tables: tuple[Strings, ...]

    @cached_property
    def bases(self) -> Array:
        """The first term of each table, and then the number of terms."""
        return offsets_of(np.array([len(table) for table in self.tables]))

    @property
    def has_terms(self) -> bool:
        return True

    @property
    def second_half(self) -> int:
        return int(self.bases[-2])

    @cached_property
    def identity(self) -> Hashable:
        checksums = (
            zlib.crc32(array.data) for table in self.tables for array in (table.data, table.offsets)
        )
        return self.analyzer, *self.bases.tolist(), *checksums

    @property
    def default_vocabularies(self) -> tuple[Vocabulary, ...]:
        return (self,) if self.analyzer.tokenizer == "unicode" else ()

    @property
    def reads_new_words(self) -> bool:
        return self.analyzer.char_min > 0

    def __len__(self) -> int:
        return int(self.bases[-1])

    def check(self) -> None:
        analyzer, tables = self.analyzer, self.tables
        orders = analyzer.ngram_min, analyzer.ngram_max, analyzer.char_min, analyzer.char_max
        require(analyzer.tokenizer in WORDS and all(type(n) is int for n in orders), "the analyzer")
        require(1 <= orders[0] <= orders[1] == len(tables) - 1, "the n-gram range")
        require(orders[2:] == (0, 0) or 1 <= orders[2] <= orders[3] <= 10, "the character range")
        require(all(type(word) is str for word in analyzer.stop_words), "the stop words")
        for order, table in enumerate(tables):
            table.check()
            if 0 < order < len(tables) - 1:
                require((table.lengths == 8).all(), "an n-gram")
                check_indices(table.data.view(np.int32)[0::2], 0, len(tables[order - 1]))
                check_indices(table.data.view(np.int32)[1::2], 0, len(tables[0]))

    def names(self, terms: Array) -> list[str]:
        """A word n-gram's words joined by spaces; a character n-gram in square brackets."""
        names = np.empty(len(terms), object)
        for order, (chosen, local) in enumerate(self._by_table(terms)):
            if order == len(self.tables) - 1:
                names[chosen] = [f"[{piece}]" for piece in self.tables[order].tolist(local)]
            else:
                names[chosen] = self._spell(order, local)
        return list(names)

    def subset(self, terms: Array) -> tuple[Vocabulary, Array]:
        """The least vocabulary that can still find `terms`, and their numbers in it."""
        parts = self._by_table(terms)
        needed = [np.zeros(len(table), np.bool_) for table in self.tables]
        for flags, (_, local) in zip(needed, parts, strict=True):
            flags[local] = True
        needed[0] |= _stop_flags(self.analyzer, self.tables[0])[:-1]
        for order in reversed(range(1, len(self.tables) - 1)):
            heads, tails = self.pairs(order)[needed[order]].T
            needed[order - 1][heads] = needed[0][tails] = True
        renumbered = [np.cumsum(flags, dtype=np.int32) - 1 for flags in needed]
        tables = [self.tables[0].take(np.flatnonzero(needed[0]))]
        for order in range(1, len(self.tables) - 1):
            heads, tails = self.pairs(order)[needed[order]].T
            tables.append(pair_table(np.c_[renumbered[order - 1][heads], renumbered[0][tails]]))
        tables.append(self.tables[-1].take(np.flatnonzero(needed[-1])))
        smaller = Vocabulary(self.analyzer, tuple(tables))
        numbers = np.empty(len(terms), np.int64)
        for order, (chosen, local) in enumerate(parts):
            numbers[chosen] = renumbered[order][local] + smaller.bases[order]
        return smaller, numbers

    def numbers_of(self, other: Vocabulary) -> Array:
        """The number here of each of another vocabulary's terms, or MISSING."""
        by_table = zip(other.ids_in(self._lexicons), self.bases[:-1].tolist(), strict=True)
        return np.concatenate([np.where(ids < 0, ids, ids + base) for ids, base in by_table])

    def ids_in(self, lexicons: list[Lexicon]) -> list[Array]:
        """For each table, its entries' ids in the lexicon of that order."""
        ids: list[Array] = []
        for order, table in enumerate(self.tables):
            if 0 < order < len(self.tables) - 1:
                heads, tails = self.pairs(order).T
                table = pair_table(np.c_[ids[order - 1][heads], ids[0][tails]])
            ids.append(lexicons[order].ids_of(table))
        return ids

    def count(self, texts: Strings) -> Sparse:
        """Counts of the known terms in new texts."""
        words = tokenize(texts, WORDS[self.analyzer.tokenizer], self._lexicons[0])
        return self.count_words(texts, words)

    def count_words(self, texts: Strings, tokens: Tokens) -> Sparse:
        """The same, for texts that are already split into this vocabulary's words."""
        analyzer, others = self.analyzer, self._lexicons[1:]
        if analyzer.stop_words:
            tokens = tokens.without(self._stop_flags)
        found = _find_terms(analyzer, tokens, partial(_fresh_tokens, texts), others)
        return _count(analyzer, found, self.bases)

    @cached_property
    def _lexicons(self) -> list[Lexicon]:
        return [Lexicon.frozen(table) for table in self.tables]

    @cached_property
    def _stop_flags(self) -> Array:
        return _stop_flags(self.analyzer, self.tables[0])

    def pairs(self, order: int) -> Array:
        """The entries of a table of n-grams, as rows of two ids."""
        return self.tables[order].data.view(np.int32).reshape(-1, 2)

    def _by_table(self, terms: Array) -> list[tuple[Array, Array]]:
        """For each table: which of `terms` are in it, and their places there."""
        bounds = zip(self.bases[:-1], self.bases[1:], strict=True)
        chosen = [(np.flatnonzero((low <= terms) & (terms < high)), low) for low, high in bounds]
        return [(where, terms[where] - low) for where, low in chosen]

    def _spell(self, order: int, local: Array) -> list[str]:
        if order == 0:
            return self.tables[0].tolist(local)
        heads, tails = self.pairs(order)[local].T
        parts = zip(self._spell(order - 1, heads), self._spell(0, tails), strict=True)
        return [f"{head} {tail}" for head, tail in parts]


def pair_table(pairs: Array) -> Strings:
    """A table of n-grams, each a pair of the shorter one and the next word."""
    data = np.ascontiguousarray(pairs, np.int32).reshape(-1).view(np.uint8)
    return Strings(data, np.arange(len(pairs) + 1, dtype=np.int64) * 8)


class TermCounter:
    """Counts one set of texts under any analyzers, tokenising once for each alphabet."""

    def __init__(self, texts: Strings) -> None:
        self.texts = texts
        self._tokens: dict[Alphabet, Tokens] = {}

    def count(self, analyzer: Analyzer) -> tuple[Vocabulary, Sparse]:
        tokens = self._tokenize(WORDS[analyzer.tokenizer])
        words = tokens.lexicon.strings
        if analyzer.stop_words:
            tokens = tokens.without(_stop_flags(analyzer, words))
        others = [Lexicon() for _ in range(analyzer.ngram_max)]
        found = _find_terms(analyzer, tokens, self._tokenize, others)
        vocabulary = Vocabulary(analyzer, (words, *(lexicon.strings for lexicon in others)))
        del others  # frees the hash tables before the counts are allocated
        return vocabulary, _count(analyzer, found, vocabulary.bases)

    def words(self) -> Tokens:
        """By the default tokenizer."""
        return self._tokenize(WORDS["unicode"])

    def _tokenize(self, alphabet: Alphabet) -> Tokens:
        if alphabet not in self._tokens:
            self._tokens[alphabet] = _fresh_tokens(self.texts, alphabet)
        return self._tokens[alphabet]


@dataclass(frozen=True, eq=False)
class _Found:
    """The arguments of `counts.count_terms`, and the most entries that they can make."""

    grams: Array
    offsets: Array
    characters: tuple[Array, Array, Array, Array]
    capacity: int


def _fresh_tokens(texts: Strings, alphabet: Alphabet) -> Tokens:
    return tokenize(texts, alphabet, Lexicon())


def _stop_flags(analyzer: Analyzer, words: Strings) -> Array:
    flags = np.zeros(len(words) + 1, np.bool_)
    if analyzer.stop_words:
        folded = dict.fromkeys(map(WORDS[analyzer.tokenizer].fold, analyzer.stop_words))
        flags[:-1] = Lexicon.frozen(Strings.pack(folded)).ids_of(words) != MISSING
    return flags


def _find_terms(
    analyzer: Analyzer,
    words: Tokens,
    split: Callable[[Alphabet], Tokens],
    lexicons: list[Lexicon],
) -> _Found:
    grams = _word_grams(words.ids, lexicons[:-1])[analyzer.ngram_min - 1 :]
    if not analyzer.char_max:
        return _Found(
            grams, words.offsets, (_NO_IDS, _NO_OFFSETS, _NO_IDS, _NO_OFFSETS), grams.size
        )
    # Each distinct chunk is cut into pieces once, however often it occurs.
    chunks = split(CHUNKS[analyzer.tokenizer])
    pieces, lengths = [], []
    for batch in chunks.lexicon.strings.batches(_BATCH):
        sizes = analyzer.char_min, analyzer.char_max
        *found, first = spans.char_spans(batch.data, batch.offsets, *sizes)
        pieces.append(lexicons[-1].ids(*found))
        lengths.append(np.diff(first))
    per_chunk = np.concatenate([*lengths, [0]])
    characters = chunks.ids, chunks.offsets, np.concatenate(pieces), offsets_of(per_chunk)
    return _Found(grams, words.offsets, characters, grams.size + int(per_chunk[chunks.ids].sum()))


def _word_grams(words: Array, lexicons: list[Lexicon]) -> Array:
    """Orders by positions: the id of the n-gram that starts there."""
    if not lexicons:
        return words[np.newaxis]
    grams = np.empty((len(lexicons) + 1, len(words)), np.int32)
    grams[0] = words
    for order, lexicon in enumerate(lexicons, start=1):
        grams[order, -order:] = MISSING
        for start in range(0, len(words) - order, _BATCH):
            tails = words[start + order : start + order + _BATCH]
            ids = lexicon.ids(*spans.pair_spans(grams[order - 1, start:], tails))
            grams[order, start : start + len(ids)] = ids
    return grams


def _count(analyzer: Analyzer, found: _Found, bases: Array) -> Sparse:
    indices = np.empty(found.capacity + 2, np.int32)
    values = np.empty(found.capacity + 2, np.float32)
    shifts = bases[analyzer.ngram_min - 1 : -1]
    indptr = counts.count_terms(
        found.grams, shifts, found.offsets, *found.characters, indices, values
    )
    used = slice(1, int(indptr[-1]) + 1)
    return Sparse(indptr, indices[used], values[used], int(bases[-1]))
