"""NumPy's idioms on vectors, as ONNX nodes; and compact forms for constants."""

from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.onnx_graph import Graph, Value

_END = np.iinfo(np.int64).max


class VectorGraph(Graph):
    """What depends on constants alone is worked out once, when a runtime loads the graph."""

    def take(self, vector: Any, places: Value) -> Value:
        return self.op("GatherElements", vector, places)  # several times as fast as Gather

    def kept(self, flags: Value, *arrays: Value) -> list[Value]:
        """The flagged rows of each."""
        return [self.op("Compress", array, flags, axis=0) for array in arrays]

    def joined(self, *vectors: Any) -> Value:
        return self.op("Concat", *vectors, axis=0)

    def part(self, vector: Value, start: int, stop: int = _END) -> Value:
        return self.op("Slice", vector, [start], [stop])

    def previous(self, vector: Value, first: Any) -> Value:
        """Each place's left neighbour."""
        return self.part(self.joined([first], vector), 0, -1)

    def following(self, vector: Value, last: Any, step: int = 1) -> Value:
        """The value that is `step` places to the right."""
        return self.part(self.joined(vector, [last] * step), step)

    def size(self, vector: Value) -> Value:
        """As a vector of one."""
        return self.op("Shape", vector, end=1)

    def places(self, vector: Value) -> Value:
        return self.op("Range", 0, self.op("Size", vector), 1)

    def flagged(self, flags: Value) -> Value:
        """The places that are True."""
        return self.op("Squeeze", self.op("NonZero", flags), [0])

    def any(self, flags: Value) -> Value:
        return self.op("Greater", self.size(self.flagged(flags)), 0)

    def counted(self, flags: Value) -> Value:
        """How many are True up to each place."""
        return self.op("CumSum", self.cast(flags, np.int64), 0)

    def latest(self, flags: Value) -> Value:
        """The last flagged place up to each. The first place is flagged."""
        return self.take(self.flagged(flags), self.op("Sub", self.counted(flags), 1))

    def run_sums(self, values: Value, starts: Value) -> Value:
        """From each start to the next. Whole numbers may wrap around."""
        totals = self.op("CumSum", self.joined([0], values), 0)
        at_bounds = self.take(totals, self.joined(starts, self.size(values)))
        return self.op("Sub", self.part(at_bounds, 1), self.part(at_bounds, 0, -1))

    def sorted(self, keys: Value) -> list[Value]:
        """The keys in rising order, and their places."""
        return self.ops(2, "TopK", keys, self.size(keys), largest=0)

    def differs(self, left: Value, right: Any) -> Value:
        return self.op("Not", self.op("Equal", left, right))

    def both(self, first: Value, *others: Any) -> Value:
        for other in others:
            first = self.op("And", first, other)
        return first

    def column(self, vector: Value) -> Value:
        return self.op("Unsqueeze", vector, [1])

    def sums_by(self, groups: Value, rows: Value, n_groups: Value, width: int) -> Value:
        """Groups by `width`: the sum of each group's rows, in double precision."""
        zeros = self.op("Expand", 0.0, self.joined(n_groups, [width]))
        places = self.op("Expand", self.column(groups), [1, width])
        return self.op("ScatterElements", zeros, places, rows, reduction="add")

    def look_up(self, keys: Value, table: dict[int, int]) -> Value:
        """-1 for a key that the table lacks."""
        table = table or {-1: -1}
        pairs = {"keys_int64s": list(table), "values_int64s": list(table.values())}
        return self.op("ai.onnx.ml.LabelEncoder", keys, default_int64=-1, **pairs)

    def runs(self, table: Array) -> Value:
        """A long table of whole numbers, stored as the places at which it changes."""
        steps = np.diff(table.astype(np.int64), prepend=0)
        return self.op("CumSum", self.sparse(steps.astype(np.int32), np.int64), 0)

    def sparse(self, vector: Array, dtype: type) -> Value:
        """Stored as its values that are not 0, with the gaps between them."""
        places = np.flatnonzero(vector)
        gaps = np.diff(places, prepend=0)
        # A gap too long for a byte is crossed by storing some zeros, unless that takes more room.
        if gaps.sum() // 255 < len(gaps):
            crossings = np.maximum(gaps - 1, 0) // 255
            gaps = np.insert(
                gaps - 255 * crossings, np.repeat(np.arange(len(gaps)), crossings), 255
            )
            places, gaps = np.cumsum(gaps), gaps.astype(np.uint8)
        else:
            gaps = gaps.astype(np.int32)
        at = self.op("CumSum", self.cast(self.constant(gaps), np.int64), 0)
        zeros = self.op("Expand", np.zeros((), dtype), [len(vector)])
        return self.op(
            "ScatterElements", zeros, at, self.cast(self.constant(vector[places]), dtype)
        )

    def numbering(self, flags: Array) -> Value:
        """Each flagged place's number among those, and -1 for any other. Stored as bits."""
        octets = self.column(
            self.cast(self.constant(np.packbits(flags, bitorder="little")), np.int64)
        )
        bits = self.op("Mod", self.op("Div", octets, 1 << np.arange(8)), 2)
        bits = self.part(self.op("Reshape", bits, [-1]), 0, len(flags))
        return self.op("Sub", self.op("Mul", self.op("CumSum", bits, 0), bits), 1)
