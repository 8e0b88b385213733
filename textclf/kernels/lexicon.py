"""A table from byte strings to ids, which are given in order of first appearance.

A slot holds a string's first eight bytes, its length and its id. Most words are thus
compared in the slot itself, and longer ones against the stored bytes: never by hash alone.
"""

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.kernels.intrinsics import load8, prefetch
from textclf.kernels.jit import at, helper, kernel
from textclf.kernels.spans import PADDING

MISSING = -1
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ALL_BITS = np.uint64(2**64 - 1)
_LOOK_AHEAD = 64


class Lexicon:
    """A hash table that numbers strings.

    Grows until it is frozen. A frozen one answers MISSING, and threads can share it.
    """

    def __init__(self) -> None:
        self._size = 0
        self._frozen = False
        self._allocate(strings=256, size=4096)

    @classmethod
    def sized_for(cls, strings: Strings) -> Lexicon:
        lexicon = cls()
        lexicon._allocate(len(strings) + 1, len(strings.data) + 1)
        return lexicon

    @classmethod
    def frozen(cls, strings: Strings) -> Lexicon:
        lexicon = cls.sized_for(strings)
        lexicon.ids_of(strings)
        lexicon._frozen = True
        return lexicon

    def __len__(self) -> int:
        return self._size

    @property
    def strings(self) -> Strings:
        offsets = self._offsets[: self._size + 1]
        return Strings(self._store[: offsets[-1]], offsets)

    def ids_of(self, strings: Strings) -> Array:
        padded = np.concatenate([strings.data, np.zeros(PADDING, np.uint8)])
        return self.ids(padded, strings.offsets[:-1], strings.offsets[1:])

    def ids(self, padded: Array, starts: Array, ends: Array) -> Array:
        """The id of each span; MISSING for an empty one."""
        ids, done = np.empty(len(starts), np.int32), 0
        while True:
            table = self._slots, self._store, self._offsets, self._size, self._frozen
            done, self._size = _look_up(padded, starts, ends, ids, done, *table)
            if done == len(ids):
                return ids
            self._grow(int(ends[done] - starts[done]))

    def _allocate(self, strings: int, size: int) -> None:
        self._slots = np.zeros(4 << (strings - 1).bit_length(), np.uint64)
        self._offsets = np.zeros(len(self._slots) // 4 + 1, np.int64)
        self._store = np.empty(size + PADDING, np.uint8)

    def _grow(self, wanted_bytes: int) -> None:
        store, offsets = self._store, self._offsets[: self._size + 1]
        if self._size + 1 < len(self._offsets):
            self._store = np.concatenate([store, np.empty(len(store) + wanted_bytes, np.uint8)])
            return
        factor = 4 if self._size < 2**21 else 2
        self._allocate(factor * self._size, factor * int(offsets[-1]))
        self._size = 0
        self.ids(store, offsets[:-1], offsets[1:])


@helper
def _chunk(data: Array, start: int, length: int) -> np.uint64:
    """Up to eight bytes, with zeros past `length`."""
    return np.uint64(load8(data, start) & _ALL_BITS >> np.uint64(64 - 8 * max(min(length, 8), 1)))


@kernel
def _look_up(
    data: Array,
    starts: Array,
    ends: Array,
    ids: Array,
    done: int,
    slots: Array,
    store: Array,
    offsets: Array,
    size: int,
    frozen: bool,
) -> tuple[int, int]:
    """Fill `ids` from `done` on, until the table is full. Returns how far, and the new size."""
    mask = len(slots) - 2
    homes = np.empty(_LOOK_AHEAD, np.int64)
    for block in range(done, len(ids), _LOOK_AHEAD):
        count = min(_LOOK_AHEAD, len(ids) - block)
        # Hashing a block ahead lets its cache misses overlap.
        for ahead in range(count):
            start, end = starts[at(block + ahead)], ends[at(block + ahead)]
            mixed = _chunk(data, start, end - start) * _MIXER
            while end - start > 8:
                start += 8
                mixed = (mixed ^ mixed >> np.uint64(29) ^ _chunk(data, start, end - start)) * _MIXER
            mixed = (mixed ^ mixed >> np.uint64(32)) * _MIXER
            homes[ahead] = np.int64(mixed >> np.uint64(30)) & mask
            prefetch(slots, homes[ahead])
        for ahead in range(count):
            span = at(block + ahead)
            start, length = starts[span], ends[span] - starts[span]
            head, slot, found = _chunk(data, start, length), homes[ahead], MISSING
            while length and slots[at(slot + 1)]:
                entry = np.int64(slots[at(slot + 1)])
                if (slots[at(slot)] == head) & (entry >> 32 == length):
                    same, candidate = 8, entry & 0xFFFFFFFF
                    while same < length and _chunk(data, start + same, length - same) == _chunk(
                        store, offsets[at(candidate)] + same, length - same
                    ):
                        same += 8
                    if same >= length:
                        found = candidate
                        break
                slot = (slot + 2) & mask
            if found == MISSING and length and not frozen:
                used = offsets[size]
                if size + 1 == len(offsets) or used + length + PADDING > len(store):
                    return block + ahead, size
                for position in range(length):
                    store[at(used + position)] = data[at(start + position)]
                slots[slot], slots[slot + 1] = head, length << 32 | size
                offsets[size + 1] = used + length
                found = size
                size += 1
            ids[span] = found
    return len(ids), size
