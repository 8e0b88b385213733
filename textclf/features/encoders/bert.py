"""Builds the ONNX graph of a BERT-family encoder from its safetensors weights.

Attention and GELU are fused operators, and the dense layers multiply 8-bit integers. Each token is
scaled by its own largest value, so no text's states depend on the rest of its batch. A batch holds
texts of one length, so there is no mask.
"""

from pathlib import Path

import numpy as np
from google.protobuf.message import EncodeError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from textclf.base.arrays import Array
from textclf.base.errors import EncoderError
from textclf.features.encoders.files import Architecture
from textclf.kernels.onnx_graph import Graph, Value

# DistilBERT's names for its weights, and those of the first BERT checkpoints, as BERT's.
_RENAMED = {
    "transformer.layer": "encoder.layer",
    "attention.q_lin": "attention.self.query",
    "attention.k_lin": "attention.self.key",
    "attention.v_lin": "attention.self.value",
    "attention.out_lin": "attention.output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
}
# Seven bits: without VNNI, a processor sums two products in 16 bits, and eight would overflow.
_LARGEST_WEIGHT = 63
# GELU is above -0.17, so its output can spend most of the 256 levels on positive values.
_GELU_ZERO, _LEAST_GELU_RANGE = 16, 2.6
_LAST_AXIS = np.array([-1])


def build_graph(file: Path, architecture: Architecture, depth: int, quantized: bool) -> bytes:
    """The first `depth` layers: from `input_ids` and `position_ids` to `layer_1`, `layer_2`, ..."""
    try:
        return _Bert(_read_weights(file), architecture, quantized).serialized(depth)
    except (SafetensorError, KeyError) as error:
        raise EncoderError(f"{file} does not hold a whole encoder's weights ({error}).") from error
    except EncodeError as error:
        raise EncoderError(
            f"{file} is past the limit of 2 GB for a converted encoder. Try vectorizer.depth."
        ) from error


def _read_weights(file: Path) -> dict[str, Array]:
    weights = {}
    for name, array in load_file(file).items():
        for prefix in "bert.", "roberta.", "distilbert.":
            name = name.removeprefix(prefix)
        for theirs, ours in _RENAMED.items():
            name = name.replace(theirs, ours)
        weights[name] = array.astype(np.float32, copy=False)
    return weights


class _Bert:
    def __init__(
        self, weights: dict[str, Array], architecture: Architecture, quantized: bool
    ) -> None:
        self.weights, self.architecture, self.quantized = weights, architecture, quantized
        self.graph = Graph()

    def serialized(self, depth: int) -> bytes:
        states = self._embeddings()
        for layer in range(depth):
            states = self._attention(states, f"encoder.layer.{layer}.attention")
            states = self._feed_forward(states, f"encoder.layer.{layer}")
            self.graph.output(f"layer_{layer + 1}", states, np.float32, "texts", "tokens", "width")
        return self.graph.serialized()

    def _embeddings(self) -> Value:
        graph, weights = self.graph, self.weights
        ids = graph.input("input_ids", np.int64, "texts", "tokens")
        places = graph.input("position_ids", np.int64, "texts", "tokens")
        words = weights["embeddings.word_embeddings.weight"]
        positions = weights["embeddings.position_embeddings.weight"]
        if "embeddings.token_type_embeddings.weight" in weights:
            positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
        if self.quantized:
            words = words.astype(np.float16)  # most of a multilingual encoder's size
        of_words = graph.cast(graph.op("Gather", words, ids), np.float32)
        total = graph.op("Add", of_words, graph.op("Gather", positions, places))
        return self._normalized(total, "embeddings")

    def _attention(self, states: Value, name: str) -> Value:
        graph = self.graph
        parts = [f"{name}.self.{part}" for part in ("query", "key", "value")]
        matrix = np.concatenate([self.weights[f"{part}.weight"] for part in parts])
        bias = np.concatenate([self.weights[f"{part}.bias"] for part in parts])
        projected = graph.ops(3, "Split", self._times(states, matrix), axis=2, num_outputs=3)
        heads = self.architecture.heads
        mixed = graph.op("com.microsoft.MultiHeadAttention", *projected, bias, num_heads=heads)
        output = self._times(mixed, self.weights[f"{name}.output.dense.weight"])
        return self._with_residual(output, states, f"{name}.output")

    def _feed_forward(self, states: Value, name: str) -> Value:
        inner = self._times(states, self.weights[f"{name}.intermediate.dense.weight"])
        bias = self.weights[f"{name}.intermediate.dense.bias"]
        inner = self.graph.op(f"com.microsoft.{self.architecture.activation}", inner, bias)
        output = self._times(inner, self.weights[f"{name}.output.dense.weight"], after_gelu=True)
        return self._with_residual(output, states, f"{name}.output")

    def _with_residual(self, output: Value, residual: Value, name: str) -> Value:
        """ONNX Runtime's fused SkipLayerNormalization takes four times as long as these steps."""
        output = self.graph.op("Add", output, self.weights[f"{name}.dense.bias"])
        return self._normalized(self.graph.op("Add", output, residual), name)

    def _normalized(self, states: Value, name: str) -> Value:
        scale, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        epsilon = self.architecture.epsilon
        return self.graph.op("LayerNormalization", states, scale, bias, epsilon=epsilon)

    def _times(self, states: Value, matrix: Array, after_gelu: bool = False) -> Value:
        """states @ matrix.T"""
        graph = self.graph
        if not self.quantized:
            return graph.op("MatMul", states, matrix.T)
        if after_gelu:
            zero, largest = _GELU_ZERO, graph.op("ReduceMax", states, _LAST_AXIS)
            largest = graph.op("Max", largest, np.float32(_LEAST_GELU_RANGE))
        else:
            zero, largest = 128, graph.op("ReduceMax", graph.op("Abs", states), _LAST_AXIS)
        step = np.float32(1 / (255 - zero))
        levels = graph.op("QuantizeLinear", graph.op("Div", states, largest), step, np.uint8(zero))
        scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _LARGEST_WEIGHT
        integers = np.round(matrix.T / scales).astype(np.int8)
        factors = largest, scales * step, np.uint8(zero)
        return graph.op("com.microsoft.MatMulIntegerToFloat", levels, integers, *factors)
