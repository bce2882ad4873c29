"""Sums of the design matrix's rows at some points. The matrix itself is never built."""

from typing import NamedTuple

import numpy as np

from multimorbid.compute import kernel
from multimorbid.progression.design.structure import Structure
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
