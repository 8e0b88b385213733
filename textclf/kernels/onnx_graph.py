"""Writes an ONNX graph as a sequence of calls."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Value = str  # the name of an input, or of a node's output
_OPSETS = {"": 18, "ai.onnx.ml": 2, "com.microsoft": 1}
_IR_VERSION = 9


class Graph:
    """A graph under construction. An input that is no `Value` becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._node_count, self._domains = 0, {""}
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: type, *shape: str | int) -> Value:
        self._inputs.append(_declaration(name, dtype, shape))
        return name

    def output(self, name: str, value: Value, dtype: type, *shape: str | int) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declaration(name, dtype, shape))

    def constant(self, array: Any) -> Value:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """The output of a new node. `operator` may start with a domain: com.microsoft.BiasGelu."""
        (output,) = self.ops(1, operator, *inputs, **attributes)
        return output

    def ops(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[Value]:
        """The outputs of a new node that has `count` of them."""
        domain, _, name = operator.rpartition(".")
        values = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self._node_count += 1
        self._domains.add(domain)
        outputs = [f"v{self._node_count}_{place}" for place in range(count)]
        self._nodes.append(helper.make_node(name, values, outputs, domain=domain, **attributes))
        return outputs

    def cast(self, value: Value, dtype: type) -> Value:
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def when(
        self, condition: Value, change: Callable[..., Sequence[Value]], *vectors: Value
    ) -> list[Value]:
        """The int64 `vectors`, or if the condition holds, what `change` makes of them."""
        branches = {}
        for name, function in ("then_branch", change), ("else_branch", lambda *same: same):
            outer, self._nodes = self._nodes, []
            results = [self.op("Identity", value) for value in function(*vectors)]
            outputs = [_declaration(result, np.int64, (None,)) for result in results]
            branches[name] = helper.make_graph(self._nodes, name, [], outputs)
            self._nodes = outer
        return self.ops(len(vectors), "If", condition, **branches)

    def serialized(self, metadata: dict[str, str] | None = None) -> bytes:
        graph = helper.make_graph(
            self._nodes, "textclf", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid(domain, _OPSETS[domain]) for domain in sorted(self._domains)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        helper.set_model_props(model, metadata or {})
        return model.SerializeToString()


def _declaration(
    name: str, dtype: type, shape: tuple[str | int | None, ...]
) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)
