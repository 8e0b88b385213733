"""All that it takes to run an encoder, as bytes that a saved model can hold."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cache import cached
from textclf.base.provenance import digest_of
from textclf.features.encoders.files import TOKENIZER, EncoderFiles

_GRAPH_VERSION = 1  # of what bert.py builds


@dataclass(frozen=True, eq=False)
class Bundle:
    """A tokenizer's JSON and an ONNX graph."""

    tokenizer: Array
    graph: Array
    first_position: int


def bundle_of(files: EncoderFiles, depth: int, quantized: bool) -> Bundle:
    """Safetensors are converted once, and the graph is cached."""

    def convert() -> dict[str, Array]:
        from textclf.features.encoders.bert import build_graph  # imports onnx

        graph = build_graph(files.folder / files.file, files.architecture, depth, quantized)
        return {"graph": np.frombuffer(graph, np.uint8)}

    if files.is_onnx:
        graph = np.frombuffer(files.onnx_with_weights(), np.uint8)
    else:
        name = digest_of([_GRAPH_VERSION, files.revision, files.file, depth, quantized])
        graph = cached(f"encoder-{name}", convert)["graph"]
    return Bundle(np.fromfile(files.folder / TOKENIZER, np.uint8), graph, files.first_position)
