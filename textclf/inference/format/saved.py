"""A saved model's folder: written atomically, and checked when it is read."""

import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from textclf.base.errors import ModelError
from textclf.base.files import published, remove, scratch_folder
from textclf.inference.format.codec import decode, encode
from textclf.inference.format.kinds import VERSION
from textclf.inference.format.upgrades import upgraded
from textclf.inference.trained import TrainedModel

FORMAT = "textclf-model"
DESCRIPTION = "model.json"
# The arrays, and what an interrupted save can leave.
_OURS = re.compile(r"arrays-[0-9a-f]{12}\.npz|\.(arrays-|model\.json\.).*\.partial")


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but a model, since saving replaces it."""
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
    """The name of the file that holds a model's arrays."""
    return f"arrays-{int(sha256[:12], 16):012x}.npz"


def save(model: TrainedModel, folder: Path) -> None:
    """Write a model to a folder, whole or not at all."""
    folder = folder.expanduser()
    check_destination(folder)
    tree, arrays = encode(model)
    document = {"format": FORMAT, "version": VERSION, "model": tree}
    with scratch_folder() as scratch:  # on disk, since a model can fill the memory
        packed = scratch / "arrays.npz"
        np.savez(packed, allow_pickle=False, **arrays)
        with packed.open("rb") as file:
            document["arrays_sha256"] = sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        document["sha256"] = checksum(document)
        description = json.dumps(document, indent=1).encode()
        _write(folder, arrays_name(sha256), partial(shutil.copyfile, packed), description)


def publish_copy(saved: Path, folder: Path) -> None:
    """Copy a saved model over whatever model is in `folder`."""
    folder = folder.expanduser()
    check_destination(folder)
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


def load(folder: Path) -> TrainedModel:
    """Read a model from a folder, and check that it is whole and consistent."""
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
        with (folder / arrays_name(document["arrays_sha256"])).open("rb") as file:
            if document["arrays_sha256"] != hashlib.file_digest(file, "sha256").hexdigest():
                raise ValueError("the arrays do not match their checksum")
            file.seek(0)
            with np.load(file) as arrays:
                model = decode(upgraded(document["model"], document["version"]), arrays)
        model.check()
    except (*_MALFORMED, zipfile.BadZipFile) as error:
        raise ModelError(
            f"The model in {folder} is truncated or altered ({error}). Copy or train it again."
        ) from error
    return model


_MALFORMED = OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, EOFError


def checksum(document: dict[str, Any]) -> str:
    """A hash of a model's content, which ignores line endings and indentation."""
    content = {key: value for key, value in document.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
