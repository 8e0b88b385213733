"""Texts to token ids."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.base.strings import Strings
from textclf.features.alphabets import Alphabet
from textclf.kernels import spans
from textclf.kernels.lexicon import Lexicon

_BATCH_BYTES = 1 << 18  # a batch and its spans stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Tokens:
    """Each text's words, as numbers.

    Row `i` is `ids[offsets[i]:offsets[i + 1]]`. It ends in -1, as an unknown word is.
    """

    ids: Array
    offsets: Array
    lexicon: Lexicon

    def without(self, unwanted: Array) -> Tokens:
        """Drop the words whose flag is set. `unwanted[-1]` stands for id -1, and is False."""
        keep = ~unwanted[self.ids]
        return Tokens(self.ids[keep], offsets_of(keep)[self.offsets], self.lexicon)


def tokenize(texts: Strings, alphabet: Alphabet, lexicon: Lexicon) -> Tokens:
    """Split texts into words, and number the words."""
    batches = [_tokenize_batch(batch, alphabet, lexicon) for batch in texts.batches(_BATCH_BYTES)]
    if len(batches) == 1:
        return batches[0]
    lengths = np.concatenate([np.diff(batch.offsets) for batch in batches])
    return Tokens(np.concatenate([batch.ids for batch in batches]), offsets_of(lengths), lexicon)


def _tokenize_batch(texts: Strings, alphabet: Alphabet, lexicon: Lexicon) -> Tokens:
    data, starts, ends = texts.data, texts.offsets[:-1], texts.offsets[1:]
    rows = spans.non_ascii_rows(data, texts.offsets)
    if len(rows):
        respaced = _respace(texts.tolist(rows), alphabet)
        starts, ends = starts.copy(), ends.copy()
        starts[rows] = respaced.offsets[:-1] + len(data)
        ends[rows] = respaced.offsets[1:] + len(data)
        data = np.concatenate([data, respaced.data])
    *found, offsets = spans.word_spans(
        data, starts, ends, alphabet.byte_kinds, alphabet.drop_single
    )
    return Tokens(lexicon.ids(*found), offsets, lexicon)


def _respace(texts: list[str], alphabet: Alphabet) -> Strings:
    folded = [alphabet.fold(text) for text in texts]
    points = np.frombuffer("".join(folded).encode("utf-32-le", "surrogatepass"), np.uint32)
    offsets = offsets_of(np.array([len(text) for text in folded]))
    places = len(points) + len(texts) + 1
    out, units = np.empty(16 * places, np.uint8), np.empty(places, np.int64)
    out_offsets = spans.respace(points, offsets, alphabet.kinds(points), out, units)
    return Strings(out[: out_offsets[-1]], out_offsets)
