"""A linear or naive Bayes member as a graph, from counts to logits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import ModelError
from textclf.export.terms import Counts, TermSpace
from textclf.export.tracing import EXAMPLE_ROWS, Traced
from textclf.export.vectors import VectorGraph
from textclf.inference.member import Member
from textclf.kernels import counts as damping
from textclf.kernels.onnx_graph import Value

LEVELS = 127  # on each side of 0, of a weight in one byte
_WHAT_WORKS = "ONNX takes logreg, svm, nbsvm and naive Bayes on n-grams, and their blends"


def check_exportable(member: Member) -> None:
    """Raise if the member cannot be written as a graph."""
    if len(member.inputs) > 1:
        raise ModelError(
            "The model reads its text columns apart, and ONNX takes one text a row. Serve it with "
            "MLflow, or train it with vectorizer.fields=joined."
        )
    if member.reader.encoder_name:
        raise ModelError(
            f"The model uses embeddings. {_WHAT_WORKS}. Give -o a folder instead: that "
            "model holds its encoder, and predicts with no network."
        )
    if not member.reader.has_terms:
        raise ModelError(f"The model reads raw text with code of its own. {_WHAT_WORKS}.")
    if not member.scorer.is_exportable:
        raise ModelError(f"The model has no weight for each term. {_WHAT_WORKS}.")
    if member.feature_map.components is not None:
        raise ModelError("model=gnb with selector=svd cannot be exported. Use another selector.")


@dataclass(frozen=True, eq=False)
class MemberGraph:
    """Writes members of one `TermSpace`. With `compact`, weights are bytes, and scales halves."""

    graph: VectorGraph
    space: TermSpace
    counts: Counts
    n_texts: Value
    compact: bool

    def score(self, member: Member) -> tuple[Any, Any]:
        """The traced logits, and flags for the texts in which it knows a term."""
        graph, weighting = self.graph, member.feature_map.weighting
        numbers = self.space.numbers[member.reader][weighting.kept]  # type: ignore[index]
        order = np.argsort(numbers)  # of its columns in the graph
        columns, texts, counts = self.counts.terms, self.counts.texts, self.counts.counts
        if len(numbers) < self.space.size:
            has_term = np.bincount(numbers, minlength=self.space.size) > 0
            columns = graph.take(graph.numbering(has_term), columns)
            columns, texts, counts = graph.kept(
                graph.op("Greater", columns, -1), columns, texts, counts
            )
        values = graph.cast(counts, np.float64)
        if weighting.damping == damping.SUBLINEAR:
            values = graph.op("Add", graph.op("Log", values), 1.0)
        elif weighting.damping == damping.BINARY:
            values = graph.op("Min", values, 1.0)
        values = graph.column(values)
        if (weighting.weights != 1).any():
            values = graph.op("Mul", values, self.rows_of(weighting.weights[order, None], columns))
        known = graph.op("Greater", graph.sums_by(texts, values, self.n_texts, 1), 0.0)
        if weighting.unit_length:
            first_piece = int((numbers < self.space.first_piece).sum()) if weighting.boundary else 0
            values = self._normalized(values, columns, texts, first_piece, weighting.unit_length)
        places, factors = scorer_columns(member)
        features = _Features(self, values, columns, texts, places[order], factors[order, None])
        return member.classifier.logits(features), Traced.of(graph, known, np.bool_, 1)[:, 0]

    def _normalized(
        self, values: Value, columns: Value, texts: Value, boundary: int, length: float
    ) -> Value:
        graph = self.graph
        is_second = graph.cast(graph.op("GreaterOrEqual", columns, boundary), np.int64)
        halves = graph.op("Add", graph.op("Mul", texts, 2), is_second)
        squares = graph.sums_by(
            halves, graph.op("Mul", values, values), graph.op("Mul", self.n_texts, 2), 1
        )
        scales = graph.op("Div", length, graph.op("Sqrt", squares))
        return graph.op("Mul", values, graph.take(scales, graph.column(halves)))

    def rows_of(self, matrix: Array, columns: Value, are_weights: bool = False) -> Value:
        """The matrix's row for each entry, in double precision."""
        graph = self.graph
        if self.compact and are_weights:
            step = np.float32(max(np.abs(matrix).max(), 1e-30) / LEVELS)
            levels = np.round(matrix / step).astype(np.int8)
            if np.count_nonzero(levels) < levels.size / 2:
                stored = graph.op("Reshape", graph.sparse(levels.ravel(), np.float32), matrix.shape)
            else:
                stored = graph.cast(graph.constant(levels), np.float32)
            stored = graph.op("Mul", stored, step)
        elif self.compact and matrix.dtype == np.float32:
            stored = graph.cast(graph.constant(matrix.astype(np.float16)), np.float32)
        else:
            stored = graph.constant(matrix)
        if matrix.shape[1] == 1:
            return graph.cast(graph.take(stored, graph.column(columns)), np.float64)
        return graph.cast(graph.op("Gather", stored, columns), np.float64)


@dataclass(frozen=True, eq=False)
class _Features:
    """A member's features in the graph, with the operations of `Sparse` that scorers use."""

    writer: MemberGraph
    values: Value
    columns: Value
    texts: Value
    places: Array  # each column's row in a scorer's matrices
    factors: Array  # of the steps after the weighting
    are_squared: bool = False

    def __len__(self) -> int:
        return EXAMPLE_ROWS

    def sparse(self) -> _Features:
        return self

    def presence(self) -> _Features:
        values = self.writer.graph.op("Sign", self.values)
        return replace(self, values=values, factors=np.sign(self.factors))

    def squared(self) -> _Features:
        values = self.writer.graph.op("Mul", self.values, self.values)
        return replace(self, values=values, factors=self.factors**2, are_squared=True)

    def squares_times(self, matrix: Array) -> Traced:
        return self.squared() @ matrix

    def __matmul__(self, matrix: Array) -> Traced:
        graph, width = self.writer.graph, matrix.shape[1]
        matrix = (matrix[self.places] * self.factors).astype(matrix.dtype)
        rows = self.writer.rows_of(matrix, self.columns, are_weights=not self.are_squared)
        products = graph.op("Mul", self.values, rows)
        sums = graph.sums_by(self.texts, products, self.writer.n_texts, width)
        return Traced.of(graph, sums, np.float64, width)


def scorer_columns(member: Member) -> tuple[Array, Array]:
    """For each column of the weighting: the scorer's column, and the later steps' factor on it.

    A column that a selector drops has a factor of 0.
    """
    places = np.arange(len(member.feature_map.weighting.weights))
    factors = np.ones(len(places))
    for step in member.feature_map.steps:
        places = step.columns[places]
        factors *= np.where(places >= 0, step.weights[places], 0)
    return places, factors
