"""Folded text to the hashes of its words and character n-grams, as `kernels/spans.py` cuts them.

A string's hash is the sum of its code points, each times a power of an odd number, modulo 2^64.
"""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.export.folding import N_POINTS
from textclf.export.vectors import VectorGraph
from textclf.features.alphabets import Alphabet
from textclf.kernels.onnx_graph import Value
from textclf.kernels.spans import FLAG, IGNORED, MARK, SEPARATOR, SOLO, UNSPACED, WORD

_BASE = 0x9E3779B97F4A7C15
_SPACE = 32


@dataclass(frozen=True)
class Found:
    """Some strings or terms, in order, each with the number of its text."""

    values: Value
    texts: Value


def hashes_of(strings: list[str]) -> Array:
    """What the graph computes for each."""
    lengths = np.array([len(string) for string in strings], np.int64)
    points = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.uint32)
    offsets = offsets_of(lengths)
    places = np.arange(len(points)) - np.repeat(offsets[:-1], lengths)
    totals = offsets_of(points * _powers(int(lengths.max(initial=0)))[places])
    return np.diff(totals[offsets])


def _powers(longest: int) -> Array:
    """One more than the longest term needs. Later places share it, and match nothing."""
    factors = np.array([1, *[_BASE] * longest], np.uint64)
    return np.cumprod(factors).view(np.int64)


def find_words(graph: VectorGraph, points: Value, alphabet: Alphabet, longest: int) -> Found:
    """The first point starts a word."""
    table = _kinds(alphabet)
    kinds = graph.take(graph.runs(table), points)
    if np.isin(table, [MARK, FLAG, IGNORED]).any():
        is_rare = graph.op(
            "Or", graph.op("Equal", kinds, MARK), graph.op("Greater", kinds, UNSPACED)
        )
        points, kinds = graph.when(
            graph.any(is_rare), lambda *both: _settled(graph, *both), points, kinds
        )
    inside, is_word = graph.differs(kinds, SEPARATOR), graph.op("Equal", kinds, WORD)
    goes_on = graph.op(
        "Or", graph.both(is_word, graph.previous(is_word, False)), graph.op("Equal", kinds, MARK)
    )
    is_start = graph.both(inside, graph.op("Not", goes_on))
    starts, powers = graph.flagged(is_start), graph.constant(_powers(longest))
    first = graph.take(graph.joined([0], starts), graph.counted(is_start))
    places = graph.op("Min", graph.op("Sub", graph.places(points), first), longest)
    ones = graph.cast(inside, np.int64)
    terms = graph.op("Mul", graph.op("Mul", points, ones), graph.take(powers, places))
    hashes, texts = graph.run_sums(terms, starts), graph.take(_text_numbers(graph, points), starts)
    if alphabet.drop_single:
        hashes, texts = graph.kept(
            graph.op("Greater", graph.run_sums(ones, starts), 1), hashes, texts
        )
    if not (table == UNSPACED).any():
        return Found(hashes, texts)
    is_unspaced = graph.op("Equal", graph.take(kinds, starts), UNSPACED)

    def with_pairs(hashes: Value, texts: Value) -> list[Value]:
        """After a run of a script without spaces come its neighbouring characters, two by two."""
        before = graph.previous(graph.run_sums(ones, starts), 0)
        touches = graph.op("Equal", starts, graph.op("Add", graph.previous(starts, 0), before))
        is_second = graph.both(is_unspaced, graph.previous(is_unspaced, False), touches)
        shifted = graph.op("Mul", hashes, graph.take(powers, graph.op("Min", before, longest)))
        pairs = graph.op("Add", graph.previous(hashes, 0), shifted)
        runs = graph.op("Mul", graph.counted(graph.op("Not", is_second)), 2)
        of_pairs = graph.kept(is_second, pairs, texts, graph.op("Add", runs, 1))
        hashes, texts, runs = map(graph.joined, (hashes, texts, runs), of_pairs, strict=True)
        _, order = graph.sorted(runs)  # ties keep their order
        return [graph.take(hashes, order), graph.take(texts, order)]

    return Found(*graph.when(graph.any(is_unspaced), with_pairs, hashes, texts))


def _settled(graph: VectorGraph, points: Value, kinds: Value) -> list[Value]:
    """Without what is ignored. A MARK that is left goes on with the token before it."""
    is_mark = graph.op("Equal", kinds, MARK)
    is_base = graph.both(graph.op("Not", is_mark), graph.differs(kinds, IGNORED))
    base = graph.take(kinds, graph.latest(is_base))
    on_word, on_unspaced = (
        graph.both(is_mark, graph.op("Equal", base, kind)) for kind in (WORD, UNSPACED)
    )
    is_kept = graph.op("Or", is_base, graph.op("Or", on_word, on_unspaced))
    points, kinds = graph.kept(is_kept, points, graph.op("Where", on_word, WORD, kinds))
    # Two regional indicators make a flag.
    is_flag = graph.op("Equal", kinds, FLAG)
    place = graph.op("Sub", graph.places(kinds), graph.latest(graph.op("Not", is_flag)))
    of_flags = graph.op("Where", graph.op("Equal", graph.op("Mod", place, 2), 1), SOLO, MARK)
    return [points, graph.op("Where", is_flag, of_flags, kinds)]


def find_pieces(
    graph: VectorGraph, points: Value, alphabet: Alphabet, shortest: int, longest: int
) -> Found:
    """The character n-grams of each chunk between spaces, with a space on both sides of it."""
    inside = graph.differs(graph.take(graph.runs(_kinds(alphabet)), points), SEPARATOR)
    is_start = graph.both(inside, graph.op("Not", graph.previous(inside, False)))
    (of_chunks,) = graph.kept(is_start, _text_numbers(graph, points))
    points, is_start = graph.kept(inside, points, is_start)
    chunks_so_far = graph.counted(is_start)
    places = graph.op(
        "Add", graph.places(points), graph.op("Sub", graph.op("Mul", chunks_so_far, 2), 1)
    )
    size = graph.op("Add", graph.size(points), graph.op("Mul", graph.size(of_chunks), 2))
    padded = graph.op("ScatterElements", graph.op("Expand", _SPACE, size), places, points)

    # A chunk's spaces are the only ones, so every other space opens a chunk.
    is_space = graph.op("Equal", padded, _SPACE)
    spaces = graph.counted(is_space)
    chunk = graph.op("Div", graph.op("Sub", spaces, 1), 2)
    closing = graph.op("Add", graph.op("Mul", chunk, 2), 1)
    further = graph.op("Sub", graph.take(graph.flagged(is_space), closing), graph.places(padded))
    opens, texts = (
        graph.both(is_space, graph.op("Equal", spaces, closing)),
        graph.take(of_chunks, chunk),
    )
    hashes, found = padded, []
    for size_now, power in enumerate(_powers(longest)[:longest].tolist(), start=1):
        if size_now > 1:
            last = graph.following(padded, 0, size_now - 1)
            hashes = graph.op("Add", hashes, graph.op("Mul", last, power))
        if size_now >= shortest:
            found.append(
                graph.kept(graph.op("GreaterOrEqual", further, size_now - 1), hashes, texts)
            )
        elif size_now > 2:  # a chunk that is shorter than any n-gram is one itself
            is_whole = graph.both(opens, graph.op("Equal", further, size_now - 1))
            found.append(graph.kept(is_whole, hashes, texts))
    return Found(*(graph.joined(*parts) for parts in zip(*found, strict=True)))


def _kinds(alphabet: Alphabet) -> Array:
    kinds = alphabet.kinds(np.arange(N_POINTS)).copy()
    kinds[0] = SEPARATOR  # it ends a text
    return kinds


def _text_numbers(graph: VectorGraph, points: Value) -> Value:
    return graph.counted(graph.op("Equal", points, 0))
