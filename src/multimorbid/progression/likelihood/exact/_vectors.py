"""Short rows and small matrices in memory. A compiled loop would spend longer on its checks than on such a row."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, register_jitable

from multimorbid.compute.vectors import (
    FUSED,
    WIDTH,
    add,
    address_of,
    everywhere,
    inlined,
    load,
    log,
    same_for_all,
    store,
)

BLOCK = WIDTH
"""The transitions that go through a history together."""
ROWS_TOGETHER = 8
"""Of a product. With fewer, each addition would wait for the one before."""
_DOUBLES = WIDTH // 2


@register_jitable
def padded(length: Any, width: int = _DOUBLES) -> Any:
    return -(-length // width) * width


def aligned_zeros(*shape: int, kind: type = np.float32) -> np.ndarray:
    """Placed so that no vector lies across two cache lines."""
    room: np.ndarray = np.zeros(math.prod(shape) + BLOCK, kind)
    start = -room.__array_interface__["data"][0] // room.itemsize % BLOCK
    return room[start : start - BLOCK].reshape(shape)


@inlined
def multiply(
    left: np.ndarray,
    down: int,
    across: int,
    rows: int,
    depth: Any,
    right: np.ndarray,
    product: np.ndarray,
    width: int,
    adds: bool,
) -> None:
    """`product` becomes, or `adds`, `left` @ `right`. All are flat, with room to pad `rows` to `ROWS_TOGETHER`.

    `left` is `rows` × `depth`, with the strides `down` and `across`. The others have rows of this `width`.
    """
    zero = same_for_all(0)
    for row in range(0, rows, ROWS_TOGETHER):
        for start in range(0, width, BLOCK):
            upper = lower = zero, zero, zero, zero
            for inner in range(depth):
                vector, first = load(right, inner * width + start), row * down + inner * across
                upper = _four_plus(upper, left, first, down, vector)
                lower = _four_plus(lower, left, first + 4 * down, down, vector)
            _put_four(upper, product, row * width + start, width, adds)
            _put_four(lower, product, (row + 4) * width + start, width, adds)


@inlined
def _four_plus(sums: Any, numbers: np.ndarray, first: int, stride: int, vector: Any) -> Any:
    return (
        sums[0] + numbers[np.uint64(first)] * vector,
        sums[1] + numbers[np.uint64(first + stride)] * vector,
        sums[2] + numbers[np.uint64(first + 2 * stride)] * vector,
        sums[3] + numbers[np.uint64(first + 3 * stride)] * vector,
    )


@inlined
def _put_four(sums: Any, target: np.ndarray, first: int, stride: int, adds: bool) -> None:
    for place in range(4):
        if adds:
            add(target, first + place * stride, sums[place])
        else:
            store(target, first + place * stride, sums[place])


@inlined
def damped(count: Any) -> Any:
    """`network.terms.damped`, for a vector."""
    return log((1 + max(count, 0)) / (1 + max(-count, 0)))


def score_weights(scores: np.ndarray, nodes: int, stages: int) -> np.ndarray:
    """(No node, the nodes and death) × (stages and `tied`) × scores, which are padded to a `BLOCK`."""
    weights = aligned_zeros(nodes + 2, stages + 1, padded(len(scores), BLOCK))
    weights[1:-1, :stages, : len(scores)] = np.moveaxis(scores, 0, 2)
    return weights


def _blend(_: Any, target: Any, into: Any, source: Any, start: Any, times: Any, length: Any) -> Any:
    """target[into:][:length] += times × source[start:][:length], in float64. `length` is a multiple of `_DOUBLES`."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        vector, width = ir.VectorType(ir.DoubleType(), _DOUBLES), arguments[5].type(_DOUBLES)
        factor = everywhere(builder, arguments[4], vector)
        with cgutils.for_range(builder, builder.udiv(arguments[5], width)) as loop:
            done = builder.mul(loop.index, width)
            here = address_of(context, builder, target, arguments[0], builder.add(arguments[1], done), vector)
            there = address_of(context, builder, source, arguments[2], builder.add(arguments[3], done), vector)
            scaled = builder.fmul(factor, builder.load(there, align=8), flags=FUSED)
            builder.store(builder.fadd(builder.load(here, align=8), scaled, flags=FUSED), here, align=8)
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


def _at_least_one(_: Any, vector: Any) -> Any:
    """A bit for each number of the vector, set where it is 1 or more."""

    def generate(_: Any, builder: ir.IRBuilder, __: Any, arguments: Any) -> Any:
        marks = builder.fcmp_ordered(">=", arguments[0], arguments[0].type([1.0] * BLOCK))
        return builder.zext(builder.bitcast(marks, ir.IntType(BLOCK)), ir.IntType(64))

    return types.int64(vector), generate


at_least_one: Any = intrinsic(_at_least_one)
lowest_bit: Any = trailing_zeros
blend: Any = intrinsic(_blend)
prefetch: Any = intrinsic(_prefetch)
