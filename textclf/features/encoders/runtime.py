"""Runs an encoder: from texts to the token states of its layers."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from textclf.base.arrays import Array
from textclf.base.errors import EncoderError
from textclf.features.encoders.bundle import Bundle

_CHARACTERS_A_TOKEN = 8  # enough for most texts, so the middle of a long one is not read
_SPARE = 8  # tokens, since those at a cut are not the text's own
_TOKENS_A_BATCH = 384  # a batch's states then stay in the processor's cache


class Runtime:
    """An encoder's tokenizer and graph. It runs on the calling thread; threads can share it."""

    def __init__(self, name: str, bundle: Bundle, is_ours: bool) -> None:
        """A graph `is_ours` if bert.py built it."""
        self._name, self._first_position, self._is_ours = name, bundle.first_position, is_ours
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        if is_ours:  # it is fused already, and the optimiser's own choices are slower
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            settings = json.loads(bundle.tokenizer.tobytes()) | {
                "padding": None,
                "truncation": None,
            }
            self._tokenizer = Tokenizer.from_str(json.dumps(settings)).compile()
            graph, providers = bundle.graph.tobytes(), ["CPUExecutionProvider"]
            self._session = onnxruntime.InferenceSession(graph, options, providers)
        except Exception as error:  # the two libraries' errors have no common base
            raise EncoderError(f"The encoder {name} cannot be loaded: {error}") from error

    def token_ids(self, text: str, prefix: str, head: int, tail: int) -> list[int]:
        """A text that is too long gives its first `head` and its last `tail` tokens."""
        reach = _CHARACTERS_A_TOKEN
        while len(text) > reach * (head + tail):
            first, last = self._ids(prefix + text[: reach * head]), self._ids(text[-reach * tail :])
            if len(first) > head + _SPARE and (len(last) > tail + _SPARE or tail == 1):
                return first[:head] + last[-tail:]
            reach *= 4  # padding, such as white space, gives no tokens
        ids = self._ids(prefix + text)
        del ids[head:-tail]
        return ids or [0]  # some tokenizers give an empty text no token

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text.encode("utf-8", "replace").decode()).ids)

    def states(
        self, texts: list[list[int]], layers: Sequence[int]
    ) -> Iterator[tuple[list[int], list[Array]]]:
        """For batches of token ids: their places, and each layer's texts by tokens by width."""
        by_length = defaultdict(list)
        for place, ids in enumerate(texts):
            by_length[len(ids)].append(place)
        for length, places in by_length.items():
            # Another tool's quantised graph scales a batch by all of its texts.
            size = max(_TOKENS_A_BATCH // length, 1) if self._is_ours else 1
            for first in range(0, len(places), size):
                batch = places[first : first + size]
                yield batch, self._run(np.array([texts[place] for place in batch]), layers)

    def _run(self, ids: Array, layers: Sequence[int]) -> list[Array]:
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1] + self._first_position,
        }
        wanted = [value.name for value in self._session.get_inputs()]
        if unknown := set(wanted) - set(known):
            raise EncoderError(
                f"The encoder {self._name} wants the input {min(unknown)}. Only "
                f"{', '.join(known)} can be given."
            )
        inputs = {name: known[name] for name in wanted}
        if self._is_ours:
            return self._session.run([f"layer_{layer}" for layer in layers], inputs)
        states = self._session.run(None, inputs)[0]
        return [states.reshape(len(ids), -1, states.shape[-1])]  # it may be pooled already
