"""An encoder's files, on the Hugging Face hub or in a folder, and what they say of it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from textclf.base.errors import EncoderError

SAFETENSORS, TOKENIZER = "model.safetensors", "tokenizer.json"
_ONNX_FILES = "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"
_CONFIG, _POOLING = "config.json", "1_Pooling/config.json"
_SENTENCE_CONFIG, _PROMPTS = "sentence_bert_config.json", "config_sentence_transformers.json"
_TOKENIZER_CONFIG = "tokenizer_config.json"
_SETTINGS = _CONFIG, _POOLING, _SENTENCE_CONFIG, _PROMPTS, _TOKENIZER_CONFIG
_COUNTING_FROM_PADDING = "roberta", "xlm-roberta", "camembert", "mpnet"
_BERT_FAMILY = "bert", "distilbert", "roberta", "xlm-roberta", "camembert"
_ACTIVATIONS = {"gelu": "BiasGelu", "gelu_new": "FastGelu", "gelu_pytorch_tanh": "FastGelu"}
_POOLINGS = {
    "mean": "mean_tokens",
    "cls": "cls_token",
    "max": "max_tokens",
    "lasttoken": "lasttoken",
}
# The E5 models give their prefix only in prose, on their model cards.
_E5 = re.compile(r"\be5[-_](small|base|large)(?!.*instruct)")
_USUAL_LONGEST = 512


@dataclass(frozen=True)
class Architecture:
    """What the graph of a BERT-family encoder needs besides its weights."""

    layers: int
    heads: int
    epsilon: float
    activation: str  # ONNX Runtime's operator


@dataclass(frozen=True, eq=False)
class EncoderFiles:
    """An encoder on this disk. `revision` is its hub commit, or the digest of its files."""

    model: str
    revision: str
    folder: Path
    file: str  # of its weights

    @property
    def is_onnx(self) -> bool:
        return self.file.endswith(".onnx")

    def onnx_with_weights(self) -> bytes:
        """Its ONNX graph, with any external weights taken in."""
        import onnx

        graph = onnx.load(self.folder / self.file, load_external_data=False)
        for tensor in graph.graph.initializer:
            # The hub's cache is made of links, which onnx itself would not follow.
            if where := {entry.key: entry.value for entry in tensor.external_data}:
                with ((self.folder / self.file).parent / where["location"]).open("rb") as file:
                    file.seek(int(where.get("offset", 0)))
                    tensor.raw_data = file.read(int(where.get("length", -1)))
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")
        if graph.ByteSize() >= 2**31:
            raise EncoderError(f"The encoder {self.model} is past the limit of 2 GB.")
        return graph.SerializeToString()

    @cached_property
    def architecture(self) -> Architecture:
        architecture = _architecture(self._config)
        if architecture is None:
            raise EncoderError(f"The encoder {self.model} is no BERT, RoBERTa or DistilBERT.")
        return architecture

    @property
    def first_position(self) -> int:
        if self._config.get("model_type") in _COUNTING_FROM_PADDING:
            return self._config.get("pad_token_id", 1) + 1
        return 0

    @property
    def longest_input(self) -> int:
        """In tokens."""
        limits = [
            _read_json(self.folder / _SENTENCE_CONFIG).get("max_seq_length"),
            _read_json(self.folder / _TOKENIZER_CONFIG).get("model_max_length"),
            self._config.get("max_position_embeddings", _USUAL_LONGEST) - self.first_position,
        ]
        return int(min(filter(None, limits)))

    @property
    def pooling(self) -> str:
        """How its token states become its sentence vector."""
        settings = _read_json(self.folder / _POOLING)
        for mode, flag in _POOLINGS.items():
            if settings.get(f"pooling_mode_{flag}") or settings.get("pooling_mode") == mode:
                return mode
        return "mean"

    @property
    def prefix(self) -> str:
        """What it expects before a text."""
        settings = _read_json(self.folder / _PROMPTS)
        prompts = {name.lower(): text for name, text in (settings.get("prompts") or {}).items()}
        for name in "classification", str(settings.get("default_prompt_name")).lower():
            if prompts.get(name):
                return prompts[name]
        names = f"{Path(self.model).name} {self._config.get('_name_or_path', '')}"
        return "query: " if _E5.search(names.lower()) else ""

    @property
    def lower_case(self) -> bool:
        return bool(_read_json(self.folder / _SENTENCE_CONFIG).get("do_lower_case"))

    @cached_property
    def _config(self) -> dict[str, Any]:
        return _read_json(self.folder / _CONFIG)


def read_vocabulary(model: str) -> set[str]:
    """The tokens of a WordPiece encoder on the hub. Only its tokenizer is downloaded."""
    with _hub_errors(model):
        from huggingface_hub import hf_hub_download

        return set(_read_json(Path(hf_hub_download(model, TOKENIZER)))["model"]["vocab"])


def find_files(model: str, revision: str, file: str) -> EncoderFiles:
    """Download what is not yet here. With no `file`, safetensors are preferred to ONNX."""
    if not file and model.endswith((".onnx", ".safetensors")):
        model, file = _model_and_file(model)
    folder = Path(model).expanduser()
    if folder.is_dir():
        return _in_folder(folder.resolve(), revision, file)
    with _hub_errors(model):
        return _from_hub(model, revision, file)


def _model_and_file(path: str) -> tuple[str, str]:
    """Splits owner/name/onnx/model.onnx, or the path of a file in an encoder's folder."""
    local = Path(path).expanduser()
    if local.is_file():
        folder = next((up for up in local.parents if (up / TOKENIZER).is_file()), local.parent)
        return str(folder), local.relative_to(folder).as_posix()
    parts = path.split("/")
    return "/".join(parts[:2]), "/".join(parts[2:])


def _in_folder(folder: Path, revision: str, file: str) -> EncoderFiles:
    present = {name for name in (SAFETENSORS, *_ONNX_FILES) if (folder / name).is_file()}
    file = file or _weights_file(str(folder), present, _read_json(folder / _CONFIG))
    if not ((folder / file).is_file() and (folder / TOKENIZER).is_file()):
        raise EncoderError(f"The encoder's folder {folder} needs {file} and {TOKENIZER}.")
    digest = hashlib.sha256((folder / file).read_bytes() + (folder / TOKENIZER).read_bytes())
    of_two_files = digest.hexdigest()[:40]  # what formats 1 and 2 pinned
    for name in _companions(folder, file):
        if not (folder / name).is_file():
            raise EncoderError(f"The encoder's folder {folder} needs {name}.")
        digest.update((folder / name).read_bytes())
    if revision not in ("", of_two_files, digest.hexdigest()[:40]):
        raise EncoderError(f"The encoder in {folder} is not revision {revision}: it changed.")
    return EncoderFiles(str(folder), digest.hexdigest()[:40], folder, file)


def _from_hub(model: str, revision: str, file: str) -> EncoderFiles:
    from huggingface_hub import hf_hub_download

    if revision and file:
        with suppress(OSError):  # a pinned encoder that is all here needs no network
            return _already_downloaded(model, revision, file)
    folder = Path(hf_hub_download(model, TOKENIZER, revision=revision or None)).parent
    present = _listed(model, folder)
    for name in present & set(_SETTINGS):
        hf_hub_download(model, name, revision=folder.name)
    file = file or _weights_file(model, present, _read_json(folder / _CONFIG))
    hf_hub_download(model, file, revision=folder.name)
    for name in _companions(folder, file):
        hf_hub_download(model, name, revision=folder.name)
    return EncoderFiles(model, folder.name, folder, file)


def _already_downloaded(model: str, revision: str, file: str) -> EncoderFiles:
    from huggingface_hub import hf_hub_download

    def find(name: str) -> Path:
        return Path(hf_hub_download(model, name, revision=revision, local_files_only=True))

    folder = find(TOKENIZER).parent
    find(file)
    for name in _companions(folder, file):
        find(name)
    return EncoderFiles(model, folder.name, folder, file)


def _listed(model: str, folder: Path) -> set[str]:
    """A hub model's files; with no network, those that an earlier run fetched."""
    from huggingface_hub import list_repo_files

    try:
        return set(list_repo_files(model, revision=folder.name))
    except Exception:  # the hub's errors have no common base
        here = {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
        if not any(name.endswith((".onnx", ".safetensors")) for name in here):
            raise
        return here


def _weights_file(model: str, present: set[str], config: dict[str, Any]) -> str:
    usable = [SAFETENSORS, *_ONNX_FILES] if _architecture(config) else _ONNX_FILES
    for name in usable:
        if name in present:
            return name
    raise EncoderError(
        f"The encoder {model} has neither a BERT, RoBERTa, XLM-R or DistilBERT in {SAFETENSORS}, "
        "nor an ONNX file in a usual place. Name an ONNX file with vectorizer.file."
    )


def _architecture(config: dict[str, Any]) -> Architecture | None:
    activation = _ACTIVATIONS.get(config.get("hidden_act") or config.get("activation", ""))
    is_plain = config.get("position_embedding_type", "absolute") == "absolute"
    if not (config.get("model_type") in _BERT_FAMILY and activation and is_plain):
        return None
    return Architecture(
        layers=config.get("num_hidden_layers") or config["n_layers"],
        heads=config.get("num_attention_heads") or config["n_heads"],
        epsilon=config.get("layer_norm_eps", 1e-12),
        activation=activation,
    )


def _companions(folder: Path, file: str) -> list[str]:
    """What a file of weights needs beside it: the architecture, or an ONNX graph's own weights."""
    if not file.endswith(".onnx"):
        return [_CONFIG]
    import onnx
    from google.protobuf.message import DecodeError

    path = folder / file
    try:
        tensors = onnx.load(path, load_external_data=False).graph.initializer
    except DecodeError:
        raise EncoderError(f"{path} is not a whole ONNX file.") from None
    entries = [entry for tensor in tensors for entry in tensor.external_data]
    names = {Path(file).parent / entry.value for entry in entries if entry.key == "location"}
    if any(name.is_absolute() or ".." in name.parts for name in names):
        raise EncoderError(f"{path} keeps its weights outside its own folder.")
    return sorted(name.as_posix() for name in names)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise EncoderError(f"{path} is not valid JSON: {error}.") from None


@contextmanager
def _hub_errors(model: str) -> Iterator[None]:
    try:
        yield
    except EncoderError:
        raise
    except Exception as error:  # the hub's errors have no common base
        raise EncoderError(
            f"Could not get the encoder {model} ({type(error).__name__}). Check the network, or "
            "name a model on the Hugging Face hub, or a folder."
        ) from error
