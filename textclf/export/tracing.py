"""Runs NumPy code on a graph's values, so that predicting is written once for Python and ONNX."""

from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from textclf.base.arrays import Array
from textclf.kernels.onnx_graph import Graph, Value

EXAMPLE_ROWS = 3
_OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.exp: "Exp",
    np.log: "Log",
    np.sqrt: "Sqrt",
    np.minimum: "Min",
    np.maximum: "Max",
    np.equal: "Equal",
    np.less: "Less",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.bitwise_xor: "Xor",
    np.invert: "Not",
}


@dataclass(eq=False)
class Traced(NDArrayOperatorsMixin):
    """Stands for an array with a row for each text. What is done with it adds nodes to the graph.

    Its `example` goes through the same steps in NumPy, which gives each result's type and shape.
    """

    graph: Graph
    value: Value
    example: Array

    @classmethod
    def of(cls, graph: Graph, value: Value, dtype: type, *row_shape: int) -> Any:
        return cls(graph, value, np.ones((EXAMPLE_ROWS, *row_shape), dtype))

    def __len__(self) -> int:
        return len(self.example)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.example.shape

    @property
    def dtype(self) -> Any:
        return self.example.dtype

    @property
    def T(self) -> Traced:
        return self._node(self.example.T, "Transpose", self.value)

    def copy(self) -> Traced:
        return replace(self)

    def astype(self, dtype: Any) -> Traced:
        return Traced(self.graph, self.graph.cast(self.value, dtype), self.example.astype(dtype))

    def any(self) -> bool:
        """A shortcut for when no row needs a step cannot be taken in a graph."""
        return True

    def argmax(self, axis: int) -> Traced:
        return self._node(self.example.argmax(axis), "ArgMax", self.value, axis=axis, keepdims=0)

    def max(self, axis: int) -> Traced:
        return self._node(self.example.max(axis), "ReduceMax", self.value, [axis], keepdims=0)

    def min(self, axis: int) -> Traced:
        return self._node(self.example.min(axis), "ReduceMin", self.value, [axis], keepdims=0)

    def sum(self, axis: int) -> Traced:
        return self._node(self.example.sum(axis), "ReduceSum", self.value, [axis], keepdims=0)

    def prod(self, axis: int) -> Any:
        return np.exp(np.log(cast(Any, self)).sum(axis))

    def mean(self, axis: Literal[1], where: Any, keepdims: Literal[True]) -> Any:
        return ((self * where).sum(axis) / where.astype(self.dtype).sum(axis))[:, None]

    def __getitem__(self, index: tuple[Any, Any]) -> Any:
        """`[:, None]`, `[:, columns]`, or one cell of every row as `[rows, places]`."""
        rows, columns = index
        if columns is None:
            return self._node(self.example[index], "Unsqueeze", self.value, [1])
        if isinstance(rows, slice):
            return self._node(self.example[index], "Gather", self.value, columns, axis=1)
        return self._where(self._flags_at(columns), self, 0).sum(axis=1)

    def __setitem__(self, cells: tuple[Any, Any], values: Any) -> None:
        values = values[:, None] if isinstance(values, Traced) else values
        self.value = self._where(self._flags_at(cells[1]), values, self).value

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.log1p:
            return np.log(inputs[0] + 1)
        with np.errstate(all="ignore"):
            example = ufunc(*map(_example, inputs))
        dtype = np.result_type(example, *map(_example, inputs))
        result = self._node(example, _OPERATORS[ufunc], *(self._as(dtype, x) for x in inputs))
        for target in options.get("out", ()):
            target.value = self._as(target.dtype, result)
        return options.get("out", [result])[0]

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function is np.where:
            return self._where(*given)
        if function is np.einsum and given[0] == "ij->i":
            return self.sum(axis=1)
        if function is np.zeros_like:
            return (self > np.inf).astype(given[1] if given[1:] else self.dtype)
        if function is np.stack:
            example = np.stack([part.example for part in given[0]], **options)
            rows = [self.graph.op("Unsqueeze", self._as(example.dtype, p), [0]) for p in given[0]]
            return self._node(example, "Concat", *rows, axis=0)
        return NotImplemented

    def _where(self, flags: Any, *choices: Any) -> Traced:
        example = np.where(_example(flags), *map(_example, choices))
        dtype = np.int64 if example.dtype == np.bool_ else example.dtype  # runtimes lack bool's
        inputs = self._as(np.bool_, flags), *(self._as(dtype, choice) for choice in choices)
        chosen = self._node(example.astype(dtype), "Where", *inputs)
        return Traced(self.graph, self._as(example.dtype, chosen), example)

    def _flags_at(self, places: Any) -> Any:
        return places[:, None] == np.arange(self.shape[1])

    def _as(self, dtype: Any, given: Any) -> Value:
        if not isinstance(given, Traced):
            return self.graph.constant(np.asarray(given, dtype))
        return given.value if given.dtype == dtype else given.astype(dtype).value

    def _node(self, example: Array, operator: str, *inputs: Any, **attributes: Any) -> Traced:
        return Traced(self.graph, self.graph.op(operator, *inputs, **attributes), example)


def _example(given: Any) -> Any:
    return given.example if isinstance(given, Traced) else given
