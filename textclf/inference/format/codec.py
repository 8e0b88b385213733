"""Turns a model into the description and arrays of `kinds.py`, and back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import ModelError
from textclf.features.feature_map import FeatureMap
from textclf.features.reader import Reader
from textclf.features.words import word_hashes
from textclf.inference import estimators
from textclf.inference.estimators import Foreign
from textclf.inference.format.kinds import KINDS, keys_of
from textclf.inference.member import compacted
from textclf.inference.scorers import Scorer
from textclf.inference.trained import TrainedModel
from textclf.kernels.columns import ColumnTransform

_SHARED = (
    "vocabulary",
    "encoder",
    "field",
    "column_reader",
)  # the kinds that are written once for all members
_NAMES = {kind: name for name, kind in KINDS.items()}


def encode(model: TrainedModel) -> tuple[dict[str, Any], dict[str, Array]]:
    """The model's description, and its arrays by name."""
    writer = _Writer()
    tree = writer.encode_object("model", replace(model, members=compacted(model.members)))
    return tree, writer.arrays


def decode(tree: dict[str, Any], arrays: Mapping[str, Array]) -> Any:
    """What a description holds. It is not yet checked."""
    return _Reader(arrays).decode(tree)


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._array_names: dict[int, str] = {}
        self._readers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"kind": "notes", "values": value}
        if isinstance(value, str | int | float | None):
            return value
        if id(value) in self._readers:
            return {"kind": "same_reader", "index": self._readers[id(value)]}
        if type(value) is Foreign:
            packed = np.frombuffer(estimators.dumps(value.estimator), np.uint8)
            return {"kind": "skops", "bytes": self.encode(packed)}
        if type(value) not in _NAMES:
            return self._encode_users_scorer(value)
        description = self.encode_object(_NAMES[type(value)], value)
        if description["kind"] in _SHARED:
            self._readers[id(value)] = len(self._readers)
        return description

    def encode_object(self, kind: str, value: Any) -> dict[str, Any]:
        keys = keys_of(KINDS[kind])
        return {"kind": kind} | {key: self.encode(getattr(value, keys[key])) for key in keys}

    def _encode_array(self, array: Array) -> dict[str, str]:
        # Members of a blend can share their weights.
        name = self._array_names.setdefault(id(array), f"a{len(self._array_names)}")
        self.arrays[name] = array
        return {"kind": "array", "name": name}

    def _encode_users_scorer(self, scorer: Any) -> dict[str, Any]:
        if not scorer.kind:
            raise ModelError(
                f"{type(scorer).__name__} cannot be saved. Give it a `kind`, `arrays` and "
                "`from_arrays`: see docs/architecture.md."
            )
        arrays = {name: self.encode(np.asarray(array)) for name, array in scorer.arrays().items()}
        return {"kind": "custom", "name": scorer.kind, "arrays": arrays}


class _Reader:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = {name: np.require(arrays[name], requirements=["C", "W"]) for name in arrays}
        self._readers: list[Reader] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        match value["kind"]:
            case "array":
                return self._arrays[value["name"]]
            case "hashes_of":  # only an upgrade writes this
                words = self.decode(value["words"])
                words.check()
                return word_hashes(words)
            case "raw_texts_map":  # and this
                return FeatureMap(ColumnTransform.keeping(np.arange(0), 0))
            case "notes":
                return value["values"]
            case "same_reader":
                return self._readers[value["index"]]
            case "skops":
                return Foreign(estimators.loads(self.decode(value["bytes"]).tobytes()))
            case "custom":
                arrays = {name: self.decode(array) for name, array in value["arrays"].items()}
                return _users_scorer(value["name"]).from_arrays(arrays)
        kind = KINDS[value["kind"]]
        keys = {key: name for key, name in keys_of(kind).items() if value.get(key) is not None}
        built = kind(**{name: self.decode(value[key]) for key, name in keys.items()})
        if value["kind"] in _SHARED:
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
