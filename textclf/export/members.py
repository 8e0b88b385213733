"""A linear or naive Bayes member as a graph, from counts to logits."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import ModelError
from textclf.base.onnx_graph import Value
from textclf.export.terms import Counts, TermSpace
from textclf.export.vectors import VectorGraph
from textclf.features.encoders.encoder import Encoder
from textclf.features.feature_map import Projection
from textclf.inference.classifier import Classifier
from textclf.inference.feature_member import FeatureMember
from textclf.inference.member import Member, Standardized
from textclf.inference.scorers import Linear, Quadratic
from textclf.kernels import counts as damping

LEVELS = 127  # on each side of 0, of a weight in one byte
_WHAT_WORKS = "ONNX takes logreg, svm, nbsvm and naive Bayes on n-grams, and their blends"


def exportable(member: Member) -> FeatureMember:
    """The member, without any `Standardized` around it. Raises if it cannot be exported."""
    inner = member.member if isinstance(member, Standardized) else member
    if not isinstance(inner, FeatureMember):
        raise ModelError(f"The model reads raw text with code of its own. {_WHAT_WORKS}.")
    if isinstance(inner.reader, Encoder):
        raise ModelError(
            f"The model uses embeddings. {_WHAT_WORKS}. Give -o a folder instead: that "
            "model holds its encoder, and predicts with no network."
        )
    if not isinstance(inner.classifier.scorer, Linear | Quadratic):
        raise ModelError(f"The model has no weight for each term. {_WHAT_WORKS}.")
    if any(isinstance(step, Projection) for step in inner.feature_map.steps):
        raise ModelError("model=gnb with selector=svd cannot be exported. Use another selector.")
    return inner


@dataclass(frozen=True, eq=False)
class MemberGraph:
    """Writes members of one `TermSpace`. With `compact`, weights are bytes, and scales halves."""

    graph: VectorGraph
    space: TermSpace
    counts: Counts
    n_texts: Value
    compact: bool

    def score(self, member: FeatureMember) -> tuple[Value, Value]:
        """The logits, and a column of flags for the texts in which it knows a term."""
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
            values = graph.op("Mul", values, self._rows(weighting.weights[order, None], columns))
        known = graph.op("Greater", graph.sums_by(texts, values, self.n_texts, 1), 0.0)
        if weighting.unit_length:
            first_piece = int((numbers < self.space.first_piece).sum()) if weighting.boundary else 0
            values = self._normalized(values, columns, texts, first_piece, weighting.unit_length)
        scores = self._scores(member, order, values, columns, texts)
        return _logits(graph, scores, member.classifier), known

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

    def _scores(
        self, member: FeatureMember, order: Array, values: Value, columns: Value, texts: Value
    ) -> Value:
        graph, scorer = self.graph, member.classifier.scorer
        assert isinstance(scorer, Linear | Quadratic)
        places, factors = scorer_columns(member)
        places, factors = places[order], factors[order, None]
        if isinstance(scorer, Linear) and scorer.binarize:
            values, factors = graph.op("Sign", values), np.sign(factors)

        def total(of_entries: Value, matrix: Array, power: int, are_weights: bool = False) -> Value:
            rows = self._rows(
                (matrix[places] * factors**power).astype(matrix.dtype), columns, are_weights
            )
            return graph.sums_by(
                texts, graph.op("Mul", of_entries, rows), self.n_texts, matrix.shape[1]
            )

        scores = total(values, scorer.weights, 1, are_weights=isinstance(scorer, Linear))
        if isinstance(scorer, Quadratic):
            scores = graph.op(
                "Add", scores, total(graph.op("Mul", values, values), scorer.squares, 2)
            )
        elif scorer.norms is not None:
            squares = total(graph.op("Mul", values, values), scorer.norms, 2)
            scores = graph.op("Div", scores, graph.op("Sqrt", graph.op("Max", squares, 1e-30)))
        return graph.op("Add", scores, scorer.intercept)

    def _rows(self, matrix: Array, columns: Value, are_weights: bool = False) -> Value:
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


def scorer_columns(member: FeatureMember) -> tuple[Array, Array]:
    """For each column of the weighting: the scorer's column, and the later steps' factor on it.

    A column that a selector drops has a factor of 0.
    """
    places = np.arange(len(member.feature_map.weighting.weights))
    factors = np.ones(len(places))
    for step in member.feature_map.steps:
        assert not isinstance(step, Projection)
        places = step.columns[places]
        factors *= np.where(places >= 0, step.weights[places], 0)
    return places, factors


def _logits(graph: VectorGraph, scores: Value, classifier: Classifier) -> Value:
    if classifier.link == "one_vs_rest":
        tail = graph.op("Exp", graph.op("Neg", graph.op("Abs", scores)))
        scores = graph.op(
            "Sub", graph.op("Min", scores, 0.0), graph.op("Log", graph.op("Add", tail, 1.0))
        )
    width = len(classifier.scorer.intercept)  # type: ignore[attr-defined]
    if width == len(classifier.learnt):
        return scores
    widened = graph.op("MatMul", scores, classifier.widen(np.eye(width), 0.0))
    return graph.op("Add", widened, np.where(classifier.learnt, 0, classifier.fixed))


def standardized(graph: VectorGraph, logits: Value, learnt: Array) -> Value:
    """Each row at mean 0 and spread 1, over the classes that were learnt."""
    mean = (learnt / learnt.sum())[:, None]
    centred = graph.op("Sub", logits, graph.op("MatMul", logits, mean))
    spread = graph.op("Sqrt", graph.op("MatMul", graph.op("Mul", centred, centred), mean))
    return graph.op(
        "Where", learnt, graph.op("Div", centred, graph.op("Add", spread, 1e-6)), logits
    )
