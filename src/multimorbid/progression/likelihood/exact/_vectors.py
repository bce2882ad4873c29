"""Short vectors for the kernels, held in registers. Their rows are short, and a compiled loop spends longer on checks.

With plain loops in their place, `progression` on 440,000 people and one thread takes 98 s, against 62 s with these.

Arrays are read as flat. Their bounds are checked only where Numba checks its own, under NUMBA_BOUNDSCHECK.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

WIDTH = 8
"""Of float64."""
BLOCK = 16
"""Of float32."""
_FUSED = ["contract"]
_SINGLES = ir.VectorType(ir.FloatType(), BLOCK)


@register_jitable
def padded(length: Any, width: int = WIDTH) -> Any:
    return -(-length // width) * width


def aligned_zeros(*shape: int, kind: type = np.float32) -> np.ndarray:
    """Placed so that no vector lies across two cache lines."""
    room: np.ndarray = np.zeros(math.prod(shape) + BLOCK, kind)
    start = -room.__array_interface__["data"][0] // room.itemsize % BLOCK
    return room[start : start - BLOCK].reshape(shape)


class _Vector(types.Type):
    """`BLOCK` of float32. Two add or multiply element by element."""


_VECTOR = _Vector("block")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _SINGLES))


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: _VECTOR if left == right == _VECTOR else None)
    lower_builtin(operation, _Vector, _Vector)(
        lambda _, builder, __, arguments: getattr(builder, instruction)(*arguments, flags=_FUSED)
    )


_define(operator.add, "fadd")
_define(operator.mul, "fmul")


def _address(context: Any, builder: ir.IRBuilder, kind: Any, array: Any, start: Any, vector: ir.VectorType) -> Any:
    """Of the vector at `start`."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(vector.count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _everywhere(builder: ir.IRBuilder, number: Any, vector: ir.VectorType) -> Any:
    first = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _every(_: Any, number: Any) -> Any:
    """One number in every element."""
    return _VECTOR(types.float32), lambda _, builder, __, arguments: _everywhere(builder, arguments[0], _SINGLES)


def _load(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments[0], arguments[1], _SINGLES), align=4)

    return (_VECTOR(array, types.intp), generate) if array.dtype == types.float32 else None


def _store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, arguments[0], arguments[1], _SINGLES), align=4)
        return context.get_dummy_value()

    return (types.void(array, types.intp, _VECTOR), generate) if array.dtype == types.float32 else None


def _add(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], _SINGLES)
        builder.store(builder.fadd(builder.load(address, align=4), arguments[2], flags=_FUSED), address, align=4)
        return context.get_dummy_value()

    return (types.void(array, types.intp, _VECTOR), generate) if array.dtype == types.float32 else None


def _exp(_: Any, vector: Any) -> Any:
    """Within 5e-7 from -40 to 20, and held there."""

    def generate(_: Any, builder: ir.IRBuilder, __: Any, arguments: Any) -> Any:
        def number(value: float) -> Any:
            return _SINGLES([value] * BLOCK)

        def line(slope: Any, x: Any, intercept: Any) -> Any:
            return builder.fadd(builder.fmul(slope, x, flags=_FUSED), intercept, flags=_FUSED)

        x, whole = arguments[0], ir.VectorType(ir.IntType(32), BLOCK)
        for comparison, bound in ((">", number(-40.0)), ("<", number(20.0))):
            x = builder.select(builder.fcmp_ordered(comparison, x, bound), x, bound)
        # Adding this rounds to a whole number, and leaves the exponent of 2 to that power in the lowest bits.
        shift = number(1.5 * 2**23 + 127)
        twos = line(number(1 / math.log(2)), x, shift)
        power = builder.bitcast(builder.shl(builder.bitcast(twos, whole), whole([23] * BLOCK)), _SINGLES)
        rest = line(number(-math.log(2)), builder.fsub(twos, shift), x)
        square, series = builder.fmul(rest, rest), number(1 / 720)
        for order in (4, 2, 0):
            pair = line(number(1 / math.factorial(order + 1)), rest, number(1 / math.factorial(order)))
            series = line(series, square, pair)
        return builder.fmul(power, series)

    return _VECTOR(_VECTOR), generate


def _blend(_: Any, target: Any, into: Any, source: Any, start: Any, times: Any, length: Any) -> Any:
    """target[into:][:length] += times × source[start:][:length], in float64. `length` is a multiple of `WIDTH`."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        vector, width = ir.VectorType(ir.DoubleType(), WIDTH), arguments[5].type(WIDTH)
        factor = _everywhere(builder, arguments[4], vector)
        with cgutils.for_range(builder, builder.udiv(arguments[5], width)) as loop:
            done = builder.mul(loop.index, width)
            here = _address(context, builder, target, arguments[0], builder.add(arguments[1], done), vector)
            there = _address(context, builder, source, arguments[2], builder.add(arguments[3], done), vector)
            scaled = builder.fmul(factor, builder.load(there, align=8), flags=_FUSED)
            builder.store(builder.fadd(builder.load(here, align=8), scaled, flags=_FUSED), here, align=8)
        return context.get_dummy_value()

    signature = types.void(target, types.intp, source, types.intp, types.float64, types.intp)
    return (signature, generate) if target.dtype == source.dtype == types.float64 else None


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for an element ahead of its use. This is only a hint, so the index need not be in bounds."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


every: Any = intrinsic(_every)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
add: Any = intrinsic(_add)
exp: Any = intrinsic(_exp)
blend: Any = intrinsic(_blend)
prefetch: Any = intrinsic(_prefetch)
