"""Many strings in one UTF-8 buffer, laid out as Arrow's large_string."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from textclf.base.arrays import Array, offsets_of, places_of_rows
from textclf.base.checks import check_array, check_offsets

_SHORT = 32  # bytes; shorter strings are faster to copy by index than one by one
BEGINS_SPACE = np.isin(np.arange(256), [*range(33), *b"\xc2\xe1\xe2\xe3"])  # by the first byte


@dataclass(frozen=True, eq=False)
class Strings:
    """Many strings packed as UTF-8: string `i` is `data[offsets[i]:offsets[i + 1]]`."""

    data: Array
    offsets: Array

    @classmethod
    def pack(cls, texts: Iterable[str]) -> Self:
        # A lone surrogate has no UTF-8 form; it is kept as bytes and is never part of a word.
        return cls.from_bytes([text.encode("utf-8", "surrogatepass") for text in texts])

    @classmethod
    def from_bytes(cls, encoded: Sequence[bytes]) -> Self:
        ends = accumulate(map(len, encoded), initial=0)
        offsets = np.fromiter(ends, np.int64, len(encoded) + 1)
        return cls(np.frombuffer(bytearray().join(encoded), np.uint8), offsets)

    @classmethod
    def from_arrow(cls, column: Any) -> Strings:
        """From an Arrow string array or chunked array that has no nulls."""
        column = column.cast("large_string")
        if hasattr(column, "combine_chunks"):
            column = column.combine_chunks()
        if not len(column):
            return cls.pack([])
        _, offsets, data = column.buffers()
        offsets = np.frombuffer(offsets, np.int64)[column.offset :][: len(column) + 1]
        used = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
        return cls(np.require(used, requirements="W"), offsets - offsets[0])

    @classmethod
    def concatenate(cls, parts: Sequence[Strings]) -> Strings:
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.data for part in parts]), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        start, end = self.offsets[index : index + 2]
        return str(self.data[start:end].data, "utf-8", "surrogatepass")

    @property
    def lengths(self) -> Array:
        """In bytes."""
        return np.diff(self.offsets)

    def encoded(self, rows: Array | None = None) -> list[bytes]:
        if rows is None:
            whole = self.data.tobytes()
            return [whole[start:end] for start, end in pairwise(self.offsets.tolist())]
        view = self.data.data
        spans = zip(self.offsets[rows].tolist(), self.offsets[rows + 1].tolist(), strict=True)
        return [view[start:end].tobytes() for start, end in spans]

    def tolist(self, rows: Array | None = None) -> list[str]:
        return [item.decode("utf-8", "surrogatepass") for item in self.encoded(rows)]

    def take(self, rows: Array) -> Strings:
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        if lengths.sum() > _SHORT * len(rows):
            return Strings.from_bytes(self.encoded(rows))
        places, offsets = places_of_rows(self.offsets, rows)
        return Strings(self.data[places], offsets)

    def slice(self, start: int, stop: int) -> Self:
        offsets = self.offsets[start : stop + 1]
        return type(self)(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])

    def check(self) -> None:
        check_array(self.data, "u1", None)
        check_offsets(self.offsets, len(self.data))

    def batches(self, size: int) -> list[Self]:
        """Runs of whole strings of about `size` bytes each; always at least one."""
        if len(self.data) <= size:
            return [self]
        cuts = np.searchsorted(self.offsets, np.arange(0, len(self.data), size))
        bounds = np.unique(np.append(cuts, len(self))).tolist()
        return [self.slice(start, stop) for start, stop in pairwise(bounds)]


def blank(texts: Strings) -> Array:
    """Which texts are empty or all white space."""
    flags = texts.lengths == 0
    if flags.all():
        return flags
    first_bytes = texts.data.take(texts.offsets[:-1], mode="clip")
    suspects = np.flatnonzero(BEGINS_SPACE.take(first_bytes) & ~flags)
    flags[suspects] = [text.isspace() for text in texts.tolist(suspects)]
    return np.asarray(flags)
