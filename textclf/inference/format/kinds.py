"""Model format 5: a tree of JSON objects, and the arrays that it names. See docs/model-format.md.

An object's keys are the fields of its kind's dataclass, so a change to those needs a new VERSION.
A key that an older file lacks has its field's default.
"""

from dataclasses import fields

from textclf.base.rows import FeatureColumn
from textclf.base.strings import Strings
from textclf.calibration.cascade import Cascade, CascadeCalibration
from textclf.calibration.cumulative import CumulativeLink
from textclf.calibration.shortlist import ShortlistSigmoid, ShortlistSoftmax
from textclf.calibration.sigmoid import SigmoidCalibration
from textclf.calibration.softmax import SoftmaxCalibration
from textclf.data.corpus import Layout
from textclf.features.columns.encoder import ColumnEncoder, OneHot, Splines
from textclf.features.columns.reader import ColumnReader, Variable
from textclf.features.encoders.bundle import Bundle
from textclf.features.encoders.encoder import Encoder
from textclf.features.feature_map import FeatureMap, Input, Projection
from textclf.features.fields import FieldReader
from textclf.features.raw_text import TextReader
from textclf.features.stacking import BlendReader
from textclf.features.terms import Analyzer, Vocabulary
from textclf.inference.boosted_scorer import BoostedTrees
from textclf.inference.classifier import Classifier
from textclf.inference.kernel_scorer import KernelRidge
from textclf.inference.member import Member
from textclf.inference.neighbors_scorer import Neighbors
from textclf.inference.scorers import Linear, Quadratic
from textclf.inference.trained import TrainedModel
from textclf.inference.tree_scorer import LabelTrees
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.sparse import Sparse
from textclf.monitoring.columns import ColumnProfile
from textclf.monitoring.drift import DriftProfile, Tally, TrainingCounts
from textclf.monitoring.familiarity import Familiarity, WordProfile
from textclf.monitoring.shares import HeldOutSample
from textclf.outputs.scale import Scale
from textclf.rules.curves import ClassCurves, PrecisionCoverageCurve
from textclf.rules.goal import Goal
from textclf.tasks.many_labels import ManyClasses, ManyLabels
from textclf.tasks.multi_label import MultiLabel
from textclf.tasks.ordered import Ordered
from textclf.tasks.single_label import SingleLabel

VERSION = 5
KINDS: dict[str, type] = {
    "model": TrainedModel,
    "layout": Layout,
    "single_label": SingleLabel,
    "multi_label": MultiLabel,
    "many_classes": ManyClasses,
    "many_labels": ManyLabels,
    "ordered": Ordered,
    "scale": Scale,
    "cumulative_link": CumulativeLink,
    "calibration": SoftmaxCalibration,
    "cascade": Cascade,
    "cascade_calibration": CascadeCalibration,
    "sigmoid_calibration": SigmoidCalibration,
    "shortlist_calibration": ShortlistSoftmax,
    "sigmoid_shortlist_calibration": ShortlistSigmoid,
    "rule": Goal,
    "coverage": PrecisionCoverageCurve,
    "class_curves": ClassCurves,
    "word_profile": WordProfile,
    "familiarity": Familiarity,
    "drift_profile": DriftProfile,
    "training_counts": TrainingCounts,
    "tally": Tally,
    "held_out_sample": HeldOutSample,
    "member": Member,
    "input": Input,
    "field": FieldReader,
    "column": FeatureColumn,
    "column_reader": ColumnReader,
    "variable": Variable,
    "column_encoder": ColumnEncoder,
    "splines": Splines,
    "one_hot": OneHot,
    "blend_reader": BlendReader,
    "boosted_trees": BoostedTrees,
    "column_profile": ColumnProfile,
    "vocabulary": Vocabulary,
    "analyzer": Analyzer,
    "strings": Strings,
    "encoder": Encoder,
    "bundle": Bundle,
    "raw_text": TextReader,
    "feature_map": FeatureMap,
    "cut": ColumnTransform,
    "projection": Projection,
    "classifier": Classifier,
    "linear": Linear,
    "quadratic": Quadratic,
    "neighbors": Neighbors,
    "kernel": KernelRidge,
    "trees": LabelTrees,
    "sparse": Sparse,
}
# The keys that are unlike their fields.
_KEYS = {"goal": "rule", "smoothing": "doubt", "label_offset": "bonus", "kind": "read_as"}


def keys_of(kind: type) -> dict[str, str]:
    """Each key in the file, with the field that holds it in memory."""
    return {_KEYS.get(each.name, each.name): each.name for each in fields(kind)}
