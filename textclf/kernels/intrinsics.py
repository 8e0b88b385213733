"""Machine operations that numba has no syntax for.

The disk cache of a kernel does not notice an edit here: delete `__pycache__` after one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FAST = ("reassoc", "contract", "nsz")
# A sparse row meets this many dense columns at once, in registers: the widest that fits.
_LANES = (32, 24, 20, 16, 12, 8, 4, 3, 2, 1)


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


@intrinsic
def load8(_: Any, array: Any, position: Any) -> Any:
    """Eight bytes from any position of a byte array, as one little-endian integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(_data(context, builder, array, arguments[0]), [arguments[1]])
        return builder.load(builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.uint64(array, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Ask for the cache line of a flat position. Any position is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(_data(context, builder, array, arguments[0]), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = [_I32(0), _I32(3), _I32(1)]  # a read, kept close, of data
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *hints])

    return types.void(array, types.int64), generate


class _Block:
    """Code generation for one sparse row against `lanes` adjacent columns of a dense matrix."""

    def __init__(self, builder: Any, row: list[Any], width: Any, column: Any, kind: Any) -> None:
        self.builder, self.row, self.width, self.column = builder, row, width, column
        self.kind = kind

    def address(self, data: Any, dense_row: Any = None) -> Any:
        builder, position = self.builder, self.column
        if dense_row is not None:
            position = builder.add(builder.mul(dense_row, self.width), position)
        return builder.bitcast(builder.gep(data, [position]), self.kind.as_pointer())

    def load(self, data: Any, dense_row: Any = None) -> Any:
        return self.builder.load(self.address(data, dense_row), align=4)

    def each_entry(self, body: Callable[[Any, Any], None]) -> None:
        """Call `body(index, value in every lane)` inside a loop over the sparse row."""
        builder, (indices, values, start, end) = self.builder, self.row
        with cgutils.for_range(builder, end, start=start) as loop:
            index = builder.zext(builder.load(builder.gep(indices, [loop.index])), _I64)
            value = builder.load(builder.gep(values, [loop.index]))
            if isinstance(self.kind, ir.VectorType):
                value = builder.fpext(value, self.kind.element)
                first = builder.insert_element(self.kind(None), value, _I32(0))
                zeros = ir.VectorType(_I32, self.kind.count)(None)
                body(index, builder.shuffle_vector(first, first, zeros))
            else:
                body(index, builder.fpext(value, self.kind))

    def multiply_add(self, total: Any, left: Any, right: Any) -> Any:
        return self.builder.fadd(total, self.builder.fmul(left, right, flags=_FAST), flags=_FAST)


def _over_blocks(emit: Callable[..., None]) -> Callable[..., None]:
    """Code for (indices, values, start, end, dense, ...) that covers dense's columns in blocks."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        plain = [
            _data(context, builder, kind, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        dense = context.make_array(signature.args[4])(context, builder, arguments[4])
        width = builder.extract_value(dense.shape, 1)
        number = context.get_value_type(signature.args[4].dtype)
        done = cgutils.alloca_once_value(builder, _I64(0))
        for lanes in _LANES:
            kind = ir.VectorType(number, lanes) if lanes > 1 else number
            blocks = builder.sdiv(builder.sub(width, builder.load(done)), _I64(lanes))
            with cgutils.for_range(builder, blocks):
                column = builder.load(done)
                emit(_Block(builder, plain[:4], width, column, kind), *plain[4:])
                builder.store(builder.add(column, _I64(lanes)), done)

    return generate


def _emit_gather(block: _Block, dense: Any, out: Any) -> None:
    builder = block.builder
    total = cgutils.alloca_once_value(builder, block.kind(None))

    def add(index: Any, value: Any) -> None:
        term = block.load(dense, index)
        builder.store(block.multiply_add(builder.load(total), value, term), total)

    block.each_entry(add)
    builder.store(builder.load(total), block.address(out), align=4)


def _emit_scatter(block: _Block, dense: Any, factors: Any) -> None:
    builder, step = block.builder, block.load(factors)

    def add(index: Any, value: Any) -> None:
        updated = block.multiply_add(block.load(dense, index), value, step)
        builder.store(updated, block.address(dense, index), align=4)

    block.each_entry(add)


@intrinsic
def gather(_: Any, indices: Any, values: Any, start: Any, end: Any, dense: Any, out: Any) -> Any:
    """out[:] = sum of values[p] * dense[indices[p], :], for p from start to end."""
    signature = types.void(indices, values, types.int64, types.int64, dense, out)
    if dense.layout == out.layout == "C" and dense.dtype == out.dtype:
        return signature, _over_blocks(_emit_gather)
    return None


@intrinsic
def scatter(
    _: Any, indices: Any, values: Any, start: Any, end: Any, dense: Any, factors: Any
) -> Any:
    """dense[indices[p], :] += values[p] * factors, for p from start to end."""
    signature = types.void(indices, values, types.int64, types.int64, dense, factors)
    if dense.layout == factors.layout == "C" and dense.dtype == factors.dtype:
        return signature, _over_blocks(_emit_scatter)
    return None
