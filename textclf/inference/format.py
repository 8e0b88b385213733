"""Model format 3: a tree of JSON objects, and the arrays that it names. See docs/model-format.md.

The tables below are the format. Each gives a kind's keys in the file, and beside each key the
attribute that holds it in memory. Attributes may be renamed; a change of keys needs a new VERSION.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import ModelError
from textclf.base.strings import Strings
from textclf.data.corpus import Layout
from textclf.features.encoders.bundle import Bundle
from textclf.features.encoders.encoder import Encoder
from textclf.features.feature_map import FeatureMap, Projection
from textclf.features.terms import Analyzer, Vocabulary
from textclf.inference import estimators
from textclf.inference.calibration import Calibration
from textclf.inference.classifier import Classifier
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.drift import DriftProfile, Tally
from textclf.inference.familiarity import Familiarity, WordProfile
from textclf.inference.feature_member import FeatureMember, compacted
from textclf.inference.kernel_scorer import KernelRidge
from textclf.inference.member import Standardized, TextMember
from textclf.inference.rule import Rule
from textclf.inference.scorers import Foreign, Linear, Neighbors, Quadratic, Scorer
from textclf.inference.shortlist_calibration import ShortlistCalibration
from textclf.inference.trained import TrainedModel
from textclf.inference.tree_scorer import LabelTrees
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.sparse import Sparse

VERSION = 3
_KINDS: dict[str, tuple[type, dict[str, str]]] = {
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
        },
    ),
    "word_profile": (
        WordProfile,
        {
            "words": "words",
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
_NAMES = {kind: name for name, (kind, _) in _KINDS.items()}


def encode(model: TrainedModel) -> tuple[dict[str, Any], dict[str, Array]]:
    """The model's description, and its arrays by name."""
    inner = [
        member.member if isinstance(member, Standardized) else member for member in model.members
    ]
    writer = _Writer(compacted([member for member in inner if isinstance(member, FeatureMember)]))
    return writer.encode_object("model", model), writer.arrays


def decode(tree: dict[str, Any], arrays: Mapping[str, Array]) -> Any:
    """What a description holds. It is not yet validated."""
    return _Reader(arrays).decode(tree)


class _Writer:
    def __init__(self, substitutes: Mapping[Any, Any]) -> None:
        self.arrays: dict[str, Array] = {}
        self._substitutes = substitutes
        self._array_names: dict[int, str] = {}
        self._readers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, FeatureMember):
            value = self._substitutes[value]
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"kind": "notes", "values": value}
        if isinstance(value, Vocabulary | Encoder):
            if id(value) in self._readers:
                return {"kind": "same_reader", "index": self._readers[id(value)]}
            self._readers[id(value)] = len(self._readers)
        if type(value) in _NAMES:
            return self.encode_object(_NAMES[type(value)], value)
        if isinstance(value, Foreign):
            packed = np.frombuffer(estimators.dumps(value.estimator), np.uint8)
            return {"kind": "skops", "bytes": self.encode(packed)}
        if isinstance(value, str | int | float | None):
            return value
        return self._encode_users_scorer(value)

    def encode_object(self, kind: str, value: Any) -> dict[str, Any]:
        _, attributes = _KINDS[kind]
        return {"kind": kind} | {
            key: self.encode(getattr(value, name)) for key, name in attributes.items()
        }

    def _encode_array(self, array: Array) -> dict[str, str]:
        # Members of a blend can share their weights.
        name = self._array_names.setdefault(id(array), f"a{len(self._array_names)}")
        self.arrays[name] = array
        return {"kind": "array", "name": name}

    def _encode_users_scorer(self, scorer: Any) -> dict[str, Any]:
        if not (isinstance(scorer, Scorer) and scorer.kind):
            raise ModelError(
                f"{type(scorer).__name__} cannot be saved. Give it a `kind`, `arrays` and "
                "`from_arrays`: see docs/architecture.md."
            )
        arrays = {name: self.encode(np.asarray(array)) for name, array in scorer.arrays().items()}
        return {"kind": "custom", "name": scorer.kind, "arrays": arrays}


class _Reader:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = {name: np.require(arrays[name], requirements=["C", "W"]) for name in arrays}
        self._readers: list[Vocabulary | Encoder] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        match value["kind"]:
            case "array":
                return self._arrays[value["name"]]
            case "notes":
                return value["values"]
            case "same_reader":
                return self._readers[value["index"]]
            case "skops":
                return Foreign(estimators.loads(self.decode(value["bytes"]).tobytes()))
            case "custom":
                arrays = {name: self.decode(array) for name, array in value["arrays"].items()}
                return _users_scorer(value["name"]).from_arrays(arrays)
        kind, attributes = _KINDS[value["kind"]]
        built = kind(**{name: self.decode(value[key]) for key, name in attributes.items()})
        if isinstance(built, Vocabulary | Encoder):
            self._readers.append(built)
        return built


def _users_scorer(kind: str) -> type[Scorer]:
    """Among the classes that the program has imported: a file never names code to run."""
    waiting = Scorer.__subclasses__()
    while waiting:
        candidate = waiting.pop()
        if kind and vars(candidate).get("kind") == kind:
            return candidate
        waiting += candidate.__subclasses__()
    raise ModelError(
        f"The model needs a scorer of your own, of the kind {kind!r}. In Python, import the module "
        "that defines it before you load the model."
    )
