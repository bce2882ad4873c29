"""Lay a structure's coefficients out for the kernels, and gather what they return."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from multimorbid.cohort import offsets_of
from multimorbid.progression.design.frame import SEXES, Frame
from multimorbid.progression.design.structure import Structure, extra_values
from multimorbid.progression.likelihood.exact._expected import Lanes, Points, Rows, Sampling, Sums, walk
from multimorbid.progression.likelihood.exact._vectors import LANES, aligned_zeros, padded
from multimorbid.progression.likelihood.exact.histories import Histories

MOST_LANES = 160
_MOST_LEVELS = 4096
_POINTS_AT_ONCE = 100_000
_NO_SAMPLING = Sampling(np.zeros(0), np.zeros(0), aligned_zeros(0, 0), aligned_zeros(0), aligned_zeros(0))
Spread = tuple[np.ndarray, np.ndarray]


def lane_order(structure: Structure, nodes: int) -> np.ndarray:
    """The transitions, with each block of lanes filled by those that add the fewest parents to it.

    A parent costs time in every block that it reaches.
    """
    count = len(structure.transitions)
    if count <= LANES or not len(structure.edge_parent):
        return np.arange(count)
    is_parent = np.zeros((nodes, count), np.int16)
    is_parent[structure.edge_parent, structure.edge_owner] = 1
    sizes, order = np.diff(structure.edge_starts), np.empty(count, np.int64)
    taken, shared, reached = np.zeros(count), np.zeros(count), np.zeros(nodes, bool)
    for place in range(count):
        if place % LANES == 0:
            shared[:], reached[:] = sizes, False
        order[place] = chosen = int(np.argmax(2 * shared - sizes - taken))
        taken[chosen], shared = np.inf, shared * bool(place % LANES)
        parents = structure.parents[chosen]
        shared += is_parent[parents[~reached[parents]]].sum(axis=0)
        reached[parents] = True
    return order


class Run:
    """Up to `MOST_LANES` of a structure's transitions, walked together."""

    def __init__(self, frame: Frame, structure: Structure, members: np.ndarray) -> None:
        self.members, self.frame = members, frame
        self.counts = np.diff(structure.edge_starts)[members]
        nodes, transitions = frame.nodes, structure.transitions[members]
        self.transitions, self.width = transitions, padded(len(members), LANES)
        lane_of = np.full(2 * nodes + 1, -1)
        lane_of[transitions] = np.arange(len(members))
        edges = np.flatnonzero(lane_of[structure.edge_transition] >= 0)
        edges = edges[np.argsort(lane_of[structure.edge_transition[edges]], kind="stable")]
        self.edge_lane, self.edge_parent = lane_of[structure.edge_transition[edges]], structure.edge_parent[edges]

        # Baseline columns that depend on time alone are looked up by cell, which spares each a running sum.
        extra = np.array([[0], [frame.moving.shape[1]]])[:, : structure.free - structure.baseline]
        self.free_parts, self.has_extra = np.hstack([frame.baseline, extra]), structure.extra is not None
        in_table = (self.free_parts[0] == 0) & (np.arange(structure.free) < structure.baseline)
        self.table, self.table_places = frame.moving[:, self.free_parts[1, in_table]], structure.free_places[members]
        own_places, self.table_places = self.table_places[:, ~in_table], self.table_places[:, in_table]

        slots = np.union1d([0], np.append(frame.modifiers[1] * bool(len(edges)), self.free_parts[1, ~in_table]))
        rows, self.row_cells = self._rows(slots, self.free_parts[:, ~in_table])
        self.row_places = np.append(structure.edge_places[edges], own_places)

        is_parent = np.bincount(self.edge_parent, minlength=nodes) > 0
        only = np.concatenate([frame.only, frame.only, [0]])[transitions]
        allowed = np.zeros((len(SEXES), self.width), np.float32)
        allowed[:, : len(members)] = np.add.outer(np.arange(len(SEXES)), only) != 3
        at_first = allowed.copy()
        self.remission_lanes = np.flatnonzero((transitions >= nodes) & (transitions < 2 * nodes))
        at_first[:, self.remission_lanes] = 0
        self.lanes = Lanes(
            lane_of,
            np.append(is_parent | (lane_of[:-1].reshape(2, -1) >= 0).any(axis=0), [lane_of[-1] >= 0, False]),
            at_first,
            allowed,
            rows,
            np.ascontiguousarray(frame.moving.take(slots, axis=1, mode="clip"), np.float32),
            extra_values(structure.extra, np.arange(_MOST_LEVELS * self.has_extra)),
        )

    def _rows(self, slots: np.ndarray, own_parts: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The rows, and the cell in them of each coefficient of the edges and then of the baselines."""
        nodes, size = self.frame.nodes, len(slots) * self.width
        parts, keys, cells = np.hstack([self.frame.modifiers, own_parts]), [], []
        columns, slot = len(parts[0]), np.argmax(parts[1, :, None] == slots, axis=1)
        for parent, lane, column in (
            (self.edge_parent[:, None], self.edge_lane[:, None], np.arange(columns - own_parts.shape[1])),
            (nodes, np.arange(len(self.members))[:, None], np.arange(columns - own_parts.shape[1], columns)),
        ):
            place = slot[column] * self.width + lane // LANES * LANES
            keys.append(((parent * size + place) * columns + column).ravel())
            cells.append(np.repeat(lane % LANES, len(column)))
        rows, row_of = np.unique(np.concatenate(keys), return_inverse=True)
        parent, place, column = np.unravel_index(rows, (nodes + 1, size, columns))
        opens = np.diff(rows // columns, prepend=-1, append=-1) != 0
        tables = offsets_of(parent, nodes + 1), place, parts[0, column], opens
        return Rows(*(table.astype(np.uint32) for table in tables)), row_of * LANES + np.concatenate(cells)

    def spread(self, coefficients: np.ndarray) -> Spread:
        """The coefficients by row, and the log rates by cell."""
        by_row = aligned_zeros(len(self.lanes.rows.fixed), LANES)
        by_cell = aligned_zeros(len(self.table), self.width)
        by_row.ravel()[self.row_cells] = coefficients[self.row_places]
        by_cell[:, : len(self.members)] = self.table @ coefficients[self.table_places].T
        return by_row, by_cell

    def score(self, histories: Histories, people: np.ndarray, spread: Spread, gradient: np.ndarray) -> np.ndarray:
        """Write these people's share of this run's `gradient`, and return their log-likelihood in each lane."""
        by_row, by_cell = (aligned_zeros(*values.shape) for values in spread)
        sums = Sums(by_row, by_cell, np.zeros(self.width))
        self._walk(histories, people, spread, sums, _NO_SAMPLING, _room_for(0))
        by_cell = sums.by_cell[:, : len(self.members)].astype(float)
        gradient[self.row_places] = sums.by_row.ravel()[self.row_cells]
        gradient[self.table_places] = by_cell.T @ self.table
        return sums.at_events[: len(self.members)] + by_cell.sum(axis=0)

    def sample(self, histories: Histories, people: np.ndarray, spread: Spread, sampling: Sampling) -> Iterator[Points]:
        """The points drawn from these people, some at a time."""
        room = _room_for(_POINTS_AT_ONCE + np.diff(histories.steps.offsets).max(initial=0) * self.width)
        unused = Sums(aligned_zeros(0, 0), aligned_zeros(0, 0), np.zeros(self.width))
        while len(people):
            done, drawn = self._walk(histories, people, spread, unused, sampling, room)
            people = people[done:]
            yield Points(*(values[:drawn] for values in room))

    def _walk(self, histories: Histories, people: np.ndarray, spread: Spread, *results: Any) -> tuple[int, int]:
        slots, longest = self.lanes.slots.shape[1], np.diff(histories.steps.offsets).max(initial=0) + 2
        cuts = list(accumulate((slots, 1, 1, 1, 3, longest * slots), initial=0))
        room = aligned_zeros(cuts[-1], self.width)
        vectors = (room[start:stop].ravel() for start, stop in pairwise(cuts))
        numbers = (np.zeros(size, np.float32) for size in (slots, histories.fixed.shape[1]))
        marks = (tuple(np.zeros(shape, np.int64)) for shape in ((4, self.frame.nodes + 2), (2, longest)))
        scratch = *vectors, *numbers, *marks
        return walk(histories.steps, people, histories.fixed, histories.sex, self.lanes, *spread, scratch, *results)


def _room_for(points: int) -> Points:
    return Points(*(np.empty(points, kind) for kind in (np.int32, np.int32, np.uint16, np.float32)))
