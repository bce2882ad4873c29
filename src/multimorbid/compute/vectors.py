"""A `Vector` is 16 numbers held in registers, with which a kernel calculates as if they were one.

LLVM turns its arithmetic into whatever vector instructions the processor has. With plain loops in its place, the
equations for risks took three times as long, and `progression` on 440,000 people 98 s against 62 s.

`load`, `store` and `add` read an array as flat. Their bounds are checked where Numba's are, under NUMBA_BOUNDSCHECK.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable
from numba.np.arrayobj import populate_array

from multimorbid.compute.jit import Function

Vector: TypeAlias = Any
Vectors: TypeAlias = Any
"""An array of them."""

WIDTH = 16
VECTOR_BYTES = 4 * WIDTH
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
FUSED = ["contract"]


def subroutine(function: Function) -> Function:
    """For kernels to call. It can make no array, which spares it from counting references to those that it is given."""
    return _for_kernels(function)


def inlined(function: Function) -> Function:
    """A `subroutine` so short that a call would cost more than its work."""
    return _for_kernels(function, forceinline=True)


def _for_kernels(function: Function, **options: bool) -> Function:
    return cast(Function, register_jitable(_nrt=False, error_model="numpy", **options)(function))


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def everywhere(builder: ir.IRBuilder, number: Any, vector: ir.VectorType) -> Any:
    first = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _widened(context: Any, builder: ir.IRBuilder, value: Any, kind: Any) -> Any:
    return value if kind == _VECTOR else everywhere(builder, context.cast(builder, value, kind, types.float32), _FLOATS)


def _define_binary(operations: list[Any], generate: Callable[..., Any]) -> None:
    """For two vectors, or a vector and a number, which is rounded to float32."""

    def result_type(left: Any, right: Any) -> Any:
        fits = all(kind == _VECTOR or isinstance(kind, types.Number) for kind in (left, right))
        return _VECTOR if fits and _VECTOR in (left, right) else None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return generate(builder, *(_widened(context, builder, *pair) for pair in pairs))

    for operation in operations:
        type_callable(operation)(lambda _: result_type)
        for kinds in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(operation, *kinds)(lower)


def _define_unary(operation: Any, generate: Callable[..., Any]) -> None:
    type_callable(operation)(lambda _: lambda value: _VECTOR if value == _VECTOR else None)
    lower_builtin(operation, _VectorType)(lambda _, builder, __, arguments: generate(builder, arguments[0]))


def _llvm_call(name: str, builder: ir.IRBuilder, value: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32"), [value])


def sqrt(value: Vector) -> Vector:
    return np.sqrt(value)


_define_binary([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=FUSED))
_define_binary([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=FUSED))
_define_binary([operator.mul, operator.imul], lambda builder, a, b: builder.fmul(a, b, flags=FUSED))
_define_binary([operator.truediv, operator.itruediv], lambda builder, a, b: builder.fdiv(a, b))
# As in Python, these two keep a NaN that comes first.
_define_binary([min], lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define_binary([max], lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_define_unary(operator.neg, lambda builder, value: builder.fneg(value))
_define_unary(abs, lambda builder, value: _llvm_call("fabs", builder, value))
_define_unary(sqrt, lambda builder, value: _llvm_call("sqrt", builder, value))


@inlined
def log(value: Vector) -> Vector:
    """The series for artanh, at the 8th root. Good to 2 × 10⁻⁵ from 10⁻³ to 10³, and finite beyond."""
    root = sqrt(sqrt(sqrt(value)))
    ratio = (root - 1.0) / (root + 1.0)
    square = ratio * ratio
    series = 1 / 7 + square * (1 / 9 + square * (1 / 11 + square * (1 / 13)))
    return 16.0 * ratio * (1.0 + square * (1 / 3 + square * (1 / 5 + square * series)))


def _same_for_all(_: Any, number: Any) -> Any:
    return _VECTOR(number), lambda context, builder, _, arguments: _widened(context, builder, arguments[0], number)


def _view(source: Any, target: Any, itemsize: int) -> Any:
    """One contiguous array as another, which has a last axis of `WIDTH` more or less."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        old, new = (
            context.make_array(source)(context, builder, arguments[0]),
            context.make_array(target)(context, builder),
        )
        width, size = (context.get_constant(types.intp, number) for number in (WIDTH, itemsize))
        shape = [*cgutils.unpack_tuple(builder, old.shape), width][: target.ndim]
        strides = [*cgutils.unpack_tuple(builder, old.strides), size][: target.ndim]
        populate_array(new, builder.bitcast(old.data, new.data.type), shape, strides, size, old.meminfo)
        return impl_ret_borrowed(context, builder, target, new._getvalue())

    return (target(source), generate) if source.layout == "C" else None


def _as_vectors(_: Any, floats: Any) -> Any:
    """From float32 with people along the last axis."""
    kind = types.Array(_VECTOR, floats.ndim - 1, "C", aligned=False)
    return _view(floats, kind, VECTOR_BYTES) if floats.dtype == types.float32 else None


def _by_person(_: Any, vectors: Any) -> Any:
    return _view(vectors, types.Array(types.float32, vectors.ndim + 1, "C"), 4) if vectors.dtype == _VECTOR else None


def address_of(context: Any, builder: ir.IRBuilder, kind: Any, array: Any, start: Any, vector: ir.VectorType) -> Any:
    """Of the vector at `start`."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(vector.count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _load(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        return builder.load(address_of(context, builder, array, arguments[0], arguments[1], _FLOATS), align=4)

    return (_VECTOR(array, types.intp), generate) if array.dtype == types.float32 else None


def _store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], address_of(context, builder, array, arguments[0], arguments[1], _FLOATS), align=4)
        return context.get_dummy_value()

    return (types.void(array, types.intp, _VECTOR), generate) if array.dtype == types.float32 else None


def _add(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        address = address_of(context, builder, array, arguments[0], arguments[1], _FLOATS)
        builder.store(builder.fadd(builder.load(address, align=4), arguments[2], flags=FUSED), address, align=4)
        return context.get_dummy_value()

    return (types.void(array, types.intp, _VECTOR), generate) if array.dtype == types.float32 else None


def _exp(_: Any, value: Any) -> Any:
    """Of a vector, or of a float32 in a loop that is to vectorise. Within 5e-7 from -40 to 20, and held there."""

    def generate(_: Any, builder: ir.IRBuilder, __: Any, arguments: Any) -> Any:
        x, floats = arguments[0], arguments[0].type
        whole = ir.VectorType(ir.IntType(32), WIDTH) if value == _VECTOR else ir.IntType(32)

        def number(constant: float, kind: Any = floats) -> Any:
            return kind([constant] * WIDTH if value == _VECTOR else constant)

        def line(slope: Any, x: Any, intercept: Any) -> Any:
            return builder.fadd(builder.fmul(slope, x, flags=FUSED), intercept, flags=FUSED)

        for comparison, bound in (("<", number(-40.0)), (">", number(20.0))):
            x = builder.select(builder.fcmp_ordered(comparison, x, bound), bound, x)
        # Adding this rounds to a whole number, and leaves the exponent of 2 to that power in the lowest bits.
        shift = number(1.5 * 2**23 + 127)
        twos = line(number(1 / math.log(2)), x, shift)
        power = builder.bitcast(builder.shl(builder.bitcast(twos, whole), number(23, whole)), floats)
        # Not `twos - shift`, which a kernel that may reorder sums would take for the number before its rounding.
        rounded = builder.sitofp(builder.sub(builder.bitcast(twos, whole), builder.bitcast(shift, whole)), floats)
        rest = line(number(-math.log(2)), rounded, x)
        square, series = builder.fmul(rest, rest), number(1 / 720)
        for order in (4, 2, 0):
            pair = line(number(1 / math.factorial(order + 1)), rest, number(1 / math.factorial(order)))
            series = line(series, square, pair)
        return builder.fmul(power, series)

    return (value(value), generate) if value in (_VECTOR, types.float32) else None


same_for_all: Any = intrinsic(_same_for_all)
as_vectors: Any = intrinsic(_as_vectors)
by_person: Any = intrinsic(_by_person)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
add: Any = intrinsic(_add)
exp: Any = intrinsic(_exp)
