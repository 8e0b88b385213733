"""A cache that forgets its least recently used values, by size."""

from collections import OrderedDict
from collections.abc import Hashable


class RecentValues[Value]:
    """Values by key, each with its size in bytes. It only shrinks when it is told to."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable) -> Value:
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Value, nbytes: int) -> None:
        self._entries[key] = value, nbytes

    def shrink_below(self, nbytes: float) -> None:
        while self._entries and sum(size for _, size in self._entries.values()) >= nbytes:
            self._entries.popitem(last=False)
