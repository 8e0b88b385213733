"""One numbering of the terms of every member that cuts text alike, and their counts as a graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.base.errors import ModelError
from textclf.base.strings import Strings
from textclf.export.tokens import Found, find_pieces, find_words, hashes_of
from textclf.export.vectors import VectorGraph
from textclf.features.alphabets import CHUNKS, WORDS
from textclf.features.terms import Vocabulary
from textclf.features.words import LONGEST_WORD
from textclf.kernels.onnx_graph import Value


@dataclass(frozen=True)
class Counts:
    """Each distinct term of each text, with its count."""

    terms: Value
    texts: Value
    counts: Value


class WordTable:
    """The words that one tokenizer must know, and those of the texts by their numbers or -1."""

    def __init__(
        self, graph: VectorGraph, points: Value, tokenizer: str, tables: Sequence[Strings]
    ) -> None:
        words = list(dict.fromkeys(word for table in tables for word in table.tolist()))
        self.numbers = {word: number for number, word in enumerate(words)}
        longest = max([LONGEST_WORD, *map(len, words)])
        self.hashes = found = find_words(graph, points, WORDS[tokenizer], longest)
        self.found = Found(graph.look_up(found.values, _by_hash(words)), found.texts)

    def numbers_of(self, table: Strings) -> Array:
        return np.array([self.numbers[word] for word in table.tolist()], np.int64)


def sharing_key(vocabulary: Vocabulary) -> tuple[object, ...]:
    """Vocabularies for which this is equal can share a `TermSpace`."""
    analyzer = vocabulary.analyzer
    # The shortest character n-gram decides what a short chunk gives.
    return (
        analyzer.tokenizer,
        analyzer.stop_words,
        analyzer.char_min if analyzer.char_min > 3 else 0,
    )


class TermSpace:
    """Words, then each longer word n-gram, then character n-grams, as in a `Vocabulary`."""

    def __init__(self, words: WordTable, vocabularies: Sequence[Vocabulary]) -> None:
        self._words, self._analyzers = words, [v.analyzer for v in vocabularies]
        n_words = len(words.numbers)
        local = {v: [words.numbers_of(v.tables[0])] for v in vocabularies}
        self._ngrams: list[Array] = []  # for each order, head * n_words + tail
        for order in range(1, max(analyzer.ngram_max for analyzer in self._analyzers)):
            keys = {}
            for v in vocabularies:
                if order < v.analyzer.ngram_max:
                    heads, tails = v.pairs(order).T
                    keys[v] = local[v][-1][heads] * n_words + local[v][0][tails]
            self._ngrams.append(np.unique(np.concatenate(list(keys.values()))))
            for v, its_keys in keys.items():
                local[v].append(np.searchsorted(self._ngrams[-1], its_keys))
        self._pieces = list(dict.fromkeys(p for v in vocabularies for p in v.tables[-1].tolist()))
        self._bases = offsets_of(np.array([n_words, *map(len, self._ngrams), len(self._pieces)]))
        self.first_piece, self.size = self._bases[-2:].tolist()
        of_piece = {piece: self.first_piece + place for place, piece in enumerate(self._pieces)}
        self.numbers: dict[Vocabulary, Array] = {}  # of each vocabulary's terms
        for v in vocabularies:
            of_words = [
                numbers + base for numbers, base in zip(local[v], self._bases, strict=False)
            ]
            of_pieces = np.array([of_piece[piece] for piece in v.tables[-1].tolist()], np.int64)
            self.numbers[v] = np.concatenate([*of_words, of_pieces])

    def count(self, graph: VectorGraph, points: Value) -> Counts:
        found = self._word_ngrams(graph)
        if self._pieces:
            with_pieces = [analyzer for analyzer in self._analyzers if analyzer.char_max]
            sizes = min(a.char_min for a in with_pieces), max(a.char_max for a in with_pieces)
            pieces = find_pieces(graph, points, CHUNKS[with_pieces[0].tokenizer], *sizes)
            found.append(
                (
                    Found(graph.look_up(pieces.values, _by_hash(self._pieces)), pieces.texts),
                    self.first_piece,
                )
            )
        keys = []
        for terms, base in found:
            key = graph.op(
                "Add", graph.op("Mul", terms.texts, self.size), graph.op("Add", terms.values, base)
            )
            keys += graph.kept(graph.op("Greater", terms.values, -1), key)
        # With a first key of 0, in the text that is thrown away, so that there is always one.
        ordered, _ = graph.sorted(graph.joined([0], *keys))
        starts = graph.flagged(graph.differs(ordered, graph.previous(ordered, -1)))
        counts = graph.op("Sub", graph.joined(graph.part(starts, 1), graph.size(ordered)), starts)
        distinct = graph.take(ordered, starts)
        texts = graph.op("Div", distinct, self.size)
        return Counts(graph.op("Sub", distinct, graph.op("Mul", texts, self.size)), texts, counts)

    def _word_ngrams(self, graph: VectorGraph) -> list[tuple[Found, int]]:
        """Those of each order, with the number of the order's first term."""
        words, texts = self._words.found.values, self._words.found.texts
        analyzer, numbers = self._analyzers[0], self._words.numbers
        if analyzer.stop_words:
            is_kept = np.ones(len(numbers) + 1, np.bool_)
            folded = set(map(WORDS[analyzer.tokenizer].fold, analyzer.stop_words))
            is_kept[[numbers[word] for word in folded if word in numbers]] = False
            words, texts = graph.kept(graph.take(is_kept, words), words, texts)
        found, heads = [(Found(words, texts), 0)], words
        for order, keys in enumerate(self._ngrams, start=1):
            tails = graph.following(words, -1, order)
            is_whole = graph.both(
                graph.op("Equal", texts, graph.following(texts, -1, order)),
                graph.op("Greater", graph.op("Min", heads, tails), -1),
            )
            key = graph.op("Add", graph.op("Mul", heads, len(numbers)), tails)
            table = dict(zip(keys.tolist(), range(len(keys)), strict=True))
            heads = graph.look_up(graph.op("Where", is_whole, key, -1), table)
            found.append((Found(heads, texts), int(self._bases[order])))
        return found


def _by_hash(strings: list[str]) -> dict[int, int]:
    """Each string's number by its hash. Raises if two collide."""
    table: dict[int, int] = {}
    for number, key in enumerate(hashes_of(strings).tolist()):
        if table.setdefault(key, number) != number:
            first, second = strings[table[key]][:40], strings[number][:40]
            raise ModelError(
                f"The terms {first!r} and {second!r} have the same hash, so the model cannot be "
                "exported. Retrain it without one, such as with vectorizer.min_df=2."
            )
    return table
