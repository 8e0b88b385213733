"""Sentence embeddings through ONNX Runtime."""

from __future__ import annotations

import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cache import read_entry, write_entry
from textclf.base.errors import DataError, missing_extra
from textclf.base.machine import core_count
from textclf.base.progress import progress
from textclf.base.settings import Range
from textclf.base.strings import Strings
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import Encoded, FeatureTrait, Vectorizer
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Dense

_CHARACTERS_A_TOKEN = 12  # more than any tokenizer needs, so the rest of a long text is not read
_SHARDS = 16
_TIMED = 64
_LONG_WORK = 200  # texts


@dataclass(frozen=True)
class Embedding(Vectorizer):
    """Each text as a pretrained sentence encoder's vector."""

    is_pretrained = True

    model: str
    revision: str | None
    file: str
    max_tokens: Annotated[int, Range(4, 8192)]

    @property
    def traits(self) -> frozenset[FeatureTrait]:
        return frozenset({FeatureTrait.SIGNED})

    @property
    def encoding(self) -> Encoder:
        return Encoder(self.model, self.revision or "", self.file, self.max_tokens)

    def encode(self, counter: TermCounter) -> Encoded:
        encoder = self.encoding.pinned()
        vectors = encoder.embed_with_cache(counter.texts)
        return Encoded(replace(encoder, width=vectors.shape[1]), Dense(vectors))

    def revision_used(self) -> str:
        return self.encoding.pinned().revision

    def seconds_to_encode(self, texts: Strings) -> float:
        return self.encoding.pinned().seconds_for(texts)

    def fit(self, encoded: Encoded, rows: Array) -> ColumnTransform:
        return ColumnTransform.keeping(np.arange(encoded.matrix.width), encoded.matrix.width)


@dataclass(frozen=True)
class Encoder:
    """A hub model at a commit; or a folder, whose `revision` is the digest of its two files."""

    model: str
    revision: str
    file: str
    max_tokens: int
    width: int = 0

    @property
    def second_half(self) -> int:
        return 0

    @property
    def identity(self) -> Encoder:
        return self

    def __len__(self) -> int:
        return self.width

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def names(self, terms: Array) -> list[str]:
        return ["(sentence embedding)"] * len(terms)

    def subset(self, terms: Array) -> tuple[Encoder, Array]:
        return self, terms

    def count(self, texts: Strings) -> Dense:
        vectors = self.embed(texts.tolist()) if len(texts) else np.zeros((0, self.width), "f4")
        return Dense(vectors)

    def pinned(self) -> Encoder:
        weights, tokenizer = self._files
        if Path(self.model).expanduser().is_dir():
            folder = Path(self.model).expanduser().resolve()
            return replace(self, model=str(folder), revision=_digest_of(weights, tokenizer))
        return replace(self, revision=weights.parents[len(Path(self.file).parts) - 1].name)

    def seconds_for(self, texts: Strings) -> float:
        """To embed those that are not in the cache, from timing a few."""
        _, _, new = self._look_up(texts)
        if not new:
            return 0.0
        rows = np.array([*new.values()])
        self.embed(["The first call loads the model."])
        sample, began = texts.tolist(rows[:: len(rows) // _TIMED + 1]), time.perf_counter()
        self.embed(sample)
        return (time.perf_counter() - began) * len(rows) / len(sample)

    @property
    def _cache_keys(self) -> list[str]:
        name = json.dumps([self.revision, self.file, self.max_tokens]).encode()
        return [f"embedding-{hashlib.sha256(name).hexdigest()[:16]}-{n}" for n in range(_SHARDS)]

    def _look_up(self, texts: Strings) -> tuple[list[bytes], dict[bytes, Array], dict[bytes, int]]:
        """Each text's digest; the cached vectors; and a row for each digest that has none."""
        digests = [hashlib.sha256(text).digest()[:16] for text in texts.encoded()]
        known: dict[bytes, Array] = {}
        for stored in filter(None, map(read_entry, self._cache_keys)):
            known.update(zip(map(bytes, stored["digests"]), stored["vectors"], strict=True))
        return digests, known, {d: row for row, d in enumerate(digests) if d not in known}

    def embed_with_cache(self, texts: Strings) -> Array:
        """Each distinct text is embedded once. The cache is split by the texts' digests."""
        digests, known, new = self._look_up(texts)
        if new:
            known.update(zip(new, self.embed(texts.tolist(np.array([*new.values()]))), strict=True))
        for shard in {digest[0] % _SHARDS for digest in new}:
            in_shard = [digest for digest in known if digest[0] % _SHARDS == shard]
            packed = np.frombuffer(b"".join(in_shard), np.uint8).reshape(-1, 16)
            write_entry(
                self._cache_keys[shard],
                {"digests": packed, "vectors": np.stack([known[d] for d in in_shard])},
            )
        return np.stack([known[digest] for digest in digests])

    def embed(self, texts: list[str]) -> Array:
        """One text at a time: a quantised model scales each batch by all of its texts."""
        _, vectors = self._runtime, list[Array]()
        pool = ThreadPoolExecutor(core_count())
        try:
            with progress("Embedding", len(texts), shown=len(texts) > _LONG_WORK) as advance:
                for first in range(0, len(texts), _LONG_WORK):
                    batch = texts[first : first + _LONG_WORK]
                    vectors += pool.map(self._embed_one, batch)
                    advance(len(batch))
        finally:
            pool.shutdown(cancel_futures=True)
        return np.stack(vectors).astype(np.float32)

    def _embed_one(self, text: str) -> Array:
        """Mean-pooled, and of unit length."""
        tokenizer, session = self._runtime
        start = text[: _CHARACTERS_A_TOKEN * self.max_tokens].encode("utf-8", "replace").decode()
        ids = list(tokenizer.encode(start).ids)
        del ids[self.max_tokens - 1 : -1]  # the closing token stays
        row = np.array([ids], np.int64)
        inputs = {"input_ids": row, "attention_mask": 0 * row + 1, "token_type_ids": 0 * row}
        states = session.run(
            None, {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()}
        )
        vector = states[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)

    @cached_property
    def _files(self) -> tuple[Path, Path]:
        folder = Path(self.model).expanduser()
        if not folder.is_dir():
            weights, tokenizer = map(self._download, (self.file, "tokenizer.json"))
            return weights, tokenizer
        weights, tokenizer = folder / self.file, folder / "tokenizer.json"
        if not (weights.is_file() and tokenizer.is_file()):
            raise DataError(f"The encoder's folder {folder} needs {self.file} and tokenizer.json.")
        if self.revision and self.revision != _digest_of(weights, tokenizer):
            raise DataError(f"The encoder in {folder} is not revision {self.revision}: it changed.")
        return weights, tokenizer

    def _download(self, name: str) -> Path:
        try:
            from huggingface_hub import hf_hub_download
        except ImportError:
            raise missing_extra("vectorizer=embedding", "embed") from None
        try:
            return Path(hf_hub_download(self.model, name, revision=self.revision or None))
        except Exception as error:  # the hub's errors have no common base
            raise DataError(
                f"Could not get {name} of the encoder {self.model} ({type(error).__name__}). "
                "vectorizer.model takes a model on the Hugging Face hub, or a folder."
            ) from error

    @cached_property
    def _runtime(self) -> tuple[Any, Any]:
        try:
            import onnxruntime
            from tokenizers import Tokenizer
        except ImportError:
            raise missing_extra("vectorizer=embedding", "embed") from None
        weights, tokenizer_file = self._files
        settings = json.loads(tokenizer_file.read_bytes()) | {"padding": None, "truncation": None}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        return Tokenizer.from_str(json.dumps(settings)).compile(), session


def _digest_of(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:40]
