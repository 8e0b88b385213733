"""vectorizer=embedding: each text as the vector of a frozen, pretrained encoder."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import IncompatibleError
from textclf.base.settings import Count, Range
from textclf.features.encoders.defaults import default_encoders
from textclf.features.encoders.encoder import Encoder, check_installed
from textclf.features.encoders.files import EncoderFiles, find_files
from textclf.features.encoders.vector_cache import embed_corpus, seconds_to_embed
from textclf.features.vectorizers import (
    Encoded,
    EncodingContext,
    EncodingCost,
    FeatureTrait,
    Vectorizer,
)
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.dense import Dense

SECOND = "second"  # as the model: the second default for the texts' language
_TEXTS_EXAMINED = 1_000
_ROWS_FOR_SPREAD = 5_000
_TAIL_SHARE = 5 / 8  # a review or a mail tends to end with its point


@dataclass(frozen=True)
class Embedding(Vectorizer):
    """Joins the encoder's own sentence vector with the mean states of two inner layers."""

    is_dense = True
    is_pretrained = True

    model: str | None
    revision: str | None
    file: str | None
    max_tokens: Annotated[int, Range(4, 8192)]
    prefix: str | None = None
    depth: Count | None = None
    inner_weight: Annotated[float, Range(0, 10)] = 0.7
    quantize: bool = True

    @property
    def traits(self) -> frozenset[FeatureTrait]:
        return frozenset({FeatureTrait.SIGNED})

    @property
    def encoding(self) -> Hashable:
        return replace(
            self, standardize=False, class_names=False, fields="joined", inner_weight=0.0
        )

    def encode(self, context: EncodingContext) -> Encoded:
        encoder = self.encoder_for(context.training_sample(_TEXTS_EXAMINED))
        vectors = embed_corpus(encoder, context.counter.texts, context.pool, context.deadline)
        return Encoded(encoder, Dense(vectors))

    def encoding_cost(self, context: EncodingContext) -> EncodingCost:
        encoder = self.encoder_for(context.training_sample(_TEXTS_EXAMINED))
        seconds = seconds_to_embed(encoder, context.counter.texts, context.pool)
        return EncodingCost(seconds, encoder.width)

    def revision_used(self, context: EncodingContext) -> str:
        return self._files(context.training_sample(_TEXTS_EXAMINED)).revision

    def encoder_for(self, texts: list[str]) -> Encoder:
        """With the model's own conventions. With no `model`, the texts' language chooses one."""
        files = self._files(texts)
        layers: tuple[int, ...] = ()
        files.check_honoured(self.quantize)
        if files.is_onnx and self.depth is not None:
            raise IncompatibleError(
                f"vectorizer.depth needs safetensors, and {files.file} is ONNX, which gives only "
                "its last layer. Leave it out."
            )
        if not files.is_onnx:
            depth = min(self.depth or files.architecture.layers, files.architecture.layers)
            layers = tuple(sorted({max(depth // 3, 1), max(2 * depth // 3, 1), depth}))
        max_tokens = min(self.max_tokens, files.longest_input)
        encoder = Encoder(
            files.model,
            files.revision,
            files.file,
            max_tokens,
            int(_TAIL_SHARE * max_tokens),
            files.prefix if self.prefix is None else self.prefix,
            files.lower_case,
            files.pooling,
            layers,
            self.quantize,
        )
        return replace(encoder, width=encoder.embed(["width"]).shape[1])

    def fit(self, encoded: Encoded, rows: Array) -> ColumnTransform:
        """Each inner layer varies `inner_weight` times as much as the last, over these rows."""
        encoder, matrix = encoded.reader, encoded.matrix
        assert isinstance(encoder, Encoder) and isinstance(matrix, Dense)
        parts = max(len(encoder.layers), 1)
        columns = np.arange(matrix.width).reshape(parts, -1)
        if not self.inner_weight:
            return ColumnTransform.keeping(columns[-1], matrix.width)
        sample = matrix.values[rows[:: len(rows) // _ROWS_FOR_SPREAD + 1]]
        spreads = np.sqrt(sample.var(axis=0)[columns].sum(axis=1)) + 1e-6
        weights = np.append(self.inner_weight * spreads[-1] / spreads[:-1], 1)
        return ColumnTransform.keeping(
            columns.ravel(), matrix.width, weights.repeat(len(columns[0]))
        )

    def _files(self, texts: list[str]) -> EncoderFiles:
        check_installed()
        model = self.model
        if model in (None, SECOND):
            defaults, place = default_encoders(texts), 1 if model == SECOND else 0
            if place == len(defaults):
                raise IncompatibleError("There is a second default encoder for English only.")
            model = defaults[place]
        assert model is not None
        return find_files(model, self.revision or "", self.file or "", self.quantize)
