"""Sums of the outer products of the design matrix's rows, one transition at a time.

A parent's columns are the modifiers, or some of them, according to its stage. So what two parents add to the matrix is
always the modifiers' own outer product. That is summed for each pair of parents and stages, and spread out at the end.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from multimorbid.compute import kernel
from multimorbid.progression.likelihood.exact._rows import Columns
from multimorbid.progression.likelihood.exact._vectors import aligned_zeros, blend, padded, prefetch
from multimorbid.progression.likelihood.exact.situations import Points, Situations

_AHEAD = 8  # One transition's points lie far apart in memory, and fetching them early halves the time.


class _Sums(NamedTuple):
    """Of one transition, and zero between transitions. A flag is a parent in a stage that the fit tells apart."""

    among_free: np.ndarray
    by_flag: np.ndarray
    """Flags × modifiers × free columns."""
    by_pair: np.ndarray
    """Pairs of flags × pairs of modifiers. Both are lower triangles."""


class _Row(NamedTuple):
    """Room for one point."""

    free: np.ndarray
    products: np.ndarray
    flags: np.ndarray


def add_products(
    points: Points, situations: Situations, columns: Columns, matrix_starts: np.ndarray, totals: np.ndarray
) -> None:
    """Add half of each point's weighted outer product: a matrix and its transpose add up to the whole."""
    kinds, kind_of = np.unique(columns.applies[1:-1], axis=0, return_inverse=True)
    modifiers, parents = situations.columns.shape[1] - columns.free, int(columns.rank.max(initial=0)) + 1
    free, products, flags = padded(columns.free), padded(_pair(modifiers, 0)), parents * len(kinds)
    sizes = columns.free * free, flags * modifiers * free, _pair(flags, 0) * products
    sums = _Sums(*(aligned_zeros(size, kind=np.float64) for size in sizes))
    row = _Row(np.zeros(free), np.zeros(products), np.zeros(parents, np.int64))
    order = np.argsort(points.transition, kind="stable")
    ends = np.cumsum(np.bincount(points.transition))
    weights, of_point, kind_of = points.weight[order], situations.of_point[order], np.append(0, kind_of)
    for transition in np.flatnonzero(np.diff(ends, prepend=0)):
        own, owner = slice(ends[transition - 1] if transition else 0, ends[transition]), columns.owner[transition]
        _add_up(
            weights[own], of_point[own], situations, columns.rank[owner], kind_of, len(kinds), columns.free, row, sums
        )
        size = columns.starts[owner + 1] - columns.starts[owner]
        matrix = totals[matrix_starts[owner] : matrix_starts[owner + 1]].reshape(size, size)
        _spread(sums, kinds, columns.modifier_of, columns.free, modifiers, matrix)


@register_jitable
def _pair(larger: Any, smaller: Any) -> Any:
    """The index in a lower triangle."""
    return larger * (larger + 1) // 2 + smaller


@kernel()
def _add_up(
    weights: np.ndarray,
    of_point: np.ndarray,
    situations: Situations,
    rank: np.ndarray,
    kind_of: np.ndarray,
    kinds: int,
    free: int,
    row: _Row,
    sums: _Sums,
) -> None:
    _, offsets, nodes, stages, values = situations
    modifiers, width, length = values.shape[1] - free, len(row.free), len(row.products)
    last = len(of_point) - 1
    for point, situation in enumerate(of_point):
        soon, later = of_point[min(point + _AHEAD, last)], of_point[min(point + 2 * _AHEAD, last)]
        prefetch(offsets, later)
        prefetch(values, later * (free + modifiers))
        prefetch(values, (later + 1) * (free + modifiers) - 1)
        prefetch(nodes, offsets[soon])
        prefetch(stages, offsets[soon])
        weight, count = np.float64(weights[point]), 0
        for column in range(free):
            row.free[column] = values[situation, column]
        for one in range(modifiers):
            for other in range(one + 1):
                row.products[_pair(one, other)] = values[situation, free + one] * values[situation, free + other]
        for entry in range(offsets[situation], offsets[situation + 1]):
            if rank[nodes[entry]] >= 0:
                row.flags[count] = rank[nodes[entry]] * kinds + kind_of[stages[entry]]
                count += 1

        for column in range(free):
            blend(sums.among_free, column * width, row.free, 0, weight * row.free[column], width)
        for one in range(count):
            flag = row.flags[one]
            for column in range(modifiers):
                times = weight * values[situation, free + column]
                blend(sums.by_flag, (flag * modifiers + column) * width, row.free, 0, times, width)
            for other in range(one + 1):
                pair = _pair(max(flag, row.flags[other]), min(flag, row.flags[other]))
                blend(sums.by_pair, pair * length, row.products, 0, weight, length)


@kernel()
def _spread(
    sums: _Sums, kinds: np.ndarray, modifier_of: np.ndarray, free: int, modifiers: int, matrix: np.ndarray
) -> None:
    """Empty the sums into the half matrix. `kinds` says which of a parent's columns apply under each of its flags."""
    group, width, length = len(modifier_of), padded(free), padded(_pair(modifiers, 0))
    for one in range(free):
        for other in range(free):
            matrix[one, other] += sums.among_free[one * width + other] / 2
            sums.among_free[one * width + other] = 0
    for flag in range((len(matrix) - free) // group * len(kinds)):
        first, kind = free + flag // len(kinds) * group, flag % len(kinds)
        for column in range(group):
            start = (flag * modifiers + modifier_of[column]) * width
            for other in range(free):
                matrix[first + column, other] += kinds[kind, column] * sums.by_flag[start + other]
        for index in range(flag * modifiers * width, (flag + 1) * modifiers * width):
            sums.by_flag[index] = 0

        for earlier in range(flag + 1):
            start = _pair(flag, earlier) * length
            if sums.by_pair[start] == 0:  # The first modifier is 1, so the two were never on together.
                continue
            second, other_kind = free + earlier // len(kinds) * group, earlier % len(kinds)
            for column in range(group):
                share = kinds[kind, column] / (1 + (earlier == flag))
                if share != 0:
                    for other in range(group):
                        own, theirs = modifier_of[column], modifier_of[other]
                        product = sums.by_pair[start + _pair(max(own, theirs), min(own, theirs))]
                        matrix[first + column, second + other] += share * kinds[other_kind, other] * product
            for index in range(start, start + length):
                sums.by_pair[index] = 0
