"""An encoder with all that decides a text's vector. It is the `Reader` of embedding models."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, field, replace
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import require
from textclf.base.errors import missing_extra
from textclf.base.jobs import check_cancelled
from textclf.base.machine import core_count
from textclf.base.progress import progress
from textclf.base.provenance import digest_of
from textclf.base.strings import Strings
from textclf.features.encoders.bundle import Bundle, bundle_of
from textclf.features.encoders.files import find_weights
from textclf.features.reader import Reader
from textclf.kernels.dense import Dense

if TYPE_CHECKING:
    from textclf.features.encoders.runtime import Runtime

RUNNING_PACKAGES = "onnxruntime", "tokenizers"
PACKAGES = *RUNNING_PACKAGES, "onnx", "safetensors", "huggingface_hub", "platformdirs"
POOLINGS = {
    "mean": lambda states: states.mean(axis=1),
    "max": lambda states: states.max(axis=1),
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
}
_BYTES_A_TOKEN = 4
_TOKENS_A_JOB = 5_000  # about a second
_LONG_WORK = 200  # texts
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Encoder(Reader):
    """A hub model at a commit; or a folder, whose `revision` is the digest of its files.

    A text's vector has a part of unit length for each of `layers`: the mean of the tokens' states
    for an inner layer, and the model's own `pooling` for the last. An ONNX file gives only that.
    """

    model: str
    revision: str
    file: str
    max_tokens: int
    tail_tokens: int  # of those, how many come from a long text's end
    prefix: str
    lower_case: bool
    pooling: str
    layers: tuple[int, ...]  # counted from 1
    quantized: bool
    width: int = 0
    bundle: Bundle | None = field(default=None, compare=False)  # with it, no file is needed

    @property
    def encoder_name(self) -> str:
        return self.model

    @property
    def packages(self) -> tuple[str, ...]:
        return RUNNING_PACKAGES if self.bundle else PACKAGES

    @property
    def cache_name(self) -> str:
        """The same for the same encoder in another folder."""
        return f"vectors-2-{digest_of(astuple(replace(self, model='', width=0, bundle=None)))}"

    def __len__(self) -> int:
        return self.width

    def names(self, terms: Array) -> list[str]:
        return ["(sentence embedding)"] * len(terms)

    def check(self) -> None:
        require(self.pooling in POOLINGS and 0 < self.tail_tokens < self.max_tokens, "the encoder")

    def count(self, texts: Strings) -> Dense:
        """Embed on this machine's threads."""
        vectors = np.empty((len(texts), self.width), np.float32)
        jobs = self.jobs(texts, np.arange(len(texts)))
        if len(jobs) == 1:
            return Dense(self.embed(texts.tolist()))
        threads = ThreadPoolExecutor(core_count())
        try:
            with progress("Embedding", len(texts), shown=len(texts) > _LONG_WORK) as advance:
                results = threads.map(self.embed, map(texts.tolist, jobs))
                for rows, result in zip(jobs, results, strict=True):
                    vectors[rows] = result
                    advance(len(rows))
        finally:
            threads.shutdown(cancel_futures=True)
        return Dense(vectors)

    def jobs(self, texts: Strings, rows: Array) -> list[Array]:
        """The rows, cut into pieces of equal work. Texts of like length share fuller batches."""
        if not len(rows):
            return []
        lengths = texts.lengths[rows]
        order = np.argsort(lengths, kind="stable")
        tokens = np.cumsum(np.minimum(lengths[order] // _BYTES_A_TOKEN + 4, self.max_tokens))
        return np.split(rows[order], np.flatnonzero(np.diff(tokens // _TOKENS_A_JOB)) + 1)

    def embed(self, texts: list[str]) -> Array:
        """Embed on the calling thread. There is at least one text."""
        places, vectors = [], []
        for batch, layers in self._runtime.states(self.token_ids(texts), self.layers):
            check_cancelled()
            parts = [states.mean(axis=1) for states in layers[:-1]]
            parts.append(POOLINGS[self.pooling](layers[-1]))
            places += batch
            vectors.append(np.hstack([p / np.linalg.norm(p, axis=1)[:, None] for p in parts]))
        return np.concatenate(vectors, dtype=np.float32)[np.argsort(places)]

    def token_ids(self, texts: list[str]) -> list[list[int]]:
        runtime, head = self._runtime, self.max_tokens - self.tail_tokens
        if self.lower_case:
            texts = [text.lower() for text in texts]
        return [runtime.token_ids(text, self.prefix, head, self.tail_tokens) for text in texts]

    def self_contained(self) -> Encoder:
        if self.bundle is not None:
            return self
        check_installed()
        files = find_weights(self.model, self.revision, self.file)
        return replace(self, bundle=bundle_of(files, max(self.layers, default=0), self.quantized))

    @property
    def _runtime(self) -> Runtime:
        with _LOADING:
            return _load(replace(self, max_tokens=0, tail_tokens=0, prefix="", width=0))


def check_installed(packages: tuple[str, ...] = PACKAGES) -> None:
    """Raise if the embed extra is missing."""
    if not all(map(find_spec, packages)):
        raise missing_extra("vectorizer=embedding", "embed")


@lru_cache(maxsize=4)
def _load(encoder: Encoder) -> Runtime:
    check_installed(RUNNING_PACKAGES)
    from textclf.features.encoders.runtime import Runtime  # imports the embed extra

    bundle = encoder.self_contained().bundle
    assert bundle is not None
    return Runtime(encoder.model, bundle, is_ours=bool(encoder.layers))
