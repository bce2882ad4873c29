"""Arrays and functions of vectors that hold one number for each of 16 people. A kernel reads as if for one person."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from multimorbid.compute.vectors import (
    VECTOR_BYTES,
    WIDTH,
    Vector,
    Vectors,
    as_vectors,
    exp,
    inlined,
    same_for_all,
    subroutine,
)


@register_jitable
def _aligned_zeros(count: int) -> np.ndarray:
    """Placed so that no vector lies across two cache lines."""
    room = np.empty((count + 1) * WIDTH, np.float32)
    for place in range(len(room)):
        room[place] = 0
    start = (VECTOR_BYTES - np.int64(room.ctypes.data) % VECTOR_BYTES) // 4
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
