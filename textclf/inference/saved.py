"""The saved model: model.json and its arrays, in a folder. See docs/model-format.md."""

import hashlib
import io
import json
import os
import re
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from textclf.base.errors import ModelError
from textclf.base.files import published, remove
from textclf.base.strings import Array, Strings
from textclf.data.corpus import Layout
from textclf.features.embedding import Encoder
from textclf.features.feature_map import FeatureMap, Projection
from textclf.features.terms import Analyzer, Vocabulary
from textclf.inference import estimators
from textclf.inference.calibration import Calibration
from textclf.inference.classifier import Classifier
from textclf.inference.coverage import Coverage
from textclf.inference.member import Member, compacted
from textclf.inference.predictor import Predictor
from textclf.inference.scorers import Foreign, Linear, Neighbors, Quadratic
from textclf.inference.soundness import check_sound
from textclf.kernels.sparse import Cut, Sparse

FORMAT, VERSION = "textclf-model", 2
DESCRIPTION = "model.json"
# The arrays, and what an interrupted save can leave.
_OURS = re.compile(r"arrays-[0-9a-f]{12}\.npz|\.(arrays-|model\.json\.).*\.partial")
# All that a file can ask for. Their fields are the format: a change needs a new VERSION.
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


def check_destination(folder: Path) -> None:
    """Only nothing, an empty folder, or a model and nothing else may be replaced."""
    if not folder.exists():
        if blocker := next((parent for parent in folder.parents if parent.is_file()), None):
            raise ModelError(f"{folder} cannot be made: {blocker} is a file.")
        return _check_writable(
            next(parent for parent in folder.absolute().parents if parent.exists())
        )
    if folder.is_dir():
        names = {path.name for path in folder.iterdir()} - {".DS_Store"}
        others = {name for name in names if not _OURS.fullmatch(name)}
        if not others or (others == {DESCRIPTION} and _claims_to_be_model(folder)):
            return _check_writable(folder)
    raise ModelError(f"{folder} exists and is not just a textclf model. Choose another folder.")


def _check_writable(folder: Path) -> None:
    if not os.access(folder, os.W_OK):
        raise ModelError(f"The model cannot be saved: {folder} is not writable.")


def _claims_to_be_model(folder: Path) -> bool:
    with (folder / DESCRIPTION).open("rb") as file:
        return FORMAT.encode() in file.read(200)


def arrays_name(sha256: str) -> str:
    return f"arrays-{int(sha256[:12], 16):012x}.npz"


def save(predictor: Predictor, folder: Path) -> None:
    check_destination(folder := folder.expanduser())
    writer, predictor = _Writer(), replace(predictor, members=compacted(predictor.members))
    document = {"format": FORMAT, "version": VERSION, "model": writer.encode(predictor)}
    np.savez(packed := io.BytesIO(), allow_pickle=False, **writer.arrays)
    document["arrays_sha256"] = sha256 = hashlib.sha256(packed.getbuffer()).hexdigest()
    document["sha256"] = checksum(document)
    description = json.dumps(document, indent=1).encode()
    _write(
        folder, arrays_name(sha256), lambda path: path.write_bytes(packed.getbuffer()), description
    )


def publish_copy(saved: Path, folder: Path) -> None:
    check_destination(folder := folder.expanduser())
    (arrays,) = saved.glob("arrays-*.npz")
    _write(
        folder, arrays.name, partial(shutil.copyfile, arrays), (saved / DESCRIPTION).read_bytes()
    )


def _write(
    folder: Path, name: str, write_arrays: Callable[[Path], Any], description: bytes
) -> None:
    """The arrays' name follows their content, so one rename of the description swaps the model."""
    if not folder.exists():
        with published(folder, folder=True) as scratch:
            _write(scratch, name, write_arrays, description)
        return
    earlier = [
        path for path in folder.iterdir() if _OURS.fullmatch(path.name) and path.name != name
    ]
    with published(folder / name, like=folder / DESCRIPTION) as scratch:
        write_arrays(scratch)
    with published(folder / DESCRIPTION) as scratch:
        scratch.write_bytes(description)
    for path in earlier:
        remove(path)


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
        if document["sha256"] != checksum(document):
            raise ValueError(f"{DESCRIPTION} does not match its checksum")
        packed = (folder / arrays_name(document["arrays_sha256"])).read_bytes()
        if document["arrays_sha256"] != hashlib.sha256(packed).hexdigest():
            raise ValueError("the arrays do not match their checksum")
        with np.load(io.BytesIO(packed)) as arrays:
            predictor: Predictor = _Reader(arrays, document["version"]).decode(document["model"])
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
        self._names: dict[int, str] = {}
        self._readers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # Members of a blend can share their weights.
            name = self._names.setdefault(id(value), f"a{len(self._names)}")
            self.arrays[name] = value
            return {"kind": "array", "name": name}
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"kind": "notes", "values": value}
        if isinstance(value, Foreign):
            packed = np.frombuffer(estimators.dumps(value.estimator), np.uint8)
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
    def __init__(self, arrays: Any, version: int) -> None:
        self._version = version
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
            case "skops":
                return Foreign(estimators.loads(self.decode(value["bytes"]).tobytes()))
            case "same_reader":
                return self._readers[value["index"]]
        parts = {name: self.decode(part) for name, part in value.items() if name != "kind"}
        if self._version == 1 and parts.get("tokenizer") == "unicode":
            parts["tokenizer"] = "unicode-1"
        built = _KINDS[value["kind"]](**parts)
        if isinstance(built, Vocabulary | Encoder):
            self._readers.append(built)
        return built
