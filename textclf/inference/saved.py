"""The saved model: model.json and arrays.npz in a folder. docs/model-format.md describes it."""

import hashlib
import io
import json
import shutil
import zipfile
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from textclf.base.errors import TextclfError
from textclf.base.files import published
from textclf.base.strings import Array, Strings
from textclf.data.corpus import Layout
from textclf.features.embedding import Encoder
from textclf.features.feature_map import FeatureMap, Projection
from textclf.features.terms import Analyzer, Vocabulary
from textclf.inference.calibration import Calibration
from textclf.inference.classifier import Classifier
from textclf.inference.coverage import Coverage
from textclf.inference.member import Member, compacted
from textclf.inference.predictor import Predictor
from textclf.inference.scorers import Foreign, Linear, Neighbors, Quadratic
from textclf.inference.soundness import check_sound
from textclf.kernels.sparse import Cut, Sparse

FORMAT, VERSION = "textclf-model", 1
DESCRIPTION, ARRAYS = "model.json", "arrays.npz"
# The only things that a file can ask for. Their fields are the format: a change needs a new VERSION.
_KINDS: dict[str, type] = {
    "model": Predictor,
    "member": Member,
    "layout": Layout,
    "calibration": Calibration,
    "coverage": Coverage,
    "vocabulary": Vocabulary,
    "analyzer": Analyzer,
    "strings": Strings,
    "encoder": Encoder,
    "feature_map": FeatureMap,
    "cut": Cut,
    "projection": Projection,
    "classifier": Classifier,
    "linear": Linear,
    "quadratic": Quadratic,
    "neighbors": Neighbors,
    "sparse": Sparse,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_TRUSTED_PACKAGES = "sklearn.", "scipy.sparse.", "numpy."


class ModelError(TextclfError):
    """A folder is not a usable model, or cannot be written as one."""


def check_destination(folder: Path) -> None:
    """Only nothing, an empty folder, or a model and nothing else may be replaced."""
    if not folder.exists():
        if blocker := next((parent for parent in folder.parents if parent.is_file()), None):
            raise ModelError(f"{folder} cannot be made: {blocker} is a file.")
        return
    if folder.is_dir() and folder.resolve() != Path.cwd().resolve():
        names = {path.name for path in folder.iterdir()} - {".DS_Store"}
        if not names or (names == {DESCRIPTION, ARRAYS} and _claims_to_be_model(folder)):
            return
    raise ModelError(f"{folder} exists and is not just a textclf model. Choose another folder.")


def _claims_to_be_model(folder: Path) -> bool:
    with (folder / DESCRIPTION).open("rb") as file:
        return FORMAT.encode() in file.read(200)


def save(predictor: Predictor, folder: Path) -> None:
    folder = folder.expanduser()
    check_destination(folder)
    writer, predictor = _Writer(), replace(predictor, members=compacted(predictor.members))
    document = {"format": FORMAT, "version": VERSION, "model": writer.encode(predictor)}
    with published(folder.resolve()) as scratch:
        scratch.mkdir()
        with (scratch / ARRAYS).open("w+b") as file:
            np.savez(file, allow_pickle=False, **writer.arrays)
            file.seek(0)
            document["arrays_sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
        document["sha256"] = checksum(document)
        (scratch / DESCRIPTION).write_text(json.dumps(document, indent=1), "utf-8")


def publish_copy(saved: Path, folder: Path) -> None:
    folder = folder.expanduser()
    check_destination(folder)
    with published(folder.resolve()) as scratch:
        shutil.copytree(saved, scratch)


def load(folder: Path) -> Predictor:
    if not (folder / DESCRIPTION).is_file():
        raise ModelError(f"{folder} is not a textclf model: it has no {DESCRIPTION}.")
    try:
        document = json.loads((folder / DESCRIPTION).read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ModelError(f"{folder / DESCRIPTION} does not describe a textclf model.")
        if document["version"] > VERSION:
            raise ModelError(
                f"{folder} is in model format {document['version']}, and this textclf reads up "
                f"to {VERSION}. Upgrade textclf."
            )
        packed = (folder / ARRAYS).read_bytes()
        intact = document["sha256"] == checksum(document)
        if not intact or document["arrays_sha256"] != hashlib.sha256(packed).hexdigest():
            raise ValueError(f"{ARRAYS if intact else DESCRIPTION} does not match its checksum")
        with np.load(io.BytesIO(packed)) as arrays:
            predictor: Predictor = _Reader(arrays).decode(document["model"])
        check_sound(predictor)
    except (*_MALFORMED, zipfile.BadZipFile) as error:
        raise ModelError(
            f"The model in {folder} is truncated or altered ({error}). Copy or train it again."
        ) from error
    return predictor


_MALFORMED = OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, EOFError


def checksum(document: dict[str, Any]) -> str:
    """Of the content, so that a change of line endings or indentation is harmless."""
    content = {key: value for key, value in document.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._readers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            self.arrays[name := f"a{len(self.arrays)}"] = np.ascontiguousarray(value)
            return {"kind": "array", "name": name}
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"kind": "notes", "values": value}
        if isinstance(value, Foreign):
            import skops.io

            packed = np.frombuffer(skops.io.dumps(value.estimator), np.uint8)
            return {"kind": "skops", "bytes": self.encode(packed)}
        if type(value) not in _NAMES:
            return value
        if isinstance(value, Vocabulary | Encoder):
            if id(value) in self._readers:
                return {"kind": "same_reader", "index": self._readers[id(value)]}
            self._readers[id(value)] = len(self._readers)
        parts = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
        return {"kind": _NAMES[type(value)], **parts}


class _Reader:
    def __init__(self, arrays: Any) -> None:
        self._arrays = arrays
        self._readers: list[Vocabulary | Encoder] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        match value["kind"]:
            case "array":
                return np.require(self._arrays[value["name"]], requirements="CWA")
            case "notes":
                return value["values"]
            case "skops":
                return Foreign(_load_estimator(self.decode(value["bytes"]).tobytes()))
            case "same_reader":
                return self._readers[value["index"]]
        parts = {name: self.decode(part) for name, part in value.items() if name != "kind"}
        built = _KINDS[value["kind"]](**parts)
        if isinstance(built, Vocabulary | Encoder):
            self._readers.append(built)
        return built


def _load_estimator(packed: bytes) -> Any:
    import skops.io

    unknown = skops.io.get_untrusted_types(data=packed)
    if foreign := [name for name in unknown if not name.startswith(_TRUSTED_PACKAGES)]:
        raise ModelError(f"The model's estimator needs {foreign[0]}, which is not scikit-learn's.")
    return skops.io.loads(packed, trusted=unknown)
