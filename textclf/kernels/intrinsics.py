"""Machine operations that numba has no syntax for.

The disk cache of a kernel does not notice an edit here: delete `__pycache__` after one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FAST = ("reassoc", "contract", "nsz")
# A sparse row meets a block of dense columns at once, in registers: the widest block that fits.
# Each is made of vectors whose lengths are powers of two, since LLVM is slow with any other.
_BLOCKS = (16, 16), (16, 8), (16, 4), (16,), (8, 4), (8,), (4, 2), (4,), (2, 1), (2,), (1,)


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


class _Vector:
    """Code generation for `lanes` adjacent columns of a dense matrix, from `column` on."""

    def __init__(self, builder: Any, width: Any, column: Any, number: Any, lanes: int) -> None:
        self.builder, self.width, self.column = builder, width, column
        self.number = number
        self.kind = ir.VectorType(number, lanes) if lanes > 1 else number

    def address(self, data: Any, dense_row: Any = None) -> Any:
        builder, position = self.builder, self.column
        if dense_row is not None:
            position = builder.add(builder.mul(dense_row, self.width), position)
        return builder.bitcast(builder.gep(data, [position]), self.kind.as_pointer())

    def load(self, data: Any, dense_row: Any = None) -> Any:
        return self.builder.load(self.address(data, dense_row), align=4)

    def store(self, vector: Any, data: Any, dense_row: Any = None) -> None:
        self.builder.store(vector, self.address(data, dense_row), align=4)

    def multiply_add(self, total: Any, value: Any, vector: Any) -> Any:
        """total + value * vector, for a single-precision `value`."""
        builder = self.builder
        value = builder.fpext(value, self.number)
        if isinstance(self.kind, ir.VectorType):
            first = builder.insert_element(self.kind(None), value, _I32(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(_I32, self.kind.count)(None))
        return builder.fadd(total, builder.fmul(value, vector, flags=_FAST), flags=_FAST)


@contextmanager
def _each_entry(builder: Any, row: list[Any]) -> Iterator[tuple[Any, Any]]:
    """The body of a loop over a sparse row, which is given an entry's index and value."""
    indices, values, start, end = row
    with cgutils.for_range(builder, end, start=start) as loop:
        index = builder.zext(builder.load(builder.gep(indices, [loop.index])), _I64)
        yield index, builder.load(builder.gep(values, [loop.index]))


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
        for block in _BLOCKS:
            repeats = builder.sdiv(builder.sub(width, builder.load(done)), _I64(sum(block)))
            with cgutils.for_range(builder, repeats):
                column, vectors = builder.load(done), []
                for lanes in block:
                    vectors.append(_Vector(builder, width, column, number, lanes))
                    column = builder.add(column, _I64(lanes))
                emit(builder, vectors, plain[:4], *plain[4:])
                builder.store(column, done)

    return generate


def _emit_gather(
    builder: Any, vectors: list[_Vector], row: list[Any], dense: Any, out: Any
) -> None:
    totals = [cgutils.alloca_once_value(builder, vector.kind(None)) for vector in vectors]
    with _each_entry(builder, row) as (index, value):
        for vector, total in zip(vectors, totals, strict=True):
            term = vector.load(dense, index)
            builder.store(vector.multiply_add(builder.load(total), value, term), total)
    for vector, total in zip(vectors, totals, strict=True):
        vector.store(builder.load(total), out)


def _emit_scatter(
    builder: Any, vectors: list[_Vector], row: list[Any], dense: Any, factors: Any, by: Any = None
) -> None:
    steps = [vector.load(factors) for vector in vectors]
    with _each_entry(builder, row) as (index, value):
        for vector, step in zip(vectors, steps, strict=True):
            term = step if by is None else builder.fmul(step, vector.load(by, index), flags=_FAST)
            vector.store(vector.multiply_add(vector.load(dense, index), value, term), dense, index)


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


@intrinsic
def weighted_scatter(
    _: Any, indices: Any, values: Any, start: Any, end: Any, dense: Any, factors: Any, weights: Any
) -> Any:
    """As `scatter`, with each term multiplied by weights[indices[p], :], of dense's shape."""
    signature = types.void(indices, values, types.int64, types.int64, dense, factors, weights)
    if dense == weights and dense.layout == factors.layout == "C" and dense.dtype == factors.dtype:
        return signature, _over_blocks(_emit_scatter)
    return None
