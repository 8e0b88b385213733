"""An encoder's files, on the Hugging Face hub or in a folder, and what they say of it."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from textclf.base.cache import cached
from textclf.base.errors import EncoderError
from textclf.base.provenance import digest_of

SAFETENSORS, TOKENIZER = "model.safetensors", "tokenizer.json"
_QUANTIZED_ONNX, _ONNX_FILES = "onnx/model_quantized.onnx", ("onnx/model.onnx", "model.onnx")
_CONFIG, _POOLING, _MODULES = "config.json", "1_Pooling/config.json", "modules.json"
_SENTENCE_CONFIG, _PROMPTS = "sentence_bert_config.json", "config_sentence_transformers.json"
_TOKENIZER_CONFIG = "tokenizer_config.json"
_SETTINGS = _CONFIG, _POOLING, _MODULES, _SENTENCE_CONFIG, _PROMPTS, _TOKENIZER_CONFIG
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
_USUAL_LONGEST, _MOST_BYTES = 512, 2**31 - 2**20  # protobuf holds no more
_PLAIN_MODULES = {"Transformer": None, "Pooling": "1_Pooling", "Normalize": None}  # and their paths
_QUANTIZED_OPERATOR = re.compile("Quant|Integer|QLinear|NBits")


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

        names = self.file, *_companions(self.folder, self.file)
        if sum((self.folder / name).stat().st_size for name in names) > _MOST_BYTES:
            raise EncoderError(f"The encoder {self.model} is past the limit of 2 GB.")
        graph = onnx.load(self.folder / self.file, load_external_data=False)
        for tensor in graph.graph.initializer:
            # The hub's cache is made of links, which onnx itself would not follow.
            if where := {entry.key: entry.value for entry in tensor.external_data}:
                with ((self.folder / self.file).parent / where["location"]).open("rb") as file:
                    file.seek(int(where.get("offset", 0)))
                    tensor.raw_data = file.read(int(where.get("length", -1)))
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")
        return graph.SerializeToString()

    def check_honoured(self, quantize: bool) -> None:
        """Raise if textclf would not compute the vector that these files describe."""
        for module in _read_json(self.folder / _MODULES, list):
            kind = str(module.get("type")).rpartition(".")[2]
            if kind not in _PLAIN_MODULES or _PLAIN_MODULES[kind] not in (None, module.get("path")):
                raise EncoderError(
                    f"The encoder {self.model} has a {kind} module in {module.get('path')!r}, "
                    "which textclf does not run. Choose one that only pools its tokens' states."
                )
        if not self.is_onnx:
            return
        graph = _graph(self.folder / self.file)
        if "logits" in graph.output[0].name:
            raise EncoderError(
                f"{self.file} of {self.model} gives a classifier's logits, and not its tokens' "
                "states. Export the model for feature extraction, or use its safetensors."
            )
        if not quantize and any(_QUANTIZED_OPERATOR.search(node.op_type) for node in graph.node):
            raise EncoderError(
                f"{self.file} of {self.model} is quantised, and vectorizer.quantize=false. Name "
                "another with vectorizer.file."
            )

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
        flags = [name for name, is_set in settings.items() if is_set and "pooling_mode_" in name]
        modes = [name.removeprefix("pooling_mode_") for name in flags]
        modes = modes or [settings.get("pooling_mode", "mean")]
        by_name = {name: mode for mode, flag in _POOLINGS.items() for name in (mode, flag)}
        if len(modes) > 1 or str(modes[0]) not in by_name:
            raise EncoderError(
                f"The encoder {self.model} pools by {' and '.join(map(str, modes))}. textclf "
                f"pools by one of {', '.join(_POOLINGS)}."
            )
        return by_name[modes[0]]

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


def find_files(model: str, revision: str, file: str, quantize: bool = True) -> EncoderFiles:
    """Download what is not yet here. With no `file`, safetensors are preferred to ONNX."""
    onnx_files = (_QUANTIZED_ONNX, *_ONNX_FILES) if quantize else (*_ONNX_FILES, _QUANTIZED_ONNX)
    if not file and model.endswith((".onnx", ".safetensors")):
        model, file = _model_and_file(model)
    folder = Path(model).expanduser()
    if folder.is_dir():
        return _in_folder(folder.resolve(), revision, file, onnx_files)
    with _hub_errors(model):
        return _from_hub(model, revision, file, onnx_files)


def find_weights(model: str, revision: str, file: str) -> EncoderFiles:
    """For a saved model, which knows the settings: if its files are here, it needs no network."""
    if not Path(model).expanduser().is_dir():
        with suppress(OSError):
            return _already_downloaded(model, revision, file)
    return find_files(model, revision, file)


def _model_and_file(path: str) -> tuple[str, str]:
    """Splits owner/name/onnx/model.onnx, or the path of a file in an encoder's folder."""
    local = Path(path).expanduser()
    if local.is_file():
        folder = next((up for up in local.parents if (up / TOKENIZER).is_file()), local.parent)
        return str(folder), local.relative_to(folder).as_posix()
    parts = path.split("/")
    return "/".join(parts[:2]), "/".join(parts[2:])


def _in_folder(folder: Path, revision: str, file: str, onnx_files: Sequence[str]) -> EncoderFiles:
    present = {name for name in (SAFETENSORS, *onnx_files) if (folder / name).is_file()}
    file = file or _weights_file(str(folder), present, _read_json(folder / _CONFIG), onnx_files)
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


def _from_hub(model: str, revision: str, file: str, onnx_files: Sequence[str]) -> EncoderFiles:
    from huggingface_hub import hf_hub_download

    folder = Path(hf_hub_download(model, TOKENIZER, revision=revision or None)).parent
    present = _listed(model, folder)
    for name in present & set(_SETTINGS):
        hf_hub_download(model, name, revision=folder.name)
    file = file or _weights_file(model, present, _read_json(folder / _CONFIG), onnx_files)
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
    """A hub model's files at a commit. The hub's own cache may hold only some of them."""
    from huggingface_hub import list_repo_files

    listing = cached(
        f"files-{digest_of([model, folder.name])}",
        lambda: {"names": np.array(list_repo_files(model, revision=folder.name))},
    )
    return set(listing["names"].tolist())


def _weights_file(
    model: str, present: set[str], config: dict[str, Any], onnx_files: Sequence[str]
) -> str:
    usable = [SAFETENSORS, *onnx_files] if _architecture(config) else onnx_files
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
    layers = config.get("num_hidden_layers") or config.get("n_layers")
    heads = config.get("num_attention_heads") or config.get("n_heads")
    if not (
        config.get("model_type") in _BERT_FAMILY and activation and is_plain and layers and heads
    ):
        return None
    return Architecture(layers, heads, config.get("layer_norm_eps", 1e-12), activation)


def _companions(folder: Path, file: str) -> list[str]:
    """What a file of weights needs beside it: the architecture, or an ONNX graph's own weights."""
    if not file.endswith(".onnx"):
        return [_CONFIG]
    path = folder / file
    entries = [entry for tensor in _graph(path).initializer for entry in tensor.external_data]
    names = {Path(file).parent / entry.value for entry in entries if entry.key == "location"}
    if any(name.is_absolute() or ".." in name.parts for name in names):
        raise EncoderError(f"{path} keeps its weights outside its own folder.")
    return sorted(name.as_posix() for name in names)


def _graph(path: Path) -> Any:
    """An ONNX file's, without any weights that lie beside it."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return onnx.load(path, load_external_data=False).graph
    except DecodeError:
        raise EncoderError(f"{path} is not a whole ONNX file.") from None


def _read_json(path: Path, kind: type = dict) -> Any:
    """An object, or a list of objects; empty if there is no such file."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else kind()
    except ValueError as error:
        raise EncoderError(f"{path} is not valid JSON: {error}.") from None
    items = content if kind is list and isinstance(content, list) else [content]
    if not (isinstance(content, kind) and all(isinstance(item, dict) for item in items)):
        raise EncoderError(f"{path} does not hold an encoder's settings.")
    return content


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
