"""A tokenizer's case folding as a graph. Every table comes from calling the folding itself."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from textclf.base.arrays import Array
from textclf.export.vectors import VectorGraph
from textclf.kernels.onnx_graph import Value

N_POINTS = 0x110000
Fold = Callable[[str], str]
_SIGMA, _FINAL_SIGMA = "\u03a3", "\u03c2"
_UNCASED, _CASED, _SKIPPED = range(3)


@dataclass(frozen=True, eq=False)
class _Tables:
    shifts: Array  # from each code point to the first of its fold
    # What folds to several points, or only together: a character, or a letter and a mark.
    rows: dict[int, int]  # by the character, or by letter * N_POINTS + mark
    results: Array  # each row is padded with -1
    casing: Array | None  # where a sigma's fold depends on its neighbours
    is_special: Array  # whether more than `shifts` may apply


def folded(graph: VectorGraph, points: Value, fold: Fold) -> Value:
    """Text in NFKC, folded. Text with no special character takes one look-up."""
    tables = _tables(fold)
    width = tables.results.shape[1]
    shifts = graph.runs(tables.shifts)
    is_special = graph.cast(graph.runs(tables.is_special), np.bool_)
    casing = None if tables.casing is None else graph.runs(tables.casing)

    def in_context(firsts: Value) -> list[Value]:
        if casing is not None:
            firsts = _with_final_sigmas(graph, points, firsts, graph.take(casing, points))
        keys = graph.op("Add", graph.op("Mul", points, N_POINTS), graph.following(points, 0))
        of_pair = graph.look_up(
            graph.op("Where", graph.op("Equal", points, 0), -1, keys), tables.rows
        )
        row = graph.op("Max", of_pair, graph.look_up(points, tables.rows))  # pairs come later
        is_plain = graph.both(graph.column(graph.op("Less", row, 0)), np.arange(width) == 0)
        results = graph.op(
            "Where", is_plain, graph.column(firsts), graph.op("Gather", tables.results, row)
        )
        (results,) = graph.kept(graph.op("Less", graph.previous(of_pair, -1), 0), results)
        flat = graph.op("Reshape", results, [-1])
        return graph.kept(graph.op("Greater", flat, -1), flat)

    firsts = graph.op("Add", points, graph.take(shifts, points))
    return graph.when(graph.any(graph.take(is_special, points)), in_context, firsts)[0]


def _with_final_sigmas(graph: VectorGraph, points: Value, firsts: Value, casing: Value) -> Value:
    """A capital sigma is final after a cased letter and before none, whatever is skipped."""
    counts = graph.differs(casing, _SKIPPED)
    places, points, casing, simple = graph.kept(
        counts, graph.places(points), points, casing, firsts
    )
    is_final = graph.both(
        graph.op("Equal", points, ord(_SIGMA)),
        graph.op("Equal", graph.previous(casing, _UNCASED), _CASED),
        graph.differs(graph.following(casing, _UNCASED), _CASED),
    )
    updates = graph.op("Where", is_final, ord(_FINAL_SIGMA), simple)
    return graph.op("ScatterElements", firsts, places, updates)


@cache
def _tables(fold: Fold) -> _Tables:
    characters = [
        c for c in map(chr, range(N_POINTS)) if unicodedata.category(c) not in ("Cn", "Co")
    ]
    folds = {c: fold(c) for c in characters if unicodedata.is_normalized("NFKC", c)}
    shifts, is_special = np.zeros(N_POINTS, np.int32), np.zeros(N_POINTS, np.bool_)
    for character, result in folds.items():
        shifts[ord(character)] = ord(result[0]) - ord(character)
    longer = {ord(character): result for character, result in folds.items() if len(result) > 1}
    longer |= _pairs(fold, folds)
    is_special[[key % N_POINTS for key in longer]] = True
    results = np.full((len(longer) + 1, max(map(len, longer.values()))), -1)
    for row, result in enumerate(longer.values()):
        results[row, : len(result)] = list(map(ord, result))
    casing = None
    if fold(f"A{_SIGMA}").endswith(_FINAL_SIGMA):
        casing, is_special[ord(_SIGMA)] = np.zeros(N_POINTS, np.int32), True
        casing[list(map(ord, characters))] = [_casing(fold, c) for c in characters]
    return _Tables(
        shifts, {key: row for row, key in enumerate(longer)}, results, casing, is_special
    )


def _pairs(fold: Fold, folds: dict[str, str]) -> dict[int, str]:
    """A folded letter and a mark can have a composed form, where the capital had none."""
    changed = {character for character, result in folds.items() if result != character}
    letters = sorted(changed | {folds[character][0] for character in changed})
    decomposed = (unicodedata.normalize("NFD", character)[1:] for character in folds)
    marks = sorted({mark for rest in decomposed for mark in rest if unicodedata.combining(mark)})
    return {
        ord(letter) * N_POINTS + ord(mark): fold(letter + mark)
        for letter in letters
        for mark in marks
        if unicodedata.is_normalized("NFKC", letter + mark)
        and fold(letter + mark) != fold(letter) + fold(mark)
    }


def _casing(fold: Fold, character: str) -> int:
    if fold(character + _SIGMA).endswith(_FINAL_SIGMA):
        return _CASED
    return _SKIPPED if fold(f"A{character}{_SIGMA}").endswith(_FINAL_SIGMA) else _UNCASED
