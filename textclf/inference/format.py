"""Model format 4: a tree of JSON objects, and the arrays that it names. See docs/model-format.md.

The tables below are the format. Each gives a kind's keys in the file, and beside each key the
attribute that holds it in memory. Attributes may be renamed; a change of keys needs a new VERSION.
"""

from textclf.base.strings import Strings
from textclf.data.corpus import Layout
from textclf.features.encoders.bundle import Bundle
from textclf.features.encoders.encoder import Encoder
from textclf.features.feature_map import FeatureMap, Projection
from textclf.features.terms import Analyzer, Vocabulary
from textclf.inference.calibration import Calibration
from textclf.inference.classifier import Classifier
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.drift import DriftProfile, Tally, TrainingCounts
from textclf.inference.familiarity import Familiarity, WordProfile
from textclf.inference.feature_member import FeatureMember
from textclf.inference.kernel_scorer import KernelRidge
from textclf.inference.member import Standardized, TextMember
from textclf.inference.rule import Rule
from textclf.inference.scorers import Linear, Neighbors, Quadratic
from textclf.inference.shortlist_calibration import ShortlistCalibration
from textclf.inference.trained import TrainedModel
from textclf.inference.tree_scorer import LabelTrees
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.sparse import Sparse

VERSION = 4
KINDS: dict[str, tuple[type, dict[str, str]]] = {
    "model": (
        TrainedModel,
        {
            "classes": "classes",
            "members": "members",
            "calibration": "calibration",
            "coverage": "coverage",
            "layout": "layout",
            "about": "about",
            "training_texts": "training_texts",
            "rule": "rule",
            "class_curves": "class_curves",
            "word_profile": "word_profile",
            "familiarity": "familiarity",
            "drift_profile": "drift_profile",
        },
    ),
    "layout": (
        Layout,
        {
            "text": "text",
            "label": "label",
            "label_separator": "label_separator",
            "keep_label_case": "keep_label_case",
            "has_header": "has_header",
            "missing_labels": "missing_labels",
            "row_per_label": "row_per_label",
        },
    ),
    "calibration": (
        Calibration,
        {
            "weights": "weights",
            "offsets": "offsets",
            "thresholds": "thresholds",
            "priors": "priors",
            "preference": "preference",
            "keeps_label": "keeps_label",
            "bonus": "bonus",
            "doubt": "doubt",
            "curve": "curve",
        },
    ),
    "shortlist_calibration": (
        ShortlistCalibration,
        {
            "weights": "weights",
            "row_weights": "row_weights",
            "offsets": "offsets",
            "thresholds": "thresholds",
            "preference": "preference",
            "curve": "curve",
        },
    ),
    "coverage": (
        Coverage,
        {
            "thresholds": "thresholds",
            "accepted": "accepted",
            "correct": "correct",
            "design_effect": "design_effect",
            "by_rows": "by_rows",
            "ceiling": "ceiling",
        },
    ),
    "rule": (
        Rule,
        {"positive": "positive", "precision": "precision", "recall": "recall", "costs": "costs"},
    ),
    "class_curves": (
        ClassCurves,
        {
            "offsets": "offsets",
            "thresholds": "thresholds",
            "accepted": "accepted",
            "correct": "correct",
            "design_effect": "design_effect",
            "by_rows": "by_rows",
            "ceilings": "ceilings",
        },
    ),
    "word_profile": (
        WordProfile,
        {
            "hashes": "hashes",
            "frequencies": "frequencies",
            "n_texts": "n_texts",
            "floors": "floors",
            "class_shares": "class_shares",
        },
    ),
    "familiarity": (
        Familiarity,
        {"weights": "weights", "offsets": "offsets", "quantiles": "quantiles", "rate": "rate"},
    ),
    "drift_profile": (
        DriftProfile,
        {
            "expected": "expected",
            "independent_rows": "independent_rows",
            "length_edges": "length_edges",
            "training": "training",
            "word_design_effect": "word_design_effect",
            "design_effect": "design_effect",
        },
    ),
    "training_counts": (
        TrainingCounts,
        {
            "rows": "rows",
            "words": "words",
            "labels": "labels",
            "predicted": "predicted",
            "lengths": "lengths",
            "blank_share": "blank_share",
        },
    ),
    "tally": (
        Tally,
        {
            "rows": "rows",
            "unfamiliar": "unfamiliar",
            "abstained": "abstained",
            "rarity": "rarity",
            "rarity_squares": "rarity_squares",
            "labels": "labels",
            "lengths": "lengths",
        },
    ),
    "member": (
        FeatureMember,
        {"reader": "reader", "feature_map": "feature_map", "classifier": "classifier"},
    ),
    "text_member": (TextMember, {"classifier": "classifier"}),
    "standardized": (Standardized, {"member": "member"}),
    "vocabulary": (Vocabulary, {"analyzer": "analyzer", "tables": "tables"}),
    "analyzer": (
        Analyzer,
        {
            "tokenizer": "tokenizer",
            "ngram_min": "ngram_min",
            "ngram_max": "ngram_max",
            "stop_words": "stop_words",
            "char_min": "char_min",
            "char_max": "char_max",
        },
    ),
    "strings": (Strings, {"data": "data", "offsets": "offsets"}),
    "encoder": (
        Encoder,
        {
            "model": "model",
            "revision": "revision",
            "file": "file",
            "max_tokens": "max_tokens",
            "tail_tokens": "tail_tokens",
            "prefix": "prefix",
            "lower_case": "lower_case",
            "pooling": "pooling",
            "layers": "layers",
            "quantized": "quantized",
            "bundle": "bundle",
            "width": "width",
        },
    ),
    "bundle": (
        Bundle,
        {"tokenizer": "tokenizer", "graph": "graph", "first_position": "first_position"},
    ),
    "feature_map": (FeatureMap, {"weighting": "weighting", "steps": "steps"}),
    "cut": (
        ColumnTransform,
        {
            "columns": "columns",
            "weights": "weights",
            "damping": "damping",
            "unit_length": "unit_length",
            "boundary": "boundary",
        },
    ),
    "projection": (Projection, {"components": "components"}),
    "classifier": (
        Classifier,
        {"scorer": "scorer", "link": "link", "learnt": "learnt", "fixed": "fixed"},
    ),
    "linear": (
        Linear,
        {"weights": "weights", "intercept": "intercept", "binarize": "binarize", "norms": "norms"},
    ),
    "quadratic": (
        Quadratic,
        {"weights": "weights", "squares": "squares", "intercept": "intercept"},
    ),
    "neighbors": (Neighbors, {"rows": "rows", "labels": "labels", "k": "k", "cosine": "cosine"}),
    "kernel": (
        KernelRidge,
        {
            "center": "center",
            "rows": "rows",
            "gamma": "gamma",
            "coefficients": "coefficients",
            "shares": "shares",
            "multilabel": "multilabel",
            "row_names": "row_names",
        },
    ),
    "trees": (
        LabelTrees,
        {
            "first_child": "first_child",
            "labels": "labels",
            "intercepts": "intercepts",
            "starts": "starts",
            "entries": "entries",
            "beam": "beam",
        },
    ),
    "sparse": (
        Sparse,
        {"indptr": "indptr", "indices": "indices", "values": "values", "width": "width"},
    ),
}
