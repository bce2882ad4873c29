"""A `Vector` holds one number for each of 16 people, so that a kernel reads as if it were written for one person.

LLVM turns its arithmetic into whatever vector instructions the processor has. With loops over people in its place, and
NumPy between them, `predict` takes 23 µs of CPU time a person for 142 conditions, against 11 µs with these. Arrays of
vectors are Numba's own, so NUMBA_BOUNDSCHECK checks them.
"""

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
from multimorbid.inference._elementary import exp

Vector: TypeAlias = Any
Vectors: TypeAlias = Any
"""An array of them."""

WIDTH = 16
_BYTES = 4 * WIDTH
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_FUSED = ["contract"]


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


def _widened(context: Any, builder: ir.IRBuilder, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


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


_define_binary([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define_binary([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define_binary([operator.mul, operator.imul], lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define_binary([operator.truediv, operator.itruediv], lambda builder, a, b: builder.fdiv(a, b))
# As in Python, these two keep a NaN that comes first.
_define_binary([min], lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define_binary([max], lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_define_unary(operator.neg, lambda builder, value: builder.fneg(value))
_define_unary(abs, lambda builder, value: _llvm_call("fabs", builder, value))
_define_unary(sqrt, lambda builder, value: _llvm_call("sqrt", builder, value))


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
    return _view(floats, kind, _BYTES) if floats.dtype == types.float32 else None


def _by_person(_: Any, vectors: Any) -> Any:
    return _view(vectors, types.Array(types.float32, vectors.ndim + 1, "C"), 4) if vectors.dtype == _VECTOR else None


same_for_all: Any = intrinsic(_same_for_all)
as_vectors: Any = intrinsic(_as_vectors)
by_person: Any = intrinsic(_by_person)


@register_jitable
def _aligned_zeros(count: int) -> np.ndarray:
    """Placed so that no vector lies across two cache lines."""
    room = np.empty((count + 1) * WIDTH, np.float32)
    for place in range(len(room)):
        room[place] = 0
    start = (_BYTES - np.int64(room.ctypes.data) % _BYTES) // 4
    return room[start : start + count * WIDTH]


@register_jitable
def zeros(length: int) -> Vectors:
    return zero_rows(1, length)[0]


@register_jitable
def zero_rows(rows: int, length: int) -> Vectors:
    return as_vectors(_aligned_zeros(rows * length).reshape((rows, length, WIDTH)))


@subroutine
def fill(values: Vectors, number: float) -> None:
    for place in range(len(values)):
        values[place] = same_for_all(number)


@subroutine
def fill_rows(values: Vectors, number: float) -> None:
    for row in range(len(values)):
        fill(values[row], number)


@subroutine
def multiply(matrix: np.ndarray, values: Vectors, product: Vectors) -> None:
    """`product` = `matrix` @ `values`. Four rows go together, so that no addition waits for the one before."""
    last = len(matrix) - 1
    for a in range(0, len(matrix), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        first = second = third = fourth = same_for_all(0.0)
        for column in range(matrix.shape[1]):
            value = values[column]
            first += matrix[a, column] * value
            second += matrix[b, column] * value
            third += matrix[c, column] * value
            fourth += matrix[d, column] * value
        product[a], product[b], product[c], product[d] = first, second, third, fourth


@subroutine
def dot(left: Any, right: Vectors) -> Vector:
    """Over the length of `left`, which holds numbers or vectors."""
    total = same_for_all(0.0)
    for place in range(len(left)):
        total += left[place] * right[place]
    return total


@inlined
def clip(value: Vector, least: Any, most: Any) -> Vector:
    return min(max(value, least), most)


@inlined
def log(value: Vector) -> Vector:
    """The series for artanh, at the 8th root. Good to 2 × 10⁻⁵ from 10⁻³ to 10³, and finite beyond."""
    root = sqrt(sqrt(sqrt(value)))
    ratio = (root - 1.0) / (root + 1.0)
    square = ratio * ratio
    series = 1 / 7 + square * (1 / 9 + square * (1 / 11 + square * (1 / 13)))
    return 16.0 * ratio * (1.0 + square * (1 / 3 + square * (1 / 5 + square * series)))


@inlined
def decay(hazard: Vector) -> tuple[Vector, Vector]:
    """exp(−`hazard`), and the mean of exp(−t) for t up to it, as rational functions that keep their limits."""
    hazard = max(hazard, -1.0)
    rise = 1.0 + hazard * (1 / 2 + hazard * (1 / 6 + hazard * (1 / 24)))
    left = 1.0 / (1.0 + hazard * rise)
    return left, rise * left


@subroutine
def exponentiate(values: Vectors) -> None:
    for place in range(len(values)):
        values[place] = exp(values[place])
