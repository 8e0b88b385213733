"""Checks that a loaded model's parts fit together. Kernels check no bounds, so this must."""

from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.shortlist import LENGTH
from textclf.base.strings import Strings
from textclf.features.alphabets import WORDS
from textclf.features.encoders.encoder import POOLINGS, Encoder
from textclf.features.feature_map import FeatureMap, Projection
from textclf.features.terms import Vocabulary
from textclf.inference.classifier import Classifier
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.feature_member import FeatureMember
from textclf.inference.kernel_scorer import KernelRidge
from textclf.inference.member import Standardized, TextMember
from textclf.inference.scorers import Linear, Neighbors, Quadratic, Scorer, TextScorer
from textclf.inference.shortlist_calibration import ShortlistCalibration
from textclf.inference.trained import TrainedModel
from textclf.inference.tree_scorer import LabelTrees
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.label_tree import WEIGHT_BITS


def validate(model: TrainedModel) -> None:
    """Check that a loaded model's parts fit together.

    Raises ValueError, or the TypeError or AttributeError of a part of the wrong kind.
    """
    _require(isinstance(model, TrainedModel) and isinstance(model.about, dict), "the model")
    classes, calibration = len(model.classes), model.calibration
    _require(classes > 1 and all(type(name) is str for name in model.classes), "the classes")
    _require(len(model.members) > 0, "the members")
    _array(calibration.weights, "f8", len(model.members))
    for array, size in (
        (calibration.thresholds, classes),
        (calibration.offsets, classes),
        (calibration.priors, classes),
        (calibration.preference, classes),
        (calibration.curve, 2),
    ):
        if array is not None:
            _array(array, "f8", size)
    if isinstance(calibration, ShortlistCalibration):
        _array(calibration.offsets, "f8", classes)
        _array(calibration.row_weights, "f8", len(model.members), 2)
        _require(classes >= LENGTH, "the shortlist")
        _require(not any(isinstance(member, Standardized) for member in model.members), "a member")
    has_bonus = calibration.bonus != 0
    _require(0 <= calibration.bonus < 100 and calibration.keeps_label >= has_bonus, "the bonus")
    _require(type(calibration.doubt) is float and 0 <= calibration.doubt < 1, "the doubt")
    _require(type(calibration.keeps_label) is bool, "the calibration")
    if model.training_texts is not None:
        _array(model.training_texts, "u8", None)
    _coverage(model.coverage)
    if model.layout is not None:
        _require(all(type(column) in (str, int) for column in model.layout.text), "the layout")
    for member in model.members:
        _member(member, classes)
    _held_out_evidence(model)


def checked_strings(strings: Any) -> Strings:
    """The same, if they are whole."""
    _require(isinstance(strings, Strings), "a table of terms")
    _array(strings.data, "u1", None)
    _offsets(strings.offsets, len(strings.data))
    return strings


def _held_out_evidence(model: TrainedModel) -> None:
    classes = len(model.classes)
    model.rule.check(model.classes, model.multilabel)
    _class_curves(model.class_curves, classes)
    if profile := model.word_profile:
        _array(profile.hashes, "u4", None)
        _array(profile.frequencies, "i4", len(profile.hashes))
        _array(profile.floors, "f8", 2)
        if profile.class_shares is not None:
            _array(profile.class_shares, "f8", classes)
    if familiarity := model.familiarity:
        _array(familiarity.weights, "f8", None, 4)
        _array(familiarity.offsets, "f8", len(familiarity.weights))
        _array(familiarity.quantiles, "f8", None)
    if drift := model.drift_profile:
        _array(drift.length_edges, "i8", len(drift.expected.lengths))
        _array(drift.expected.labels, "i8", classes)
        _require(drift.length_edges[0] == 0 and drift.expected.rows > 0, "the drift profile")
        _array(drift.training.words, "i4", len(profile.hashes) if profile else 0)
        _array(drift.training.labels, "i8", classes)
        _array(drift.training.predicted, "i8", classes)
        _array(drift.training.lengths, "i8", len(drift.length_edges))
        _require(drift.training.rows > 0 and drift.design_effect >= 1, "the drift profile")


def _coverage(coverage: Coverage | None) -> None:
    if coverage is not None:
        _counts(coverage)
        _coverage(coverage.by_rows)


def _class_curves(curves: ClassCurves | None, classes: int) -> None:
    if curves is not None:
        _counts(curves)
        _offsets(curves.offsets, len(curves.thresholds))
        _require(len(curves) == classes and np.diff(curves.offsets).all(), "the classes' curves")
        if curves.by_rows is not None:
            _array(curves.ceilings, "f8", classes)
            _class_curves(curves.by_rows, classes)


def _counts(evidence: Coverage | ClassCurves) -> None:
    _require(evidence.design_effect >= 1, "the design effect")
    _array(evidence.thresholds, "f8", None)
    _array(evidence.accepted, "i8", len(evidence.thresholds))
    _array(evidence.correct, "i8", len(evidence.thresholds))


def _member(member: Any, classes: int) -> None:
    if isinstance(member, Standardized):
        member = member.member
    if isinstance(member, TextMember):
        _require(isinstance(member.classifier.scorer, TextScorer), "the scorer")
        _classifier(member.classifier, 0, classes)
        return
    _require(isinstance(member, FeatureMember), "a member")
    if isinstance(member.reader, Encoder):
        encoder = member.reader
        _require(
            encoder.pooling in POOLINGS and 0 < encoder.tail_tokens < encoder.max_tokens,
            "the encoder",
        )
    else:
        _vocabulary(member.reader)
    _classifier(member.classifier, _width_after(member.feature_map, len(member.reader)), classes)


def _require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"{part} cannot be right")


def _array(array: Any, dtype: str, *shape: int | None) -> None:
    fits = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape)
    fits = fits and all(want in (None, size) for want, size in zip(shape, array.shape, strict=True))
    _require(fits and (dtype[0] != "f" or np.isfinite(array).all()), "an array")


def _within(array: Array, low: int, high: int) -> None:
    _require(not array.size or (low <= array.min() and array.max() < high), "an index")


def _offsets(offsets: Array, size: int) -> None:
    _array(offsets, "i8", None)
    _within(offsets, 0, size + 1)
    _require(offsets[0] == 0 and offsets[-1] == size and (np.diff(offsets) >= 0).all(), "an offset")


def _vocabulary(vocabulary: Any) -> None:
    _require(isinstance(vocabulary, Vocabulary), "the reader")
    analyzer, tables = vocabulary.analyzer, vocabulary.tables
    orders = analyzer.ngram_min, analyzer.ngram_max, analyzer.char_min, analyzer.char_max
    _require(analyzer.tokenizer in WORDS and all(type(n) is int for n in orders), "the analyzer")
    _require(1 <= orders[0] <= orders[1] == len(tables) - 1, "the n-gram range")
    _require(orders[2:] == (0, 0) or 1 <= orders[2] <= orders[3] <= 10, "the character range")
    _require(all(type(word) is str for word in analyzer.stop_words), "the stop words")
    for order, table in enumerate(tables):
        checked_strings(table)
        if 0 < order < len(tables) - 1:
            _require((table.lengths == 8).all(), "an n-gram")
            _within(table.data.view(np.int32)[0::2], 0, len(tables[order - 1]))
            _within(table.data.view(np.int32)[1::2], 0, len(tables[0]))


def _width_after(feature_map: FeatureMap, width: int) -> int:
    _require(isinstance(feature_map.weighting, ColumnTransform), "the weighting")
    for step in feature_map.weighting, *feature_map.steps:
        if isinstance(step, Projection):
            _array(step.components, "f4", width, None)
            width = step.components.shape[1]
            continue
        _array(step.columns, "i4", width)
        _array(step.weights, "f4", None)
        width = len(step.weights)
        _within(step.columns, -1, width)
        used = np.bincount(step.columns + 1, minlength=width + 1)[1:]
        _require((used == 1).all(), "a step's columns")
        kinds = type(step.damping), type(step.unit_length), type(step.boundary)
        in_range = step.damping in range(3) and 0 <= step.unit_length <= 1
        _require(kinds == (int, float, int) and in_range and 0 <= step.boundary < 2**31, "a step")
    return width


def _classifier(classifier: Classifier, width: int, classes: int) -> None:
    _array(classifier.learnt, "b1", classes)
    _array(classifier.fixed, "f8", classes)
    scorer, learnt = classifier.scorer, int(classifier.learnt.sum())
    if isinstance(scorer, Linear | Quadratic):
        _array(scorer.intercept, "f8", None)
        columns = len(scorer.intercept)
        _require(columns == learnt or (columns, learnt) == (1, 2), "the intercept")
        other = scorer.norms if isinstance(scorer, Linear) else scorer.squares
        for matrix in scorer.weights, scorer.weights if other is None else other:
            _array(matrix, "f4" if isinstance(scorer, Linear) else "f8", width, columns)
        _require(other is not None or isinstance(scorer, Linear), "the squares")
    elif isinstance(scorer, Neighbors):
        rows = scorer.rows
        _array(rows.indices, "i4", None)
        _array(rows.values, "f4", len(rows.indices))
        _offsets(rows.indptr, len(rows.indices))
        _within(rows.indices, 0, width)
        _array(scorer.labels, "i8", len(rows))
        _within(scorer.labels, 0, learnt)
        _require(type(scorer.k) is int and scorer.k > 0 and scorer.labels.max() == learnt - 1, "k")
    elif isinstance(scorer, LabelTrees):
        _trees(scorer, width, learnt)
    elif isinstance(scorer, KernelRidge):
        _array(scorer.center, "f4", width)
        _array(scorer.rows, "f2", None, width)
        _array(scorer.coefficients, "f4", len(scorer.rows), learnt)
        _array(scorer.shares, "f8", learnt)
        names: Any = scorer.row_names
        _offsets(names.offsets, len(names.data))
        _require(len(names) == len(scorer.rows) and scorer.gamma > 0, "the kernel")
    else:
        _require(isinstance(scorer, Scorer), "the scorer")


def _trees(trees: LabelTrees, width: int, labels: int) -> None:
    first_child = trees.first_child
    _array(first_child, "i8", None)
    inner = len(first_child) - 1
    has_children = (np.diff(first_child) > 0).all() and first_child[0] == 1
    _require(inner > 0 and has_children and first_child[-1] == inner + labels, "the tree")
    _array(trees.labels, "i4", None, labels)
    _require((np.sort(trees.labels) == np.arange(labels)).all() and len(trees.labels), "the leaves")
    _array(trees.intercepts, "f4", len(trees.labels), inner + labels)
    _array(trees.starts, "i8", len(trees.labels), width + 1)
    _array(trees.entries, "u4", None)
    _offsets(trees.starts.ravel(), len(trees.entries))
    _within(trees.entries, 0, (inner + labels) << WEIGHT_BITS)
    _require(type(trees.beam) is int and 0 < trees.beam <= 1000, "the beam")
