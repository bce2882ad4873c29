"""Sums of the design matrix's rows at some points, and of their outer products. The matrix itself is never built."""

from typing import NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.progression.design.structure import Structure
from multimorbid.progression.likelihood.exact._vectors import WIDTH, blend, padded
from multimorbid.progression.likelihood.exact.situations import Points, Situations


class Columns(NamedTuple):
    """Where a situation's values go in the design matrix of each transition."""

    owner: np.ndarray
    """For each transition of the network, its index in the structure, or -1."""
    rank: np.ndarray
    """Those × nodes: the rank of each among the transition's parents, or -1."""
    starts: np.ndarray
    free: int
    applies: np.ndarray
    modifier_of: np.ndarray


def columns_of(structure: Structure) -> Columns:
    owner = np.full(len(structure.numbering), -1)
    rank = np.full((len(structure.transitions), structure.numbering.conditions), -1, np.int16)
    owner[structure.transitions] = np.arange(len(structure.transitions))
    rank[structure.edge_owner, structure.edge_parent] = structure.ranks(structure.edge_parent)
    return Columns(owner, rank, structure.starts, structure.free, structure.applies, structure.modifier_of)


@kernel()
def add_rows(events: Points, situations: Situations, columns: Columns, groups: np.ndarray, totals: np.ndarray) -> None:
    """Add each event's row to `totals`, which has a vector of coefficients for each of the people's `groups`."""
    owners, ranks, starts, free, applies, modifier_of = columns
    of_point, offsets, nodes, stages, values = situations
    for point in range(len(of_point)):
        owner, situation, group = owners[events.transition[point]], of_point[point], groups[events.person[point]]
        if owner < 0:
            continue
        for column in range(free):
            totals[group, starts[owner] + column] += values[situation, column]
        for entry in range(offsets[situation], offsets[situation + 1]):
            rank = ranks[owner, nodes[entry]]
            if rank >= 0:
                first = starts[owner] + free + rank * len(modifier_of)
                for column in range(len(modifier_of)):
                    value = applies[stages[entry], column] * values[situation, free + modifier_of[column]]
                    totals[group, first + column] += value


def room_for_products(sizes: np.ndarray) -> np.ndarray:
    """Where each matrix of these sizes starts in one array, and last its length. A vector may overrun the end."""
    return np.cumsum([0, *(sizes * sizes + WIDTH)])


def add_products(
    points: Points, situations: Situations, columns: Columns, matrix_starts: np.ndarray, totals: np.ndarray
) -> None:
    """Add half of each point's weighted outer product: a matrix and its transpose add up to the whole."""
    most = columns.rank.max(initial=0) + 2
    row = np.zeros(padded(columns.free) + most * padded(len(columns.modifier_of)))
    order = np.argsort(points.transition, kind="stable")  # So that one matrix at a time is in the processor's cache.
    _add_products(points, order, situations, columns, matrix_starts, row, np.zeros((3, most), np.int64), totals)


@kernel()
def _add_products(
    points: Points,
    order: np.ndarray,
    situations: Situations,
    columns: Columns,
    matrix_starts: np.ndarray,
    row: np.ndarray,
    spans: np.ndarray,
    totals: np.ndarray,
) -> None:
    """A row is a few spans of columns: the free ones, then each present parent's. `row` pads each span with zeros."""
    owners, ranks, starts, free, applies, modifier_of = columns
    of_point, offsets, nodes, stages, values = situations
    first_column, first_value, length = spans[0], spans[1], spans[2]
    group, length[0] = len(modifier_of), padded(free)
    for point in order:
        owner, situation, count = owners[points.transition[point]], of_point[point], 1
        for column in range(free):
            row[column] = values[situation, column]
        for entry in range(offsets[situation], offsets[situation + 1]):
            rank = ranks[owner, nodes[entry]]
            if rank >= 0:
                start = first_value[count - 1] + length[count - 1]
                first_column[count], first_value[count], length[count] = free + rank * group, start, padded(group)
                for column in range(group):
                    row[start + column] = applies[stages[entry], column] * values[situation, free + modifier_of[column]]
                count += 1

        size, matrix = starts[owner + 1] - starts[owner], matrix_starts[owner]
        for one in range(count):
            for column in range(group if one else free):
                factor = points.weight[point] * row[first_value[one] + column]
                if factor != 0:
                    line = matrix + (first_column[one] + column) * size
                    for other in range(one + 1):
                        times = factor if other < one else factor / 2
                        blend(totals, line + first_column[other], row, first_value[other], times, length[other])
